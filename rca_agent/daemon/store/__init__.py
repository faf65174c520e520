"""What the daemon remembers: incidents with their alerts and reports, graphs, edits, changes and analyses."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection, Row

from rca_agent.daemon.errors import Conflict, NotFound
from rca_agent.daemon.incident import Incident, Revision, utc
from rca_agent.daemon.redaction import redacted
from rca_agent.daemon.store import active, work
from rca_agent.daemon.store.analyses import Analyses
from rca_agent.daemon.store.changes import Changes
from rca_agent.daemon.store.corrections import Corrections
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.dependencies import Dependencies
from rca_agent.daemon.store.details import DetailStore
from rca_agent.daemon.store.graphs import Graphs
from rca_agent.daemon.store.rows import (
    incident_number,
    incident_row,
    read_incident,
)
from rca_agent.daemon.store.search import matching
from rca_agent.report.model import FaultKind

_ROUNDING = 1  # second: a link gives whole ones


class Store:
    def __init__(self, directory: Path, steady: Callable[[], float] = time.time) -> None:
        self.database = Database(directory, steady=steady)
        self.queue = work.Queue(self.database)
        self.graphs, self.changes = Graphs(self.database), Changes(self.database)
        self.analyses, self.dependencies = Analyses(self.database), Dependencies(self.database)
        self.details, self.corrections = DetailStore(self.database), Corrections(self.database)

    def incidents(
        self,
        status: str | None = None,
        text: str | None = None,
        cause: str | None = None,
        before: str | None = None,
        limit: int = 50,
        after: str | None = None,
    ) -> list[Incident]:
        """Newest first, without charts. With `after`, those that come right after that id."""
        with self.database.read() as db:
            where, values = matching(db, status, text, cause, before, after)
            query = f"SELECT * FROM listed WHERE {where} ORDER BY id {'ASC' if after else 'DESC'} LIMIT ?"
            rows = sorted(db.execute(query, (*values, limit)), key=lambda row: -row["id"])
            return [self._shown(db, row, whole=False) for row in rows]

    def count(
        self,
        status: str | None = None,
        text: str | None = None,
        cause: str | None = None,
        before: str | None = None,
        after: str | None = None,
    ) -> int:
        with self.database.read() as db:
            where, values = matching(db, status, text, cause, before, after)
            return int(db.execute(f"SELECT count(*) FROM listed WHERE {where}", values).fetchone()[0])

    def incident(
        self, id: str, revision: int | None = None, whole: bool = True, alert: str | None = None
    ) -> Incident:
        """With its newest report, an earlier one, or that of the alert with this fingerprint.

        Unless `whole`, as brief as in a list. After a merge, the result has another id.
        """
        with self.database.read() as db:
            row = incident_row(db, id)
            if revision is not None:
                answer = _revision(db, incident_number(id), row, revision)
                found = replace(self._shown(db, row, whole, answer), revision=revision)
                is_newest = (row["id"], row["revision"]) == (int(id), revision)
                return found if is_newest else replace(found, shown="earlier")
            own = _answer_to(db, row, alert) if alert else None
            if own is None:
                return self._shown(db, row, whole)
            found = self._shown(db, row, whole, own)
            return found if own == row["answer"] else replace(found, shown="alert")

    def _shown(self, db: Connection, row: Row, whole: bool, answer: int | None = None) -> Incident:
        return redacted(read_incident(db, row, whole, answer, self.database.policy), self.database.policy)

    def revisions(self, id: str) -> list[Revision]:
        with self.database.read() as db:
            query = """SELECT number, at, verdict, cause FROM revisions JOIN answers ON id = answer
                       WHERE revisions.incident = ? ORDER BY number"""
            rows = db.execute(query, (incident_row(db, id)["id"],))
            return [Revision(row["number"], utc(row["at"]), row["verdict"], row["cause"]) for row in rows]

    def previous_with_same_cause(self, id: str, limit: int = 5) -> list[Incident]:
        """Earlier incidents with the same cause."""
        with self.database.read() as db:
            row = incident_row(db, id)
        cause = row["confirmed_cause"] or row["cause"]
        return self.incidents(cause=cause, before=str(row["id"]), limit=limit) if cause else []

    def incident_of(
        self, fingerprint: str | None = None, labels: Mapping[str, str] | None = None, at: float | None = None
    ) -> str | None:
        """Of the alert with this fingerprint or these labels: of its firing at `at`, or its newest."""
        with self.database.read() as db:
            firing = _firing(db, fingerprint, labels or {}, at)
        return str(firing["incident"]) if firing else None

    def inputs(self, id: str) -> bytes | None:
        """What the incident's newest answer was given, if that is still kept."""
        with self.database.read() as db:
            query = "SELECT inputs FROM inputs WHERE answer = :answer"
            row = db.execute(query, dict(incident_row(db, id))).fetchone()
        return row["inputs"] if row else None

    def confirm(
        self,
        id: str,
        entity: str | None,
        seen: str | None = None,
        by: str | None = None,
        kind: FaultKind | None = None,
    ) -> str | None:
        """Returns the other cause that this replaces. `seen` is what the person saw confirmed, or ""."""
        with self.database.write() as db:
            row = incident_row(db, id)
            replaced: str | None = None if row["confirmed_cause"] == entity else row["confirmed_cause"]
            if replaced and seen is not None and seen != replaced:
                raise Conflict(
                    f"{row['confirmed_by'] or 'someone'} has meanwhile named {replaced} as the cause, "
                    "so nothing was changed. Answer again to replace that."
                )
            if row["confirmed_cause"] == entity:  # to agree neither takes the credit nor forgets the kind
                by, kind = row["confirmed_by"] or by, kind or row["confirmed_kind"]
            query = (
                "UPDATE incidents SET confirmed_cause = ?, confirmed_by = ?, confirmed_kind = ? WHERE id = ?"
            )
            db.execute(query, (entity, entity and by, kind, row["id"]))
            for job in ("case", "notify"):
                work.request(db, job, row["id"])
        return replaced

    def counts(self) -> dict[str, int]:
        with self.database.read() as db:
            found = dict(map(tuple, db.execute("SELECT status, count(*) FROM incidents GROUP BY status")))
        return {status: found.get(status, 0) for status in ("open", "resolved", "expired")}

    def spans(
        self, start: float, end: float, closed_before: float | None = None
    ) -> list[tuple[float, float]]:
        with self.database.read() as db:
            return active.spans(db, start, end, closed_before)


