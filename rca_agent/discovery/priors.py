"""What is known about edges before the data are seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.typing import ArrayLike

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.discovery.regression import slopes
from rca_agent.discovery.sample import Sample


@dataclass(frozen=True)
class Prior:
    """Masks of shape (effect, cause). A variable may always depend on its own past."""

    forbidden: Mask  # no direct edge at any lag
    required: Mask  # a direct edge at some lag
    expected: Mask  # if the two are linked at the same time, then this way round; may have cycles
    related: Mask  # pairs that would be looked at even without a search

    @classmethod
    def of(cls, knowledge: ArrayLike | None, names: Sequence[str], lags: int) -> "Prior":
        """Read a matrix of 1 (required), 0 (forbidden) and -1 (unknown). Its diagonal is ignored."""
        width = len(names)
        matrix = np.full((width, width), -1) if knowledge is None else np.array(knowledge)
        if matrix.shape != (width, width) or not np.isin(matrix, (-1, 0, 1)).all():
            raise InputError(
                f"prior_knowledge must be a {width} x {width} matrix [effect, cause] "
                "of 1 (required), 0 (forbidden) and -1 (unknown)."
            )
        np.fill_diagonal(matrix, -1)
        if not lags:
            refuse_cycle([(names[cause], names[effect]) for effect, cause in np.argwhere(matrix == 1)])
        return cls(matrix == 0, matrix == 1, *np.zeros((2, width, width), bool))

    @property
    def one_way(self) -> Mask:
        """The direction that each same-time link must take if it exists. Rules overrule expectations."""
        binding = (self.required & ~self.required.T) | (self.forbidden.T & ~self.forbidden)
        return binding | (self.expected & ~self.expected.T & ~binding.T & ~self.forbidden)

    def of_columns(self, columns: Indices) -> "Prior":
        among = np.ix_(columns, columns)
        return Prior(self.forbidden[among], self.required[among], self.expected[among], self.related[among])


def refuse_cycle(required: Sequence[tuple[str, str]]) -> None:
    """Raise an error if the (cause, effect) pairs form a cycle, which same-time edges cannot."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for cause, effect in required:
        sorter.add(effect, cause)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            f"The required edges form a cycle, {' -> '.join(error.args[1])}, which a method without lags "
            "cannot hold. Drop one of them, or use lags."
        ) from None


def reaches(parents: Mask, start: int, goal: int) -> bool:
    """Return whether the edges `parents[effect, cause]` lead from `start` to `goal`."""
    seen = np.zeros(len(parents), bool)
    frontier = parents[goal]
    while frontier.any() and not frontier[start]:
        seen |= frontier
        frontier = parents[frontier].any(axis=0) & ~seen
    return bool(frontier[start])


def add_required(matrices: Floats, sample: Sample, prior: Prior) -> None:
    """Give each missing required edge the lag that fits best, and refit the slopes of its effect."""
    width, covariances = sample.width, sample.covariances
    for effect, cause in np.argwhere(prior.required & ~matrices.any(axis=0)):
        parents = np.flatnonzero(matrices[:, effect])
        earliest = int(reaches(matrices[0] != 0, effect, cause) and len(matrices) > 1)
        options = [np.append(parents, lag * width + cause) for lag in range(earliest, len(matrices))]
        best = max(options, key=lambda s: slopes(covariances, effect, s) @ covariances[effect, s])
        matrices[best // width, effect, best % width] = slopes(covariances, effect, best)
        if not matrices[:, effect, cause].any():  # exactly uncorrelated, yet an edge
            matrices[best[-1] // width, effect, cause] = np.finfo(float).eps
