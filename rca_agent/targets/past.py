"""Marks past incidents in a batch, so that they are left out of the baseline."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from connectors.protocol import Batch
from rca_agent.config.daemon import IncidentSettings

if TYPE_CHECKING:  # files are analysed without importing an HTTP client
    from connectors.sources import Sources

Span = tuple[float, float]

_LEAD_ROWS = 4  # a rule averages over a few samples, so its fault is older than its alert


def with_incidents(batch: Batch, spans: Iterable[Span]) -> Batch:
    """Record the (start, end) spans as the batch's past incidents.

    A large system always has some incident. So spans are taken shortest first, and only while they cover at
    most half of the history.
    """
    times = batch.frame.index
    if not len(times):
        return batch
    first, last = float(times[0]), float(times[-1])
    inside = [(max(start, first), min(end, last)) for start, end in spans]
    chosen: list[Span] = []
    for span in sorted(inside, key=lambda span: span[1] - span[0]):
        extended = _union([*chosen, span])
        if sum(end - start for start, end in extended) <= (last - first) / 2:
            chosen = extended
    return Batch(batch.frame, replace(batch.context, past_incidents=tuple(chosen)))


def past_alerts(batch: Batch, sources: "Sources", step: float, settings: IncidentSettings) -> list[Span]:
    """Reconstruct the spans of closed incidents from the server's record of alerts."""
    first, last = float(batch.frame.index[0]), float(batch.frame.index[-1])
    firings = [
        firing
        for firing in sources.firings(first, last, step)
        if firing.labels.get("alertname") not in settings.ignore_alerts
    ]
    running = [firing.start for firing in firings if firing.end >= last]
    return [
        (firing.start - _LEAD_ROWS * step, firing.end)
        for firing in firings
        # An alert that would be grouped with one that still fires is part of the current incident.
        if firing.end < last
        and not any(
            start <= firing.end and abs(start - firing.start) <= settings.group_within
            for start in running
            if start > first
        )
    ]


def _union(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
