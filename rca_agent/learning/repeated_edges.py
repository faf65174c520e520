"""Edges that are too weak to prove one at a time, but that repeat across a fleet.

The same two metrics are usually linked in the same way in every service. So the expected links that the
fits did not find are tested in families, one for each pair of metrics. Where there is no edge, the
correlation of the two residuals is as likely to have the wrong sign as the right one. The wrong signs
therefore count the false discoveries among the right ones (Barber and Candès, 2015).
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import compress

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.graph import Edge
from rca_agent.discovery.screening import unit_length
from rca_agent.learning.fleet import Fleet
from rca_agent.learning.knowledge import PriorKnowledge
from rca_agent.learning.plan import Plan
from rca_agent.learning.residuals import Equations

_FALSE_DISCOVERY_RATE = 0.2
_CLIP = 2.0  # times the median size of a residual; bursts and garbage collections would drown weak effects
_CHUNK = 256  # links whose residuals are held at once


def with_repeated_edges(
    edges: list[Edge],
    plan: Plan,
    fleet: Fleet,
    knowledge: PriorKnowledge,
    wanted: Collection[int],
    determined: Collection[str],
) -> list[Edge]:
    """Add same-time edges into the `wanted` series, leaving out the `determined` ones."""
    names, series = plan.data.names, fleet.series
    position = {name: index for index, name in enumerate(names)}
    links = [(position[edge.cause], position[edge.effect]) for edge in edges]
    expected = dict.fromkeys(
        link
        for link in fleet.expected_links(links)
        if link[1] in wanted
        and knowledge.allows(*link)
        and names[link[0]] not in determined
        and names[link[1]] not in determined
    )
    # Targets are scraped at different moments, so an effect can show up a row before its cause.
    backward = [
        bool(edge.lag)
        and (effect, cause) in expected
        and (cause, effect) not in expected
        and cause not in knowledge.required.get(effect, ())
        for edge, (cause, effect) in zip(edges, links, strict=True)
    ]
    turned = {link[::-1] for link in compress(links, backward)}
    kept = [not one for one in backward]
    edges, linked = list(compress(edges, kept)), set(compress(links, kept))
    tested = [
        link
        for link in expected
        if link not in linked and link[::-1] not in linked and link[::-1] not in expected
    ]
    if not tested:
        return edges
    scores, slopes = _associations(np.array(tested), Equations(plan.data, edges), plan.rows)
    families = defaultdict(list)
    for number, (cause, effect) in enumerate(tested):
        one, other = series[cause], series[effect]
        scores[number] *= (one.harmful or 1) * (other.harmful or 1)
        families[one.metric, other.metric, one.entity == other.entity].append(number)
    accepted = np.array([link in turned for link in tested])
    for numbers in families.values():
        accepted[numbers] |= _discoveries(scores[numbers])
    return edges + [
        Edge(names[tested[number][0]], names[tested[number][1]], 0, round(float(slopes[number]), 9))
        for number in np.flatnonzero(accepted)
    ]


def _associations(links: Indices, equations: Equations, rows: Indices) -> tuple[Floats, Floats]:
    """Return a robust correlation and a slope between the residuals of each (cause, effect) in `links`."""
    scores, slopes = np.zeros((2, len(links)))
    for start in range(0, len(links), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        members, ends = np.unique(links[chunk], return_inverse=True)
        causes, effects = ends.reshape(-1, 2).T
        residuals = equations.residuals(members).take(rows, axis=1)
        slopes[chunk] = np.einsum("ij,ij->i", residuals[causes], residuals[effects])
        slopes[chunk] /= np.einsum("ij,ij->i", residuals, residuals)[causes]
        middle = len(rows) // 2
        residuals -= np.sort(residuals)[:, [middle]]
        limits = _CLIP * np.sort(np.abs(residuals))[:, [middle]]
        clipped = residuals.clip(-limits, limits)
        # Sums of neighbouring rows also catch an effect that the scrapes show a row early or late.
        sums = unit_length(clipped[:, 1:] + clipped[:, :-1])
        scores[chunk] = np.einsum("ij,ij->i", sums[causes], sums[effects])
    return scores, slopes


def _discoveries(scores: Floats) -> Mask:
    """Mark the positive scores down to the size at which too many of the others are negative."""
    order = np.argsort(-np.abs(scores), kind="stable")
    right = np.cumsum(scores[order] > 0)
    wrong = np.arange(1, len(scores) + 1) - right
    passing = np.flatnonzero(1 + wrong <= _FALSE_DISCOVERY_RATE * right)
    return np.asarray((scores > 0) & (np.argsort(order) <= passing.max(initial=-1)))
