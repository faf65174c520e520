"""One module for each kind of channel.

To add one, write `NAME.py` here, and give `rca_agent.config.notifications.Channels` a field `NAME` for its
settings. The module defines `create(name, settings, timeout)`, which returns a `Channel`. If the service
takes a POST at a secret address, the settings are `WebhookSettings`, and `webhook.py` is the example to copy.
"""

from collections.abc import Iterator
from importlib import import_module

from rca_agent.config.notifications import Channels, NotificationSettings
from rca_agent.config.routing import DEFAULT_RECEIVER
from rca_agent.daemon.notifications.channels.base import Channel


def channels_by_receiver(settings: NotificationSettings) -> dict[str, list[Channel]]:
    named = {one.name: list(_channels(one, f"{one.name}/", settings.timeout)) for one in settings.receivers}
    return {DEFAULT_RECEIVER: list(_channels(settings, "", settings.timeout)), **named}


def _channels(settings: Channels, prefix: str, timeout: float) -> Iterator[Channel]:
    for kind in Channels.model_fields:
        value = getattr(settings, kind)
        if isinstance(value, tuple):
            sections = {f"{kind}-{number}": one for number, one in enumerate(value, 1)}
        else:
            sections = {kind: value} if value.is_enabled else {}
        for name, section in sections.items():
            yield import_module(f"{__name__}.{kind}").create(prefix + name, section, timeout)
