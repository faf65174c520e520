"""The incident as JSON, for any program."""

from dataclasses import replace

from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.http import PostChannel
from rca_agent.daemon.notifications.messages import News
from rca_agent.evaluation.ruling import blamed

_MOST_ALERTS = 20


class Webhook(PostChannel):
    def message(self, news: News) -> object:
        report = replace(news.report, times=[], charts={})
        return {
            "id": news.id,
            "event": news.event,
            "text": messages.summary(news),
            "url": news.link,
            "cause": blamed(report),
            "previous_cause": news.previous_cause,
            "merged": news.merged,
            "incident": replace(news.incident, alerts=news.incident.alerts[:_MOST_ALERTS], report=report),
        }
