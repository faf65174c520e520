"""The queue of tasks. A task is written in the transaction that makes it necessary, so a crash loses none."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from rca_agent.daemon.store.database import Database

Kind = Literal[
    "answer",  # analyse an incident
    "notify",  # queue messages if an incident has changed
    "end",  # announce that an incident's alerts have stayed resolved
    "case",  # save a confirmed incident as a case
    "details",  # read an answer's details; the subject is a row of `details`, and not an incident
]

REVISION = 10  # added to the rank of an incident that already has an answer; lower ranks run first


@dataclass(frozen=True)
class Task:
    kind: Kind
    subject: int
    version: int
    crashes: int


def request(db: Connection, kind: Kind, subject: int, delay: float = 0, rank: int = 0) -> None:
    """Makes the task due within `delay` seconds. If it is running, it will run once more."""
    db.execute(
        """INSERT INTO work (kind, subject, rank, delay, due_at) VALUES (?1, ?2, ?3, ?4, steady() + ?4)
           ON CONFLICT DO UPDATE SET version = random(), rank = ?3, delay = min(delay, ?4),
               due_at = min(due_at, excluded.due_at)""",
        (kind, subject, rank, delay),
    )


def cancel(db: Connection, kind: Kind, subject: int) -> None:
    db.execute("DELETE FROM work WHERE kind = ? AND subject = ?", (kind, subject))


def is_pending(db: Connection, kind: Kind, subject: int) -> bool:
    query = "SELECT 1 FROM work WHERE kind = ? AND subject = ?"
    return db.execute(query, (kind, subject)).fetchone() is not None


def is_waiting(db: Connection, kind: Kind, subject: int) -> bool:
    """True if the task is queued, but not yet due."""
    query = "SELECT 1 FROM work WHERE kind = ? AND subject = ? AND due_at > steady()"
    return db.execute(query, (kind, subject)).fetchone() is not None


def finish(db: Connection, task: Task, again_in: float | None = None, crashed: bool = False) -> None:
    """Deletes or reschedules the task, unless it was requested again after it was claimed."""
    same = "kind = :kind AND subject = :subject AND version = :version"
    if again_in is None:
        db.execute(f"DELETE FROM work WHERE {same}", vars(task))
    else:
        db.execute(
            f"""UPDATE work SET delay = :delay, due_at = steady() + :delay, crashes = :crashes
                WHERE {same}""",
            vars(task) | {"delay": again_in, "crashes": task.crashes + crashed},
        )


def waiting(db: Connection) -> int:
    """Counts the incidents that wait for their first answer."""
    query = f"SELECT count(*) FROM work WHERE kind = 'answer' AND rank < {REVISION}"
    return int(db.execute(query).fetchone()[0])


class Queue:
    """Hands out tasks. Claims are kept in memory, so that they end with the process."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._claimed: set[tuple[Kind, int]] = set()

    def due(self, kind: Kind, limit: int = -1, below_rank: int = 2**31) -> list[int]:
        """Returns the subjects that are due, by rank and then by how long they have waited."""
        with self._database.read() as db:
            query = """SELECT subject FROM work WHERE kind = ? AND rank < ? AND due_at <= steady()
                       ORDER BY rank, due_at, subject LIMIT ?"""
            return [row[0] for row in db.execute(query, (kind, below_rank, limit))]

    @contextmanager
    def claim(self, kind: Kind, subject: int | None = None) -> Iterator[Task | None]:
        """Gives the next task that is due, or that of `subject`, exclusively until the block ends."""
        with self._lock:
            subjects = self.due(kind, len(self._claimed) + 1) if subject is None else [subject]
            free = [one for one in subjects if (kind, one) not in self._claimed]
            if task := self._read(kind, free[0]) if free else None:
                self._claimed.add((kind, task.subject))
        try:
            yield task
        finally:
            if task:
                self._claimed.discard((kind, task.subject))

    def run_due(self, kind: Kind, run: Callable[[int], float | None], limit: int = -1) -> bool:
        """Calls `run` for each due subject, and returns whether more may be due.

        `run` returns the seconds after which to repeat it, or None. A failure holds up no other subject: the
        first one is raised when all have been tried.
        """
        subjects, failures = self.due(kind, limit), list[Exception]()
        for subject in subjects:
            with self.claim(kind, subject) as task:
                if task is None:
                    continue
                try:
                    again_in = run(subject)
                except Exception as error:
                    failures.append(error)
                    again_in = 0  # behind the others
                with self._database.write() as db:
                    finish(db, task, again_in)
        if failures:
            raise failures[0]
        return len(subjects) == limit

    def _read(self, kind: Kind, subject: int) -> Task | None:
        with self._database.read() as db:
            query = "SELECT version, crashes FROM work WHERE kind = ? AND subject = ? AND due_at <= steady()"
            row = db.execute(query, (kind, subject)).fetchone()
        return Task(kind, subject, *row) if row else None
