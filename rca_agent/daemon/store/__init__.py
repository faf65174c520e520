"""What the daemon remembers: incidents with their alerts and reports, and the graphs that it learned."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection, Row

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Alert, Incident, Revision, utc
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.database import Database
from rca_agent.discovery.graph import Graph
from rca_agent.report.model import Chart, Report

ALERTS_IN_LISTS = 20
_CAUSE = "coalesce(confirmed_cause, cause)"  # a person's word outranks the analysis


@dataclass(frozen=True)
class ScheduledGraph:
    graph: Graph
    learned_at: datetime
    data_end: datetime  # of the last row that it was learned on


class Store:
    def __init__(self, directory: Path) -> None:
        self.database = Database(directory)
        self._last_read: tuple[tuple[float, float], ScheduledGraph] | None = None

    def incidents(
        self,
        status: str | None = None,
        text: str | None = None,
        cause: str | None = None,
        before: str | None = None,
        limit: int = 50,
    ) -> list[Incident]:
        """Newest first, without charts. Each word of `text` must occur in the cause or in a label."""
        wanted: list[tuple[str, object]] = [("status = ?", status), (f"{_CAUSE} = ?", cause)]
        wanted.append(("id < ?", _number(before) if before else None))
        conditions = [(condition, [value]) for condition, value in wanted if value not in (None, "")]
        mentions = f"""(instr(lower({_CAUSE}), ?)
                       OR EXISTS (SELECT 1 FROM alerts WHERE incident = incidents.id AND instr(words, ?)))"""
        conditions += [(mentions, [word, word]) for word in (text or "").casefold().split()[:20]]
        where = " AND ".join(condition for condition, _ in conditions) or "1"
        values = [value for _, some in conditions for value in some]
        with self.database.read() as db:
            rows = db.execute(
                f"SELECT * FROM incidents WHERE {where} ORDER BY id DESC LIMIT ?", (*values, limit)
            )
            return [_incident(db, row, row["revision"], whole=False) for row in rows.fetchall()]

    def incident(self, id: str, revision: int | None = None, whole: bool = True) -> Incident:
        """With its newest report, or an earlier one. Unless `whole`, as brief as in a list."""
        with self.database.read() as db:
            row = _row(db, id)
            if revision is not None and not 1 <= revision <= row["revision"]:
                raise NotFound(f"incident {id} has no revision {revision}; it has {row['revision']}.")
            return _incident(db, row, revision or row["revision"], whole)

    def revisions(self, id: str) -> list[Revision]:
        with self.database.read() as db:
            query = "SELECT * FROM reports WHERE incident = ? ORDER BY revision"
            rows = db.execute(query, (_row(db, id)["id"],))
            return [Revision(row["revision"], utc(row["at"]), row["verdict"], row["cause"]) for row in rows]

    def earlier(self, id: str, limit: int = 5) -> list[Incident]:
        """Earlier incidents with the same cause."""
        with self.database.read() as db:
            row = _row(db, id)
        cause = row["confirmed_cause"] or row["cause"]
        return self.incidents(cause=cause, before=id, limit=limit) if cause else []

    def incident_of(
        self, fingerprint: str | None = None, labels: Mapping[str, str] | None = None
    ) -> str | None:
        """The incident of the newest alert that has this fingerprint, or all of these labels."""
        with self.database.read() as db:
            if fingerprint is not None:
                rows = db.execute(
                    "SELECT * FROM alerts WHERE fingerprint = ? ORDER BY id DESC", (fingerprint,)
                )
            elif labels:
                longest = max((f"{key}={value}".casefold() for key, value in labels.items()), key=len)
                rows = db.execute("SELECT * FROM alerts WHERE instr(words, ?) ORDER BY id DESC", (longest,))
            else:
                return None
            fitting = (row for row in rows if (labels or {}).items() <= json.loads(row["labels"]).items())
            return next((str(row["incident"]) for row in fitting), None)

    def confirm(self, id: str, entity: str | None) -> None:
        with self.database.write() as db:
            query = "UPDATE incidents SET confirmed_cause = ?, case_due = 1 WHERE id = ?"
            db.execute(query, (entity, _row(db, id)["id"]))

    def confirmed(self) -> set[str]:
        with self.database.read() as db:
            return {
                str(row["id"]) for row in db.execute("SELECT id FROM incidents WHERE confirmed_cause NOTNULL")
            }

    def cases_due(self) -> list[str]:
        with self.database.read() as db:
            return [str(row["id"]) for row in db.execute("SELECT id FROM incidents WHERE case_due")]

    def case_saved(self, id: str, cause: str | None) -> None:
        """Unless someone has named another cause meanwhile."""
        with self.database.write() as db:
            db.execute("UPDATE incidents SET case_due = 0 WHERE id = ? AND confirmed_cause IS ?", (id, cause))

    def counts(self) -> dict[str, int]:
        with self.database.read() as db:
            found = dict(map(tuple, db.execute("SELECT status, count(*) FROM incidents GROUP BY status")))
        return {"open": 0, "resolved": 0, "expired": 0, **found}

    def spans(
        self, start: float, end: float, closed_before: float | None = None
    ) -> list[tuple[float, float]]:
        """When explained incidents ran. An open one is known to have lasted until its last analysis."""
        with self.database.read() as db:
            rows = db.execute(
                """SELECT DISTINCT onset,
                       CASE status WHEN 'resolved'
                       THEN (SELECT max(ends_at) FROM alerts WHERE incident = incidents.id)
                       ELSE analysed_at END AS until
                   FROM incidents
                   WHERE onset < :end AND until > :start AND (:before IS NULL OR closed_at < :before)""",
                {"start": start, "end": end, "before": closed_before},
            )
            return [(row["onset"], row["until"]) for row in rows]

    def graph(self, before: float | None = None) -> ScheduledGraph | None:
        """The graph learned last, or the newest whose data ends by `before`."""
        with self.database.read() as db:
            row = db.execute(
                """SELECT rowid, data_end, learned_at FROM graphs WHERE :before IS NULL OR data_end <= :before
                   ORDER BY learned_at DESC LIMIT 1""",
                {"before": before},
            ).fetchone()
            if row is None:
                return None
            key, last = (row["data_end"], row["learned_at"]), self._last_read
            if last is None or last[0] != key:
                blob = db.execute("SELECT graph FROM graphs WHERE rowid = ?", (row["rowid"],)).fetchone()[0]
                last = self._last_read = key, ScheduledGraph(unpack(blob, Graph), utc(key[1]), utc(key[0]))
            return last[1]

    def add_graph(self, graph: Graph, data_end: float, now: float, keep_for: float) -> None:
        """Earlier graphs stay for a while, since an incident needs one that was learned before its onset."""
        blob = pack(graph)
        with self.database.write() as db:
            db.execute("DELETE FROM graphs WHERE learned_at < ?", (now - keep_for,))
            db.execute("INSERT OR REPLACE INTO graphs VALUES (?, ?, ?)", (data_end, now, blob))


def _number(id: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", id):
        raise NotFound(f"there is no incident {id[:40]!r}: ids are numbers. List the incidents to see them.")
    return int(id)


def _row(db: Connection, id: str) -> Row:
    row: Row | None = db.execute("SELECT * FROM incidents WHERE id = ?", (_number(id),)).fetchone()
    if row is None:
        raise NotFound(f"there is no incident {id}. List the incidents to see those that are kept.")
    return row


def _incident(db: Connection, row: Row, revision: int, whole: bool) -> Incident:
    alerts = db.execute(
        "SELECT * FROM alerts WHERE incident = ? ORDER BY severity, starts_at, id LIMIT ?",
        (row["id"], -1 if whole else ALERTS_IN_LISTS),
    )
    return Incident(
        id=str(row["id"]),
        status=row["status"],
        opened_at=utc(row["opened_at"]),
        alerts=[_alert(alert) for alert in alerts],
        report=_report(db, row["id"], revision, whole) if revision else None,
        revision=revision,
        error=row["error"],
        confirmed_cause=row["confirmed_cause"],
        alert_count=db.execute("SELECT count(*) FROM alerts WHERE incident = ?", (row["id"],)).fetchone()[0],
        closed_at=None if row["closed_at"] is None else utc(row["closed_at"]),
    )


def _alert(row: Row) -> Alert:
    return Alert(
        fingerprint=row["fingerprint"],
        status="firing" if row["ends_at"] is None else "resolved",
        labels=json.loads(row["labels"]),
        starts_at=utc(row["starts_at"]),
        ends_at=None if row["ends_at"] is None else utc(row["ends_at"]),
        annotations=json.loads(row["annotations"]),
        expression=row["expression"],
    )


def _report(db: Connection, incident: int, revision: int, whole: bool) -> Report:
    query = f"SELECT report{', charts' if whole else ''} FROM reports WHERE incident = ? AND revision = ?"
    row = db.execute(query, (incident, revision)).fetchone()
    if row is None:
        raise NotFound(
            f"revision {revision} of incident {incident} was deleted to keep within retention.size."
        )
    report = unpack(row["report"], Report)
    if not whole:
        return report
    times, charts = unpack(row["charts"], tuple[list[float], dict[str, Chart]])
    return replace(report, times=times, charts=charts)
