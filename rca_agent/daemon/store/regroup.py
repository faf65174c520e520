"""Merges and splits incidents after an answer, so that each holds the inquiries of one outage."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection, Row

import msgspec

from rca_agent.daemon.outages import Answered, Finding, lead_of, outages, together
from rca_agent.daemon.store.lifecycle import open_incident, settle_incident

_MOST_COMPARED = 500  # the newest of the other inquiries


def regroup(db: Connection, inquiries: Iterable[int], within: float, now: float) -> dict[int, int]:
    """`inquiries` have just been answered. Returns the incident of each that was looked at."""
    ids = set[int]()
    for one in _answered(db, f"id IN ({_listed(inquiries)})"):
        ids |= {one.incident, *(o.incident for o in _near(db, one, within) if together(one, o, within))}
    groups = outages(_answered(db, f"incident IN ({_listed(ids)})"), within)
    # An id stays where a person has confirmed it, or else where it was told first.
    incidents = db.execute(
        f"""SELECT * FROM incidents WHERE id IN ({_listed(ids)})
            ORDER BY confirmed_cause IS NULL, revision = 0, id"""
    ).fetchall()
    homes: dict[int, int] = {}  # by the group's place in `groups`
    merged: dict[int, int] = {}  # incident -> the inquiry that its id follows
    for incident in incidents:
        place, anchor = _anchor(incident, groups)
        if place not in homes:
            homes[place] = incident["id"]
        elif incident["confirmed_cause"]:
            homes[len(groups)] = incident["id"]
            groups.append([one for one in groups[place] if one.incident == incident["id"]])
            groups[place] = [one for one in groups[place] if one.incident != incident["id"]]
        else:
            merged[incident["id"]] = anchor
    for place, group in enumerate(groups):
        homes[place] = homes.get(place) or _home_for(db, group, now)
        strangers = _listed(one.id for one in group if one.incident != homes[place])
        db.execute(f"UPDATE inquiries SET incident = ? WHERE id IN ({strangers})", (homes[place],))
    for id, anchor in merged.items():
        _merge(db, id, anchor, now)
    for place, group in enumerate(groups):
        _show(db, homes[place], group, now)
    return {one.id: homes[place] for place, group in enumerate(groups) for one in group}


def other_causes(db: Connection, inquiry: int) -> dict[str, Answered]:
    """What other alerts of its cluster and time have led to, where their incidents say the same."""
    others = _answered(
        db,
        f"""cluster = :cluster AND id != :id AND coalesce(ended_at > :started_at, 1)
            AND cause = (SELECT cause FROM incidents WHERE id = incident)
            ORDER BY id DESC LIMIT {_MOST_COMPARED}""",
        **db.execute("SELECT id, cluster, started_at FROM inquiries WHERE id = ?", (inquiry,)).fetchone(),
    )
    return {one.finding.cause: one for one in others[::-1] if one.finding.cause}


def _near(db: Connection, one: Answered, within: float) -> list[Answered]:
    return _answered(
        db,
        f"""{"cluster IN (:cluster, '')" if one.cluster else "1"} AND incident != :incident
            AND (coalesce(:start - ended_at <= :within, 1) OR abs(onset - :onset) <= :within)
            ORDER BY id DESC LIMIT {_MOST_COMPARED}""",
        cluster=one.cluster,
        incident=one.incident,
        start=one.start,
        onset=one.finding.onset,
        within=within,
    )


def _answered(db: Connection, condition: str, **values: object) -> list[Answered]:
    return [
        Answered(
            id=row["id"],
            incident=row["incident"],
            cluster=row["cluster"],
            rule=(row["alertname"], row["namespace"]),
            subject=row["subject"],
            start=row["started_at"],
            end=row["ended_at"],
            finding=msgspec.json.decode(row["finding"], type=Finding),
        )
        for row in db.execute(f"SELECT * FROM inquiries WHERE revision > 0 AND {condition}", values)
    ]


def _anchor(incident: Row, groups: Sequence[Sequence[Answered]]) -> tuple[int, int]:
    """The group that carries an incident on, and its inquiry there: the one that keeps to what was told."""

    def loyalty(one: Answered) -> tuple[bool, bool]:
        keeps = one.finding.cause is not None and one.finding.cause == incident["cause"]
        return keeps and not incident["confirmed_cause"], one.id == incident["lead"]

    members = [
        (place, one) for place, group in enumerate(groups) for one in group if one.incident == incident["id"]
    ]
    place, anchor = max(members, key=lambda member: loyalty(member[1]))
    return place, anchor.id


def _home_for(db: Connection, group: Sequence[Answered], now: float) -> int:
    """Inquiries that split off get back an id that they had before a merge."""
    revived = db.execute(
        f"""UPDATE incidents SET follows = NULL
            WHERE id = (SELECT min(id) FROM incidents WHERE follows IN ({_listed(one.id for one in group)}))
            RETURNING id"""
    ).fetchone()
    return int(revived["id"]) if revived else open_incident(db, now)


def _merge(db: Connection, incident: int, follows: int, now: float) -> None:
    """What still waits for its answer goes along."""
    db.execute(
        "UPDATE inquiries SET incident = (SELECT incident FROM inquiries WHERE id = ?) WHERE incident = ?",
        (follows, incident),
    )
    db.execute(
        """UPDATE incidents SET status = 'merged', follows = ?, closed_at = NULL,
               news_at = iif(revision, ?, NULL) WHERE id = ?""",
        (follows, now, incident),
    )


def _show(db: Connection, incident: int, group: Sequence[Answered], now: float) -> None:
    """The best answer of the group becomes the incident's newest revision, unless it is that already."""
    row = db.execute("SELECT * FROM incidents WHERE id = ?", (incident,)).fetchone()
    lead = lead_of(group, row["lead"], row["confirmed_cause"] or row["cause"])
    values = {"id": incident, "lead": lead.id, "number": row["revision"], "now": now}
    values["added"] = db.execute(
        """INSERT INTO revisions SELECT :id, :number + 1, id, revision FROM inquiries
           WHERE id = :lead AND (id, revision) NOT IN (
               SELECT inquiry, revision FROM revisions WHERE incident = :id AND number = :number)""",
        values,
    ).rowcount
    db.execute(
        """UPDATE incidents SET lead = :lead, revision = revision + :added, news_at = :now,
               cause = (SELECT cause FROM inquiries WHERE id = :lead)
           WHERE id = :id""",
        values,
    )
    settle_incident(db, incident, now)


def _listed(ids: Iterable[int]) -> str:
    return ", ".join(map(str, ids))
