"""What the daemon knows, as the API and the MCP tools read it. Nothing here stores or sends anything."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial

from connectors.protocol import Batch
from rca_agent.daemon.client import IncidentPage
from rca_agent.daemon.incident import Incident, IncidentStatus
from rca_agent.daemon.service import Service
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.report.model import Report
from rca_agent.targets import Matches, find


@dataclass(frozen=True)
class Views:
    service: Service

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

    def analyze(self, target: str | None, at: datetime | None) -> Report:
        return self.service.analyze(target, at)

    def targets(self, words: str, limit: int) -> Matches:
        with self.service.turn():  # a search through a large window is work too
            return find(words, Batch(self.service.window.batch.frame, self.service.context()), limit)

    def dependencies(self) -> DependencyMap:
        return self.service.atlas.current()

    def problems(self) -> list[str]:
        return self.service.status().problems
