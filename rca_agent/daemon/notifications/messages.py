"""The text of a notification, shared by all channels. No line contains a control character."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from rca_agent.daemon.incident import Alert, Incident
from rca_agent.daemon.notifications.events import Event
from rca_agent.report import checks, detail_words, record, sentences, series_rows, words
from rca_agent.report.model import Report, blamed

_MAX_PATH_STEPS = 8
_MAX_COMMAND_LENGTH = 300
_MAX_PATTERNS, _MAX_PATTERN_LENGTH = 3, 200
_EVENTS_WITH_ANSWER = ("answered", "revised", "worsened", "doubted", "reopened")
_LOOK_ALIKES = str.maketrans("@#<>[]*`~|", "\uff20\uff03\u2039\u203a\uff3b\uff3d\u2217\u02cb\u223c\u2223")


@dataclass(frozen=True)
class Notification:
    """An event of an incident, with all that a channel needs to compose its message."""

    incident: Incident
    report: Report
    link: str | None = None
    event: Event = "answered"
    previous_cause: str | None = None
    id: str = ""  # of the message
    merged: str | None = None  # the id of the incident that was merged into this one
    routed_alerts: list[Alert] = field(default_factory=list)  # the alerts that are routed to this channel


def title(notification: Notification) -> str:
    alerts = notification.routed_alerts or notification.incident.alerts
    names = dict.fromkeys(words.name(alert.labels.get("alertname", "")) for alert in alerts)
    listed = words.listing([name for name in names if name.strip()])
    return words.printable(listed) or f"Incident {notification.incident.id}"


def paragraphs(notification: Notification, sent_as: Callable[[str], str] = str) -> list[list[str]]:
    """Returns the lines of each paragraph. The summary comes first, and only an answer has more.

    `sent_as` is the escaping that the channel will apply, so that commands that it would alter can be left
    out.
    """
    report = notification.report
    if notification.event not in _EVENTS_WITH_ANSWER:
        return [[summary(notification)]]
    # Without a cause, the summary has the reason.
    advice = (
        ""
        if report.verdict == "cause_unknown"
        else sentences.advice(report, notification.incident.confirmed_cause)
    )
    parts = [
        [summary(notification), advice],
        _checks(notification, sent_as),
        _findings(report),
        _path(report),
        _other_suspects(report),
    ]
    return [[words.printable(line) for line in lines if line] for lines in parts if any(lines)]


def runbook(notification: Notification) -> str | None:
    address = record.runbook(notification.routed_alerts or notification.incident.alerts)
    return words.link_target(address) if address and notification.event in _EVENTS_WITH_ANSWER else None


def caveats(notification: Notification) -> list[str]:
    return (
        list(map(words.printable, sentences.limits(notification.report)[:3]))
        if notification.event in _EVENTS_WITH_ANSWER
        else []
    )


def plain_text(notification: Notification) -> str:
    """Returns the whole message. The most important parts come first, as some services truncate it."""
    first, *others = (
        without_markup("\n".join(lines))
        for lines in (*paragraphs(notification, without_markup), caveats(notification))
    )
    address = runbook(notification)
    return "\n\n".join(filter(None, [first, notification.link, address and f"Runbook: {address}", *others]))


def without_markup(text: str) -> str:
    """Replaces each character that could start a mention, link or style by one that looks like it."""
    text = re.sub(r"(?<!\w)_", "\uff3f", text.translate(_LOOK_ALIKES))
    return re.sub(r"(?i)(\bwww)\.", "\\1\u2024", text).replace("://", "\u2236//")


def summary(notification: Notification) -> str:
    """The event in a sentence or two."""
    incident, report = notification.incident, notification.report
    was = (
        f", was {words.name(notification.previous_cause)}"
        if notification.previous_cause not in (None, blamed(report))
        else ""
    )
    headline = sentences.headline(report, incident.confirmed_cause, incident.confirmed_kind)
    if report.verdict == "cause_unknown":
        headline = " ".join([headline, *report.notes[:1]])
    end = f" at {words.stamp(incident.ended_at)}" if incident.ended_at else ""
    text = {
        "answered": headline,
        "revised": f"Revised{was}: {headline}" if was else headline,
        "worsened": f"Worse now: {headline}",
        "doubted": f"Revised, less sure than before: {headline}",
        "merged": f"Incident {notification.merged} is part of incident {incident.id}{was}: {headline}",
        "reopened": f"Firing again: {headline}",
        "moved": f"Incident {incident.id} no longer has alerts that are routed here.",
        "resolved": f"Resolved{end}. {_recap(notification)}",
        "expired": f"Expired: its alerts stopped arriving, but never resolved. {_recap(notification)}",
    }[notification.event]
    if end and notification.event not in ("resolved", "expired", "moved"):
        text += f" Its alerts resolved{end}."
    return words.printable(text)


def _recap(notification: Notification) -> str:
    if confirmed := notification.incident.confirmed_cause:
        return f"The cause was {words.name(confirmed)} (confirmed)."
    if cause := notification.report.top_cause:
        deed = f": it {sentences.fault_phrase(cause)}" if sentences.fault_phrase(cause) else ""
        return f"The answer was {words.name(cause.entity)} ({words.sureness(cause.confidence)} sure){deed}."
    return "No cause was found."


def _checks(notification: Notification, sent_as: Callable[[str], str]) -> list[str]:
    """Leaves out a command that would arrive altered or truncated, since someone might paste it."""
    incident, lines = notification.incident, []
    for number, check in enumerate(
        checks.checks(notification.report, incident.confirmed_cause, incident.confirmed_kind), 1
    ):
        for place, piece in enumerate(checks.lines(check)):
            is_whole = len(piece.text) <= _MAX_COMMAND_LENGTH and sent_as(piece.text) == piece.text
            text = (
                piece.text if is_whole or not piece.is_command else "(The command is on the incident's page.)"
            )
            lines.append(text if place else f"{number}. {text}")
    return [f"{checks.HEADING}:", *lines] if lines else []


def _findings(report: Report) -> list[str]:
    _, logs, _ = detail_words.of_first_suspect(report.details)
    templates = [pattern.template for pattern in logs.comparison.patterns[:_MAX_PATTERNS]] if logs else []
    quoted = [f"Log pattern: {words.shorten(one, _MAX_PATTERN_LENGTH)}" for one in templates if one]
    return [*detail_words.summary(report), *quoted]


def _path(report: Report) -> list[str]:
    rows = series_rows.chain(report, report.top_cause) if report.top_cause else []
    lines = [
        f"{number}. {words.name(row.entity)} {row.signal}: {row.movement}"
        if row.series
        else f"{number}. {words.name(row.entity)}: {row.signal}"
        for number, row in enumerate(rows, 1)
    ]
    return lines if len(lines) <= _MAX_PATH_STEPS else [*lines[: _MAX_PATH_STEPS - 2], "…", lines[-1]]


def _other_suspects(report: Report) -> list[str]:
    others = [
        f"{words.name(cause.entity)} ({words.sureness(cause.confidence)})" for cause in report.causes[1:4]
    ]
    return [f"Other suspects: {', '.join(others)}"] if others and report.top_cause else []
