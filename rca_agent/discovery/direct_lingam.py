"""DirectLiNGAM (Shimizu and others, 2011): causal order from non-Gaussian noise."""

import numpy as np
from numpy.typing import ArrayLike

from connectors.arrays import Floats
from rca_agent.discovery.var_lingam import VARLiNGAM


class DirectLiNGAM(VARLiNGAM):
    """Effects between variables whose rows are independent: VAR-LiNGAM without lags.

    `prior_knowledge[effect, cause]` is 1 (an edge), 0 (no edge) or -1 (unknown). `random_state` seeds the
    bootstrap.
    """

    def __init__(self, random_state: int | None = None, prior_knowledge: ArrayLike | None = None) -> None:
        super().__init__(lags=0, prior_knowledge=prior_knowledge, random_state=random_state)

    @property
    def adjacency_matrix_(self) -> Floats:
        """[effect, cause], in the units of the data."""
        return np.asarray(self.adjacency_matrices_[0])
