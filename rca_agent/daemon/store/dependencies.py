"""What users' corrections and past incidents say about the dependency map."""

from dataclasses import dataclass, field
from sqlite3 import Connection, Row

from connectors.context import Edit, Intervention
from rca_agent.daemon.store.corrections import Corrections, edits_of
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import read_report
from rca_agent.report.sentences import LIKELY

_MAX_ANSWERS = 500  # confirmed ones first, then the newest
_SYMPTOMS = ("latency", "errors", "success")


@dataclass(frozen=True)
class Dependencies:
    database: Database
    # Reports are slow to unpack.
    _cache: dict[tuple[object, ...], Intervention | None] = field(default_factory=dict)

    def edits(self) -> tuple[Edit, ...]:
        return edits_of(Corrections(self.database).all())

    def interventions(self, closed_before: float | None = None) -> tuple[Intervention, ...]:
        """Returns a (cause, victim) record for each alerting entity whose cause is confirmed or likely."""
        with self.database.read() as db:
            rows = db.execute(
                f"""SELECT DISTINCT alerts.answer, entity, opened_at, confirmed_cause, cause
                    FROM incidents CROSS JOIN alerts ON alerts.incident = incidents.id
                        JOIN answers ON answers.id = alerts.answer
                    WHERE (confirmed_cause NOTNULL OR confidence >= {LIKELY})
                        AND (:before IS NULL OR closed_at < :before)
                    ORDER BY confirmed_cause IS NULL, incidents.id DESC LIMIT :most""",
                {"before": closed_before, "most": _MAX_ANSWERS},
            ).fetchall()
            if len(self._cache) > 4 * _MAX_ANSWERS:
                self._cache.clear()
            found = set()
            for row in rows:
                if (one := self._cache.get(key := tuple(row), False)) is False:
                    one = self._cache[key] = _intervention(db, row)
                found.add(one)
        return tuple(sorted(one for one in found if isinstance(one, Intervention)))


def _intervention(db: Connection, row: Row) -> Intervention | None:
    report = read_report(db, row["answer"], whole=False)
    victim = row["entity"] or next((one.entity for one in report.evidence if one.series == report.target), "")
    if not victim:
        return None
    return Intervention(
        row["opened_at"],
        row["confirmed_cause"] or row["cause"],
        victim,
        confirmed=bool(row["confirmed_cause"]),
        suffering=tuple(sorted({one.entity for one in report.evidence if one.kind in _SYMPTOMS})),
        overload=any(
            (one.entity, one.kind, one.movement) == (victim, "traffic", "rose") for one in report.evidence
        ),
    )
