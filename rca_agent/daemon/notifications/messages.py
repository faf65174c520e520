"""What each service is told, within its limits. Labels and names are never taken for markup."""

import html
import re
from dataclasses import dataclass, replace

from rca_agent.config.notifications import GRAFANA_TAGS_LENGTH, GrafanaSettings
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.notifications.events import Event
from rca_agent.evaluation.ruling import blamed
from rca_agent.report import series_rows, story, words
from rca_agent.report.model import Report

Body = dict[str, object]

_SLACK_HEADER, _SLACK_TEXT = 150, 3000  # characters in a header block and in any other text
_GRAFANA_TAG_VALUE = 100
_MOST_ALERTS = 20
_MOST_STEPS = 8


@dataclass(frozen=True)
class News:
    incident: Incident
    report: Report
    previous_cause: str | None
    link: str | None
    event: Event = "answered"
    id: str = ""  # of the message
    merged: str | None = None  # the incident that has become part of this one


def slack(news: News) -> Body:
    report = news.report
    summary = _summary(news)
    blocks: list[Body] = [
        {"type": "header", "text": _slack_text([_alert_names(news.incident)], _SLACK_HEADER)}
    ]
    answers = news.event in ("answered", "revised", "doubted")
    advice = "" if report.verdict == "cause_unknown" else story.advice(report)  # the summary has the reason
    details = [[summary, advice], _path(report), _other_suspects(report)]
    for lines in details if answers else [[summary]]:
        if any(lines):
            blocks.append({"type": "section", "text": _slack_text(lines)})
    if answers and (limits := story.limits(report)):
        blocks.append({"type": "context", "elements": [_slack_text(limits[:3])]})
    if news.link:
        link = f"<{html.escape(news.link, quote=False)}|Open the incident>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    return {
        "text": _slack_text([summary])["text"],  # shown in push notifications
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def webhook(news: News) -> Body:
    incident = news.incident
    return {
        "id": news.id,
        "event": news.event,
        "text": _summary(news),
        "url": news.link,
        "cause": blamed(news.report),
        "previous_cause": news.previous_cause,
        "merged": news.merged,
        "incident": replace(
            incident, alerts=incident.alerts[:_MOST_ALERTS], report=replace(news.report, times=[], charts={})
        ),
    }


def grafana(news: News, settings: GrafanaSettings) -> Body:
    # Grafana shows an annotation's text as HTML.
    text = html.escape(words.printable(f"{_alert_names(news.incident)}: {_summary(news)}"))
    if news.link:
        text += f' <a href="{html.escape(news.link)}">Open the incident</a>'
    tags = list(settings.tags)
    if cause := blamed(news.report):
        # Grafana splits a tag at each colon into a key and a value.
        tag = "cause:" + re.sub(r"[^\w./-]+", "_", cause)[:_GRAFANA_TAG_VALUE]
        if sum(len(one.encode()) + 3 for one in (*tags, tag)) + 1 <= GRAFANA_TAGS_LENGTH:
            tags.append(tag)
    ended = news.incident.ended_at if news.event == "resolved" else None
    moment = ended or news.report.onset or news.incident.opened_at
    body: Body = {"time": round(moment.timestamp() * 1000), "tags": tags, "text": text}
    return body | ({"dashboardUID": settings.dashboard_uid} if settings.dashboard_uid else {})


def _summary(news: News) -> str:
    incident, report = news.incident, news.report
    was = (
        f", was {words.name(news.previous_cause)}"
        if news.previous_cause not in (None, blamed(report))
        else ""
    )
    headline = story.headline(report, incident.confirmed_cause)
    if report.verdict == "cause_unknown":
        headline = " ".join([headline, *report.notes[:1]])
    end = f" at {words.stamp(incident.ended_at)}" if incident.ended_at else ""
    text = {
        "answered": headline,
        "revised": f"Revised{was}: {headline}" if was else headline,
        "doubted": f"Revised, less sure than before: {headline}",
        "merged": f"Incident {news.merged} is part of incident {incident.id}{was}: {headline}",
        "reopened": f"Firing again. {_recap(news)}",
        "resolved": f"Resolved{end}. {_recap(news)}",
        "expired": f"Closed for want of news, though its alerts never resolved. {_recap(news)}",
    }[news.event]
    if end and news.event not in ("resolved", "expired"):
        text += f" Its alerts resolved{end}."
    return words.printable(text)


def _recap(news: News) -> str:
    if confirmed := news.incident.confirmed_cause:
        return f"The cause was {words.name(confirmed)} (confirmed)."
    if cause := news.report.top_cause:
        return f"The answer was {words.name(cause.entity)} ({words.sureness(cause.confidence)} sure)."
    return "No cause was found."


def _alert_names(incident: Incident) -> str:
    names = dict.fromkeys(words.name(alert.labels.get("alertname", "")) for alert in incident.alerts)
    return words.listing([name for name in names if name.strip()]) or f"Incident {incident.id}"


def _path(report: Report) -> list[str]:
    rows = series_rows.chain(report, report.top_cause) if report.top_cause else []
    lines = [
        f"{number}. {words.name(row.entity)} {row.signal}: {row.movement}"
        for number, row in enumerate(rows, 1)
    ]
    return lines if len(lines) <= _MOST_STEPS else [*lines[: _MOST_STEPS - 2], "…", lines[-1]]


def _other_suspects(report: Report) -> list[str]:
    others = [
        f"{words.name(cause.entity)} ({words.sureness(cause.confidence)})" for cause in report.causes[1:4]
    ]
    return [f"Other suspects: {', '.join(others)}"] if others and report.top_cause else []


def _slack_text(lines: list[str], limit: int = _SLACK_TEXT) -> Body:
    """Plain text with &, < and > escaped, so that <!channel> pings nobody."""
    text = html.escape("\n".join(words.printable(line) for line in lines if line), quote=False)
    # Counted in UTF-16 units, the stricter reading of Slack's "characters".
    units = text.encode("utf-16-le")
    if len(units) > 2 * limit:
        text = re.sub(r"&\w*$", "", units[: 2 * (limit - 1)].decode("utf-16-le", "ignore")) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}
