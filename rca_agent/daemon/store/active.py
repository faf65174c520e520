"""What was going on at a time: the alerts that fired, and the faults that were known."""

import json
from functools import partial
from sqlite3 import Connection

from connectors.context import Fault
from rca_agent.report.sentences import LIKELY
from rca_agent.targets.alerting import ActiveAlert

_MOST_FIRING = 500  # each is looked up in the data, for every question
_FIRING = """FROM incidents CROSS JOIN alerts ON incident = incidents.id
             WHERE (incidents.status = 'open' OR closed_at > :at)
                 AND starts_at <= :at AND coalesce(ends_at > :at, 1)"""


def firing_alerts(db: Connection, at: float) -> list[ActiveAlert]:
    """Of each rule, the first for each entity. In a storm, those that began first."""
    query = f"""SELECT labels, min(starts_at) AS since, entity {_FIRING}
                GROUP BY rule, entity ORDER BY since LIMIT {_MOST_FIRING}"""
    return [
        ActiveAlert(json.loads(row["labels"]), row["since"], partial(filter, None, [row["entity"]]))
        for row in db.execute(query, {"at": at})
    ]


def known_faults(db: Connection, at: float) -> tuple[Fault, ...]:
    """The causes of the open incidents. Guesses are left out: they must not sway other incidents."""
    rows = db.execute(
        f"""SELECT coalesce(confirmed_cause, cause) AS entity, coalesce(onset, since) AS began FROM listed
                JOIN (SELECT incident AS id, min(starts_at) AS since {_FIRING} GROUP BY incident) USING (id)
            WHERE (confirmed_cause NOTNULL OR confidence >= {LIKELY} AND basis != 'provisional')
                AND began <= :at AND NOT (entity IS cause AND coalesce(ended <= :at, 0))""",
        {"at": at},
    )
    return tuple(sorted({Fault(row["began"], row["entity"]) for row in rows}))


def spans(db: Connection, start: float, end: float, closed_before: float | None) -> list[tuple[float, float]]:
    """When explained faults ran. One that alerts is known to have lasted until its last analysis."""
    rows = db.execute(
        """SELECT DISTINCT onset, max(coalesce(ends_at, at)) AS until
           FROM incidents CROSS JOIN alerts ON alerts.incident = incidents.id
               JOIN answers ON answers.id = alerts.answer
           WHERE (incidents.status = 'open' OR closed_at > :start) AND onset < :end GROUP BY alerts.answer
           HAVING until > :start
               AND (:before ISNULL OR until < :before AND NOT max(alerts.status = 'open'))""",
        {"start": start, "end": end, "before": closed_before},
    )
    return [(row["onset"], row["until"]) for row in rows]
