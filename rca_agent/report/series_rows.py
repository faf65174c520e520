"""The series that a report shows, one to a row, as every format lists them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from connectors.names import parse_series
from rca_agent.report import words
from rca_agent.report.model import Cause, Chart, Evidence, Link, Report

_ACRONYMS = {"cpu", "gc", "http", "io", "jvm", "oom", "rss", "tcp"}
_UNIT_ENDING = re.compile(r"(_(seconds|milliseconds|ms|bytes|cores|total|per_second|(seconds|bytes)_rate))+$")


@dataclass(frozen=True)
class Row:
    """One series as it is shown: whose it is, how it moved, and why it is here."""

    series: str
    entity: str
    signal: str
    movement: str  # `12 ms → 480 ms`
    onset: datetime | None  # None if the report has no evidence on this series
    instance: str | None
    chart: Chart | None
    link: Link | None = None  # to the next row of a chain
    remark: str = ""


def chain(report: Report, cause: Cause) -> list[Row]:
    """The rows from a cause to the target."""
    links = {link.cause: link for link in cause.links}
    return [row(report, series, link=links.get(series)) for series in cause.path or [cause.series]]


def row(report: Report, series: str, *, link: Link | None = None, remark: str = "") -> Row:
    chart, evidence = report.charts.get(series), _evidence(report, series)
    if evidence is None:
        entity = chart.entity if chart else ""
        return Row(series, entity, signal(series, entity), _course(chart), None, None, chart, link, remark)
    movement = " → ".join(words.quantities(evidence.usual, evidence.current, evidence.unit))
    name = signal(series, evidence.entity)
    return Row(
        series, evidence.entity, name, movement, evidence.onset, evidence.instance, chart, link, remark
    )


def further_evidence(report: Report, cause: Cause) -> list[Row]:
    """The cause's abnormal series that its chain does not show."""
    shown = {cause.series, *cause.path}
    return [row(report, evidence.series) for evidence in cause.evidence if evidence.series not in shown]


def bystanders(report: Report) -> list[Row]:
    """The first cause's victims that its chain does not show."""
    shown = {step.entity for step in chain(report, report.causes[0])}
    return [row(report, victim.series) for victim in report.affected if victim.entity not in shown]


def set_aside(report: Report) -> list[Row]:
    return [row(report, other.evidence.series, remark=other.reason) for other in report.unrelated]


def signal(series: str, entity: str) -> str:
    """The metric in words. Its kind would be shorter, but calls both free and used memory "memory"."""
    metric, labels = parse_series(series)
    metric = metric.removeprefix(f"{entity}_").removeprefix("container_")
    parts = (_UNIT_ENDING.sub("", metric) or metric).split("_")
    name = " ".join(part.upper() if part in _ACRONYMS else part for part in parts)
    return words.name(name + _other_end(labels, entity))


def _other_end(labels: Mapping[str, str], entity: str) -> str:
    """A call is its server's, unless it is blamed on its client. An entity's name may include a namespace."""
    if "client" not in labels or "server" not in labels:
        return ""

    def is_entity(end: str) -> bool:
        namespace = labels.get(f"{end}_namespace", labels.get("namespace", ""))
        address = "/".join(filter(None, (labels.get("cluster"), namespace, labels[end])))
        return f"/{address}".endswith(f"/{entity}")

    if is_entity("client") and not is_entity("server"):
        return f" to {labels['server']}"
    return f" for {labels['client']}"


def _course(chart: Chart | None) -> str:
    samples = [value for value in chart.values if value is not None] if chart else []
    if chart is None or not samples:
        return "no data"
    if chart.usual_range is None:
        return words.quantity(samples[-1], chart.unit)
    return " → ".join(words.quantities(sum(chart.usual_range) / 2, samples[-1], chart.unit))


def _evidence(report: Report, series: str) -> Evidence | None:
    known = [evidence for cause in report.causes for evidence in cause.evidence]
    known += [*report.affected, *(other.evidence for other in report.unrelated)]
    return next((evidence for evidence in known if evidence.series == series), None)
