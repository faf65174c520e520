"""Asks a running daemon over HTTP, and words its answers for a terminal."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

import msgspec
import requests

from connectors.errors import InputError, SourceError
from connectors.hosts import is_loopback
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.cases.entry import Entry
from rca_agent.daemon.cases.saved import record_of, saved_text
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.secret import VARIABLE, read_token
from rca_agent.report import story
from rca_agent.report.record import alert_lines, status_words
from rca_agent.report.words import printable, quantity, sureness


@dataclass(frozen=True)
class Client:
    url: str
    token: str | None = field(repr=False)

    @classmethod
    def of(cls, url: str | None, settings: DaemonSettings) -> Self:
        url = url or settings.url(own_name="localhost")
        if "@" in url:
            raise InputError(f"give --url without credentials, and put the token in {VARIABLE}.")
        return cls(
            (url if "://" in url else f"http://{url}").rstrip("/"),
            read_token(None) or read_token(settings.token_file),
        )

    def incidents(self, status: str | None, search: str | None, limit: int) -> str:
        return self._ask("GET", "incidents", params={"status": status, "q": search, "limit": limit}).decode()

    def incident(self, id: str) -> str:
        return self._ask("GET", f"incidents/{quote(id, safe='')}").decode()

    def confirm(self, id: str, entity: str) -> str | None:
        """Returns the other cause that someone had named before, if any."""
        answer = self._ask("POST", f"incidents/{quote(id, safe='')}/feedback", json={"cause": entity})
        replaced: str | None = msgspec.json.decode(answer).get("replaced")
        return replaced

    def change(self, change: Mapping[str, object]) -> None:
        self._ask("POST", "changes", json=change)

    def cases(self) -> str:
        return self._ask("GET", "cases", params={"format": "json"}).decode()

    def relabel_case(self, id: str, cause: str) -> None:
        self._ask("PUT", f"cases/{quote(id, safe='')}", json={"cause": cause})

    def delete_case(self, id: str) -> None:
        self._ask("DELETE", f"cases/{quote(id, safe='')}")

    def incident_case(self, id: str) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._ask("GET", f"incidents/{quote(id, safe='')}/case")))

    def export_cases(self, folder: Path) -> int:
        try:
            if folder.exists() and any(folder.iterdir()):
                raise InputError(
                    f"{folder} is not empty. Choose a new folder, so that nothing is overwritten."
                )
            with zipfile.ZipFile(io.BytesIO(self._ask("GET", "cases"))) as archive:
                archive.extractall(folder)
                return archive.read("cases.jsonl").count(b"\n")
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from None

    def _ask(self, method: str, path: str, **options: Any) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            if is_loopback(host := urlsplit(self.url).hostname or ""):
                # A proxy would see the token, and not reach the daemon.
                options["proxies"] = {"no_proxy": host}
            response = requests.request(
                method,
                f"{self.url}/api/v1/{path}",
                headers=headers,
                timeout=(5, 120),
                allow_redirects=False,
                **options,
            )
        except requests.exceptions.SSLError:
            raise SourceError(
                f"TLS to {self.url} failed. Name its authority in REQUESTS_CA_BUNDLE."
            ) from None
        except (requests.RequestException, ValueError):
            raise SourceError(
                f"no daemon answers at {self.url}. Start `rca-agent serve`, or pass --url."
            ) from None
        if response.status_code == 401:
            fault = "refuses this token" if self.token else "wants its token"
            raise InputError(f"the daemon at {self.url} {fault}. Put the daemon's token in {VARIABLE}.")
        kind = response.headers.get("Content-Type")
        if response.status_code == 200 and kind in ("application/json", "application/zip"):
            return response.content
        try:
            message = printable(response.json()["error"])
        except (ValueError, KeyError, TypeError):
            raise SourceError(
                f"{self.url} is not rca-agent (status {response.status_code}). Check --url."
            ) from None
        raise (InputError if response.status_code < 500 else SourceError)(message)


class _List(msgspec.Struct):
    incidents: list[Incident]


def list_text(answer: str) -> str:
    incidents = msgspec.json.decode(answer, type=_List).incidents
    rows = [(i.id, f"{i.opened_at:%F %T}", i.status, _alerts(i), _cause(i)) for i in incidents]
    return _table(("ID", "OPENED (UTC)", "STATUS", "ALERT", "CAUSE"), rows) if rows else "No incidents.\n"


def incident_text(answer: str, format: str, color: bool) -> str:
    incident = msgspec.json.decode(answer, type=Incident)
    if format != "text":
        return saved_text(incident, format)
    record, lines = record_of(incident), []
    if incident.confirmed_cause or incident.report is None:
        lines.append(f"Cause: {_cause(incident)}")
    if incident.report is None:
        lines += [status_words(record), *alert_lines(record)]
    elif incident.error:
        lines.append(f"The last revision failed: {incident.error}")
    head = "".join(f"{printable(line)}\n" for line in lines)
    return head + saved_text(incident, format, color) if incident.report else head


class _Cases(msgspec.Struct):
    cases: list[Entry]


def cases_text(answer: str) -> str:
    rows = [
        (case.id, f"{case.at:%F %T}", quantity(case.bytes, "bytes"), case.cause or "-", case.target or "-")
        for case in msgspec.json.decode(answer, type=_Cases).cases
    ]
    return _table(("ID", "ASKED (UTC)", "SIZE", "CAUSE", "TARGET"), rows) if rows else "No cases.\n"


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, *(tuple(map(printable, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _alerts(incident: Incident) -> str:
    name = incident.alerts[0].labels.get("alertname", "unnamed")[:60]
    return f"{name} (+{incident.alert_count - 1})" if incident.alert_count > 1 else name


def _cause(incident: Incident) -> str:
    report = incident.report
    if incident.confirmed_cause:
        return f"{incident.confirmed_cause} (confirmed)"
    if report is None:
        return f"not known yet: {incident.error}" if incident.error else "being analysed"
    if cause := report.top_cause:
        return f"{cause.entity} ({sureness(cause.confidence)})"
    return story.title(report).lower()
