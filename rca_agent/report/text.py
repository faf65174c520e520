"""A report for the terminal."""

import textwrap
from collections.abc import Sequence

from rca_agent.report import checks, detail_words, periods, sentences, series_rows, words
from rca_agent.report.details import Details
from rca_agent.report.model import Report
from rca_agent.report.record import Record, alert_lines, remarks, runbook, status_words
from rca_agent.report.sparkline import sparkline

_WIDTH, _ENTITY_WIDTH, _SIGNAL_WIDTH = 100, 28, 32
_LISTED, _LOG_LENGTH = 5, 280
_BOLD, _DIM, _RED, _CYAN, _PLAIN = "1", "2", "31", "36", ""

Line = list[tuple[str, str]]  # pieces of text, each with its ANSI style


def report_text(report: Report, color: bool = False, record: Record | None = None) -> str:
    confirmed, kind = (record.confirmed_cause, record.confirmed_kind) if record else (None, None)
    blocks = [_wrapped(text) for text in (status_words(record), *remarks(record))] if record else []
    headline = _wrapped(sentences.headline(report, confirmed, kind), _BOLD)
    blocks.append(headline + _wrapped(sentences.advice(report, confirmed)))
    if steps := _checks(checks.checks(report, confirmed, kind), runbook(record.alerts if record else [])):
        blocks.append([[(checks.HEADING, _BOLD)], *steps])
    if recurrences := detail_words.recurrences(report):
        blocks.append([line for sentence in recurrences for line in _wrapped(sentence)])
    details = _details(report, report.details) if report.details else []
    if report.causes:
        chain, *rest = _causes(report, confirmed)
        blocks += [chain, *details, *rest]
    elif report.target in report.charts:
        blocks += [_table([series_rows.row(report, report.target)]), *details]
    if rows := series_rows.set_aside(report):
        blocks.append([[("Set aside", _BOLD)], *_table(rows[:_LISTED]), *_more(len(rows) - _LISTED)])
    if limits := sentences.limits(report) + detail_words.missing(report):
        blocks.append(_bullets("Limits of this answer", limits))
    if record:
        blocks.append(_bullets("Alerts", alert_lines(record)))
    blocks.append(_wrapped(sentences.provenance(report), _DIM))
    return "\n".join("".join(_paint(line, color) for line in block) for block in blocks)


def _bullets(heading: str, items: Sequence[str]) -> list[Line]:
    return [[(heading, _BOLD)], *(line for item in items for line in _wrapped(item, bullet="  - "))]


def _checks(listed: Sequence[list[checks.Piece]], address: str | None) -> list[Line]:
    lines: list[Line] = []
    for number, check in enumerate(listed, 1):
        for place, piece in enumerate(checks.lines(check)):
            bullet = "     " if place else f"  {number}. "
            # A command is never wrapped, or its halves would run as two.
            command: Line = [(bullet, _PLAIN), (piece.text, _CYAN)]
            lines += [command] if piece.is_command else _wrapped(piece.text, bullet=bullet)
    return [*lines, [(f"  Runbook: {address}", _PLAIN)]] if address else lines


def _causes(report: Report, confirmed: str | None) -> list[list[Line]]:
    first, *others = report.causes
    heading = sentences.chain_heading(report, confirmed)
    ends = [words.clock_or_day(one, report.at) for one in (*report.times[:1], *report.times[-1:])]
    span = f"  {' to '.join(ends)} UTC" if ends else ""
    blocks = [[[(heading, _BOLD), (span, _DIM)], *_table(series_rows.chain(report, first), _RED)]]
    shown = series_rows.suspect(report, first).series
    evidence: list[Line] = [[("  " + shown, _PLAIN)]]
    evidence += [[("  " + sentences.change_words(change), _PLAIN)] for change in first.changes]
    further = series_rows.further_evidence(report, first)
    evidence += [*_table(further[:_LISTED]), *_more(len(further) - _LISTED)]
    if len(evidence) > 1 or shown != first.entity:
        blocks.append([[(f"Evidence on {first.entity}", _BOLD)], *evidence])
    if victims := [row.entity for row in series_rows.also_affected(report)]:
        blocks.append([[("Also affected", _BOLD)], *_wrapped(words.listing(victims, 20), bullet="  ")])
    if others:
        rows = [series_rows.suspect(report, cause) for cause in others[:_LISTED]]
        confidences = [
            words.sureness(cause.confidence) + ", independent" * cause.independent for cause in others
        ]
        table = _table(rows, suffixes=confidences)
        blocks.append([[("Other suspects", _BOLD)], *table, *_more(len(others) - _LISTED)])
    return blocks


