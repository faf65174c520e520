"""A report as GitHub-flavoured Markdown, for a ticket or a post-mortem."""

import re
from collections.abc import Iterable, Sequence

from rca_agent.report import series_rows, story, words
from rca_agent.report.model import Report
from rca_agent.report.record import Record, alert_lines, status_words
from rca_agent.report.sparkline import sparkline

# Markup, what would become a link by itself, and what would start a list.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#$]|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )")


def report_markdown(report: Report, record: Record | None = None) -> str:
    confirmed = record.confirmed_cause if record else None
    blocks = [f"# {_text(story.title(report, confirmed))}", _text(status_words(record)) if record else ""]
    blocks += [_text(story.headline(report, confirmed)), _text(story.advice(report, confirmed))]
    if report.causes:
        blocks += _causes(report, confirmed)
    elif report.target in report.charts:
        blocks.append(_table([series_rows.row(report, report.target)], "Series", [report.target]))
    if rows := series_rows.set_aside(report):
        blocks += ["## Set aside", _table(rows, "Why", [row.remark for row in rows])]
    if limits := story.limits(report):
        blocks += ["## Limits of this answer", _bullets(limits)]
    if record:
        blocks += ["## Alerts", _bullets(alert_lines(record))]
    blocks.append(_text(story.provenance(report)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _causes(report: Report, confirmed: str | None) -> list[str]:
    first, *others = report.causes
    chain = series_rows.chain(report, first)
    links = [story.link_words(row.link) if row.link else "" for row in chain]
    blocks = [f"## {story.chain_heading(report, confirmed)}", _table(chain, "Link to the next", links)]
    blocks.append(_queries(chain))
    if first.changes:
        blocks += ["## Changes", _bullets(map(story.change_words, first.changes))]
    if further := series_rows.further_evidence(report, first):
        metrics = [row.series for row in further]
        blocks += [f"## More evidence on {_text(first.entity)}", _table(further, "Series", metrics)]
    if victims := series_rows.bystanders(report):
        blocks += ["## Also affected", _table(victims, "Series", [row.series for row in victims])]
    if others:
        rows = [series_rows.row(report, cause.series) for cause in others]
        odds = [words.sureness(cause.confidence) + ", independent" * cause.independent for cause in others]
        blocks += ["## Other suspects", _table(rows, "Confidence", odds)]
    return blocks


def _table(rows: Sequence[series_rows.Row], heading: str, remarks: Sequence[str]) -> str:
    lines = [f"| Entity | Signal | Course | Usual → abnormal | When (UTC) | {heading} |", "|---" * 6 + "|"]
    for row, remark in zip(rows, remarks, strict=True):
        cells = (row.entity, row.signal, sparkline(row.chart, 16), row.movement, row.caption, remark)
        lines.append(f"| {' | '.join(map(_text, cells))} |")
    return "\n".join(lines)


def _queries(rows: Sequence[series_rows.Row]) -> str:
    queries = [row.chart.origin.query if row.chart and row.chart.origin else row.series for row in rows]
    body = "\n".join(words.printable(line) for query in queries for line in query.split("\n"))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}promql\n{body}\n{fence}"


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _text(text: str) -> str:
    # No escape stops a mention; a word joiner after the @ does.
    return _SPECIAL.sub(r"\\\g<0>", words.printable(text).strip()).replace("@", "@\u2060")
