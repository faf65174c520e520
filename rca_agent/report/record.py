"""An incident's status, alerts and feedback, as a saved report shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from rca_agent.report import words
from rca_agent.report.model import FaultKind

Shown = Literal["newest", "earlier", "alert"]  # "alert": the answer to the first listed alert only


@dataclass(frozen=True)
class AlertRecord:
    status: str
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime
    ends_at: datetime | None


@dataclass(frozen=True)
class Record:
    id: str
    status: str
    opened_at: datetime
    closed_at: datetime | None
    confirmed_cause: str | None
    alerts: list[AlertRecord]
    alert_count: int  # may be more than are listed
    ended_at: datetime | None = None  # when its last alert ended
    confirmed_by: str | None = None
    shown: Shown = "newest"
    confirmed_kind: FaultKind | None = None


class _Annotated(Protocol):
    @property
    def annotations(self) -> Mapping[str, str]: ...


def status_words(record: Record) -> str:
    text = f"Incident {record.id}, {record.status}, opened {words.stamp(record.opened_at)}"
    if record.ended_at:
        return f"{text}, ended {words.stamp(record.ended_at)}"
    return f"{text}, closed {words.stamp(record.closed_at)}" if record.closed_at else text


def remarks(record: Record) -> list[str]:
    """Notes above the answer: that it is not the incident's current one, and who confirmed the cause."""
    lines = []
    if record.shown == "earlier":
        lines.append(f"This is an earlier answer of incident {record.id}, and a newer one has replaced it.")
    elif record.shown == "alert":
        alert = _alert_title(record.alerts[0])
        lines.append(f"This is the answer to one of the alerts of incident {record.id}, {alert}.")
    if record.confirmed_by:
        lines.append(f"{record.confirmed_by} named the cause.")
    return lines


def _alert_title(alert: AlertRecord) -> str:
    labels = ", ".join(alert_labels(alert))
    return f"{alert_name(alert)} ({labels})" if labels else alert_name(alert)


def alert_name(alert: AlertRecord) -> str:
    return words.shorten(alert.labels.get("alertname", "Unnamed alert"), 200)


def alert_labels(alert: AlertRecord) -> list[str]:
    pairs = sorted((key, value) for key, value in alert.labels.items() if key != "alertname")
    return [words.shorten(f"{key}={value}", 200) for key, value in pairs[:30]]


def alert_text(alert: AlertRecord) -> list[str]:
    """The alert's summary and description."""
    texts = (alert.annotations.get(key, "").strip() for key in ("summary", "description"))
    return [words.shorten(text, 1000) for text in dict.fromkeys(texts) if text]


def alert_times(alert: AlertRecord) -> str:
    if alert.ends_at is None:
        return f"since {words.stamp(alert.starts_at)}"
    lasted = words.duration(max((alert.ends_at - alert.starts_at).total_seconds(), 0))
    return f"from {words.stamp(alert.starts_at)} to {words.stamp(alert.ends_at)} ({lasted})"


def runbook(alerts: Sequence[_Annotated]) -> str | None:
    """The runbook link of the first alert, which is the one that the report answers."""
    notes = (alert.annotations.get(key, "") for alert in alerts[:1] for key in ("runbook_url", "runbook"))
    return next((address for note in notes if (address := words.web_address(note.strip()))), None)


def alert_lines(record: Record) -> list[str]:
    """One line for each alert."""
    lines = []
    for alert in record.alerts:
        parts = [f"{_alert_title(alert)}: {alert.status}, {alert_times(alert)}", *alert_text(alert)]
        parts += [f"Runbook: {address}"] if (address := runbook([alert])) else []
        lines.append(". ".join(" ".join(part.split()).removesuffix(".") for part in parts))
    unlisted = record.alert_count - len(record.alerts)
    return [*lines, f"and {unlisted:,} more"] if unlisted > 0 else lines
