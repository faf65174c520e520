"""Slack, through an incoming webhook or as a bot that keeps one thread for each incident."""

import html
import re
from typing import Any

import msgspec

from rca_agent.config.notifications import SlackSettings
from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.base import Channel, DeliveryError, NothingToSend
from rca_agent.daemon.notifications.channels.http import Client, PostChannel
from rca_agent.daemon.notifications.messages import Notification
from rca_agent.daemon.notifications.outbox import Message, Outbox, digest

Body = dict[str, Any]

_MAX_HEADER_LENGTH, _MAX_TEXT_LENGTH = 150, 3000
_RATE_LIMITED = ("ratelimited", "rate_limited")
_TRANSIENT_ERRORS = (
    *("fatal_error", "internal_error", "request_timeout", "service_unavailable", "update_failed"),
    *("team_added_to_org", "org_login_required", "external_channel_migrating"),
    *("invalid_auth", "not_authed", "token_expired", "token_revoked"),  # until the token's file is renewed
    *("not_in_channel", "missing_scope"),  # until someone finishes setting up the bot
)


def create(name: str, settings: SlackSettings, timeout: float) -> Channel:
    if settings.has_token:
        return SlackBot(f"{name}-bot", settings, timeout)
    return SlackWebhook(name, settings, timeout)


class SlackWebhook(PostChannel):
    spacing = 1.0  # Slack takes one message a second

    def message(self, notification: Notification) -> object:
        return compose(notification)


class _Reply(msgspec.Struct):
    ok: bool
    error: str = ""
    channel: str = ""
    ts: str = ""


class _Thread(msgspec.Struct):
    channel: str  # the ID, since chat.update does not accept a name
    ts: str
    shown: str  # a digest of the first message


class SlackBot(Channel):
    spacing = 1.2  # Slack takes 50 updates a minute

    def __init__(self, name: str, settings: SlackSettings, timeout: float) -> None:
        self.name, self._settings = name, settings
        self._client = Client(
            name, settings, timeout, headers={"Content-Type": "application/json; charset=utf-8"}
        )

    def message(self, notification: Notification) -> object:
        # These also go to the channel, since readers of the first message may not follow its thread.
        urgent = notification.event in ("revised", "worsened", "doubted", "reopened")
        return compose(notification) | {"reply_broadcast": urgent}

    def update(self, notification: Notification) -> object:
        return compose(notification)

    def send(self, message: Message, outbox: Outbox) -> None:
        body: Body = msgspec.json.decode(message.body)
        thread = outbox.load_memory(message, _Thread)
        if message.is_update:
            if thread is None or thread.shown == _digest(body):
                raise NothingToSend
            outbox.save_memory(message, self._edit(thread, body))
        elif thread:
            self._call("chat.postMessage", body | {"channel": thread.channel, "thread_ts": thread.ts})
        else:
            del body["reply_broadcast"]
            posted = self._call("chat.postMessage", body | {"channel": self._settings.channel})
            if posted.channel and posted.ts:
                outbox.save_memory(message, _Thread(posted.channel, posted.ts, _digest(body)))

    def _edit(self, thread: _Thread, body: Body) -> _Thread | None:
        """Updates the thread's first message. Returns None if it was deleted, so that a new thread starts."""
        edit = {key: body[key] for key in ("text", "blocks", "parse")}
        reply = self._call(
            "chat.update", edit | {"channel": thread.channel, "ts": thread.ts}, expected="message_not_found"
        )
        return _Thread(thread.channel, thread.ts, _digest(body)) if reply.ok else None

    def _call(self, method: str, body: Body, expected: str | None = None) -> _Reply:
        url = f"{self._settings.api_url.rstrip('/')}/{method}"
        reply = self._client.call(url, _Reply, msgspec.json.encode(body))
        if reply.ok or reply.error == expected:
            return reply
        code = reply.error if re.fullmatch(r"[a-z_]{1,60}", reply.error) else "an error"
        raise DeliveryError(
            f"{method} answered {code}.",
            permanent=code not in (*_TRANSIENT_ERRORS, *_RATE_LIMITED),
            retry_after=0 if code in _RATE_LIMITED else None,
        )


def _digest(body: Body) -> str:
    return digest(msgspec.json.encode(body["blocks"]))


def compose(notification: Notification) -> Body:
    title = messages.title(notification)
    if notification.incident.status != "open" and notification.event != "moved":
        title = f"{notification.incident.status.capitalize()}: {title}"
    blocks: list[Body] = [{"type": "header", "text": _text([title], _MAX_HEADER_LENGTH)}]
    blocks += ({"type": "section", "text": _text(lines)} for lines in messages.paragraphs(notification))
    if caveats := messages.caveats(notification):
        blocks.append({"type": "context", "elements": [_text(caveats)]})
    for name, address in (
        ("The alert's runbook", messages.runbook(notification)),
        ("Open the incident", notification.link),
    ):
        if address and len(link := f"<{html.escape(address, quote=False)}|{name}>") <= _MAX_TEXT_LENGTH:
            blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    return {
        "text": _text([messages.summary(notification)])["text"],  # shown in push notifications
        "blocks": blocks,
        "mrkdwn": False,
        "parse": "none",  # an update would otherwise look for links and names
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _text(lines: list[str], limit: int = _MAX_TEXT_LENGTH) -> Body:
    """Plain text with &, < and > escaped, so that <!channel> pings nobody."""
    text = html.escape("\n".join(lines), quote=False)
    # Counted in UTF-16 units, the stricter reading of Slack's "characters".
    units = text.encode("utf-16-le")
    if len(units) > 2 * limit:
        text = re.sub(r"&\w*$", "", units[: 2 * (limit - 1)].decode("utf-16-le", "ignore")) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}
