"""An annotation on Grafana's dashboards."""

import html
import re

from rca_agent.config.notifications import GRAFANA_TAGS_LENGTH, GrafanaSettings
from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.http import PostChannel
from rca_agent.daemon.notifications.messages import Notification
from rca_agent.report.model import blamed

_PATH = "/api/annotations"
_MAX_TAG_LENGTH = 100


class Grafana(PostChannel):
    def __init__(self, name: str, settings: GrafanaSettings, timeout: float) -> None:
        super().__init__(name, settings, timeout)
        self._settings = settings

    def url(self) -> str:
        return super().url().rstrip("/").removesuffix(_PATH) + _PATH

    def message(self, notification: Notification) -> object:
        # Grafana shows an annotation's text as HTML.
        text = html.escape(f"{messages.title(notification)}: {messages.summary(notification)}")
        if notification.link:
            text += f' <a href="{html.escape(notification.link)}">Open the incident</a>'
        ended = notification.incident.ended_at if notification.event == "resolved" else None
        moment = ended or notification.report.onset or notification.incident.opened_at
        body = {"time": round(moment.timestamp() * 1000), "tags": self._tags(notification), "text": text}
        return body | ({"dashboardUID": uid} if (uid := self._settings.dashboard_uid) else {})

    def _tags(self, notification: Notification) -> list[str]:
        tags = list(self._settings.tags)
        if cause := blamed(notification.report):
            # Grafana splits a tag at each colon into a key and a value.
            tag = "cause:" + re.sub(r"[^\w./-]+", "_", cause)[:_MAX_TAG_LENGTH]
            if sum(len(one.encode()) + 3 for one in (*tags, tag)) + 1 <= GRAFANA_TAGS_LENGTH:
                tags.append(tag)
        return tags


create = Grafana
