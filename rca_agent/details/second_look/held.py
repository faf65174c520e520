"""The series that second looks have found, which join the window for as long as it holds their move."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from connectors.context import Context
from connectors.errors import SourceError
from connectors.leads import Lead, Search
from connectors.protocol import Batch
from connectors.sources import Sources
from rca_agent.targets import including

MOST_HELD = 80
_SEARCHES_KEPT = 16
_OVERLAP_ROWS = 2  # fetched again, since a scrape that was under way changes them


@dataclass(frozen=True)
class _Read:
    leads: tuple[Lead, ...] = ()
    batch: Batch = field(default_factory=lambda: Batch(pd.DataFrame()))
    step: float = 0.0


class Leads:
    """Each has all rows of a window or is left out of it, since a series that begins or ends is evidence."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._found: dict[str, tuple[Lead, float]] = {}  # with when it was, the oldest first
        self._read = _Read()
        self.searches = deque[Search](maxlen=_SEARCHES_KEPT)  # the latest, which need not be repeated
        self._lock = threading.Lock()  # for changes of `_found`, which is replaced

    @property
    def names(self) -> list[str]:
        return list(self._found)

    def add(self, leads: Sequence[Lead], at: float) -> bool:
        """Whether any is new. Those that were found longest ago make room."""
        with self._lock:
            old, new = self._found, {lead.name: (lead, at) for lead in leads}
            others = [(name, found) for name, found in old.items() if name not in new]
            self._found = dict([*others, *new.items()][-MOST_HELD:])
        return not new.keys() <= old.keys()

    def keep_current(self, window: Batch) -> None:
        """So that a first answer finds them read."""
        times = window.frame.index
        with self._lock:
            first = times[0] if len(times) else -math.inf
            self._found = {name: found for name, found in self._found.items() if found[1] >= first}
        with suppress(SourceError):
            self._read = self._with_rows(times)

    def added_to(self, batch: Batch, wait: bool = True) -> Batch:
        """Without `wait`, only if the source need not be asked."""
        read, times = self._read, batch.frame.index
        if wait:
            with suppress(SourceError):
                read = self._with_rows(times)
        if not (read.leads and len(times) > 1 and _has(read, times, step_of(times))):
            return batch
        frame = read.batch.frame.reindex(times)
        # A sparse one is 0 only where anything was measured.
        frame.loc[batch.frame.isna().all(axis="columns") if batch.context.gaps else []] = np.nan
        names = [name for name in frame.columns[frame.notna().any()] if name not in batch.frame.columns]
        context = read.batch.context
        known = Context(
            origins={name: context.origins[name] for name in names},
            series={name: context.series[name] for name in names},
        )
        return including(batch, Batch(frame[names], known))

    def _with_rows(self, times: pd.Index) -> _Read:
        read, leads = self._read, tuple(lead for _, (lead, _) in sorted(self._found.items()))
        if not leads or len(times) < 2:
            return _Read()
        step = step_of(times)
        if read.leads == leads and _has(read, times, step):
            return read
        held = read.batch.frame
        if read.leads == leads and _has(read, times[:1], step):
            held = held.loc[times[0] : held.index[-1] - _OVERLAP_ROWS * step]
        else:
            held = held.iloc[:0, :0]
        fresh = self.sources.read_leads(
            leads, held.index[-1] + step if len(held) else times[0], times[-1], step
        )
        frame = pd.concat([held, fresh.frame]) if len(held) else fresh.frame
        with np.errstate(over="ignore"):  # as in the window
            return _Read(leads, Batch(frame.astype(np.float32), fresh.context), step)


def _has(read: _Read, times: pd.Index, step: float) -> bool:
    held = read.batch.frame.index
    return read.step == step and len(held) > 0 and held[0] <= times[0] and times[-1] <= held[-1]


def step_of(times: pd.Index) -> float:
    return round(float(np.diff(times).min()), 3)
