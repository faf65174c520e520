"""What counts as history: the window without the incidents in it."""

from collections.abc import Mapping
from dataclasses import replace

from connectors.protocol import Batch
from rca_agent.daemon.store import Store


def with_past(
    batch: Batch, store: Store, closed_before: float | None, scope: Mapping[str, str] = {}
) -> Batch:
    """Marks the stored incidents in `batch`; with `closed_before`, only those that were over by then.

    A large system always has some incident, so the longest stay in once half of the history is gone.
    """
    times = batch.frame.index
    if not len(times):
        return batch
    first, last = float(times[0]), float(times[-1])
    spans = [(max(start, first), min(end, last)) for start, end in store.spans(first, last, closed_before)]
    chosen: list[tuple[float, float]] = []
    for span in sorted(spans, key=lambda span: span[1] - span[0]):
        wider = _union([*chosen, span])
        if sum(end - start for start, end in wider) <= (last - first) / 2:
            chosen = wider
    return Batch(batch.frame, replace(batch.context, past_incidents=tuple(chosen), scope=dict(scope)))


def _union(spans: list[tuple[float, float]]) -> list[tuple[float, float]]:
    united: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if united and start <= united[-1][1]:
            united[-1] = united[-1][0], max(united[-1][1], end)
        else:
            united.append((start, end))
    return united
