"""Finds the operations that take longer, or fail more often, in one sample of traces than in another."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from heapq import nlargest
from statistics import fmean
from typing import Literal

from connectors.traces.operations import Operation
from connectors.traces.results import ExampleTrace, OperationChange
from connectors.traces.usage import TraceUsage, Usage

MIN_TRACES = 5  # in each sample
_MIN_T = 2.5  # Welch's t: how many standard errors the growth must be
_MIN_FACTOR = 1.2
_MIN_SHARE_OF_REQUEST = 0.05  # added time, over a request's duration during the incident
_MIN_SECONDS = 0.001
_WINSORISED = 0.01  # the share of both samples that is capped, so that one stuck request hides nothing
_MAX_CANDIDATES = 100
_MAX_CHANGES = _MAX_EXAMPLES = 3
_UNUSED = Usage()

Sample = Sequence[TraceUsage]


def grown_operations(before: Sample, during: Sample, link: Callable[[str], str]) -> list[OperationChange]:
    """Returns the largest changes, by the share of requests that newly fail or of their time that is new."""
    request_seconds = fmean(_winsorised(*([one.seconds for one in part] for part in (before, during)))[1])
    scored = [
        change
        for operation in _candidates(during)
        for change in _changes(operation, before, during, request_seconds, link)
    ]
    scored.sort(key=lambda one: -one[0])
    return [change for _, change in scored[:_MAX_CHANGES]]


def _candidates(during: Sample) -> list[Operation]:
    """Returns the slowest and the most failing of the operations that occur in enough traces."""
    usages = defaultdict(list)
    for trace in during:
        for operation, usage in trace.operations.items():
            usages[operation].append(usage)
    frequent = [operation for operation in usages if len(usages[operation]) >= MIN_TRACES]
    failing = nlargest(_MAX_CANDIDATES, frequent, lambda one: sum(usage.failures for usage in usages[one]))
    slow = nlargest(_MAX_CANDIDATES, frequent, lambda one: sum(usage.seconds for usage in usages[one]))
    return list(dict.fromkeys(failing + slow))


def _changes(
    operation: Operation, before: Sample, during: Sample, request_seconds: float, link: Callable[[str], str]
) -> Iterator[tuple[float, OperationChange]]:
    old, new = ([trace.operations.get(operation, _UNUSED) for trace in part] for part in (before, during))
    calls = fmean(one.calls for one in old), fmean(one.calls for one in new)

    def change(
        kind: Literal["latency", "errors"], old_value: float, new_value: float, values: list[float]
    ) -> OperationChange:
        worst = sorted(zip(values, during, strict=True), key=lambda pair: -pair[0])[:_MAX_EXAMPLES]
        examples = tuple(ExampleTrace(one.id, link(one.id), one.seconds) for value, one in worst if value)
        service, name, statement = operation
        return OperationChange(
            service, name or "(unnamed)", statement, kind, old_value, new_value, *calls, examples
        )

    seconds = _winsorised([one.seconds for one in old], [one.seconds for one in new])
    old_value, new_value = map(fmean, seconds)
    is_large_enough = new_value - old_value >= max(_MIN_SECONDS, _MIN_SHARE_OF_REQUEST * request_seconds)
    if is_large_enough and new_value >= _MIN_FACTOR * old_value and _significant(*seconds):
        yield (
            (new_value - old_value) / max(request_seconds, new_value),
            change("latency", old_value, new_value, seconds[1]),
        )

    failures = [one.failures for one in old], [one.failures for one in new]
    old_value, new_value = (
        fmean(part) / count if count else 0.0 for part, count in zip(failures, calls, strict=True)
    )
    if new_value >= _MIN_FACTOR * old_value and _significant(*failures):
        yield (
            min(1.0, fmean(failures[1]) - fmean(failures[0])),
            change("errors", old_value, new_value, failures[1]),
        )


def _winsorised(before: list[float], during: list[float]) -> tuple[list[float], list[float]]:
    both = sorted(before + during, reverse=True)
    cap = both[math.ceil(_WINSORISED * len(both))]
    return [min(value, cap) for value in before], [min(value, cap) for value in during]


def _significant(before: list[float], during: list[float]) -> bool:
    growth = fmean(during) - fmean(before)
    return growth > _MIN_T * math.sqrt(_variance_of_mean(before) + _variance_of_mean(during))


def _variance_of_mean(values: list[float]) -> float:
    mean = fmean(values)
    return fmean((value - mean) ** 2 for value in values) / (len(values) - 1)
