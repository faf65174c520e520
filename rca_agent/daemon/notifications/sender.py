"""Sends one channel's messages. Each channel has its own thread, so a slow service delays no other."""

import logging
import random
import threading

from connectors.errors import InputError
from rca_agent.config.notifications import NotificationSettings
from rca_agent.daemon.notifications.channels.base import Channel, DeliveryError, NothingToSend, NotReady
from rca_agent.daemon.notifications.outbox import Message, Outbox

log = logging.getLogger(__name__)

_MAX_BACKOFF = 300.0
_MAX_POLL_INTERVAL = 15.0
_MAX_RETRY_AFTER = 3600.0  # whatever the header says


class Sender(threading.Thread):
    def __init__(self, channel: Channel, outbox: Outbox, settings: NotificationSettings) -> None:
        super().__init__(name=channel.name, daemon=True)
        self.channel, self._outbox, self._settings = channel, outbox, settings
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self._outbox.wake()

    def run(self) -> None:
        while True:
            seen = self._outbox.changes  # read first, so that any later change ends the wait
            if self._stopping.is_set():
                return
            try:
                self._outbox.wait(seen, self.send_next())
            except Exception:  # such as a full disk; the thread must outlive it
                log.exception("cannot send the messages for %s", self.name)
                self._stopping.wait(_MAX_BACKOFF / 10)

    def send_next(self) -> float | None:
        """Sends the next message if it is due. Returns the seconds to wait, or None if none is queued."""
        with self._outbox.claim(self.name) as message:
            if message is None or self._stopping.is_set():
                return None
            if (left := message.due_at - self._outbox.clock()) > 0:
                return left
            pause = self._attempt(message)
        self._stopping.wait(pause)
        return 0

    def _attempt(self, message: Message) -> float:
        """Tries to send the message, and returns the seconds to pause before the next one."""
        first_wait = self._settings.retry_after
        try:
            self._send(message)
        except NothingToSend:
            self._outbox.drop(message)
            return 0
        except NotReady:
            wait = min(retry_delay(message.attempts, first_wait), _MAX_POLL_INTERVAL)
            self._outbox.postpone(message, None, wait, holds_channel=False)
        except DeliveryError as error:
            self._after_failure(message, error)
            # A service that is down should not be asked for every waiting message at once.
            return max(self.channel.spacing, min(first_wait, 1.0))
        else:
            self._outbox.finish(message, None)
        return self.channel.spacing

    def _send(self, message: Message) -> None:
        if self._outbox.clock() - message.queued_at > self._settings.give_up_after:
            raise DeliveryError("it was not accepted within give_up_after.", permanent=True)
        try:
            self.channel.send(message, self._outbox)
        except InputError as error:
            raise DeliveryError(str(error)) from None

    def _after_failure(self, message: Message, error: DeliveryError) -> None:
        if error.permanent:
            log.error("gave up notifying %s of incident %s: %s", self.name, message.incident, error.reason)
            self._outbox.finish(message, error.reason)
        else:
            log.warning(
                "will retry notifying %s of incident %s: %s", self.name, message.incident, error.reason
            )
            wait = retry_delay(message.attempts, self._settings.retry_after, error.retry_after)
            self._outbox.postpone(message, error.reason, wait, error.retry_after is not None)


def retry_delay(earlier_failures: int, first: float, retry_after: float | None = None) -> float:
    """Attempts are counted in the database, across restarts, which rules out a library's retry loop."""
    backoff = min(first * 2.0 ** min(earlier_failures, 40), max(first, _MAX_BACKOFF))
    return max(backoff * random.uniform(0.8, 1), min(retry_after or 0, _MAX_RETRY_AFTER))
