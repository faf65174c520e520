"""The filter of the list of incidents. It finds what the list and an incident's page show."""

import json
import re
from calendar import month_abbr
from functools import partial
from sqlite3 import Connection

from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import incident_number, read_report, with_details
from rca_agent.daemon.store.search_syntax import Matcher, parse_terms
from rca_agent.report import sentences, series_rows
from rca_agent.report.details import Details
from rca_agent.report.model import Report

_BATCH = 200
_CAUSE = "coalesce(confirmed_cause, cause)"  # a person's word outranks the analysis
_MONTH = f"substr('{''.join(month_abbr).lower()}', 3 * strftime('%m', opened_at, 'unixepoch') - 2, 3)"
_SHOWN = f"""printf(' #%d %s %s %s %s %s %s %s %s %s %s ', id, status, {_MONTH},
    strftime('%d %H:%M', opened_at, 'unixepoch'), lower(cause),
    'confirmed ' || lower(confirmed_cause) || iif(confirmed_cause != cause, ' the analysis named', ''),
    confirmed_kind, lower(error), iif(revision, words, iif(error NOTNULL, 'not analysed yet', 'analysing')),
    (SELECT words FROM details WHERE answer = listed.answer),
    (SELECT 'and ' || nullif(count(*) - 1, 0) || ' more' FROM alerts WHERE incident = listed.id))"""
_AN_ALERT = "EXISTS (SELECT 1 FROM alerts WHERE incident = listed.id AND {})"
_IN_ALERT = "instr(' ' || alerts.words || ' ', ?)"


def words_of(report: Report) -> str:
    shown = [sentences.headline(report)]
    if report.top_cause:
        row = series_rows.suspect(report, report.top_cause)
        shown += [row.signal, row.movement]
    return " ".join(shown).casefold()


def words_of_details(details: Details | None) -> str:
    """Routes, log patterns and operations. Examples stay out, as they may hold anything."""
    if details is None:
        return ""
    shown = [f"{label}={value}" for part in details.parts for label, value in part.labels.items()]
    shown += [pattern.template for logs in details.logs for pattern in logs.comparison.patterns]
    shown += [change.operation for traces in details.traces for change in traces.changes]
    return " ".join(shown).casefold().encode(errors="replace").decode()


def matching(
    db: Connection,
    status: str | None,
    text: str | None,
    cause: str | None,
    before: str | None,
    after: str | None,
) -> tuple[str, list[object]]:
    """A condition on `listed` for this connection, and its values."""
    wanted: dict[str, object] = {
        "status = ?": status,
        f"{_CAUSE} = ?": cause,
        "id < ?": before and incident_number(before),
        "id > ?": after and incident_number(after),
    }
    given = {condition: value for condition, value in wanted.items() if value not in (None, "")}
    conditions, values = ["status != 'merged'", *given], list(given.values())
    words, matchers = parse_terms(text or "")
    for word in words:
        word = f" {word} " if re.fullmatch(r"#\d+", word) else word.rstrip("…")
        conditions.append(f"(instr({_SHOWN}, ?) OR {_AN_ALERT.format(_IN_ALERT)})")
        values += [word, word]
    if matchers:
        db.create_function("fits", 1, partial(_fits, matchers))
        conditions.append(_AN_ALERT.format("fits(labels)"))
    return " AND ".join(conditions), values


def _fits(matchers: list[Matcher], stored: str) -> bool:
    """One alert must fit them all, as one series must in Prometheus."""
    labels = json.loads(stored)
    return all(one.fits(labels) for one in matchers)


def index_older_answers(database: Database) -> None:
    """A migration, being SQL, cannot read the reports and details that it finds."""
    with database.read() as db:
        rows = db.execute(
            """SELECT answer FROM listed LEFT JOIN details USING (answer)
               WHERE answer NOTNULL AND (listed.words ISNULL OR findings NOTNULL AND details.words ISNULL)
               ORDER BY listed.id DESC LIMIT ?""",
            (_BATCH,),
        ).fetchall()
        found = []
        for (id,) in rows:
            report = with_details(db, "answer", id, read_report(db, id, whole=False))
            found.append({"id": id, "answer": words_of(report), "details": words_of_details(report.details)})
    if found:
        with database.write() as db:
            db.executemany("UPDATE answers SET words = :answer WHERE id = :id AND words ISNULL", found)
            db.executemany("UPDATE details SET words = :details WHERE answer = :id AND words ISNULL", found)
