"""How inquiries and incidents open and close. An incident is open while any of its inquiries is."""

from sqlite3 import Connection


def open_incident(db: Connection, now: float) -> int:
    id: int = db.execute("INSERT INTO incidents (opened_at) VALUES (?) RETURNING id", (now,)).fetchone()[0]
    return id


def settle_inquiry(db: Connection, inquiry: int, now: float) -> None:
    """After news of its alerts."""
    query = "SELECT EXISTS (SELECT 1 FROM alerts WHERE inquiry = ? AND ends_at IS NULL)"
    firing = db.execute(query, (inquiry,)).fetchone()[0]
    reopened = db.execute(
        """UPDATE inquiries SET status = 'open', closed_at = NULL, ended_at = NULL, heard_at = :now
           WHERE id = :id AND (:firing OR truncated_group IS NOT NULL AND status != 'resolved')
           RETURNING incident""",
        {"id": inquiry, "now": now, "firing": firing},
    ).fetchone()
    if reopened:
        settle_incident(db, reopened["incident"], now)
    else:
        close_inquiry(db, inquiry, "resolved", now)


def close_inquiry(db: Connection, inquiry: int, status: str, now: float) -> None:
    """It gets no more revisions, unless a good answer is still owed."""
    closed = db.execute(
        """UPDATE inquiries SET status = :status, truncated_group = NULL,
               closed_at = CASE WHEN status = :status THEN closed_at ELSE :now END,
               ended_at = CASE :status WHEN 'expired' THEN heard_at
                   ELSE (SELECT max(ends_at) FROM alerts WHERE inquiry = :id) END,
               due_at = CASE WHEN NOT settled OR error IS NOT NULL THEN due_at END
           WHERE id = :id RETURNING incident""",
        {"id": inquiry, "status": status, "now": now},
    ).fetchone()
    settle_incident(db, closed["incident"], now)


def settle_incident(db: Connection, incident: int, now: float) -> None:
    any_open, any_expired, closed_at = db.execute(
        """SELECT max(status = 'open'), max(status = 'expired'), max(closed_at)
           FROM inquiries WHERE incident = ?""",
        (incident,),
    ).fetchone()
    status = "open" if any_open else "expired" if any_expired else "resolved"
    db.execute(
        """UPDATE incidents SET status = :status, closed_at = :closed_at, news_at = :now,
               longest_pause = max(longest_pause, iif(:status = 'open', coalesce(:now - closed_at, 0), 0))
           WHERE id = :id AND (status != :status OR closed_at IS NOT :closed_at)""",
        {"id": incident, "status": status, "closed_at": None if any_open else closed_at, "now": now},
    )
