"""The daemon's database: incidents with their alerts and reports, graphs, corrections and changes.

`Store` is the interface for reading. Alerts are written by `intake.py` and answers by `answer_writer.py`,
each within one transaction. `work.py` is the queue of tasks, and `schema.py` describes the tables.
"""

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
from rca_agent.daemon.store.rows import incident_number, incident_row, read_incident
from rca_agent.daemon.store.search import matching
from rca_agent.report.model import FaultKind

_START_TOLERANCE = 1  # second; a link gives an alert's start in whole seconds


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
        """Returns matching incidents, newest first and without charts. `before` and `after` are ids."""
        with self.database.read() as db:
            where, values = matching(db, status, text, cause, before, after)
            query = f"SELECT * FROM listed WHERE {where} ORDER BY id {'ASC' if after else 'DESC'} LIMIT ?"
            rows = sorted(db.execute(query, (*values, limit)), key=lambda row: -row["id"])
            return [self._read(db, row, whole=False) for row in rows]

    def count(
        self,
        status: str | None = None,
        text: str | None = None,
        cause: str | None = None,
        after: str | None = None,
    ) -> int:
        with self.database.read() as db:
            where, values = matching(db, status, text, cause, before=None, after=after)
            return int(db.execute(f"SELECT count(*) FROM listed WHERE {where}", values).fetchone()[0])

    def incident(
        self, id: str, revision: int | None = None, whole: bool = True, alert: str | None = None
    ) -> Incident:
        """Returns an incident with its newest report, that of a `revision`, or that of one `alert`.

        `alert` is a fingerprint. Unless `whole`, charts and all but the first alerts are left out. If the
        incident was merged, the result is the incident that it was merged into.
        """
        with self.database.read() as db:
            row = incident_row(db, id)
            if revision is not None:
                answer = _revision_answer(db, incident_number(id), row, revision)
                found = replace(self._read(db, row, whole, answer), revision=revision)
                is_newest = (row["id"], row["revision"]) == (int(id), revision)
                return found if is_newest else replace(found, shown="earlier")
            own = _alert_answer(db, row, alert) if alert else None
            if own is None:
                return self._read(db, row, whole)
            found = self._read(db, row, whole, own)
            return found if own == row["answer"] else replace(found, shown="alert")

    def _read(self, db: Connection, row: Row, whole: bool, answer: int | None = None) -> Incident:
        return redacted(read_incident(db, row, whole, answer, self.database.policy), self.database.policy)

    def revisions(self, id: str) -> list[Revision]:
        with self.database.read() as db:
            query = """SELECT number, at, verdict, cause FROM revisions JOIN answers ON id = answer
                       WHERE revisions.incident = ? ORDER BY number"""
            rows = db.execute(query, (incident_row(db, id)["id"],))
            return [Revision(row["number"], utc(row["at"]), row["verdict"], row["cause"]) for row in rows]

    def previous_with_same_cause(self, id: str) -> list[Incident]:
        with self.database.read() as db:
            row = incident_row(db, id)
        cause = row["confirmed_cause"] or row["cause"]
        return self.incidents(cause=cause, before=str(row["id"]), limit=5) if cause else []

    def incident_of(
        self, fingerprint: str | None = None, labels: Mapping[str, str] | None = None, at: float | None = None
    ) -> str | None:
        """Finds the incident of the alert with this fingerprint or these labels: at `at`, or its newest."""
        with self.database.read() as db:
            firing = _find_alert(db, fingerprint, labels or {}, at)
        return str(firing["incident"]) if firing else None

    def inputs(self, id: str) -> bytes | None:
        """Returns the packed inputs of the incident's newest answer, if they are still stored."""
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
        """Stores the cause that a user names, and returns the different cause that it replaces, if any.

        `seen` is the confirmed cause that the user's page showed, or "" for none. If someone else has
        confirmed another since then, this raises Conflict.
        """
        with self.database.write() as db:
            row = incident_row(db, id)
            replaced: str | None = None if row["confirmed_cause"] == entity else row["confirmed_cause"]
            if replaced and seen is not None and seen != replaced:
                raise Conflict(
                    f"{row['confirmed_by'] or 'someone'} has meanwhile named {replaced} as the cause, "
                    "so nothing was changed. Answer again to replace that."
                )
            if row["confirmed_cause"] == entity:  # agreeing keeps the first author, and the kind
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


def _revision_answer(db: Connection, requested_id: int, incident: Row, number: int) -> int:
    """Prefers the revisions of `requested_id`, so that a link from before a merge keeps its meaning."""
    row = db.execute(
        """SELECT answer FROM revisions WHERE incident IN (:requested_id, :id) AND number = :number
           ORDER BY incident != :requested_id""",
        {"requested_id": requested_id, "id": incident["id"], "number": number if 0 < number < 2**32 else 0},
    ).fetchone()
    if row is None:
        raise NotFound(
            f"incident {requested_id} has no revision {number}, or no longer. "
            f"Its newest is {incident['revision']}."
        )
    return int(row["answer"])


def _alert_answer(db: Connection, incident: Row, fingerprint: str) -> int | None:
    row = db.execute(
        "SELECT answer FROM alerts WHERE fingerprint = ? AND incident = ? ORDER BY id DESC",
        (fingerprint, incident["id"]),
    ).fetchone()
    if row is None:
        raise NotFound(f"incident {incident['id']} has no such alert. It may have moved to one of its own.")
    answer: int | None = row["answer"]
    return answer


def _find_alert(
    db: Connection, fingerprint: str | None, labels: Mapping[str, str], at: float | None
) -> Row | None:
    if fingerprint is None and not labels:
        return None
    longest = max((f"{key}={value}".casefold() for key, value in labels.items()), key=len, default="")
    rows = db.execute(
        f"""SELECT incident, labels FROM alerts
            WHERE {"instr(alerts.words, :longest)" if fingerprint is None else "fingerprint = :fingerprint"}
                AND (:at IS NULL OR abs(claimed_start - :at) <= {_START_TOLERANCE}
                     OR :at BETWEEN starts_at AND coalesce(ends_at, 9e99))
            ORDER BY abs(claimed_start - :at), alerts.id DESC""",
        {"fingerprint": fingerprint, "longest": longest, "at": at},
    )
    return next((row for row in rows if labels.items() <= json.loads(row["labels"]).items()), None)
