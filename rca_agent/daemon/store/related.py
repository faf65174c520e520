"""Finds other incidents that may belong to the same outage."""

import json
import math
from sqlite3 import Connection, Row

from rca_agent.daemon.incident import Finding

_MAX_COMPARED = 500  # the newest


def find_duplicate(db: Connection, incident: int, within: float) -> int | None:
    """Finds an incident with the same cause and onset or, where neither has a cause, the same alert rule."""
    own = db.execute("SELECT * FROM listed WHERE id = ? AND answer NOTNULL", (incident,)).fetchone()
    if own is None:
        return None
    query = "SELECT * FROM alerts WHERE incident = ? ORDER BY status != 'open', starts_at DESC LIMIT 1"
    alert = db.execute(query, (incident,)).fetchone()
    for other in _candidates(db, own, alert["starts_at"] - within, "cause IS :cause", own["cause"]):
        if _same_fault(own, other, within) if own["cause"] else _same_rule(db, alert, other, within):
            return int(other["id"])
    return None


def find_overlapping(
    db: Connection, incident: int, finding: Finding, since: float, within: float
) -> int | None:
    """Finds an open incident of the same time, where either answer involves the other's cause or alerts.

    Only an analysis of all their alerts together can show whether the two have one cause.
    """
    own = db.execute("SELECT * FROM listed WHERE id = ?", (incident,)).fetchone()
    cause = finding.report.top_cause.entity if finding.report.top_cause else None
    entities = {cause} if cause else set(finding.alerts.values())
    differs = "status = 'open' AND (cause IS NOT :cause OR ended < :since)"
    for other in _candidates(db, own, since, differs, cause) if own else ():
        if other["cause"] and not other["ended"]:
            theirs = [(other["cause"], other["onset"])]
        else:  # no known fault explains why its alerts still fire
            query = "SELECT entity, starts_at FROM alerts WHERE incident = ? AND status = 'open'"
            theirs = db.execute(query, (other["id"],)).fetchall()
        involves_ours = not entities.isdisjoint(json.loads(other["involved"]))
        if any(
            abs(time - since) <= within and (involves_ours or name in finding.involved)
            for name, time in theirs
        ):
            return int(other["id"])
    return None


def may_be_flapping(db: Connection, incident: int) -> bool:
    """True if one of its alerts fires again, and no analysis has yet shown whether for the same fault."""
    query = """SELECT 1 FROM alerts AS own CROSS JOIN alerts AS again USING (identity)
                   LEFT JOIN answers ON answers.id = again.answer
               WHERE own.incident = ? AND again.status = 'open' AND coalesce(basis, 'none') = 'none'"""
    return db.execute(query, (incident,)).fetchone() is not None


def _candidates(db: Connection, own: Row, since: float, condition: str, cause: str | None) -> list[Row]:
    """Returns the cluster's incidents that were open at or after `since`. Two confirmed ones never merge."""
    return db.execute(
        f"""SELECT * FROM listed WHERE {"cluster IN (:cluster, '')" if own["cluster"] else "1"}
                AND id != :id AND answer NOTNULL AND (closed_at ISNULL OR closed_at >= :since) AND {condition}
                AND (confirmed_cause ISNULL OR :confirmed_cause ISNULL)
            ORDER BY id DESC LIMIT {_MAX_COMPARED}""",
        dict(own) | {"since": since, "cause": cause},
    ).fetchall()


def _same_fault(one: Row, other: Row, within: float) -> bool:
    """Compares two incidents with one cause. After a recovery, only the same kind of signal is a relapse."""
    first, second = sorted((one, other), key=lambda each: each["onset"])
    if second["onset"] <= (first["ended"] or first["closed_at"] or math.inf):
        return bool(second["onset"] - first["onset"] <= within)
    pause = second["onset"] - (first["closed_at"] or first["ended"])
    return bool(first["kind"] == second["kind"] and pause <= within)


def _same_rule(db: Connection, alert: Row, other: Row, within: float) -> bool:
    """True for alerts of one rule that began together, such as ten expiring certificates, or that flap."""
    query = """SELECT 1 FROM alerts WHERE incident = :other AND rule = :rule
                   AND (abs(starts_at - :starts_at) <= :within OR identity = :identity
                       AND coalesce(:starts_at - ends_at <= :within, status = 'open'))"""
    return db.execute(query, dict(alert) | {"other": other["id"], "within": within}).fetchone() is not None
