"""The queue of messages on disk. Sent ones stay recorded for 90 days, so that none is sent twice."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from rca_agent.daemon.clock import SteadyClock
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.notifications.events import Event, IncidentState, event_between
from rca_agent.daemon.store.database import Database

T = TypeVar("T")

_RETENTION_SECONDS = 90 * 86_400
_DROP = "UPDATE notification_outbox SET state = 'dropped', body = NULL WHERE id = ? AND state = 'pending'"
_MAX_RETRY_DELAY = 3600  # seconds
_WRITE_RETRY_SECONDS = 1


@dataclass(frozen=True)
class Message:
    id: int
    channel: str
    incident: str
    body: bytes
    queued_at: float
    attempts: int
    due_at: float
    is_update: bool


@dataclass(frozen=True)
class ChannelStatus:
    channel: str
    pending: int
    failed: int  # messages that were given up
    last_success: float | None  # Unix seconds
    last_error: str | None  # of the latest attempt


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


class Outbox:
    """One outbox serves across reloads, so that the old and the new senders never send the same message."""

    def __init__(self, database: Database, clock: Callable[[], float] | None = None) -> None:
        self._database, self.clock = database, clock or SteadyClock()
        self._changed, self.changes = threading.Condition(), 0
        self._claimed: set[str] = set()  # channels, each of which sends one message at a time
        with suppress(Overloaded), database.write() as db:  # the clock may have been set back
            db.execute(
                """UPDATE notification_outbox SET queued_at = ?1, due_at = ?1
                   WHERE state = 'pending' AND (queued_at > ?1 OR due_at > ?1 + ?2)""",
                (self.clock(), _MAX_RETRY_DELAY),
            )

    def has_messages(self, channel: str, incident: str) -> bool:
        with self._database.read() as db:
            query = "SELECT 1 FROM notification_outbox WHERE channel = ? AND incident = ?"
            return db.execute(query, (channel, incident)).fetchone() is not None

    def add(
        self,
        channel: str,
        incident: str,
        state: IncidentState,
        compose: Callable[[Event, str | None, int], object],
        update: object,
    ) -> None:
        """Queues an event if `state` is news to the channel, and the `update` if it differs from the last.

        `compose(event, previous cause, id of the previous event's message)` gives the event's body. It, and
        `update`, may be None for a channel that takes no such message.
        """
        with self._database.write() as db:
            queue = _IncidentMessages(db, channel, incident, self.clock())
            last, previous = queue.last_event()
            event = event_between(previous, state)
            if message := event and compose(event, previous.cause if previous else None, last):
                queue.add_event(msgspec.json.encode(message), state)
            if update:
                queue.add_update(msgspec.json.encode(update), even_if_same=bool(message))
        self.wake()

    def wake(self) -> None:
        with self._changed:
            self.changes += 1
            self._changed.notify_all()

    def wait(self, seen: int, seconds: float | None) -> None:
        """Blocks until `changes` differs from `seen`, for at most `seconds`."""
        with self._changed:
            self._changed.wait_for(lambda: self.changes != seen, seconds)

    @contextmanager
    def claim(self, channel: str) -> Iterator[Message | None]:
        """Gives the channel's next message, even if it is not yet due. Other senders of the channel wait."""
        with self._changed:
            self._changed.wait_for(lambda: channel not in self._claimed)
            self._claimed.add(channel)
        try:
            yield self._next(channel, self.clock())
        finally:
            with self._changed:
                self._claimed.remove(channel)
                self._changed.notify_all()

    def drain(self, seconds: float) -> None:
        """Waits for the requests that are under way."""
        with self._changed:
            self._changed.wait_for(lambda: not self._claimed, seconds)

    def _next(self, channel: str, now: float) -> Message | None:
        """Among messages that are due, events go before updates. Those of one incident keep their order."""
        with self._database.read() as db:
            row = db.execute(
                """SELECT id, channel, incident, body, queued_at, attempts, max(due_at, (
                       SELECT coalesce(max(due_at), 0) FROM notification_outbox
                       WHERE channel = :channel AND state IN ('pending', 'dropped') AND due_at > :now
                           AND holds_channel)), digest IS NOT NULL
                   FROM notification_outbox AS this
                   WHERE channel = :channel AND state = 'pending' AND NOT EXISTS (
                       SELECT 1 FROM notification_outbox INDEXED BY notification_by_incident
                       WHERE channel = :channel AND incident = this.incident AND id < this.id
                           AND state = 'pending')
                   ORDER BY max(due_at, :now), digest IS NOT NULL, due_at, id LIMIT 1""",
                {"channel": channel, "now": now},
            ).fetchone()
        return Message(*row) if row else None

    def load_memory(self, message: Message, kind: type[T]) -> T | None:
        """Returns what the message's channel has saved for the message's incident."""
        with self._database.read() as db:
            query = "SELECT value FROM notification_memory WHERE channel = ? AND incident = ?"
            row = db.execute(query, (message.channel, message.incident)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row and row[0] != b"null" else None

    def save_memory(self, message: Message, value: object) -> None:
        with self._database.write() as db:
            db.execute(
                "REPLACE INTO notification_memory VALUES (?, ?, ?, ?)",
                (message.channel, message.incident, msgspec.json.encode(value), self.clock()),
            )

    def finish(self, message: Message, error: str | None) -> None:
        """Records that the message was sent or, with an `error`, given up. Retries until that is on disk."""
        query = "UPDATE notification_outbox SET state = ?, body = NULL, tried_at = ?, error = ? WHERE id = ?"
        while True:
            with suppress(Overloaded):  # such as a full disk, which must not repeat the message
                with self._database.write() as db:
                    db.execute(query, ("failed" if error else "sent", self.clock(), error, message.id))
                return
            time.sleep(_WRITE_RETRY_SECONDS)

    def drop(self, message: Message) -> None:
        with self._database.write() as db:
            db.execute(_DROP, (message.id,))

    def postpone(self, message: Message, error: str | None, seconds: float, holds_channel: bool) -> None:
        with self._database.write() as db:
            db.execute(
                """UPDATE notification_outbox
                   SET attempts = attempts + 1, tried_at = ?, error = ?, due_at = ?, holds_channel = ?
                   WHERE id = ?""",
                (self.clock(), error, self.clock() + seconds, holds_channel, message.id),
            )

    def status(self, channel: str) -> ChannelStatus:
        with self._database.read() as db:
            row = db.execute(
                """WITH mine AS (SELECT state, tried_at, error FROM notification_outbox WHERE channel = ?)
                   SELECT (SELECT count(*) FROM mine WHERE state = 'pending'),
                          (SELECT count(*) FROM mine WHERE state = 'failed'),
                          (SELECT max(tried_at) + ? FROM mine WHERE state = 'sent'),
                          (SELECT error FROM mine ORDER BY tried_at DESC LIMIT 1)""",
                (channel, time.time() - self.clock()),
            ).fetchone()
        return ChannelStatus(channel, *row)


@dataclass(frozen=True)
class _IncidentMessages:
    """The messages about one incident for one channel, within a transaction."""

    db: sqlite3.Connection
    channel: str
    incident: str
    now: float

    def last_event(self) -> tuple[int, IncidentState | None]:
        row = self.db.execute(
            """SELECT id, incident_state FROM notification_outbox
               WHERE channel = ? AND incident = ? AND digest ISNULL ORDER BY id DESC""",
            (self.channel, self.incident),
        ).fetchone()
        return (row[0], msgspec.json.decode(row[1], type=IncidentState)) if row else (0, None)

    def add_event(self, body: bytes, state: IncidentState) -> None:
        self._insert(body, state=msgspec.json.encode(state))

    def add_update(self, body: bytes, even_if_same: bool) -> None:
        last = self.db.execute(
            """SELECT id, digest FROM notification_outbox
               WHERE channel = ? AND incident = ? AND digest NOTNULL ORDER BY id DESC""",
            (self.channel, self.incident),
        ).fetchone()
        if last:
            if last[1] == digest(body) and not even_if_same:
                return
            self.db.execute(_DROP, (last[0],))
        self._insert(body, digest=digest(body))

    def _insert(self, body: bytes, state: bytes | None = None, digest: str | None = None) -> None:
        oldest = self.now - _RETENTION_SECONDS
        self.db.execute("DELETE FROM notification_outbox WHERE queued_at < ?", (oldest,))
        self.db.execute("DELETE FROM notification_memory WHERE saved_at < ?", (oldest,))
        self.db.execute(
            """INSERT INTO notification_outbox
                   (channel, incident, incident_state, digest, body, queued_at, due_at)
               VALUES (?, ?, ?, ?, ?, ?, ?)""",
            (self.channel, self.incident, state, digest, body, self.now, self.now),
        )
