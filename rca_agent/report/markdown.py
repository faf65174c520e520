"""A report as GitHub-flavoured Markdown, for a ticket or a post-mortem."""

import re
from collections.abc import Iterable, Sequence

from rca_agent.report import checks, detail_words, periods, sentences, series_rows, words
from rca_agent.report.details import Details
from rca_agent.report.model import Report
from rca_agent.report.record import Record, alert_lines, remarks, runbook, status_words
from rca_agent.report.sparkline import sparkline

# Markup, what would become a link by itself, and what would start a list.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#$]|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )")


def report_markdown(report: Report, record: Record | None = None) -> str:
    confirmed, kind = (record.confirmed_cause, record.confirmed_kind) if record else (None, None)
    blocks = [f"# {_text(sentences.title(report, confirmed))}"]
    blocks += map(_text, [status_words(record), *remarks(record)] if record else [])
    blocks += [_text(sentences.headline(report, confirmed, kind)), _text(sentences.advice(report, confirmed))]
    blocks += map(_text, detail_words.recurrences(report))
    blocks += _checks(checks.checks(report, confirmed, kind), runbook(record.alerts if record else []))
    if report.causes:
        blocks += _causes(report, confirmed)
    elif report.target in report.charts:
        blocks.append(_table([series_rows.row(report, report.target)], "Series", [report.target]))
    blocks += _details(report, report.details) if report.details else []
    if rows := series_rows.set_aside(report):
        blocks += ["## Set aside", _table(rows, "Why", [row.remark for row in rows])]
    if limits := sentences.limits(report) + detail_words.missing(report):
        blocks += ["## Limits of this answer", _bullets(limits)]
    if record:
        blocks += ["## Alerts", _bullets(alert_lines(record))]
    blocks.append(_text(sentences.provenance(report)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _checks(listed: Sequence[list[checks.Piece]], address: str | None) -> list[str]:
    blocks = []
    for number, check in enumerate(listed, 1):
        parts = (
            _code([one.text], "sh") if one.is_command else _text(one.text) for one in checks.lines(check)
        )
        blocks.append(f"{number}. " + "\n".join(parts).replace("\n", "\n   "))
    blocks += [_link("The alert's runbook", address)] if address else []
    return [f"## {checks.HEADING}", *blocks] if blocks else []


def _causes(report: Report, confirmed: str | None) -> list[str]:
    first, *others = report.causes
    chain = series_rows.chain(report, first)
    links = [sentences.link_words(row.link) if row.link else row.remark for row in chain]
    blocks = [f"## {sentences.chain_heading(report, confirmed)}", _table(chain, "Link to the next", links)]
    blocks.append(_queries(chain))
    if first.changes:
        blocks += ["## Changes", _bullets(map(sentences.change_words, first.changes))]
    if further := series_rows.further_evidence(report, first):
        metrics = [row.series for row in further]
        blocks += [f"## More evidence on {_text(first.entity)}", _table(further, "Series", metrics)]
    if victims := series_rows.also_affected(report):
        blocks += ["## Also affected", _table(victims, "Series", [row.series for row in victims])]
    if others:
        rows = [series_rows.suspect(report, cause) for cause in others]
        confidences = [
            words.sureness(cause.confidence) + ", independent" * cause.independent for cause in others
        ]
        blocks += ["## Other suspects", _table(rows, "Confidence", confidences)]
    return blocks


def _details(report: Report, details: Details) -> list[str]:
    blocks = ["## The affected part"] if details.parts else []
    for part in details.parts:
        sentence = detail_words.part_sentence(part) + periods.until(report, "parts", part.entity)
        blocks += [_text(sentence), _code([part.query], "promql")]
    for logs in details.logs:
        blocks += [f"## Logs of {_text(logs.entity)}", periods.compared(report, "logs", logs.entity)]
        for pattern in logs.comparison.patterns:
            facts = words.sentence(
                f"{detail_words.pattern_title(pattern)}: {detail_words.pattern_counts(pattern)}"
            )
            link = _link("These lines", pattern.link) if words.web_address(pattern.link) else ""
            blocks += [f"{_text(facts)} {link}".strip(), _code([pattern.template], "text")]
            blocks += ["For example:", _code([pattern.example], "text")] if pattern.example else []
        blocks += map(_text, detail_words.log_remarks(logs))
    for traces in details.traces:
        blocks += [f"## Traces of {_text(traces.entity)}", periods.compared(report, "traces", traces.entity)]
        for change in traces.changes:
            blocks += [_text(change.summary), _code([change.statement], "text") if change.statement else ""]
            blocks.append("\n".join(f"- {_link(*example)}" for example in detail_words.example_links(change)))
        blocks += map(_text, detail_words.trace_remarks(traces))
    return blocks


def _link(text: str, address: str | None) -> str:
    return f"[{_text(text)}]({words.link_target(address)})" if address else _text(text)


def _table(rows: Sequence[series_rows.Row], heading: str, remarks: Sequence[str]) -> str:
    lines = [f"| Entity | Signal | Trend | Baseline → anomaly | When (UTC) | {heading} |", "|---" * 6 + "|"]
    for row, remark in zip(rows, remarks, strict=True):
        trend = sparkline(row.chart, 16, row.limit)
        cells = (row.entity, row.placed_signal, trend, row.movement, row.caption, remark)
        lines.append(f"| {' | '.join(map(_text, cells))} |")
    return "\n".join(lines)


def _queries(rows: Sequence[series_rows.Row]) -> str:
    queries = [(row.chart and row.chart.query) or row.series for row in rows if row.series]
    return _code(queries, "promql")


def _code(texts: Iterable[str], language: str) -> str:
    body = "\n".join(words.printable(line) for text in texts for line in text.expandtabs(2).split("\n"))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}{language}\n{body}\n{fence}"


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _text(text: str) -> str:
    # No escape stops a mention; a word joiner after the @ does.
    return _SPECIAL.sub(r"\\\g<0>", words.printable(text).strip()).replace("@", "@\u2060")
