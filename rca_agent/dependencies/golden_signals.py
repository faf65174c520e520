"""Picks the signals that calls are learned from: one series of load and one of latency for each entity."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.outliers import winsorised
from rca_agent.window.lazy import Rows
from rca_agent.window.replicas import join_replicas
from rca_agent.window.series import Series
from rca_agent.window.vocabulary import words

_MIN_SAMPLES = 12
_LOAD_KINDS = ("traffic", "network", "cpu")  # the last two follow load, though their levels say nothing of it
_LATENCY_KINDS = ("latency", "asked")  # the second is a nameless metric that alerts
_TAIL, _LOAD_MARGIN, _LATENCY_MARGIN = 0.1, 2, 1  # for winsorising
_DIGITS = re.compile(r"\d+")  # the percentiles of one metric are averaged, which comes nearer to its mean
_OF_CALLS_MADE = {"client", "outbound", "outgoing", "egress", "upstream"}

_Choices = dict[str, list[list[int]]]  # by entity, best first: the rows that make up one metric


@dataclass(frozen=True)
class GoldenSignals:
    """The signals of a group of entities, ready to compare. NaN stands for what is not measured."""

    entities: list[str]
    load: Floats  # (entities, times), winsorised
    latency: Floats  # (entities, times), winsorised, in seconds
    log_rate: Floats  # (entities,): the logarithm of the mean number of requests
    log_latency: Floats  # (entities,): the logarithm of the mean latency


@dataclass(frozen=True)
class RawSignals:
    """The signals of all entities, as measured. Only those of interest are cleaned, which costs more."""

    entities: list[str]
    load: Floats  # (entities, times)
    latency: Floats  # (entities, times)
    counts_requests: Mask  # (entities,): the load is traffic, rather than something that follows it

    def cleaned(self, rows: Indices | None = None) -> GoldenSignals:
        """Return the signals of the entities at `rows`, or of all."""
        rows = np.arange(len(self.entities)) if rows is None else rows
        load = self.load[rows].astype(np.float64)
        latency = winsorised(self.latency[rows].astype(np.float64), _TAIL, _LATENCY_MARGIN)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_rate = np.where(self.counts_requests[rows], np.log(_mean(load, load >= 0)), np.nan)
            log_latency = np.log(_mean(latency, latency > 0))
        names = [self.entities[row] for row in rows.tolist()]
        return GoldenSignals(names, winsorised(load, _TAIL, _LOAD_MARGIN), latency, log_rate, log_latency)


def raw_signals(series: Sequence[Series], values: Rows, skipped: Collection[int] = ()) -> RawSignals:
    """Pick the signals from `values` (series, times). Machines take no part, since they call nobody."""
    loads, latencies = _choices(series, _LOAD_KINDS, skipped), _choices(series, _LATENCY_KINDS, skipped)
    entities = sorted(loads.keys() | latencies.keys())
    load, load_rows = _first_that_varies([loads.get(entity, []) for entity in entities], series, values)
    latency, latency_rows = _first_that_varies([latencies.get(e, []) for e in entities], series, values)
    counted = np.array([row >= 0 and series[row].kind == "traffic" for row in load_rows.tolist()], bool)
    # They are sorted by their values, so that names decide nothing.
    order = np.lexsort([np.fmax.reduce(signal, axis=1, initial=0) for signal in (load, latency)])
    order = order[((load_rows >= 0) | (latency_rows >= 0))[order]]
    return RawSignals([entities[row] for row in order.tolist()], load[order], latency[order], counted[order])


def _choices(series: Sequence[Series], kinds: Sequence[str], skipped: Collection[int]) -> _Choices:
    """List each entity's metrics of these `kinds`, the most suitable first."""
    candidates = [(row, one) for row, one in enumerate(series) if one.kind in kinds and row not in skipped]
    families = {metric: _DIGITS.sub("0", metric) for metric in {one.metric for _, one in candidates}}
    rows: dict[tuple[str, str, bool, str], list[int]] = defaultdict(list)
    for row, one in candidates:
        if not (one.client or one.probe or one.machine):
            rows[one.entity, one.kind, one.percentile, families[one.metric]].append(row)
    # Means add up along a chain of calls, which percentiles do not. Only the same metric compares well
    # between entities, so the most widespread one comes first.
    order = {
        (kind, percentile, metric): (kinds.index(kind), _is_of_calls_made(metric), percentile, -count, metric)
        for (kind, percentile, metric), count in Counter(key[1:] for key in rows).items()
    }
    choices = defaultdict(list)
    for key in sorted(rows, key=lambda key: order[key[1:]]):
        choices[key[0]].append(rows[key])
    return choices


def _first_that_varies(
    choices: Sequence[list[list[int]]], series: Sequence[Series], values: Rows
) -> tuple[Floats, Indices]:
    """Take the first metric that varies from each list of `choices`.

    Returns its values (lists, times) and the position of one of its series, or NaN and -1 if none varies.
    """
    found, sources = np.full((len(choices), values.shape[1]), np.nan, values.dtype), np.full(len(choices), -1)
    for rank in range(max(map(len, choices), default=0)):
        waiting = np.array([i for i in np.flatnonzero(sources < 0).tolist() if rank < len(choices[i])], int)
        groups = [choices[i][rank] for i in waiting]
        firsts = np.array([group[0] for group in groups], int)
        joined = _valid(values[firsts])
        for position, group in enumerate(groups):
            if len(group) > 1:
                joined[position] = join_replicas(_valid(values[np.array(group)]), series[group[0]].kind)
            if series[group[0]].unit == "milliseconds":
                joined[position] /= 1000
        varies = np.fmax.reduce(joined, axis=1, initial=0) > np.fmin.reduce(joined, axis=1, initial=np.inf)
        varies &= (joined >= 0).sum(axis=1, dtype=np.int32) >= _MIN_SAMPLES
        found[waiting[varies]], sources[waiting[varies]] = joined[varies], firsts[varies]
    return found, sources


def _valid(copy: Floats) -> Floats:
    copy[(copy < 0) | (copy == np.inf)] = np.nan
    return copy


def _mean(values: Floats, counted: Mask) -> Floats:
    return np.asarray(np.sum(values, axis=1, where=counted) / np.count_nonzero(counted, axis=1))


def _is_of_calls_made(metric: str) -> bool:
    return not _OF_CALLS_MADE.isdisjoint(words(metric))
