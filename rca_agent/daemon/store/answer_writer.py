"""Saves new answers, and merges or splits incidents so that each holds the alerts of one fault."""

from collections.abc import Sequence
from sqlite3 import Row

from rca_agent.daemon.incident import Finding
from rca_agent.daemon.store import answers, related, work
from rca_agent.daemon.store.lifecycle import Lifecycle

_CAUSE = "(SELECT cause FROM answers WHERE id = alerts.answer)"
_MAX_MOVED = 100  # unanswered alerts in one transaction, during which webhooks have to wait


class AnswerWriter(Lifecycle):
    def save(self, incident: int, findings: Sequence[Finding]) -> list[tuple[int, int]]:
        """Saves findings about the incident's alerts. Returns (answer id, incident id) for each."""
        incident = self._separate_from_storm(incident, findings)
        before = self._row(incident)
        new = [answers.add(self.db, incident, finding) for finding in findings]
        self._separate_unanswered(before, new, explained=any(one.report.top_cause for one in findings))
        groups = self.db.execute(
            f"""SELECT {_CAUSE} AS cause, min(iif(answer >= :new, answer, NULL)) AS new
                FROM alerts WHERE incident = :id GROUP BY 1
                ORDER BY cause ISNULL, cause IS NOT :confirmed_cause, cause IS NOT :cause,
                    new ISNULL, new""",
            dict(before) | {"new": new[0]},
        ).fetchall()
        destinations = [incident, *(self._split_off(before, group["cause"]) for group in groups[1:])]
        for destination, group in zip(destinations, groups, strict=True):
            answers.show(self.db, destination, group["new"], self.now)
            self.update_status(destination)
        # An answer depends on the previous one, so without a pause, alerts could split and merge for ever.
        pause = self.settings.revise_interval if len(destinations) > 1 else 0
        for destination in destinations:
            if duplicate := related.find_duplicate(self.db, destination, self.settings.group_within):
                self.request_analysis(self.merge(destination, duplicate), pause)  # of all alerts together
            else:
                self.schedule_next_analysis(destination)
        query = "SELECT id, incident FROM answers WHERE id >= ? ORDER BY id"
        return [(row["id"], row["incident"]) for row in self.db.execute(query, (new[0],))]

    def merge(self, one: int, other: int) -> int:
        """Returns the id that remains: the confirmed incident's, else the notified one's, else the lower."""
        kept, merged = self.db.execute(
            """SELECT * FROM incidents WHERE id IN (?, ?) ORDER BY confirmed_cause ISNULL, NOT EXISTS (
                   SELECT 1 FROM notification_outbox WHERE incident = CAST(incidents.id AS TEXT)), id""",
            (one, other),
        ).fetchall()
        ids = {"kept": kept["id"], "merged": merged["id"]}
        self.db.execute(
            """UPDATE incidents SET status = 'merged', closed_at = NULL, answer = NULL, error = NULL,
                   follows = (SELECT min(id) FROM alerts WHERE incident = :merged) WHERE id = :merged""",
            ids,
        )
        self.db.execute(
            "UPDATE incidents SET cluster = max(cluster, ?), closed_at = max(closed_at, ?) WHERE id = ?",
            (merged["cluster"], merged["closed_at"] or 0, kept["id"]),
        )
        for table in ("alerts", "answers"):
            self.db.execute(f"UPDATE {table} SET incident = :kept WHERE incident = :merged", ids)
        for kind in ("answer", "end"):
            work.cancel(self.db, kind, merged["id"])
        work.request(self.db, "notify", merged["id"])
        answers.show(self.db, kept["id"], None, self.now)
        self.update_status(kept["id"])
        return int(kept["id"])

    def _separate_from_storm(self, incident: int, findings: Sequence[Finding]) -> int:
        """If too many unanswered alerts would have to move out, moves the few answered ones instead."""
        origin, answered = self._row(incident), [id for one in findings for id in one.alerts]
        count = self.db.execute("SELECT count(*) FROM alerts WHERE incident = ?", (incident,)).fetchone()[0]
        if origin["answer"] or origin["confirmed_cause"] or count - len(answered) <= _MAX_MOVED:
            return incident
        destination = self.create_incident(origin["cluster"], origin["ruled_out"])
        self.db.executemany(
            "UPDATE alerts SET incident = ? WHERE id = ?", [(destination, id) for id in answered]
        )
        self.update_status(incident)
        self.request_analysis(incident)
        return destination

    def _separate_unanswered(self, origin: Row, new: Sequence[int], explained: bool) -> None:
        """Moves the alerts that have no valid answer to a new incident, where they wait for one."""
        rows = self.db.execute(
            """SELECT alerts.id FROM alerts LEFT JOIN answers ON answers.id = answer
               WHERE alerts.incident = :id AND (answer ISNULL OR answer < :new
                   AND (basis IN ('provisional', 'none') OR cause ISNULL AND :explained))""",
            {"id": origin["id"], "new": new[0], "explained": explained},
        ).fetchall()
        if rows:
            destination = self.create_incident(origin["cluster"], origin["ruled_out"])
            query = "UPDATE alerts SET incident = ?, answer = NULL WHERE id = ?"
            self.db.executemany(query, [(destination, row[0]) for row in rows])
            self.update_status(destination)
            self.request_analysis(destination)

    def _split_off(self, origin: Row, cause: str | None) -> int:
        """Moves the alerts with this cause to the incident that they had before a merge, or to a new one."""
        leaving = f"FROM alerts WHERE incident = :origin AND {_CAUSE} IS :cause"
        values = {"origin": origin["id"], "cause": cause}
        query = f"SELECT min(id) FROM incidents WHERE follows IN (SELECT id {leaving})"
        destination = self.db.execute(query, values).fetchone()[0] or self.create_incident(
            origin["cluster"], origin["ruled_out"]
        )
        values["destination"] = destination
        self.db.execute(
            f"UPDATE answers SET incident = :destination WHERE id IN (SELECT answer {leaving})", values
        )
        self.db.execute(
            f"UPDATE alerts SET incident = :destination WHERE id IN (SELECT id {leaving})", values
        )
        return int(destination)

    def _row(self, incident: int) -> Row:
        row: Row = self.db.execute("SELECT * FROM listed WHERE id = ?", (incident,)).fetchone()
        return row
