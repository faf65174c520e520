"""The words of a message, for every channel. Each line is free of control characters."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from rca_agent.daemon.incident import Alert, Incident
from rca_agent.daemon.notifications.events import Event
from rca_agent.report import checks, detail_words, record, sentences, series_rows, words
from rca_agent.report.model import Report, blamed

_MOST_STEPS = 8
_LONGEST_COMMAND = 300
_MOST_PATTERNS, _LONGEST_PATTERN = 3, 200
_ANSWERS = ("answered", "revised", "worsened", "doubted", "reopened")
_LOOK_ALIKES = str.maketrans("@#<>[]*`~|", "\uff20\uff03\u2039\u203a\uff3b\uff3d\u2217\u02cb\u223c\u2223")


@dataclass(frozen=True)
class Notice:
    incident: Incident
    report: Report
    link: str | None = None
    event: Event = "answered"
    previous_cause: str | None = None
    id: str = ""  # of the message
    merged: str | None = None  # the incident that has become part of this one
    routed_alerts: list[Alert] = field(default_factory=list)  # those that lead to this channel


def title(notice: Notice) -> str:
    alerts = notice.routed_alerts or notice.incident.alerts
    names = dict.fromkeys(words.name(alert.labels.get("alertname", "")) for alert in alerts)
    listed = words.listing([name for name in names if name.strip()])
    return words.printable(listed) or f"Incident {notice.incident.id}"


def paragraphs(notice: Notice, sent_as: Callable[[str], str] = str) -> list[list[str]]:
    """The summary first. Only an answer has more. `sent_as` is what the channel will make of the text."""
    report = notice.report
    if notice.event not in _ANSWERS:
        return [[summary(notice)]]
    # Without a cause, the summary has the reason.
    advice = (
        "" if report.verdict == "cause_unknown" else sentences.advice(report, notice.incident.confirmed_cause)
    )
    parts = [
        [summary(notice), advice],
        _checks(notice, sent_as),
        _findings(report),
        _path(report),
        _other_suspects(report),
    ]
    return [[words.printable(line) for line in lines if line] for lines in parts if any(lines)]


def runbook(notice: Notice) -> str | None:
    address = record.runbook(notice.routed_alerts or notice.incident.alerts)
    return words.link_target(address) if address and notice.event in _ANSWERS else None


def caveats(notice: Notice) -> list[str]:
    return list(map(words.printable, sentences.limits(notice.report)[:3])) if notice.event in _ANSWERS else []


def plain_text(notice: Notice) -> str:
    """The most needed comes first, since some services cut a message short."""
    first, *others = (inert("\n".join(lines)) for lines in (*paragraphs(notice, inert), caveats(notice)))
    address = runbook(notice)
    return "\n\n".join(filter(None, [first, notice.link, address and f"Runbook: {address}", *others]))


def inert(text: str) -> str:
    """For services whose markup is unknown: what could start a mention, link or style is a look-alike."""
    text = re.sub(r"(?<!\w)_", "\uff3f", text.translate(_LOOK_ALIKES))
    return re.sub(r"(?i)(\bwww)\.", "\\1\u2024", text).replace("://", "\u2236//")


def summary(notice: Notice) -> str:
    """The event in a sentence or two."""
    incident, report = notice.incident, notice.report
    was = (
        f", was {words.name(notice.previous_cause)}"
        if notice.previous_cause not in (None, blamed(report))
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
        "merged": f"Incident {notice.merged} is part of incident {incident.id}{was}: {headline}",
        "reopened": f"Firing again: {headline}",
        "moved": f"Incident {incident.id} no longer has alerts that are routed here.",
        "resolved": f"Resolved{end}. {_recap(notice)}",
        "expired": f"Closed for want of notice, though its alerts never resolved. {_recap(notice)}",
    }[notice.event]
    if end and notice.event not in ("resolved", "expired", "moved"):
        text += f" Its alerts resolved{end}."
    return words.printable(text)


def _recap(notice: Notice) -> str:
    if confirmed := notice.incident.confirmed_cause:
        return f"The cause was {words.name(confirmed)} (confirmed)."
    if cause := notice.report.top_cause:
        deed = f": it {sentences.deed(cause)}" if sentences.deed(cause) else ""
        return f"The answer was {words.name(cause.entity)} ({words.sureness(cause.confidence)} sure){deed}."
    return "No cause was found."


def _checks(notice: Notice, sent_as: Callable[[str], str]) -> list[str]:
    """A command that would arrive changed or cut is left out, since someone would paste it."""
    incident, lines = notice.incident, []
    for number, check in enumerate(
        checks.checks(notice.report, incident.confirmed_cause, incident.confirmed_kind), 1
    ):
        for place, piece in enumerate(checks.lines(check)):
            is_whole = len(piece.text) <= _LONGEST_COMMAND and sent_as(piece.text) == piece.text
            text = (
                piece.text if is_whole or not piece.is_command else "(The command is on the incident's page.)"
            )
            lines.append(text if place else f"{number}. {text}")
    return [f"{checks.HEADING}:", *lines] if lines else []


def _findings(report: Report) -> list[str]:
    _, logs, _ = detail_words.of_first_suspect(report.details)
    templates = [pattern.template for pattern in logs.comparison.patterns[:_MOST_PATTERNS]] if logs else []
    quoted = [f"Log pattern: {words.shorten(one, _LONGEST_PATTERN)}" for one in templates if one]
    return [*detail_words.summary(report), *quoted]


def _path(report: Report) -> list[str]:
    rows = series_rows.chain(report, report.top_cause) if report.top_cause else []
    lines = [
        f"{number}. {words.name(row.entity)} {row.signal}: {row.movement}"
        if row.series
        else f"{number}. {words.name(row.entity)}: {row.signal}"
        for number, row in enumerate(rows, 1)
    ]
    return lines if len(lines) <= _MOST_STEPS else [*lines[: _MOST_STEPS - 2], "…", lines[-1]]


def _other_suspects(report: Report) -> list[str]:
    others = [
        f"{words.name(cause.entity)} ({words.sureness(cause.confidence)})" for cause in report.causes[1:4]
    ]
    return [f"Other suspects: {', '.join(others)}"] if others and report.top_cause else []
