"""The rows of series that a report shows, which all formats share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from connectors.names import parse_series
from rca_agent.report import words
from rca_agent.report.model import Cause, Chart, Evidence, Link, Report

_REPLICAS = {"all": " (all replicas)", "worst": " (worst replica)", None: ""}
_ACRONYMS = {"cpu", "gc", "http", "io", "jvm", "oom", "rss", "tcp"}
_RECOVERED = 0.5  # a series has recovered once less than this share of its deviation is left
_SIGNAL_LENGTH = 160
_PLAIN_METRIC = re.compile(r"[\w-]+")
_UNIT_ENDING = re.compile(r"(_(seconds|milliseconds|ms|bytes|cores|total|per_second|(seconds|bytes)_rate))+$")


@dataclass(frozen=True)
class Row:
    """One series as it is shown: whose it is, how it moved, and why it is here."""

    series: str
    entity: str
    signal: str
    movement: str  # `12 ms → 480 ms (typical)`
    onset: datetime | None  # None if the report has no evidence on this series
    instance: str | None
    chart: Chart | None
    link: Link | None = None  # to the next row of a chain
    remark: str = ""
    caption: str = ""  # when it was abnormal
    ended: datetime | None = None

    @property
    def limit(self) -> float | None:
        return self.chart.limit if self.chart else None

    @property
    def placed_signal(self) -> str:
        return f"{self.signal} on {words.shorten(self.instance, 80)}" if self.instance else self.signal


def chain(report: Report, cause: Cause) -> list[Row]:
    """The rows from a cause to the target. The first is the cause's own, and has no series if none moved."""
    links = {link.cause: link for link in cause.links}
    path = cause.path or [cause.series]
    rows = [row(report, series, link=links.get(series)) for series in path]
    shown = measurement(report, cause)
    if shown and shown.entity == cause.entity and shown.series not in path:
        link = Link(shown.series, path[0], "same_entity") if rows[0].entity == cause.entity else None
        return [row(report, shown.series, link=link), *rows]
    if cause.evidence and cause.evidence[0].entity != cause.entity:
        remark = "inferred from the services that it affects"
        return [
            Row("", cause.entity, "no anomaly of its own", "", None, None, None, remark=remark),
            *rows,
        ]
    return rows


def measurement(report: Report, cause: Cause) -> Evidence | None:
    """The evidence that shows what went wrong at a cause. It may be another entity's series."""
    named = evidence_on(report, cause.diagnosis.series) if cause.diagnosis else None
    return named or next(iter(cause.evidence), None)


def suspect(report: Report, cause: Cause) -> Row:
    """The row that represents a cause, under the cause's own name."""
    evidence = measurement(report, cause)
    shown = row(report, evidence.series if evidence else cause.series)
    if shown.entity in (cause.entity, ""):
        return replace(shown, entity=cause.entity)
    return replace(shown, entity=cause.entity, signal=f"{words.possessive(shown.entity)} {shown.signal}")


def row(report: Report, series: str, *, link: Link | None = None, remark: str = "") -> Row:
    chart, evidence = report.charts.get(series), evidence_on(report, series)
    entity = evidence.entity if evidence else chart.entity if chart else ""
    name = signal(series, entity) + _REPLICAS[chart.joined if chart else None]
    if evidence is None:
        return Row(series, entity, name, _latest(chart), None, None, chart, link, remark)
    movement = " → ".join(words.quantities(evidence.usual, evidence.current, evidence.unit))
    movement += " in use" * bool(chart and chart.limit) + measure_words(evidence)
    began, ended = (one and words.clock_or_day(one, report.at) for one in (evidence.onset, evidence.ended))
    caption = f"{began} to {ended}" if ended else f"since {began}"
    return Row(
        series,
        entity,
        name,
        movement,
        evidence.onset,
        evidence.instance,
        chart,
        link,
        remark,
        caption,
        evidence.ended,
    )


def measure_words(evidence: Evidence) -> str:
    """Says whether the figure is typical, peak or latest, and adds the latest value if it has recovered."""
    usual, figure, latest = evidence.usual, evidence.current, evidence.latest
    if evidence.measure is None:
        return ""
    if evidence.ended or usual is None or figure is None or latest is None or figure == usual:
        return f" ({evidence.measure})"
    recovered = (latest - usual) / (figure - usual) < _RECOVERED
    return f" ({evidence.measure}{f'; latest {words.quantity(latest, evidence.unit)}' * recovered})"


def evidence_on(report: Report, series: str | None) -> Evidence | None:
    return next((evidence for evidence in report.evidence if evidence.series == series), None)


def further_evidence(report: Report, cause: Cause) -> list[Row]:
    """The cause's evidence that its chain does not show."""
    shown = {step.series for step in chain(report, cause)}
    names = dict.fromkeys(one.series for one in (measurement(report, cause), *cause.evidence) if one)
    return [row(report, series) for series in names if series not in shown]


def also_affected(report: Report) -> list[Row]:
    """The first cause's victims that its chain does not show."""
    shown = {step.entity for step in chain(report, report.causes[0])}
    return [row(report, victim.series) for victim in report.affected if victim.entity not in shown]


def set_aside(report: Report) -> list[Row]:
    return [row(report, other.evidence.series, remark=other.reason) for other in report.unrelated]


def signal(series: str, entity: str) -> str:
    """The metric in words. Its kind would be shorter, but calls both free and used memory "memory"."""
    metric, labels = parse_series(series)
    return words.shorten(_metric_words(metric, entity) + _other_end(labels, entity), _SIGNAL_LENGTH)


def _metric_words(metric: str, entity: str) -> str:
    if metric == "up" or metric.endswith("_up"):
        return f"health check ({metric})"
    if not _PLAIN_METRIC.fullmatch(metric):  # a recording rule or a query is known by its exact name
        return metric
    metric = metric.removeprefix(f"{entity}_").removeprefix("container_").removesuffix("_used_ratio")
    parts = (_UNIT_ENDING.sub("", metric) or metric).split("_")
    return " ".join(part.upper() if part in _ACRONYMS else part for part in parts)


def _other_end(labels: Mapping[str, str], entity: str) -> str:
    """For a call's series, names the other end: ` to SERVER` for its client, or else ` for CLIENT`."""
    if "client" not in labels or "server" not in labels:
        return ""

    def is_entity(end: str) -> bool:
        namespace = labels.get(f"{end}_namespace", labels.get("namespace", ""))
        address = "/".join(filter(None, (labels.get("cluster"), namespace, labels[end])))
        return f"/{address}".endswith(f"/{entity}")

    if is_entity("client") and not is_entity("server"):
        return f" to {labels['server']}"
    return f" for {labels['client']}"


def _latest(chart: Chart | None) -> str:
    samples = [value for value in chart.values if value is not None] if chart else []
    if chart is None or not samples:
        return "no data"
    return f"{words.quantity(samples[-1], chart.unit)} (latest)"
