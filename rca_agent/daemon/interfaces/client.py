"""An HTTP client for a running daemon. It imports no numerical library, so that commands start quickly."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote, urlsplit

import msgspec
import requests

from connectors.context import Unit
from connectors.errors import InputError, SourceError
from connectors.hosts import is_loopback
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.incident import Incident, IncidentStatus
from rca_agent.daemon.interfaces.secret import VARIABLE, read_token
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.report.model import Report
from rca_agent.report.words import printable

T = TypeVar("T")
DetailLevel = Literal["none", "metrics", "all"]  # "metrics" leaves out logs and traces


@dataclass(frozen=True)
class IncidentPage:
    incidents: list[Incident]
    total: int
    next: str | None  # pass it as `before` to get older incidents
    previous: str | None  # pass it as `after` to get newer ones


@dataclass(frozen=True)
class Match:
    """A search result: a series or, if `kind` is None, a whole service or machine."""

    target: str
    entity: str
    kind: str | None = None
    unit: Unit | None = None
    replicas: int | None = None  # `latest` and `query` describe one replica, if possible one with samples
    latest: float | None = None  # in the newest row
    query: str | None = None


@dataclass(frozen=True)
class Matches:
    targets: list[Match]
    total: int


@dataclass(frozen=True)
class Confirmation:
    confirmed_cause: str | None
    replaced: str | None = None
    close_matches: list[str] | None = None  # None unless the cause has no metrics


@dataclass(frozen=True)
class _Status:
    problems: list[str]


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

    def incidents_json(self, status: str | None, search: str | None, limit: int) -> str:
        return self._request(
            "GET", "incidents", params={"status": status, "q": search, "limit": limit}
        ).decode()

    def incident_json(self, id: str) -> str:
        return self._request("GET", _incident_path(id)).decode()

    def incidents(
        self, status: IncidentStatus | None, search: str | None, limit: int, before: str | None
    ) -> IncidentPage:
        query = {"status": status, "q": search, "limit": limit, "before": before}
        return self._decoded(IncidentPage, "GET", "incidents", params=query)

    def incident(self, id: str, alert: str | None) -> Incident:
        return self._decoded(Incident, "GET", _incident_path(id), params={"alert": alert})

    def analyze(self, target: str | None, at: datetime | None, details: DetailLevel) -> Report:
        question = {"target": target, "at": at and at.isoformat(), "details": details}
        return self._decoded(Report, "POST", "analyze", json=question)

    def targets(self, words: str, limit: int) -> Matches:
        return self._decoded(Matches, "GET", "targets", params={"q": words, "limit": limit})

    def dependencies(self) -> DependencyMap:
        return self._decoded(DependencyMap, "GET", "dependencies")

    def problems(self) -> list[str]:
        return self._decoded(_Status, "GET", "status").problems

    def confirm(self, id: str, entity: str, kind: str | None = None) -> Confirmation:
        feedback = {"cause": entity, "kind": kind}
        return self._decoded(Confirmation, "POST", f"{_incident_path(id)}/feedback", json=feedback)

    def change(self, change: Mapping[str, object]) -> None:
        self._request("POST", "changes", json=change)

    def cases(self) -> str:
        return self._request("GET", "cases", params={"format": "json"}).decode()

    def relabel_case(self, id: str, cause: str, kind: str | None) -> None:
        self._request("PUT", f"cases/{quote(id, safe='')}", json={"cause": cause, "kind": kind})

    def delete_case(self, id: str) -> None:
        self._request("DELETE", f"cases/{quote(id, safe='')}")

    def incident_case(self, id: str) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._request("GET", f"{_incident_path(id)}/case")))

    def export_cases(self, folder: Path) -> int:
        try:
            if folder.exists() and any(folder.iterdir()):
                raise InputError(
                    f"{folder} is not empty. Choose a new folder, so that nothing is overwritten."
                )
            with zipfile.ZipFile(io.BytesIO(self._request("GET", "cases"))) as archive:
                archive.extractall(folder)
                return archive.read("cases.jsonl").count(b"\n")
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from None

    def _decoded(self, kind: type[T], method: str, path: str, **options: Any) -> T:
        try:
            return msgspec.json.decode(self._request(method, path, **options), type=kind)
        except msgspec.DecodeError as error:
            raise SourceError(
                f"the answer of {self.url} cannot be read: {error}. Use the same version as the daemon."
            ) from None

    def _request(self, method: str, path: str, **options: Any) -> bytes:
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
                f"TLS to {self.url} failed. Set REQUESTS_CA_BUNDLE to the file of its certificate authority."
            ) from None
        except (requests.RequestException, ValueError):
            raise SourceError(
                f"no daemon answers at {self.url}. Start `rca-agent serve`, or pass --url."
            ) from None
        if response.status_code == 401:
            fault = "refuses this token" if self.token else "needs a token"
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


def _incident_path(id: str) -> str:
    if not id.isdecimal():  # anything else could lead to another route
        raise InputError(
            f"there is no incident {id[:40]!r}: ids are numbers. List the incidents to see them."
        )
    return f"incidents/{id}"
