"""The series that second looks have found, which join the window for questions about the same fault."""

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
from connectors.leads import Lead, SearchRequest
from connectors.protocol import Batch
from connectors.sources import Sources
from rca_agent.targets import with_series

MAX_LEADS = 80
_SEARCHES_KEPT = 16
_SAME_ONSET = 30  # seconds by which two estimates of it differ
_OVERLAP_ROWS = 2  # fetched again, since a scrape that was under way changes them


@dataclass(frozen=True)
class _Found:
    lead: Lead
    onset: float
    at: float


@dataclass(frozen=True)
class _Read:
    leads: tuple[Lead, ...] = ()
    batch: Batch = field(default_factory=lambda: Batch(pd.DataFrame()))
    step: float = 0.0


class Leads:
    """Each has all rows of a window or is left out of it, since a series that begins or ends is evidence."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._found: dict[str, _Found] = {}  # by name, the oldest first
        self._read = _Read()
        # The latest, which need not be repeated, each with the number of series that it left out.
        self.searches = deque[tuple[SearchRequest, int]](maxlen=_SEARCHES_KEPT)
        self._lock = threading.Lock()  # for changes of `_found`, which is replaced

    @property
    def names(self) -> list[str]:
        return list(self._found)

    def add(self, leads: Sequence[Lead], onset: float, at: float) -> bool:
        """Whether any is new, or has moved anew. Those that were found longest ago make room."""
        with self._lock:
            held = dict(self._found)
            known = {name for name, one in held.items() if one.onset >= onset - _SAME_ONSET}
            for lead in leads:
                old = held.pop(lead.name, None)
                held[lead.name] = _Found(lead, max(onset, old.onset) if old else onset, at)
            self._found = dict(list(held.items())[-MAX_LEADS:])
        return any(lead.name not in known for lead in leads)

    def refresh(self, window: Batch) -> None:
        """So that a first answer finds them read."""
        times = window.frame.index
        with self._lock:
            first = times[0] if len(times) else -math.inf
            self._found = {name: one for name, one in self._found.items() if one.at >= first}
        with suppress(SourceError):
            self._read = self._with_rows(times)

    def added_to(self, batch: Batch, since: float = -math.inf, wait: bool = True) -> Batch:
        """Those that moved within its rows, and after `since`. Without `wait`, only if they are read already.

        One that was chosen for an earlier fault has passed no bar in this one, and would only add noise.
        """
        read, times = self._read, batch.frame.index
        if len(times) < 2:
            return batch
        names = [name for name, one in self._found.items() if max(since, times[0]) < one.onset <= times[-1]]
        if names and wait:
            with suppress(SourceError):
                read = self._with_rows(times)
        if not (names and _has(read, times, step_of(times))):
            return batch
        frame = read.batch.frame.reindex(times, columns=sorted(set(names).difference(batch.frame.columns)))
        if batch.context.gaps:  # a sparse one is 0 only where anything was measured
            frame.loc[batch.frame.isna().all(axis="columns")] = np.nan
        frame, context = frame.dropna(axis="columns", how="all"), read.batch.context
        known = Context(
            origins={name: context.origins[name] for name in frame.columns},
            series={name: context.series[name] for name in frame.columns},
        )
        return with_series(batch, Batch(frame, known))

    def _with_rows(self, times: pd.Index) -> _Read:
        read, leads = self._read, tuple(one.lead for _, one in sorted(self._found.items()))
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