def _details(report: Report, details: Details) -> list[list[Line]]:
    parts = [
        detail_words.part_sentence(one) + periods.until(report, "parts", one.entity) for one in details.parts
    ]
    blocks = [_bullets("The affected part", parts)] if parts else []
    for logs in details.logs:
        lines: list[Line] = [
            [(f"Logs of {logs.entity}", _BOLD), (periods.until(report, "logs", logs.entity), _DIM)]
        ]
        for pattern in logs.comparison.patterns:
            lines += _wrapped(words.shorten(pattern.template, _LOG_LENGTH), bullet="  - ")
            facts = f"{detail_words.pattern_title(pattern)}: {detail_words.pattern_counts(pattern)}"
            example = pattern.example and f"such as: {words.shorten(pattern.example, _LOG_LENGTH)}"
            lines += _remarks([facts, example, pattern.link or ""], "    ")
        blocks.append(lines + _remarks(detail_words.log_remarks(logs), "  "))
    for traces in details.traces:
        lines = [
            [(f"Traces of {traces.entity}", _BOLD), (periods.until(report, "traces", traces.entity), _DIM)]
        ]
        for change in traces.changes:
            links = [address or name for name, address in detail_words.example_links(change)]
            lines += _wrapped(change.summary, bullet="  - ") + _remarks([change.statement, *links], "    ")
        blocks.append(lines + _remarks(detail_words.trace_remarks(traces), "  "))
    return blocks


def _remarks(texts: Sequence[str], indent: str) -> list[Line]:
    return [line for text in texts for line in _wrapped(text, _DIM, indent)]


def _table(rows: Sequence[series_rows.Row], accent: str = _PLAIN, suffixes: Sequence[str] = ()) -> list[Line]:
    """Each of the `suffixes`, if given, ends one row."""
    cells = [
        [
            *(("", "") if _has_long_names(row) else map(words.printable, (row.entity, row.signal))),
            sparkline(row.chart, limit=row.limit),
            row.movement,
            row.caption,
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines: list[Line] = []
    remaining = iter(suffixes)
    for row, texts in zip(rows, cells, strict=True):
        styles = (_PLAIN, _PLAIN, _PLAIN if lines else accent, _PLAIN, _DIM)
        if _has_long_names(row):
            lines.append([(f"  {words.shorten(row.entity, 2 * words.NAME_LENGTH)}  {row.signal}", _PLAIN)])
        columns = zip(texts, widths, styles, strict=True)
        line = [("  " + text.ljust(width), style) for text, width, style in columns if width]
        lines.append([*line, (f"  {next(remaining)}", _BOLD)] if suffixes else line)
        if row.link:
            lines += _wrapped(sentences.link_words(row.link), _DIM, "    ↓ ")
        lines += _wrapped(row.remark, _DIM, "    ")
    return lines


def _has_long_names(row: series_rows.Row) -> bool:
    """Long names get a line of their own, since a shortened name cannot be looked up."""
    return (
        len(words.printable(row.entity)) > _ENTITY_WIDTH or len(words.printable(row.signal)) > _SIGNAL_WIDTH
    )


def _wrapped(text: str, style: str = _PLAIN, bullet: str = "") -> list[Line]:
    lines = textwrap.wrap(
        words.printable(text),
        _WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [[(line, style)] for line in lines]


def _more(hidden: int) -> list[Line]:
    return [[(f"  and {hidden} more", _DIM)]] if hidden > 0 else []


def _paint(line: Line, color: bool) -> str:
    pieces = [(words.printable(text), style) for text, style in line if text]
    painted = (f"\x1b[{style}m{text}\x1b[0m" if color and style else text for text, style in pieces)
    return "".join(painted).rstrip() + "\n"
