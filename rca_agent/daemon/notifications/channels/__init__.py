"""One module for each kind of channel."""

from collections.abc import Iterator

from rca_agent.config.notifications import Channels, NotificationSettings
from rca_agent.config.routing import DEFAULT_RECEIVER
from rca_agent.daemon.notifications.channels.apprise import Apprise
from rca_agent.daemon.notifications.channels.base import Channel
from rca_agent.daemon.notifications.channels.grafana import Grafana
from rca_agent.daemon.notifications.channels.pagerduty import PagerDuty
from rca_agent.daemon.notifications.channels.slack import SlackBot, SlackWebhook
from rca_agent.daemon.notifications.channels.webhook import Webhook


def channels_by_receiver(settings: NotificationSettings) -> dict[str, list[Channel]]:
    named = {one.name: list(_channels(one, f"{one.name}/", settings.timeout)) for one in settings.receivers}
    return {DEFAULT_RECEIVER: list(_channels(settings, "", settings.timeout)), **named}


def _channels(settings: Channels, prefix: str, timeout: float) -> Iterator[Channel]:
    if settings.slack.has_token:
        yield SlackBot(f"{prefix}slack-bot", settings.slack, timeout)
    if settings.slack.has_url:
        yield SlackWebhook(f"{prefix}slack", settings.slack, timeout)
    if settings.pagerduty.has_token:
        yield PagerDuty(f"{prefix}pagerduty", settings.pagerduty, timeout)
    for number, service in enumerate(settings.apprise, 1):
        yield Apprise(f"{prefix}apprise-{number}", service, timeout)
    if settings.webhook.has_url:
        yield Webhook(f"{prefix}webhook", settings.webhook, timeout)
    if settings.grafana.has_url:
        yield Grafana(f"{prefix}grafana", settings.grafana, timeout)
