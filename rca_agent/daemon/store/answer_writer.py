"""Files new answers, and moves alerts so that each incident holds those of one fault."""

from collections.abc import Sequence
from sqlite3 import Row

from rca_agent.daemon.incident import Finding
from rca_agent.daemon.store import answers, related, work
from rca_agent.daemon.store.lifecycle import Lifecycle

_CAUSE = "(SELECT cause FROM answers WHERE id = alerts.answer)"
_MOST_MOVED = 100  # waiting alerts; webhooks wait while they move


class AnswerWriter(Lifecycle):
    def save(self, incident: int, findings: Sequence[Finding]) -> list[tuple[int, int]]:
        """The findings are about the incident's alerts. Returns the id of each, and its incident."""
        incident = self._out_of_storm(incident, findings)
        before = self._row(incident)
        fresh = [answers.add(self.db, incident, finding) for finding in findings]
        self._send_back(before, fresh, explained=any(one.report.top_cause for one in findings))
        groups = self.db.execute(
            f"""SELECT {_CAUSE} AS cause, min(iif(answer >= :fresh, answer, NULL)) AS fresh
                FROM alerts WHERE incident = :id GROUP BY 1
                ORDER BY cause ISNULL, cause IS NOT :confirmed_cause, cause IS NOT :cause,
                    fresh ISNULL, fresh""",
            dict(before) | {"fresh": fresh[0]},
        ).fetchall()
        homes = [incident, *(self._split_off(before, group["cause"]) for group in groups[1:])]
        for home, group in zip(homes, groups, strict=True):
            answers.show(self.db, home, group["fresh"], self.now)
            self.update_status(home)
        # An answer leans on the last, so alerts that have just left an incident might be sent back for ever.
        pause = self.settings.revise_interval if len(homes) > 1 else 0
        for home in homes:
            if twin := related.find_duplicate(self.db, home, self.settings.group_within):
                self.request_analysis(self.merge(home, twin), pause)  # about all of its alerts together
            else:
                self.schedule_next_analysis(home)
        query = "SELECT id, incident FROM answers WHERE id >= ? ORDER BY id"
        return [(row["id"], row["incident"]) for row in self.db.execute(query, (fresh[0],))]

    def merge(self, one: int, other: int) -> int:
        """Returns the id that stays: where a person has confirmed it, or else where it was told first."""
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

    def _out_of_storm(self, incident: int, findings: Sequence[Finding]) -> int:
        """Where many wait for a first answer, they stay, and the few that have got one leave."""
        origin, answered = self._row(incident), [id for one in findings for id in one.alerts]
        count = self.db.execute("SELECT count(*) FROM alerts WHERE incident = ?", (incident,)).fetchone()[0]
        if origin["answer"] or origin["confirmed_cause"] or count - len(answered) <= _MOST_MOVED:
            return incident
        home = self.create_incident(origin["cluster"], origin["usual"])
        self.db.executemany("UPDATE alerts SET incident = ? WHERE id = ?", [(home, id) for id in answered])
        self.update_status(incident)
        self.request_analysis(incident)
        return home

    def _send_back(self, origin: Row, fresh: Sequence[int], explained: bool) -> None:
        """The alerts that have no answer to keep wait for one in an incident of their own."""
        rows = self.db.execute(
            """SELECT alerts.id FROM alerts LEFT JOIN answers ON answers.id = answer
               WHERE alerts.incident = :id AND (answer ISNULL OR answer < :fresh
                   AND (basis IN ('provisional', 'none') OR cause ISNULL AND :explained))""",
            {"id": origin["id"], "fresh": fresh[0], "explained": explained},
        ).fetchall()
        if rows:
            home = self.create_incident(origin["cluster"], origin["usual"])
            query = "UPDATE alerts SET incident = ?, answer = NULL WHERE id = ?"
            self.db.executemany(query, [(home, row[0]) for row in rows])
            self.update_status(home)
            self.request_analysis(home)

    def _split_off(self, origin: Row, cause: str | None) -> int:
        """The alerts with this cause get back an id that they had before a merge, or else a new one."""
        leaving = f"FROM alerts WHERE incident = :origin AND {_CAUSE} IS :cause"
        values = {"origin": origin["id"], "cause": cause}
        query = f"SELECT min(id) FROM incidents WHERE follows IN (SELECT id {leaving})"
        home = self.db.execute(query, values).fetchone()[0] or self.create_incident(
            origin["cluster"], origin["usual"]
        )
        values["home"] = home
        self.db.execute(f"UPDATE answers SET incident = :home WHERE id IN (SELECT answer {leaving})", values)
        self.db.execute(f"UPDATE alerts SET incident = :home WHERE id IN (SELECT id {leaving})", values)
        return int(home)

    def _row(self, incident: int) -> Row:
        row: Row = self.db.execute("SELECT * FROM listed WHERE id = ?", (incident,)).fetchone()
        return row
