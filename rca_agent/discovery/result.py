"""What one run of a discovery method returns."""

from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.discovery.regression import slopes_on
from rca_agent.discovery.sample import Sample


@dataclass(frozen=True)
class MethodResult:
    matrices: Floats  # (lags + 1, effect, cause); an undirected edge is set both ways
    confounded: Mask | None = None  # (variables, variables): the pairs with a hidden common cause


def edge_slopes(edges: Mask, sample: Sample) -> Floats:
    """Regress each variable on its parents. `edges` and the result have shape (lags + 1, effect, cause)."""
    return sample.by_lag(slopes_on(sample.covariances, np.hstack(list(edges))))
