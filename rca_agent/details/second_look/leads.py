"""Leads: the series that second looks have found. They join the window in analyses of the same fault."""

import logging
import math
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from connectors.context import Context
from connectors.errors import SourceError
from connectors.leads import Lead, SearchRequest
from connectors.protocol import Batch
from connectors.sources import Sources
from rca_agent.targets import with_series

log = logging.getLogger(__name__)

MAX_LEADS = 80
_MAX_SEARCHES = 16
_ONSET_TOLERANCE = 30  # seconds by which two estimates of the same onset may differ
_OVERLAP_ROWS = 2  # the newest rows are fetched again, since a running scrape may change them


@dataclass(frozen=True)
class _Found:
    lead: Lead
    onset: float
    at: float


@dataclass(frozen=True)
class _Samples:
    leads: tuple[Lead, ...] = ()
    batch: Batch = field(default_factory=lambda: Batch(pd.DataFrame()))
    step: float = 0.0


class Leads:
    """A lead joins a window only with all of its rows, since a series that begins or ends is evidence."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._found: dict[str, _Found] = {}  # by name, the oldest first
        self._samples = _Samples()
        self.failure = ""  # why the latest attempt to read the leads failed, if it did
        # Recent searches, which need not be repeated, each with the number of series that it left out.
        self.searches = deque[tuple[SearchRequest, int]](maxlen=_MAX_SEARCHES)
        self._lock = threading.Lock()  # for changes of `_found`, which is replaced

    @property
    def names(self) -> list[str]:
        return list(self._found)

    def add(self, leads: Sequence[Lead], onset: float, at: float) -> bool:
        """Adds leads, evicting the oldest.

        Returns whether any is new, or has moved again since it was found.
        """
        with self._lock:
            held = dict(self._found)
            known = {name for name, one in held.items() if one.onset >= onset - _ONSET_TOLERANCE}
            for lead in leads:
                old = held.pop(lead.name, None)
                held[lead.name] = _Found(lead, max(onset, old.onset) if old else onset, at)
            self._found = dict(list(held.items())[-MAX_LEADS:])
        return any(lead.name not in known for lead in leads)

    def refresh(self, window: Batch) -> None:
        """Drops expired leads and reads the others' new rows, so that a first answer need not wait."""
        times = window.frame.index
        with self._lock:
            first = times[0] if len(times) else -math.inf
            self._found = {name: one for name, one in self._found.items() if one.at >= first}
        self._samples = self._try_fetch(times)

    def added_to(self, batch: Batch, since: float = -math.inf, wait: bool = True) -> Batch:
        """Returns the batch with the leads that moved within its rows and after `since`.

        A lead of an earlier fault would only add noise. Without `wait`, nothing is fetched, so leads are
        added only if their samples are already in memory.
        """
        samples, times = self._samples, batch.frame.index
        if len(times) < 2:
            return batch
        names = [name for name, one in self._found.items() if max(since, times[0]) < one.onset <= times[-1]]
        if names and wait:
            samples = self._try_fetch(times)
        if not (names and _covers(samples, times, step_of(times))):
            return batch
        frame = samples.batch.frame.reindex(times, columns=sorted(set(names).difference(batch.frame.columns)))
        if batch.context.gaps:  # a sparse series must not read as 0 while the source had no data
            frame.loc[batch.frame.isna().all(axis="columns")] = np.nan
        frame, context = frame.dropna(axis="columns", how="all"), samples.batch.context
        known = Context(
            origins={name: context.origins[name] for name in frame.columns},
            series={name: context.series[name] for name in frame.columns},
        )
        return with_series(batch, Batch(frame, known))

    def _try_fetch(self, times: pd.Index) -> _Samples:
        """If the source fails, records why and returns the samples that were read before."""
        try:
            samples = self._fetch(times)
        except SourceError as error:
            if str(error) != self.failure:
                log.warning("The series that the second look found are left out, because %s", error)
            self.failure = str(error)
            return self._samples
        self.failure = ""
        return samples

    def _fetch(self, times: pd.Index) -> _Samples:
        samples, leads = self._samples, tuple(one.lead for _, one in sorted(self._found.items()))
        if not leads or len(times) < 2:
            return _Samples()
        step = step_of(times)
        if samples.leads == leads and _covers(samples, times, step):
            return samples
        held = samples.batch.frame
        if samples.leads == leads and _covers(samples, times[:1], step):
            held = held.loc[times[0] : held.index[-1] - _OVERLAP_ROWS * step]
        else:
            held = held.iloc[:0, :0]
        fresh = self.sources.read_leads(
            leads, held.index[-1] + step if len(held) else times[0], times[-1], step
        )
        frame = pd.concat([held, fresh.frame]) if len(held) else fresh.frame
        with np.errstate(over="ignore"):  # values beyond float32 become infinite, as in the window
            return _Samples(leads, Batch(frame.astype(np.float32), fresh.context), step)


def _covers(samples: _Samples, times: pd.Index, step: float) -> bool:
    held = samples.batch.frame.index
    return samples.step == step and len(held) > 0 and held[0] <= times[0] and times[-1] <= held[-1]


def step_of(times: pd.Index) -> float:
    return round(float(np.diff(times).min()), 3)
