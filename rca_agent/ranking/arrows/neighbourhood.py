"""Choose what to learn a graph from: quiet history, around the target and the abnormal series."""

from collections import defaultdict

import numpy as np
import pandas as pd

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import FAINT, quantiles
from rca_agent.ranking.evidence.signals import Key, Signals
from rca_agent.window.window import Floats, Window

MIN_ROWS = 30
ROWS_PER_SERIES = 8
MAX_SERIES = 60
_WITNESSES = 2  # series per entity
_LIVELY = 0.3  # a witness changes in more than this share of its samples
_TAIL = 0.05  # the share of samples at either end that may be spikes


def involved_entities(signals: Signals, target: Key | None) -> list[str]:
    """The alerting entity, then the most abnormal ones."""
    abnormality: dict[str, float] = defaultdict(float, {target.entity: np.inf} if target else {})
    for key, signal in signals.items():
        if signal.strength > FAINT:
            abnormality[key.entity] += signal.strength
    return sorted(abnormality, key=lambda entity: -abnormality[entity])[:MAX_SERIES]


def witnesses(window: Window, anomalies: Anomalies, signals: Signals, entities: list[str]) -> list[int]:
    """The rows that speak for these entities, in their order; none if quiet history is too short."""
    if anomalies.quiet_samples < MIN_ROWS:
        return []
    owned: dict[str, list[int]] = {entity: [] for entity in entities}
    for row, one in enumerate(window.series):
        if (
            one.entity in owned
            and row not in window.worst
            and one.kind not in (kinds.VANISHED, kinds.APPEARED)
        ):
            owned[one.entity].append(row)
    return [row for rows in owned.values() for row in _of_entity(rows, window, anomalies.quiet, signals)]


def quiet_neighbourhood(window: Window, anomalies: Anomalies, rows: list[int]) -> pd.DataFrame:
    """The first of these series, as many as quiet history can carry."""
    chosen = sorted(rows[: min(anomalies.quiet_samples // ROWS_PER_SERIES, MAX_SERIES)])
    names = [window.series[row].name for row in chosen]
    return pd.DataFrame(tamed(anomalies.quiet[chosen]).T, columns=names)


def tamed(values: Floats) -> Floats:
    """Load and queues act by factors, so take logarithms; and keep old spikes from deciding directions."""
    positive = ~(values <= 0).any(axis=1, keepdims=True)
    values = np.log(values, out=values.copy(), where=positive)
    low, high = quantiles(values, _TAIL, 1 - _TAIL)[:, :, None]
    margin = np.where(high > low, (high - low) / 2, np.inf)
    return np.asarray(np.clip(values, low - margin, high + margin))


def _of_entity(rows: list[int], window: Window, quiet: Floats, signals: Signals) -> list[int]:
    """What speaks for one entity. Errors are flat in quiet times, so latency and traffic come first."""
    liveliness = dict(zip(rows, (np.abs(np.diff(quiet[rows])) > 0).mean(axis=1).round(1), strict=True))

    def within_kind(row: int) -> tuple[bool, bool, float]:
        # Means add up along a chain of calls, which percentiles do not.
        one = window.series[row]
        return one.client is None, not any(map(str.isdigit, one.metric)), liveliness[row]

    def among_kinds(row: int) -> tuple[bool, float]:
        one = window.series[row]
        signal = signals.get(Key(one.entity, kinds.role(one)))
        return one.kind in (kinds.LATENCY, kinds.TRAFFIC), signal.strength if signal else 0.0

    best: dict[str, int] = {}
    for row in sorted(rows, key=within_kind, reverse=True):
        if liveliness[row] > _LIVELY:
            best.setdefault(kinds.role(window.series[row]), row)
    return sorted(best.values(), key=among_kinds, reverse=True)[:_WITNESSES]
