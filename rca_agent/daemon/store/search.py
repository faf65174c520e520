"""Searches the list of incidents. A search matches the text that the list and an incident's page show."""

import json
import re
from calendar import month_abbr
from functools import partial
from sqlite3 import Connection

from rca_agent.daemon.store.rows import incident_number
from rca_agent.daemon.store.search_syntax import Matcher, parse_terms
from rca_agent.report import sentences, series_rows
from rca_agent.report.details import Details
from rca_agent.report.model import Report

_CAUSE = "coalesce(confirmed_cause, cause)"  # a confirmed cause takes precedence
_MONTH = f"substr('{''.join(month_abbr).lower()}', 3 * strftime('%m', opened_at, 'unixepoch') - 2, 3)"
_LISTED_TEXT = f"""printf(' #%d %s %s %s %s %s %s %s %s %s %s ', id, status, {_MONTH},
    strftime('%d %H:%M', opened_at, 'unixepoch'), lower(cause),
    'confirmed ' || lower(confirmed_cause) || iif(confirmed_cause != cause, ' the analysis named', ''),
    confirmed_kind, lower(error), iif(revision, words, iif(error NOTNULL, 'not analysed yet', 'analysing')),
    (SELECT words FROM details WHERE answer = listed.answer),
    (SELECT 'and ' || nullif(count(*) - 1, 0) || ' more' FROM alerts WHERE incident = listed.id))"""
_ANY_ALERT = "EXISTS (SELECT 1 FROM alerts WHERE incident = listed.id AND {})"
_IN_ALERT = "instr(' ' || alerts.words || ' ', ?)"


def words_of(report: Report) -> str:
    shown = [sentences.headline(report)]
    if report.top_cause:
        row = series_rows.suspect(report, report.top_cause)
        shown += [row.signal, row.movement]
    return " ".join(shown).casefold()


def words_of_details(details: Details) -> str:
    """Returns the searchable text of details. Raw log lines are left out: they may hold secrets."""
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
    """Returns an SQL condition on the view `listed`, and its values. It works only on this connection."""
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
        conditions.append(f"(instr({_LISTED_TEXT}, ?) OR {_ANY_ALERT.format(_IN_ALERT)})")
        values += [word, word]
    if matchers:
        db.create_function("fits", 1, partial(_matches_all, matchers))
        conditions.append(_ANY_ALERT.format("fits(labels)"))
    return " AND ".join(conditions), values


def _matches_all(matchers: list[Matcher], stored: str) -> bool:
    """A single alert must satisfy all matchers, as a single series must in Prometheus."""
    labels = json.loads(stored)
    return all(one.fits(labels) for one in matchers)
