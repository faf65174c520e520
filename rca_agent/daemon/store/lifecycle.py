"""Keeps an incident's status in step with its alerts, and queues the tasks that each change needs."""

from dataclasses import dataclass
from sqlite3 import Connection

from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.store import work

LATE_DATA_SECONDS = 3600  # how long an answer that lacked data is retried


@dataclass(frozen=True)
class Lifecycle:
    """Operations on incidents within one transaction."""

    db: Connection
    settings: IncidentSettings
    now: float

    def create_incident(self, cluster: str, ruled_out: str = "[]") -> int:
        query = "INSERT INTO incidents (cluster, ruled_out, opened_at) VALUES (?, ?, ?) RETURNING id"
        return int(self.db.execute(query, (cluster, ruled_out, self.now)).fetchone()[0])

    def update_status(self, incident: int) -> None:
        """Call this when the incident's alerts have changed. It is open while any of them is."""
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
            # Announce the end only after a delay, or a flapping alert would cause a flood of messages.
            work.request(db, "end", incident, max(interval, min(2 * changed[0], self.settings.group_within)))
        self.request_analysis(incident, interval)

    def request_analysis(self, incident: int, delay: float = 0) -> None:
        """First answers go before revisions, and among each, the most severe alert goes first."""
        rank = self.db.execute(
            f"""SELECT (SELECT min(severity) FROM alerts WHERE incident = :id)
                    + iif(answer ISNULL, 0, {work.REVISION}) FROM incidents WHERE id = :id""",
            {"id": incident},
        ).fetchone()
        if rank and rank[0] is not None:
            work.request(self.db, "answer", incident, delay, rank[0])

    def schedule_next_analysis(self, incident: int, complete: bool | None = None) -> None:
        """Queues a revision while the incident is young or lacks data, and one last after it resolves.

        `complete` says whether the last analysis had all data. By default the answer's basis decides.
        """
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
