"""Measures what each operation cost the suspect's requests in one trace."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from connectors.traces.operations import Operation, operation_of
from connectors.traces.spans import Span, Trace, union_length


@dataclass(slots=True)
class Usage:
    """The self time, calls and failures of one operation, per request."""

    seconds: float = 0.0
    calls: float = 0.0
    failures: float = 0.0


@dataclass(frozen=True)
class TraceUsage:
    """The mean over the requests in one trace, which are not independent samples."""

    id: str
    seconds: float
    operations: dict[Operation, Usage]


def usage_in(trace: Trace, requests: Sequence[Span]) -> TraceUsage:
    """Measures everything that the requests wait for, including spans of other services."""
    operations: dict[Operation, Usage] = defaultdict(Usage)
    weight = 1 / len(requests)
    for request in requests:
        by_operation = defaultdict(list)
        for span in trace.subtree(request):
            by_operation[operation_of(span)].append(span)
        for operation, spans in by_operation.items():
            usage = operations[operation]
            # Ten calls side by side delay a request only once.
            usage.seconds += weight * union_length(
                part for span in spans for part in trace.own_intervals(span)
            )
            usage.calls += weight * len(spans)
            usage.failures += weight * sum(map(trace.is_origin_of_failure, spans))
    return TraceUsage(trace.id, weight * sum(one.end - one.start for one in requests), dict(operations))
