"""The incident as JSON, for any program."""

from dataclasses import replace

from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.http import PostChannel
from rca_agent.daemon.notifications.messages import Notice
from rca_agent.report.model import blamed

_MOST_ALERTS = 20


class Webhook(PostChannel):
    def message(self, notice: Notice) -> object:
        report = replace(notice.report, times=[], charts={})
        return {
            "id": notice.id,
            "event": notice.event,
            "text": messages.summary(notice),
            "url": notice.link,
            "runbook": messages.runbook(notice),
            "cause": blamed(report),
            "previous_cause": notice.previous_cause,
            "merged": notice.merged,
            "incident": replace(notice.incident, alerts=notice.incident.alerts[:_MOST_ALERTS], report=report),
        }
