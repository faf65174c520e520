"""A channel is a module, and a field of the same name for its settings. Nothing else lists the channels."""

import sys
from importlib import import_module

import pytest

from rca_agent.config.notifications import Channels, NotificationSettings, WebhookSettings
from rca_agent.daemon.notifications import Notifier, Outbox, channels
from tests.notifications.conftest import settled

MODULE = """
from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.http import PostChannel


class Chat(PostChannel):
    def message(self, notification):
        return {"text": messages.plain_text(notification)}


create = Chat
"""


class WithChat(Channels):
    chat: WebhookSettings


class Settings(NotificationSettings, WithChat):
    pass


@pytest.mark.parametrize("kind", Channels.model_fields)
def test_each_field_has_its_module(kind):
    assert callable(import_module(f"{channels.__name__}.{kind}").create)


def test_a_new_channel_is_notified(tmp_path, monkeypatch, database, receiver, incident):
    (tmp_path / "chat.py").write_text(MODULE)
    monkeypatch.setattr(channels, "__path__", [*channels.__path__, str(tmp_path)])
    monkeypatch.setattr(channels, "Channels", WithChat)
    server, outbox = receiver(), Outbox(database)
    notifier = Notifier(Settings(chat={"url": server.url}), outbox)
    notifier.start()
    try:
        notifier.notify(incident())
        assert settled(notifier).channel == "chat"
    finally:
        notifier.stop()
        outbox.drain(2)
        del sys.modules[f"{channels.__name__}.chat"]
    assert server.posts[0].body["text"].startswith("db is the likely cause")
