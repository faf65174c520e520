"""A recording, served as if it were a live source."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from connectors.context import Context
from connectors.errors import InputError
from connectors.protocol import Batch


@dataclass(frozen=True)
class Replay:
    """A `Connector` that answers from `recording`.

    With a `clock`, it returns nothing later than the clock's time.
    """

    recording: Batch
    clock: Callable[[], float] | None = None

    def __post_init__(self) -> None:
        if len(self.recording.frame) < 2:
            raise InputError("a recording needs at least two rows. Record a longer stretch.")

    def ending_at(self, end: float) -> "Replay":
        """Return the recording and its context shifted in time, so that the last row is at `end`."""
        frame = self.recording.frame
        offset = end - float(frame.index[-1])
        moved = Batch(frame.set_axis(frame.index + offset), _moved(self.recording.context, offset))
        return replace(self, recording=moved)

    def step(self) -> float:
        return round(float(np.median(np.diff(self.recording.frame.index.to_numpy()))), 6)

    def fetch(self, start: float, end: float, step: float) -> Batch:
        """Rows keep their recorded times. A coarser `step` keeps the last row up to each of its multiples."""
        frame, context = self.recording.frame, self.recording.context
        if self.clock is not None:
            end = min(end, self.clock())
        if step > self.step():
            frame = frame.loc[~np.ceil(frame.index.to_series() / step).duplicated(keep="last").to_numpy()]
        return between(Batch(frame, context), start, end)


def between(batch: Batch, start: float, end: float) -> Batch:
    """Return the rows from `start` to `end`, without the parts of the context that became known later."""
    context = batch.context
    known = replace(
        context,
        changes=tuple(change for change in context.changes if change.time <= end),
        gaps=tuple(gap for gap in context.gaps if gap.start <= end),
        past_incidents=tuple(span for span in context.past_incidents if span[0] <= end),
        alerting=tuple(alert for alert in context.alerting if alert.since <= end),
        faults=tuple(fault for fault in context.faults if fault.onset <= end),
    )
    times = batch.frame.index
    return Batch(batch.frame.iloc[times.searchsorted(start) : times.searchsorted(end, "right")], known)


def _moved(context: Context, offset: float) -> Context:
    return replace(
        context,
        changes=tuple(replace(change, time=change.time + offset) for change in context.changes),
        gaps=tuple(replace(gap, start=gap.start + offset, end=gap.end + offset) for gap in context.gaps),
        past_incidents=tuple((start + offset, end + offset) for start, end in context.past_incidents),
        alerting=tuple(replace(alert, since=alert.since + offset) for alert in context.alerting),
        faults=tuple(replace(fault, onset=fault.onset + offset) for fault in context.faults),
    )
