"""Queues news at once and sends it from one thread per receiver, so that a slow one delays no other."""

import logging
import random
import threading
import time
from functools import partial
from pathlib import Path
from urllib.parse import quote

import msgspec

from rca_agent.config.notifications import NotificationSettings
from rca_agent.daemon.incident import Incident, Standing
from rca_agent.daemon.notifications.channels import Channel, Failure, channels, credentials, send
from rca_agent.daemon.notifications.events import Event, Stance
from rca_agent.daemon.notifications.messages import News
from rca_agent.daemon.notifications.outbox import ChannelStatus, Message, Outbox

log = logging.getLogger(__name__)

_LONGEST_BACKOFF = 300.0
_LONGEST_SILENCE = 3600.0  # whatever a Retry-After says


class Notifier:
    def __init__(self, settings: NotificationSettings, database: Path) -> None:
        self._settings = settings
        self._channels = channels(settings)
        for channel in self._channels:
            credentials(channel)  # a missing file should stop the start, not the first message
        self._outbox = Outbox(database)
        self._stopping = threading.Event()
        self._news = {channel.name: threading.Event() for channel in self._channels}
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        for channel in self._channels:
            thread = threading.Thread(target=self._run, args=(channel,), name=channel.name, daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        """Gives a request under way two seconds. If it takes longer, the next start sends it again."""
        self._stopping.set()
        for news in self._news.values():
            news.set()
        deadline = time.monotonic() + 2
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def notify(self, incident: Incident, standing: Standing | None = None, id: str | None = None) -> None:
        """Queues a message for whatever is news. Safe to repeat. `id` is one that was merged into it."""
        if incident.report is None:
            return
        id = id or incident.id
        stance = Stance.of(incident.report, standing or incident.status)
        for channel in self._channels:
            compose = partial(self._compose, channel, incident, id)
            self._outbox.add(channel.name, id, stance, compose, time.time())
            self._news[channel.name].set()

    def status(self) -> list[ChannelStatus]:
        return [self._outbox.status(channel.name) for channel in self._channels]

    def _compose(
        self, channel: Channel, incident: Incident, id: str, event: Event, previous: str | None, last: int
    ) -> bytes:
        assert incident.report
        base = self._settings.public_url
        link = f"{base.rstrip('/')}/incidents/{quote(incident.id, safe='')}" if base else None
        # An answer is told once in a revision, but an incident may end and open again any number of times.
        key = f"{id}-{incident.revision}" + ("" if event in ("answered", "revised") else f"-{event}-{last}")
        merged = id if event == "merged" else None
        return msgspec.json.encode(
            channel.compose(News(incident, incident.report, previous, link, event, key, merged))
        )

    def _run(self, channel: Channel) -> None:
        news = self._news[channel.name]
        while True:
            news.clear()  # before looking, so that what is queued or stopped from now on wakes the wait
            if self._stopping.is_set():
                return
            try:
                message = self._outbox.next(channel.name)
                if message and message.due_at <= time.time():
                    self._stopping.wait(self._attempt(channel, message))
                else:
                    news.wait(message.due_at - time.time() if message else None)
            except Exception:  # such as a full disk; the thread must outlive it
                log.exception("cannot work through the messages for %s", channel.name)
                self._stopping.wait(_LONGEST_BACKOFF / 10)

    def _attempt(self, channel: Channel, message: Message) -> float:
        """Returns the seconds to leave before the next request."""
        settings = self._settings
        if time.time() - message.queued_at > settings.give_up_after:
            failure: Failure | None = Failure("it was not accepted within give_up_after.", permanent=True)
        else:
            failure = send(channel, message.body, settings.timeout)
        if failure is None:
            self._outbox.finish(message, None, time.time())
            return channel.spacing
        if failure.permanent:
            log.error("gave up telling %s of incident %s: %s", channel.name, message.incident, failure.reason)
            self._outbox.finish(message, failure.reason, time.time())
        else:
            wait = retry_delay(message.attempts, settings.retry_after, failure.silence)
            log.warning(
                "will tell %s of incident %s later: %s", channel.name, message.incident, failure.reason
            )
            now = time.time()
            self._outbox.postpone(message, failure.reason, now, now + wait, failure.silence is not None)
        # A receiver that is down should not be asked for every waiting message at once.
        return max(channel.spacing, min(settings.retry_after, 1.0))


def retry_delay(earlier_failures: int, first: float, silence: float | None) -> float:
    backoff = min(first * 2.0 ** min(earlier_failures, 40), max(first, _LONGEST_BACKOFF))
    return max(backoff * random.uniform(0.8, 1), min(silence or 0, _LONGEST_SILENCE))
