"""The three calls of PagerDuty's REST API that a note takes."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec

from rca_agent.config.notifications import PagerDutySettings
from rca_agent.daemon.incident import utc
from rca_agent.daemon.notifications.channels.http import Client
from rca_agent.daemon.notifications.channels.pagerduty.triggers import Trigger, firing_alerts

_SPACING = 60 / 960  # seconds; a key may make 960 requests a minute
_PAGE_SIZE, _MAX_PAGES = 100, 20
_MAX_INCIDENTS = 50  # the number of incidents whose alerts one search reads


class _Reference(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^\w+\Z")]


class _Event(msgspec.Struct):
    details: Any = None


class _Record(msgspec.Struct):
    """A log entry, which has a channel, or an alert, which has a body."""

    id: str
    type: str
    created_at: Annotated[datetime, msgspec.Meta(tz=True)]
    incident: _Reference | None = None
    channel: _Event | None = None
    body: _Event | None = None

    def trigger(self, incident: str) -> Trigger:
        event = self.channel or self.body or _Event()
        return Trigger(incident, self.created_at.timestamp(), firing_alerts(event.details))


class _Page(msgspec.Struct):
    more: bool
    log_entries: list[_Record] = []
    alerts: list[_Record] = []


class Api:
    def __init__(self, channel: str, settings: PagerDutySettings, timeout: float) -> None:
        headers = {"Accept": "application/vnd.pagerduty+json;version=2", "From": settings.user_email or ""}
        self._client = Client(channel, settings, timeout, "Token token=", headers)
        self._url = settings.api_url.rstrip("/")
        self._alerts_as_of = lru_cache(maxsize=20 * _MAX_INCIDENTS)(self._alerts)

    def triggers(self, since: float, until: float) -> Iterator[list[Trigger]]:
        """Yields the triggers in the account's log, and then those of each incident's alerts.

        Both are needed: only the log has later events with the same dedup key, and only the alerts have the
        events that PagerDuty has grouped. Each incident costs a request, so the caller stops early.
        """
        times = {"since": utc(int(since)).isoformat(), "until": utc(int(until) + 1).isoformat()}
        logged, entries = list[Trigger](), dict[str, set[str]]()
        for entry in self._records("/log_entries", times | {"include[]": "channels"}):
            if entry.incident:
                entries.setdefault(entry.incident.id, set()).add(entry.id)
                if entry.type == "trigger_log_entry":
                    logged.append(entry.trigger(entry.incident.id))
        yield logged
        for incident in list(entries)[:_MAX_INCIDENTS]:
            yield self._alerts_as_of(incident, hash(frozenset(entries[incident])))

    def add_note(self, incident: str, text: str) -> None:
        time.sleep(_SPACING)
        body = msgspec.json.encode({"note": {"content": text}})
        self._client.post(f"{self._url}/incidents/{incident}/notes", body)

    def _alerts(self, incident: str, log_version: int) -> list[Trigger]:
        """`log_version` is only a cache key: alerts are read again when the incident's log changes."""
        alerts = self._records(f"/incidents/{incident}/alerts", {"sort_by": "created_at:desc"})
        return [alert.trigger(incident) for alert in alerts]

    def _records(self, path: str, query: dict[str, str]) -> Iterator[_Record]:
        offset = 0
        for _ in range(_MAX_PAGES):
            time.sleep(_SPACING)
            paging = {"limit": _PAGE_SIZE, "offset": offset}
            page = self._client.call(f"{self._url}{path}?{urlencode(query | paging)}", _Page)
            records = page.log_entries or page.alerts
            yield from records
            if not (page.more and records):
                return
            offset += len(records)
