"""Arrows from a causal graph that was learned on quiet history."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rca_agent.discovery.graph import Edge, Graph
from rca_agent.ranking.arrows import LIKELY, PLAUSIBLE, POSSIBLE, Arrow, dependency
from rca_agent.ranking.kinds import LATENCY, RESOURCES, TRAFFIC, UNKNOWN, role
from rca_agent.ranking.known import Structure
from rca_agent.ranking.shifts import quantiles
from rca_agent.ranking.signals import FAINT, Key, Signals
from rca_agent.window.series import Series
from rca_agent.window.window import Floats, Window

SIGNIFICANT = 4.0  # standard errors: one false edge among ten thousand pairs
CARRIES = 0.95
# How much each hint says about which of two entities is the callee.
BY_TRAFFIC, BY_SYMPTOM, BY_DISTANCE, BY_DILUTION = 2.0, 1.0, 1.0, 0.5


@dataclass(frozen=True)
class _Finding:
    """An edge between two entities that the ranks of the data bear out."""

    edge: Edge
    cause: Series
    effect: Series
    correlation: float
    livelier: float  # log of how much more the cause varies than the effect, each relative to its level

    @property
    def felt(self) -> bool:
        """Whether it ends in something that a caller would feel."""
        return role(self.effect) not in (TRAFFIC, *RESOURCES) and role(self.cause) != TRAFFIC and self.correlation > 0


@dataclass
class _Bond:
    """What all edges between two entities say, seen from the one that might be the callee."""

    findings: list[_Finding] = field(default_factory=list)
    hints: dict[str, float] = field(default_factory=dict)

    @property
    def best(self) -> _Finding:
        return max(self.findings, key=lambda finding: (finding.felt, abs(finding.correlation)))


def learned_arrows(
    window: Window, quiet: Floats, graph: Graph, structure: Structure, signals: Signals, target: Key | None
) -> Iterator[Arrow]:
    involved = {key.entity for key, signal in signals.items() if signal.force > FAINT or key == target}
    bonds: dict[tuple[str, str], _Bond] = defaultdict(_Bond)
    for finding in _findings(window, quiet, graph, involved):
        ends = finding.cause.entity, finding.effect.entity
        on_machine = not structure.machines.isdisjoint(ends)
        if on_machine or UNKNOWN in (finding.cause.kind, finding.effect.kind):
            if not (on_machine and structure.placement):
                yield from _as_learned(finding)
        if not on_machine:
            for pair, side in ((ends, 1.0), (ends[::-1], -1.0)):
                bonds[pair].findings.append(finding)
                for name, hint in _hints(finding):
                    bonds[pair].hints[name] = float(np.clip(bonds[pair].hints.get(name, 0.0) + side * hint, -1, 1))

    distance = _distances(bonds, target.entity) if target else {}
    callers = defaultdict(set)
    for caller, callee in structure.calls:
        callers[callee].add(caller)
    mapped = structure.mapped
    for (callee, caller), bond in sorted(bonds.items()):
        # Where the calls are known, the graph adds only what they hide: two callees that are one thing.
        redundant = callee in mapped and caller in mapped
        if redundant and (not callers[callee] & callers[caller] or caller in callers[callee] or callee in callers[caller]):
            continue
        farther = np.sign(distance.get(callee, 0.0) - distance.get(caller, 0.0))
        hints = bond.hints
        lean = np.tanh(
            BY_TRAFFIC * hints.get("traffic", 0.0) + BY_SYMPTOM * hints.get("symptom", 0.0)
            + BY_DILUTION * hints.get("dilution", 0.0) + BY_DISTANCE * farther
        )  # fmt: skip
        best = bond.best
        # Sharing traffic alone is a weak tie, unless it is all the same traffic.
        trust = 1.0 if best.felt else PLAUSIBLE + (1 - PLAUSIBLE) * best.correlation**2
        carries = CARRIES * trust * (1 + (1 - REV) * min(lean, 0.0)) * (0.0 if redundant else 1.0)
        explains = LIKELY * trust * max(lean, 0.0) * (SIB if redundant else 1.0)
        yield from dependency(callee, caller, "learned", float(carries), float(explains), best.edge)
REV=.8
SIB=.7

def _hints(finding: _Finding) -> Iterator[tuple[str, float]]:
    """Signs that the edge's cause is the callee, each from -1 to 1."""
    kinds = role(finding.cause), role(finding.effect)
    sure = min(1.0, 4 * abs(finding.edge.weight)) if finding.edge.directed and finding.correlation > 0 else 0.0
    if kinds == (TRAFFIC, TRAFFIC):
        yield "traffic", -sure
    elif finding.felt:
        yield "symptom", sure
        if kinds == (LATENCY, LATENCY):
            yield "dilution", 4 * finding.livelier  # a caller's latency is its callee's and more


