"""Which other incidents may be the same outage."""

import json
import math
from sqlite3 import Connection, Row

from rca_agent.daemon.incident import Finding

_MOST_COMPARED = 500  # the newest


def find_duplicate(db: Connection, incident: int, within: float) -> int | None:
    """One whose answer tells of the same fault, or that has no cause either and alerts of the same rule."""
    own = db.execute("SELECT * FROM listed WHERE id = ? AND answer NOTNULL", (incident,)).fetchone()
    if own is None:
        return None
    query = "SELECT * FROM alerts WHERE incident = ? ORDER BY status != 'open', starts_at DESC LIMIT 1"
    alert = db.execute(query, (incident,)).fetchone()
    for other in _near(db, own, alert["starts_at"] - within, "cause IS :cause", own["cause"]):
        if _same_fault(own, other, within) if own["cause"] else _same_rule(db, alert, other, within):
            return int(other["id"])
    return None


def find_overlapping(
    db: Connection, incident: int, finding: Finding, since: float, within: float
) -> int | None:
    """An open one of the same time, where either answer involves what the other is about.

    Only an analysis of their alerts together can say whether they are one.
    """
    own = db.execute("SELECT * FROM listed WHERE id = ?", (incident,)).fetchone()
    cause = finding.report.top_cause.entity if finding.report.top_cause else None
    about = {cause} if cause else set(finding.alerts.values())
    differs = "status = 'open' AND (cause IS NOT :cause OR ended < :since)"
    for other in _near(db, own, since, differs, cause) if own else ():
        if other["cause"] and not other["ended"]:
            theirs = [(other["cause"], other["onset"])]
        else:  # nothing that is known keeps its alerts firing
            query = "SELECT entity, starts_at FROM alerts WHERE incident = ? AND status = 'open'"
            theirs = db.execute(query, (other["id"],)).fetchall()
        involves_ours = not about.isdisjoint(json.loads(other["involved"]))
        if any(
            abs(time - since) <= within and (involves_ours or name in finding.involved)
            for name, time in theirs
        ):
            return int(other["id"])
    return None


def may_be_flapping(db: Connection, incident: int) -> bool:
    """One of its alerts fires again, and no analysis has said yet whether for the same fault."""
    query = """SELECT 1 FROM alerts AS own CROSS JOIN alerts AS again USING (identity)
                   LEFT JOIN answers ON answers.id = again.answer
               WHERE own.incident = ? AND again.status = 'open' AND coalesce(basis, 'none') = 'none'"""
    return db.execute(query, (incident,)).fetchone() is not None


def _near(db: Connection, own: Row, since: float, condition: str, cause: str | None) -> list[Row]:
    """Those of its cluster that were open at or after a time. A confirmed one is never merged away."""
    return db.execute(
        f"""SELECT * FROM listed WHERE {"cluster IN (:cluster, '')" if own["cluster"] else "1"}
                AND id != :id AND answer NOTNULL AND (closed_at ISNULL OR closed_at >= :since) AND {condition}
                AND (confirmed_cause ISNULL OR :confirmed_cause ISNULL)
            ORDER BY id DESC LIMIT {_MOST_COMPARED}""",
        dict(own) | {"since": since, "cause": cause},
    ).fetchall()


def _same_fault(one: Row, other: Row, within: float) -> bool:
    """Of two with one cause. After a recovery, only the same kind of trouble is a relapse."""
    first, second = sorted((one, other), key=lambda each: each["onset"])
    if second["onset"] <= (first["ended"] or first["closed_at"] or math.inf):
        return bool(second["onset"] - first["onset"] <= within)
    pause = second["onset"] - (first["closed_at"] or first["ended"])
    return bool(first["kind"] == second["kind"] and pause <= within)


def _same_rule(db: Connection, alert: Row, other: Row, within: float) -> bool:
    """Such as ten certificates that expire, or one alert that flaps."""
    query = """SELECT 1 FROM alerts WHERE incident = :other AND rule = :rule
                   AND (abs(starts_at - :starts_at) <= :within OR identity = :identity
                       AND coalesce(:starts_at - ends_at <= :within, status = 'open'))"""
    return db.execute(query, dict(alert) | {"other": other["id"], "within": within}).fetchone() is not None
