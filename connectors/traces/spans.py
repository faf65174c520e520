"""A trace as a tree of spans, and the self time of each span."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import msgspec

Interval = tuple[float, float]
SpanKind = Literal["internal", "server", "client", "producer", "consumer"]


class Span(msgspec.Struct, frozen=True, gc=False):
    """One span. Times are Unix seconds, and its texts are unredacted, so they may hold secrets."""

    id: str
    parent: str
    service: str
    name: str
    start: float
    end: float
    kind: SpanKind = "internal"
    failed: bool = False
    namespace: str = ""
    peer: str = ""  # the callee that a client span names
    statement: str = ""
    database: str = ""  # the kind of database, such as postgresql


class Trace:
    def __init__(self, id: str, spans: Iterable[Span]) -> None:
        self.id = id
        self.spans = {span.id: span for span in spans}  # stores may return a span twice
        self._children: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans.values():
            # Nobody waits for the consumer of a message, so it begins a request of its own.
            waited_for = span.parent in self.spans and span.kind != "consumer"
            self._children[span.parent if waited_for else ""].append(span)

    def children(self, span: Span) -> list[Span]:
        return self._children.get(span.id, [])

    def outermost(self, wanted: Callable[[Span], bool]) -> Iterator[Span]:
        """Yields the wanted spans that have no wanted ancestor."""
        pending = list(self._children[""])
        while pending:
            span = pending.pop()
            if wanted(span):
                yield span
            else:
                pending += self.children(span)

    def subtree(self, root: Span) -> Iterator[Span]:
        pending = [root]
        while pending:
            span = pending.pop()
            yield span
            pending += self.children(span)

    def own_intervals(self, span: Span) -> Iterator[Interval]:
        """Yields the intervals of the span during which none of its children ran."""
        position = span.start
        for start, end in sorted(_on_parents_clock(child, span) for child in self.children(span)):
            if position < (until := min(start, span.end)):
                yield position, until
            position = max(position, end)
        if position < span.end:
            yield position, span.end

    def is_origin_of_failure(self, span: Span) -> bool:
        """Whether the span failed by itself, rather than passing on the failure of a child."""
        return span.failed and not any(child.failed for child in self.children(span))


def union_length(intervals: Iterable[Interval]) -> float:
    total, position = 0.0, float("-inf")
    for start, end in sorted(intervals):
        total += max(0.0, end - max(start, position))
        position = max(position, end)
    return total


def _on_parents_clock(child: Span, parent: Span) -> Interval:
    """Corrects clock skew by moving a server's span inside the span of the client that waits for it."""
    if child.kind != "server":
        return child.start, child.end
    length = child.end - child.start
    start = max(parent.start, min(child.start, parent.end - length))
    return start, start + length