def _as_learned(finding: _Finding) -> Iterator[Arrow]:
    """Where nothing says what two series are to each other, the edge itself is all there is."""
    edge = finding.edge
    cause, effect = (Key(one.entity, role(one)) for one in (finding.cause, finding.effect))
    yield Arrow(cause, effect, "learned", CARRIES, LIKELY if edge.directed else 0.0, edge)
    yield Arrow(effect, cause, "learned", POSSIBLE if edge.directed else CARRIES, 0.0, edge)


def _distances(bonds: dict[tuple[str, str], _Bond], start: str) -> dict[str, float]:
    """From the alerting entity, along the closest ties. Causes lie farther out than their victims."""
    neighbours = defaultdict(list)
    for (one, other), bond in bonds.items():
        closeness = abs(bond.best.correlation) * (1.0 if bond.best.felt else POSSIBLE**2)
        neighbours[one].append((other, 0.01 - np.log(closeness)))
    distance: dict[str, float] = {}
    queue = [(0.0, start)]
    while queue:
        far, entity = heapq.heappop(queue)
        if entity not in distance:
            distance[entity] = far
            for other, length in neighbours[entity]:
                heapq.heappush(queue, (round(far + length, 4), other))
    return distance


def _findings(window: Window, quiet: Floats, graph: Graph, involved: set[str]) -> Iterator[_Finding]:
    """Ranks of changes confirm each edge, since a shared spike or a near-copy can fake a large weight."""
    last_first = list(enumerate(window.series))[::-1]
    rows = {one.shared_name: row for row, one in last_first} | {one.name: row for row, one in last_first}
    copies = [Edge(kept, copy, weight=1.0, directed=False) for copy, kept in graph.duplicates.items()]
    edges = []
    for edge in (*graph.edges, *copies):
        if edge.cause in rows and edge.effect in rows:
            entities = {window.series[rows[name]].entity for name in (edge.cause, edge.effect)}
            if len(entities) == 2 and entities & involved:
                edges.append(edge)
    if not edges:
        return
    names = sorted({name for edge in edges for name in (edge.cause, edge.effect)})
    values = quiet[[rows[name] for name in names]]
    (level,) = quantiles(np.abs(values), 0.5)
    changes = (np.diff(values) / np.where(level > 0, level, np.nanmax(np.abs(values), axis=1, initial=1e-300))[:, None]).round(9)
    variation = dict(zip(names, np.log(quantiles(np.abs(changes), 0.7)[0] + 1e-9), strict=True))
    ranks = pd.DataFrame(changes.T, columns=names).rank()
    centred = dict(zip(names, (ranks - ranks.mean()).to_numpy().T, strict=True))
    for edge in edges:
        before, after = centred[edge.cause][: len(ranks) - edge.lag], centred[edge.effect][edge.lag :]
        both = ~np.isnan(before + after)
        before, after = before[both], after[both]
        correlation = float(before @ after / (np.sqrt((before @ before) * (after @ after)) or 1.0))
        if abs(correlation) * np.sqrt(both.sum()) >= SIGNIFICANT and correlation * edge.weight >= 0:
            cause, effect = window.series[rows[edge.cause]], window.series[rows[edge.effect]]
            livelier = float(np.nan_to_num(variation[edge.cause] - variation[edge.effect]))
            yield _Finding(edge, cause, effect, round(correlation, 4), round(livelier, 4))
