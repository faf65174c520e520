"""What the daemon remembers: incidents with their alerts and reports, and the graphs that it learned."""

import json
from collections.abc import Mapping
from pathlib import Path

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Incident, Revision, utc
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.graphs import Graphs
from rca_agent.daemon.store.rows import incident_number, incident_row, read_incident

_CAUSE = "coalesce(confirmed_cause, cause)"  # a person's word outranks the analysis


class Store:
    def __init__(self, directory: Path) -> None:
        self.database = Database(directory)
        self.graphs = Graphs(self.database)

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
        wanted.append(("id < ?", incident_number(before) if before else None))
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
            return [read_incident(db, row, row["revision"], whole=False) for row in rows.fetchall()]

    def incident(self, id: str, revision: int | None = None, whole: bool = True) -> Incident:
        """With its newest report, or an earlier one. Unless `whole`, as brief as in a list."""
        with self.database.read() as db:
            row = incident_row(db, id)
            if revision is not None and not 1 <= revision <= row["revision"]:
                raise NotFound(f"incident {id} has no revision {revision}; it has {row['revision']}.")
            return read_incident(db, row, revision or row["revision"], whole)

    def revisions(self, id: str) -> list[Revision]:
        with self.database.read() as db:
            query = "SELECT * FROM reports WHERE incident = ? ORDER BY revision"
            rows = db.execute(query, (incident_row(db, id)["id"],))
            return [Revision(row["revision"], utc(row["at"]), row["verdict"], row["cause"]) for row in rows]

    def earlier(self, id: str, limit: int = 5) -> list[Incident]:
        """Earlier incidents with the same cause."""
        with self.database.read() as db:
            row = incident_row(db, id)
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
            db.execute(query, (entity, incident_row(db, id)["id"]))

    def keep_inputs(self, id: str, inputs: bytes) -> None:
        with self.database.write() as db:
            query = "INSERT OR REPLACE INTO inputs SELECT id, revision, ? FROM incidents WHERE id = ?"
            db.execute(query, (inputs, id))

    def inputs(self, id: str) -> bytes | None:
        """What the newest answer was made from, unless it had to make room."""
        with self.database.read() as db:
            query = "SELECT inputs FROM inputs JOIN incidents USING (revision) WHERE incident = id AND id = ?"
            row = db.execute(query, (id,)).fetchone()
        return row[0] if row else None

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
