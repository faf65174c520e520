"""What was active at a given time: the alerts that fired, and the faults that were known."""

import json
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection

from connectors.context import Fault
from rca_agent.report.sentences import LIKELY
from rca_agent.targets.alerting import ActiveAlert, Labels

_MAX_FIRING = 500  # each costs a look-up in the data, in every analysis
_FIRING = """FROM incidents CROSS JOIN alerts ON incident = incidents.id
             WHERE (incidents.status = 'open' OR closed_at > :at)
                 AND starts_at <= :at AND coalesce(ends_at > :at, 1)"""


def firing_alerts(db: Connection, at: float, scope_of: Callable[[Labels], Labels]) -> list[ActiveAlert]:
    """Returns the earliest alert of each rule and entity. In a storm, only those that began first."""
    query = f"""SELECT labels, min(starts_at) AS since, entity {_FIRING}
                GROUP BY rule, entity ORDER BY since LIMIT {_MAX_FIRING}"""
    rows = [(json.loads(labels), since, entity) for labels, since, entity in db.execute(query, {"at": at})]
    return [
        ActiveAlert(labels, scope_of(labels), since, partial(filter, None, [entity]))
        for labels, since, entity in rows
    ]


def known_faults(db: Connection, at: float) -> tuple[Fault, ...]:
    """Returns the confirmed or likely causes of open incidents. A guess must not sway other incidents."""
    rows = db.execute(
        f"""SELECT coalesce(confirmed_cause, cause) AS entity, coalesce(onset, since) AS began FROM listed
                JOIN (SELECT incident AS id, min(starts_at) AS since {_FIRING} GROUP BY incident) USING (id)
            WHERE (confirmed_cause NOTNULL OR confidence >= {LIKELY} AND basis != 'provisional')
                AND began <= :at AND NOT (entity IS cause AND coalesce(ended <= :at, 0))""",
        {"at": at},
    )
    return tuple(sorted({Fault(row["began"], row["entity"]) for row in rows}))


def spans(db: Connection, start: float, end: float, closed_before: float | None) -> list[tuple[float, float]]:
    """Returns the (onset, end) of the faults in a time range. One still firing ends at its last analysis."""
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
