"""The incident as JSON, for any program."""

from dataclasses import replace

from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.http import PostChannel
from rca_agent.daemon.notifications.messages import Notification
from rca_agent.report.model import blamed

_MAX_ALERTS = 20


class Webhook(PostChannel):
    def message(self, notification: Notification) -> object:
        report = replace(notification.report, times=[], charts={})
        return {
            "id": notification.id,
            "event": notification.event,
            "text": messages.summary(notification),
            "url": notification.link,
            "runbook": messages.runbook(notification),
            "cause": blamed(report),
            "previous_cause": notification.previous_cause,
            "merged": notification.merged,
            "incident": replace(
                notification.incident, alerts=notification.incident.alerts[:_MAX_ALERTS], report=report
            ),
        }


create = Webhook
