"""Score the hypotheses "all equations hold, except the one of this series", which is called the origin.

Step 5 of docs/concepts/ranking.md has the formulas.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.equations import Equations
from rca_agent.ranking.evidence.shifts import shifted
from rca_agent.ranking.model.signals import abnormal
from rca_agent.ranking.model.terms import Terms
from rca_agent.ranking.parameters import NEGLIGIBLE, TINY, Parameters
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Disturbances:
    """The arrays have one entry per origin."""

    origins: Indices  # among the equations
    span: int
    within: Mask  # the spans that lie in it
    entities: list[str]
    restating: list[str]  # the target's entity, if its one series is the target, and so no rival
    directed: float  # the chance that the edges at the origin point the right way
    terms: Terms
    prior: Floats  # log odds that are not fitted
    shares: Floats  # of the first series' shift, among all the equations that are disturbed


def disturbances(
    window: Window, deviations: Deviations, equations: Equations, spans: Floats, p: Parameters
) -> Disturbances:
    """Compute the terms for each possible origin. `spans` has the prior log odds of each span."""
    chance, moved = shifted(equations.disturbed, p), shifted(equations.moved, p)
    towards = equations.contribution * np.sign(equations.shift[0])
    explained = np.clip(towards / (np.abs(equations.shift[0]) + TINY), 0, 1)
    added = np.maximum(towards, 0) * (explained > p.min_share / 2) * expit(2 * logit(chance))
    # What the disturbances leave unexplained is noise, unless it is too much for that.
    beyond_noise = np.abs(equations.shift[0]) * (1 - p.slope_error - 2 / (equations.moved[0] + TINY))
    shares = added / np.maximum(added.sum(), np.maximum(beyond_noise, TINY))

    reached = np.abs(equations.effects) > NEGLIGIBLE
    downstream = reached & ~np.eye(len(equations.rows), dtype=bool)
    within = (deviations.starts >= deviations.starts[equations.span]) & (
        deviations.ends <= deviations.ends[equations.span]
    )
    terms = {
        "linear_bias": np.ones_like(chance),
        "residual_score": _evidence(equations.disturbed, p),
        "target_share": np.log(np.minimum((explained * chance).sum(), 1) * shares + NEGLIGIBLE),
        "target_shift": _evidence(equations.moved[0], p) + 0 * chance,
        # An edge that was assumed in order to fit the shifts predicts none of them.
        "shifted_effects": np.log1p(moved @ downstream) * (not equations.assumed.any()),
    }
    entity = window.series[equations.rows[0]].entity
    positions = np.searchsorted(deviations.rows, equations.rows)
    suspect = deviations.is_unexpected[positions] & [not window.series[row].probe for row in equations.rows]
    suspect[0] = True
    origins = np.flatnonzero(reached[0] & suspect)
    broken = (chance.sum() + chance @ downstream) / len(equations.rows)
    prior = spans[equations.span] + np.log(chance * moved[0] + TINY) - p.broken * broken
    if equations.assumed.any():
        # In a large fleet some series always shifts by chance, and an edge can be assumed from any of them.
        real = abnormal(deviations.score[equations.span, positions], p)
        prior += np.log(real + (1 - real) / (1 + len(window.series) / p.fleet_half))
    if window.target is None:  # the loudest series is always disturbed, so it counts only if it has effects
        prior[0] += np.log(min((moved @ downstream)[0], 1) + TINY)
    return Disturbances(
        origins,
        equations.span,
        within,
        [window.series[row].entity for row in equations.rows[origins].tolist()],
        [entity] * (len(window.by_entity[entity]) == 1),
        1 if equations.identified else p.directed,
        {name: term[origins] for name, term in terms.items()},
        prior[origins],
        shares[origins],
    )


def _evidence(sigmas: Floats, p: Parameters) -> Floats:
    """Cap a shift at the size where a slope's error dominates, since a larger one proves no more."""
    return np.asarray(np.log1p(np.minimum(sigmas, 1 / p.slope_error)))
