"""The filter of the list of incidents. It finds what the list shows."""

import re
from calendar import month_abbr

from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import incident_number, read_report
from rca_agent.report import sentences, series_rows
from rca_agent.report.model import Report

_MOST_TERMS = 20
_BATCH = 200
_TERM = re.compile(r"""([^\s{},="']+)\s*=\s*(["'])(.*?)\2|([^\s{},"]+)""")
_CAUSE = "coalesce(confirmed_cause, incidents.cause)"  # a person's word outranks the analysis
_MONTH = (
    f"substr('{''.join(month_abbr).lower()}', 3 * strftime('%m', incidents.opened_at, 'unixepoch') - 2, 3)"
)
_SHOWN = f"""printf(' #%d %s %s %s %s %s %s %s ', incidents.id, incidents.status, {_MONTH},
    strftime('%d %H:%M', incidents.opened_at, 'unixepoch'), lower(incidents.cause),
    'confirmed ' || lower(confirmed_cause)
        || iif(confirmed_cause != incidents.cause, ' the analysis named', ''),
    (SELECT printf('%s %s', lower(error),
        iif(revision, words, iif(error NOTNULL, 'not analysed yet', 'analysing')))
     FROM inquiries WHERE id = lead),
    (SELECT 'and ' || nullif(count(*) - 1, 0) || ' more' FROM inquiries JOIN alerts ON inquiry = inquiries.id
     WHERE incident = incidents.id))"""
_IN_ALERTS = """EXISTS (SELECT 1 FROM inquiries JOIN alerts ON inquiry = inquiries.id
    WHERE incident = incidents.id AND instr(' ' || alerts.words || ' ', ?))"""


def words_of(report: Report) -> str:
    shown = [sentences.headline(report)]
    if report.top_cause:
        row = series_rows.row(report, report.top_cause.series)
        shown += [row.signal, row.movement]
    return " ".join(shown).casefold()


def matching(
    status: str | None, text: str | None, cause: str | None, before: str | None, after: str | None
) -> tuple[str, list[object]]:
    """A condition on incidents, and its values."""
    wanted: dict[str, object] = {
        "status = ?": status,
        f"{_CAUSE} = ?": cause,
        "id < ?": before and incident_number(before),
        "id > ?": after and incident_number(after),
    }
    given = {condition: value for condition, value in wanted.items() if value not in (None, "")}
    conditions, values = ["status != 'merged'", *given], list(given.values())
    for label, _, value, word in _TERM.findall((text or "").casefold())[:_MOST_TERMS]:
        if label:
            conditions.append(_IN_ALERTS)
            values.append(f" {label}={value} ")
        else:
            word = f" {word} " if re.fullmatch(r"#\d+", word) else word.rstrip("…")
            conditions.append(f"(instr({_SHOWN}, ?) OR {_IN_ALERTS})")
            values += [word, word]
    return " AND ".join(conditions), values


def index_older_answers(database: Database) -> None:
    """A migration, being SQL, cannot read the reports that it finds."""
    with database.read() as db:
        query = (
            "SELECT id, revision FROM inquiries WHERE revision > 0 AND words IS NULL ORDER BY id DESC LIMIT ?"
        )
        found = [
            (words_of(read_report(db, row["id"], row["revision"], whole=False)), row["id"])
            for row in db.execute(query, (_BATCH,)).fetchall()
        ]
    if found:
        with database.write() as db:
            db.executemany("UPDATE inquiries SET words = ? WHERE id = ? AND words IS NULL", found)
