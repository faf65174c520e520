"""An incident is open while any of its alerts is, and each change of that calls for work."""

from dataclasses import dataclass
from sqlite3 import Connection

from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.store import work

LATE_DATA_SECONDS = 3600  # how long it is waited for


@dataclass(frozen=True)
class Lifecycle:
    """Within one transaction."""

    db: Connection
    settings: IncidentSettings
    now: float

    def create_incident(self, cluster: str, usual: str = "[]") -> int:
        query = "INSERT INTO incidents (cluster, usual, opened_at) VALUES (?, ?, ?) RETURNING id"
        return int(self.db.execute(query, (cluster, usual, self.now)).fetchone()[0])

    def update_status(self, incident: int) -> None:
        """After its alerts, or their states, have changed."""
        db, interval = self.db, self.settings.revise_interval
        has = "EXISTS (SELECT 1 FROM alerts WHERE incident = :id AND status = '{}')".format
        query = f"SELECT CASE WHEN {has('open')} THEN 'open' WHEN {has('expired')} THEN 'expired' END"
        status = db.execute(query, {"id": incident}).fetchone()[0] or "resolved"
        changed = db.execute(
            """UPDATE incidents SET status = :status, follows = NULL, closed_at = iif(:open, NULL, :now),
                   longest_pause = max(longest_pause, iif(:open, coalesce(:now - closed_at, 0), 0))
               WHERE id = :id AND status != :status RETURNING longest_pause""",
            {"id": incident, "status": status, "open": status == "open", "now": self.now},
        ).fetchone()
        if not changed:
            return
        work.request(db, "notify", incident)
        work.cancel(db, "end", incident)
        if status == "resolved":
            # An alert that flaps would otherwise end and begin in message after message.
            work.request(db, "end", incident, max(interval, min(2 * changed[0], self.settings.group_within)))
        self.request_analysis(incident, interval)

    def request_analysis(self, incident: int, delay: float = 0) -> None:
        """For an analysis. First answers go before revisions, and within each the most severe."""
        rank = self.db.execute(
            f"""SELECT (SELECT min(severity) FROM alerts WHERE incident = :id)
                    + iif(answer ISNULL, 0, {work.REVISION}) FROM incidents WHERE id = :id""",
            {"id": incident},
        ).fetchone()
        if rank and rank[0] is not None:
            work.request(self.db, "answer", incident, delay, rank[0])

    def schedule_next_analysis(self, incident: int, complete: bool | None = None) -> None:
        """The analysis that follows an answer, if any. By default its basis says if it is `complete`."""
        row = self.db.execute(
            """SELECT listed.status, basis, at, max(starts_at) AS start, max(ends_at) AS end,
                   max(arrived_at) AS arrival
               FROM listed JOIN alerts ON incident = listed.id WHERE listed.id = ? GROUP BY listed.id""",
            (incident,),
        ).fetchone()
        if row is None:
            return
        interval, age = self.settings.revise_interval, self.now - row["arrival"]
        complete = row["basis"] == "full" if complete is None else complete
        goes_on = row["status"] == "open" and self.now < row["start"] + self.settings.revise_for
        if goes_on or (not complete and age < LATE_DATA_SECONDS):
            self.request_analysis(incident, max(interval, age / 4))
        elif row["status"] == "resolved" and row["basis"] == "full" and row["at"] < row["end"] + interval:
            self.request_analysis(incident, min(interval, max(0, row["end"] + interval - self.now)))
