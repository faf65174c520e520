"""The history of users' corrections to the dependency map. Applied in order, they give the map's edits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection
from typing import Literal

from connectors.context import Edit
from rca_agent.daemon.errors import Conflict
from rca_agent.daemon.incident import utc
from rca_agent.daemon.store.database import Database

Action = Literal["confirm", "reverse", "remove"]


@dataclass(frozen=True)
class Correction:
    caller: str
    callee: str
    action: Action
    at: datetime | None = None  # None if an earlier release stored it
    author: str | None = None
    id: int = 0  # increases with each correction

    @property
    def edits(self) -> list[Edit]:
        opposite = [Edit(self.callee, self.caller, True)] if self.action == "reverse" else []
        return [Edit(self.caller, self.callee, self.action == "confirm"), *opposite]

    @property
    def statement(self) -> str:
        if self.action == "reverse":
            return f"{self.callee} depends on {self.caller}, not the other way round"
        return (
            f"{self.caller} {'depends' if self.action == 'confirm' else 'does not depend'} on {self.callee}"
        )


Concerns = Callable[[Correction], bool]  # whether a correction is about a given pair of entities


@dataclass(frozen=True)
class Corrections:
    """`seen` is the id of the newest correction that the user's page showed, or 0 for none.

    A newer correction of the same pair raises Conflict.
    """

    database: Database

    def all(self) -> list[Correction]:
        """Returns the corrections, oldest first."""
        with self.database.read() as db:
            return _read(db)

    def add(self, step: Correction, concerns: Concerns, seen: int | None = None) -> None:
        """Ignores a correction that changes nothing, so that every undo has an effect."""
        with self.database.write() as db:
            earlier = list(filter(concerns, _read(db)))
            if set(step.edits) <= set(edits_of(earlier)):
                return
            _check_conflict(earlier, seen)
            db.execute(
                "INSERT INTO corrections (caller, callee, action, at, author) VALUES (?, ?, ?, ?, ?)",
                (step.caller, step.callee, step.action, step.at and step.at.timestamp(), step.author),
            )

    def undo(self, concerns: Concerns, seen: int | None = None, every: bool = False) -> None:
        """Deletes the newest correction of a pair of entities, or `every` one."""
        with self.database.write() as db:
            steps = list(filter(concerns, _read(db)))
            _check_conflict(steps, seen)
            undone = steps if every else steps[-1:]
            db.executemany("DELETE FROM corrections WHERE id = ?", [(step.id,) for step in undone])


def edits_of(steps: Iterable[Correction]) -> tuple[Edit, ...]:
    latest = {(edit.caller, edit.callee): edit for step in steps for edit in step.edits}
    return tuple(sorted(latest.values()))


def _read(db: Connection) -> list[Correction]:
    rows = db.execute("SELECT caller, callee, action, at, author, id FROM corrections ORDER BY id")
    return [Correction(a, b, action, at and utc(at), author, id) for a, b, action, at, author, id in rows]


def _check_conflict(steps: list[Correction], seen: int | None) -> None:
    if steps and seen is not None and steps[-1].id > seen:
        raise Conflict(
            f"nothing was changed, because {steps[-1].author or 'someone'} has meanwhile said that "
            f"{steps[-1].statement}. Correct it again to overrule that."
        )
