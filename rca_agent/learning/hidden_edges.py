"""Adds the edges that an incident shows, but that quiet history was too calm or too noisy to show."""

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.discovery.priors import reaches

_COINCIDENCE_LOG_ODDS = 0.5  # log odds against two equations being disturbed at once for separate reasons
_SUPPORTED_FROM = 3.0  # the log likelihood ratio from which quiet history supports an edge


def with_hidden_edges(
    slopes: Floats, quiet: Floats, shifts: Floats, moved: Mask, forbidden: Mask
) -> tuple[Floats, Mask]:
    """Explain a disturbed equation by another disturbed series, where quiet history allows it.

    A price that never changed has no learned edges, yet it may be the parent of a series that moves with it.
    The slope must then be the ratio of the two shifts, and the `quiet` values (series, times) must not
    contradict it.

    Returns the new `slopes` (lags + 1, effect, cause), and a mask (effect, cause) of the added edges that the
    quiet values do not support either.
    """
    total = slopes.sum(axis=0)
    disturbances = shifts - total @ shifts
    disturbed = np.flatnonzero(moved & (disturbances * shifts > (1 - np.diag(total)) * shifts**2 / 2))
    lags, rows = len(slopes) - 1, quiet.shape[1]
    centred = np.nan_to_num(
        quiet - np.nansum(quiet, axis=1)[:, None] / np.isfinite(quiet).sum(axis=1).clip(1)[:, None]
    )
    past = np.array([centred[:, lags - lag : rows - lag] for lag in range(lags + 1)])
    residuals = past[0, disturbed] - (slopes[:, disturbed] @ past).sum(axis=0)

    needed, causes = disturbances[disturbed, None] / shifts[disturbed], past[:, disturbed]
    gain = needed * (residuals @ causes.transpose(0, 2, 1)) - needed**2 * (causes**2).sum(axis=2)[:, None] / 2
    noise = (residuals**2).mean(axis=1)[:, None]
    # A series that was constant has no noise, and so no parent that has any.
    evidence = np.divide(gain, noise, out=np.full_like(gain, -np.inf), where=noise > 0).round(3)
    evidence[:, forbidden[np.ix_(disturbed, disturbed)] | np.eye(len(disturbed), dtype=bool)] = -np.inf

    slopes, assumed = slopes.copy(), np.zeros_like(forbidden)
    while evidence.max(initial=-np.inf) > -_COINCIDENCE_LOG_ODDS:
        lag, effect, cause = best = tuple(map(int, np.unravel_index(evidence.argmax(), evidence.shape)))
        parents = np.asarray(slopes.any(axis=0))
        if not reaches(parents, disturbed[effect], disturbed[cause]) and not reaches(
            parents, disturbed[cause], disturbed[effect]
        ):
            slopes[lag, disturbed[effect], disturbed[cause]] = needed[effect, cause]
            assumed[disturbed[effect], disturbed[cause]] = evidence[best] < _SUPPORTED_FROM
            evidence[:, effect] = -np.inf
        evidence[:, effect, cause] = -np.inf
    return slopes, assumed
