"""The terms of each hypothesis "the equations hold, but for that of this series".

Step 5 of docs/concepts/ranking.md has the formulas.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence.equations import Equations
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.shifts import shifted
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
    window: Window, moves: Moves, found: Equations, spans: Floats, p: Parameters
) -> Disturbances:
    """`spans` are their prior log odds."""
    chance, moved = shifted(found.disturbed, p), shifted(found.moved, p)
    towards = found.contribution * np.sign(found.shift[0])
    explained = np.clip(towards / (np.abs(found.shift[0]) + TINY), 0, 1)
    added = np.maximum(towards, 0) * (explained > p.least_share / 2) * expit(2 * logit(chance))
    # What the disturbances leave unexplained is noise, unless it is too much for that.
    beyond_noise = np.abs(found.shift[0]) * (1 - p.slack - 2 / (found.moved[0] + TINY))
    shares = added / np.maximum(added.sum(), np.maximum(beyond_noise, TINY))

    reached = np.abs(found.effects) > NEGLIGIBLE
    downstream = reached & ~np.eye(len(found.rows), dtype=bool)
    within = (moves.starts >= moves.starts[found.span]) & (moves.ends <= moves.ends[found.span])
    terms = {
        "linear": np.ones_like(chance),
        "disturbed": _evidence(found.disturbed, p),
        "share": np.log(np.minimum((explained * chance).sum(), 1) * shares + NEGLIGIBLE),
        "felt": _evidence(found.moved[0], p) + 0 * chance,
        # An edge that was assumed to fit the shifts foretells none of them.
        "effects": np.log1p(moved @ downstream) * (not found.assumed.any()),
    }
    entity = window.series[found.rows[0]].entity
    suspect = moves.counts[np.searchsorted(moves.rows, found.rows)] & [
        not window.series[row].probe for row in found.rows
    ]
    suspect[0] = True
    origins = np.flatnonzero(reached[0] & suspect)
    broken = (chance.sum() + chance @ downstream) / len(found.rows)
    prior = spans[found.span] + np.log(chance * moved[0] + TINY) - p.broken * broken
    if window.target is None:  # that the loudest series is disturbed says nothing, unless it has effects
        prior[0] += np.log(min((moved @ downstream)[0], 1) + TINY)
    return Disturbances(
        origins,
        found.span,
        within,
        [window.series[row].entity for row in found.rows[origins].tolist()],
        [entity] * (len(window.by_entity[entity]) == 1),
        1 if found.identified else p.directed,
        {name: term[origins] for name, term in terms.items()},
        prior[origins],
        shares[origins],
    )


def _evidence(sigmas: Floats, p: Parameters) -> Floats:
    """Beyond the size at which a slope's error dominates, a larger shift proves no more."""
    return np.asarray(np.log1p(np.minimum(sigmas, 1 / p.slack)))
