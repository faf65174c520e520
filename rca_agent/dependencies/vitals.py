"""What a map is learned from: one series of load and one of delay for each entity."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rca_agent.dependencies.fluctuations import clipped
from rca_agent.discovery.arrays import Floats, Indices
from rca_agent.window.replicas import join_replicas
from rca_agent.window.series import Series
from rca_agent.window.vocabulary import words

_FEWEST_SAMPLES = 12
_STAND_INS = ("network", "cpu")  # they follow load, though their levels say nothing of it
_DIGITS = re.compile(r"\d+")  # the percentiles of one metric are averaged, which comes nearer to its mean
_SECONDS = {"milliseconds": 1e-3}
_OF_CALLS_MADE = {"client", "outbound", "outgoing", "egress", "upstream"}


@dataclass(frozen=True)
class Vitals:
    """Arrays have a row for each entity, and NaN for what is not measured."""

    entities: list[str]
    load: Floats  # (entities, times)
    delay: Floats
    rate: Floats  # the logarithm of the usual number of requests
    slowness: Floats  # the logarithm of the usual latency

    def of_entities(self, rows: Indices) -> "Vitals":
        return Vitals(
            [self.entities[row] for row in rows],
            self.load[rows],
            self.delay[rows],
            self.rate[rows],
            self.slowness[rows],
        )


def vitals_of(series: Sequence[Series], values: Floats) -> Vitals:
    """From (series, times) in their own units. Machines take no part, since they call nobody."""
    rows: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, one in enumerate(series):
        if one.kind in ("traffic", "latency", *_STAND_INS) and not (one.client or one.probe or one.machine):
            rows[one.entity, one.kind][_DIGITS.sub("0", one.metric)].append(row)
    # Only the same metric compares well between entities, so the most widespread one comes first.
    spread = Counter(metric for metrics in rows.values() for metric in metrics)
    order = {
        metric: (bool(_OF_CALLS_MADE.intersection(words(metric))), _is_percentile(metric), -count, metric)
        for metric, count in spread.items()
    }

    def joined(members: list[int]) -> Floats:
        found = values[members] * _SECONDS.get(series[members[0]].unit, 1.0)
        return join_replicas(
            np.where(np.isfinite(found) & (found >= 0), found, np.nan), series[members[0]].kind
        )

    def best(entity: str, *kinds: str) -> tuple[Series, Floats] | None:
        for kind in kinds:
            metrics = rows.get((entity, kind), {})
            for metric in sorted(metrics, key=order.__getitem__):
                if _varies(found := joined(metrics[metric])):
                    return series[metrics[metric][0]], found
        return None

    entities, loads, delays, rates, slowness = [], [], [], [], []
    nothing = np.full(values.shape[1], np.nan)
    for entity in sorted({entity for entity, _ in rows}):
        load, delay = best(entity, "traffic", *_STAND_INS), best(entity, "latency")
        if load or delay:
            entities.append(entity)
            loads.append(load[1] if load else nothing)
            delays.append(delay[1] if delay else nothing)
            rates.append(np.log(np.nanmean(load[1])) if load and load[0].kind == "traffic" else np.nan)
            slowness.append(np.log(_usual(delay[1])) if delay else np.nan)
    shape = (len(entities), values.shape[1])
    vitals = Vitals(
        entities, np.reshape(loads, shape), np.reshape(delays, shape), np.array(rates), np.array(slowness)
    )
    return vitals.of_entities(
        np.lexsort((np.nansum(vitals.load, axis=1), vitals.slowness))
    )  # so names decide nothing


def _is_percentile(metric: str) -> bool:
    """Means add up along a chain of calls, which percentiles do not."""
    return any(map(str.isdigit, metric)) or bool({"max", "min", "median"}.intersection(words(metric)))


def _varies(values: Floats) -> bool:
    seen = values[~np.isnan(values)]
    return len(seen) >= _FEWEST_SAMPLES and bool(seen.max() > seen.min())


def _usual(values: Floats) -> float:
    return float(clipped(values[None, values > 0], 1).mean())
