"""The read-only queries that the API and the MCP tools share."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from connectors.protocol import Batch
from rca_agent.daemon.answers.investigation import with_ruled_out
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.incident import Incident, IncidentStatus
from rca_agent.daemon.interfaces.client import DetailLevel, IncidentPage, Matches
from rca_agent.daemon.interfaces.http.matches import find
from rca_agent.daemon.service import Service
from rca_agent.details.complete import analyze_live
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.report.model import Report


@dataclass(frozen=True)
class Views:
    service: Service
    _reading_stores: threading.Lock = field(default_factory=threading.Lock)  # one reader at a time

    def incidents(
        self,
        status: IncidentStatus | None,
        search: str | None,
        limit: int,
        before: str | None,
        after: str | None = None,
        cause: str | None = None,
    ) -> IncidentPage:
        store = self.service.store
        found = store.incidents(status, search, cause, before, limit, after)
        count = partial(store.count, status, search, cause)
        total = count() if found or before or after else 0
        newer = count(after=found[0].id) if found else 0
        has_older = found and newer + len(found) < total
        return IncidentPage(found, total, found[-1].id if has_older else None, found[0].id if newer else None)

    def incident(self, id: str, alert: str | None) -> Incident:
        return self.service.store.incident(id, alert=alert)

    def analyze(self, target: str | None, at: datetime | None, details: DetailLevel) -> Report:
        first, work = self.service.analyze(target, at), self.service.investigation

        def again(ruled_out: Sequence[str]) -> Report:
            with self.service.turn():
                question = work.request_for_series(target, first.at.timestamp())
                return work.answer(with_ruled_out(question, ruled_out))

        if details == "none":
            return first
        complete = partial(analyze_live, first, again, work.look_again, work.window.batch, work.config)
        if details == "metrics":
            return complete(wait=False)
        if not self._reading_stores.acquire(blocking=False):
            raise Overloaded("logs and traces are being read for another question. Try again in a moment.")
        try:
            return complete(wait=True)
        finally:
            self._reading_stores.release()

    def targets(self, words: str, limit: int) -> Matches:
        with self.service.turn():  # searching a large window is as costly as an analysis
            return find(words, Batch(self.service.window.batch.frame, self.service.context()), limit)

    def dependencies(self) -> DependencyMap:
        return self.service.live_map.current()

    def problems(self) -> list[str]:
        return self.service.status().problems
