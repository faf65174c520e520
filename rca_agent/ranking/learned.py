"""Arrows from a causal graph learned on quiet history."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rca_agent.discovery.graph import Edge, Graph
from rca_agent.ranking import kinds
from rca_agent.ranking.arrows import Arrow, Structure, dependency
from rca_agent.ranking.onset import Anomalies
from rca_agent.ranking.signals import FAINT, Key, Signals
from rca_agent.window.window import Window

MIN_ROWS = 30
ROWS_PER_SERIES = 8
MAX_SERIES = 60
CARRIES, EXPLAINS = 0.95, 0.7
SIGNIFICANT = 4.0  # standard errors; the next-to-last false edge among a thousand pairs stays below it
BESIDE_KNOWN = 0.7


def quiet_neighbourhood(window: Window, anomalies: Anomalies, signals: Signals, target: Key | None) -> pd.DataFrame:
    """The history to learn from: as many series around the target and the abnormal ones as its rows can carry."""
    strongest: dict[str, float] = defaultdict(float)
    for key, signal in signals.items():
        strongest[key.entity] += signal.strength if signal.strength > FAINT else 0.0
    if target:
        strongest[target.entity] = np.inf
    suspects = sorted((entity for entity in strongest if strongest[entity]), key=lambda e: -strongest[e])
    candidates = {entity: defaultdict(list) for entity in suspects[:MAX_SERIES]}  # type: ignore[var-annotated]
    for row, one in enumerate(window.series):
        if one.entity in candidates and row not in window.worst and one.kind not in (kinds.VANISHED, kinds.APPEARED):
            candidates[one.entity][kinds.role(one)].append(row)

    end = anomalies.split - round(anomalies.scorer.hold)
    quiet = anomalies.scorer.values[:, max(end - 1, 0) % round(anomalies.scorer.hold) : end : round(anomalies.scorer.hold)]
    budget = min(quiet.shape[1] // ROWS_PER_SERIES, MAX_SERIES)
    if quiet.shape[1] < MIN_ROWS:
        return pd.DataFrame()

    def livelier(row: int) -> tuple[bool, bool, float]:
        """Means add up along a chain of calls, which percentiles do not."""
        one = window.series[row]
        return one.client is None, not any(map(str.isdigit, one.metric)), lively(row)

    def lively(row: int) -> float:
        return round(float(np.mean(np.abs(np.diff(quiet[row])) > 0)), 1)

    rows: list[int] = []
    for entity, by_kind in candidates.items():
        # Errors are flat in quiet times, so an entity's latency and traffic speak for it.
        wanted = [kinds.LATENCY, kinds.TRAFFIC]
        inside = [kind for kind in by_kind if kind not in wanted and Key(entity, kind) in signals]
        wanted += sorted(inside, key=lambda kind: -signals[Key(entity, kind)].strength)[: 0 if all(k in by_kind for k in wanted) else 2]
        for kind in wanted:
            usable = [row for row in by_kind.get(kind, ()) if lively(row) > 0.3]
            rows += [max(usable, key=livelier)] if usable else []
    rows = sorted(rows[:budget])
    return pd.DataFrame(quiet[rows].T, columns=[window.series[row].name for row in rows])


def learned_arrows(window: Window, graph: Graph, structure: Structure) -> Iterator[Arrow]:
    """Two entities depend on each other if any of their series do; their symptoms tell which way."""
    series = {one.shared_name: one for one in reversed(window.series)} | {one.name: one for one in reversed(window.series)}
    twins = [Edge(kept, copy, 0, 1.0, False) for copy, kept in graph.duplicates.items()]
    best: dict[tuple[str, str], Edge] = {}
    votes: dict[tuple[str, str], float] = defaultdict(float)
    for edge in (*graph.edges, *twins):
        cause, effect = series.get(edge.cause), series.get(edge.effect)
        if cause is None or effect is None or cause.entity == effect.entity:
            continue
        if graph.rows and abs(edge.weight) * np.sqrt(graph.rows) < SIGNIFICANT:
            continue
        pair = (cause.entity, effect.entity)
        speaks = kinds.role(effect) not in (kinds.TRAFFIC, *kinds.RESOURCES) and kinds.role(cause) != kinds.TRAFFIC
        if speaks and edge.directed and edge.weight > 0:
            votes[pair] += edge.weight
        if pair not in best or abs(edge.weight) > abs(best[pair].weight):
            best[pair] = edge
        if kinds.UNKNOWN in (kinds.role(cause), kinds.role(effect)):
            ends = Key(cause.entity, kinds.role(cause)), Key(effect.entity, kinds.role(effect))
            yield Arrow(*ends, "learned", CARRIES, EXPLAINS * edge.directed, edge)
            yield Arrow(*ends[::-1], "learned", CARRIES * (BESIDE_KNOWN if edge.directed else 1), 0.0, edge)

    mapped = structure.entities
    for callee, caller in sorted({*best, *((b, a) for a, b in best)}):
        if {(caller, callee), (callee, caller)} & structure.calls:
            continue
        forward, backward = votes[callee, caller], votes[caller, callee]
        trust = BESIDE_KNOWN if {callee, caller} <= mapped else 1.0
        explains = EXPLAINS * max(forward - backward, 0.0) / (forward + backward or 1.0)
        edge = best.get((callee, caller)) or best[caller, callee]
        yield from dependency(callee, caller, "learned", CARRIES * trust, explains * trust, edge)