def _revision(db: Connection, asked: int, incident: Row, number: int) -> int:
    """A link from before a merge still shows the answer that it meant."""
    row = db.execute(
        """SELECT answer FROM revisions WHERE incident IN (:asked, :id) AND number = :number
           ORDER BY incident != :asked""",
        {"asked": asked, "id": incident["id"], "number": number if 0 < number < 2**32 else 0},
    ).fetchone()
    if row is None:
        raise NotFound(
            f"incident {asked} has no revision {number}, or no longer. Its newest is {incident['revision']}."
        )
    return int(row["answer"])


def _answer_to(db: Connection, incident: Row, fingerprint: str) -> int | None:
    row = db.execute(
        "SELECT answer FROM alerts WHERE fingerprint = ? AND incident = ? ORDER BY id DESC",
        (fingerprint, incident["id"]),
    ).fetchone()
    if row is None:
        raise NotFound(f"incident {incident['id']} has no such alert. It may have moved to one of its own.")
    answer: int | None = row["answer"]
    return answer


def _firing(
    db: Connection, fingerprint: str | None, labels: Mapping[str, str], at: float | None
) -> Row | None:
    if fingerprint is None and not labels:
        return None
    longest = max((f"{key}={value}".casefold() for key, value in labels.items()), key=len, default="")
    rows = db.execute(
        f"""SELECT incident, labels FROM alerts
            WHERE {"instr(alerts.words, :longest)" if fingerprint is None else "fingerprint = :fingerprint"}
                AND (:at IS NULL OR abs(claimed_start - :at) <= {_ROUNDING}
                     OR :at BETWEEN starts_at AND coalesce(ends_at, 9e99))
            ORDER BY abs(claimed_start - :at), alerts.id DESC""",
        {"fingerprint": fingerprint, "longest": longest, "at": at},
    )
    return next((row for row in rows if labels.items() <= json.loads(row["labels"]).items()), None)
