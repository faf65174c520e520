"""What a report says, in the order and the words that every format shares."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from connectors.context import Change, Gap
from connectors.names import parse_series
from rca_agent.report import words
from rca_agent.report.model import Cause, Chart, Evidence, Link, Report

LIKELY, POSSIBLE = 0.8, 0.5  # confidence from which a cause is called so
_STALE_SECONDS = 60
_NAME_LENGTH = 60
_ACRONYMS = {"cpu", "gc", "http", "io", "jvm", "oom", "rss", "tcp"}
_UNIT_ENDING = re.compile(r"(_(seconds|milliseconds|ms|bytes|cores|total|per_second|(seconds|bytes)_rate))+$")
_BASES = {
    "known": "known dependency",
    "learned": "learned from history",
    "same_entity": "same entity",
    "assumed": "assumed from timing",
}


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


def headline(report: Report) -> str:
    """What broke, since when, what it affected and how sure that is, in one sentence."""
    return words.printable(f"{title(report)}{finding(report)}")


def title(report: Report) -> str:
    """The start of the headline."""
    if report.verdict == "insufficient_data":
        return "Too little data to name a cause"
    if not report.causes or report.verdict == "no_anomaly":
        return "Nothing is abnormal"
    return "".join(accusation(report.causes[0]))


def accusation(cause: Cause) -> tuple[str, str]:
    """The entity, and what the title says of it."""
    rank = {"likely": "the likely cause", "possible": "a possible cause", "guess": "the best guess"}
    return _name(cause.entity), f" is {rank[certainty(cause.confidence)]}"


def finding(report: Report) -> str:
    """The rest of the headline, from the punctuation after the title on."""
    if report.verdict != "cause_found" or not report.causes:
        subject = f" for {words.shorten(report.target, 2 * _NAME_LENGTH)}" if report.target else ""
        return f"{subject} at {words.stamp(report.at)}."
    return f" ({words.sureness(report.causes[0].confidence)} sure): {account(report)}."


def account(report: Report) -> str:
    """What the first cause did, when, and to whom."""
    cause = report.causes[0]
    evidence = cause.evidence[0] if cause.evidence else None
    text = f"its {signal(cause.series, cause.entity)} {_verb_phrase(evidence)}"
    if onset := evidence.onset if evidence else report.onset:
        same_day = words.utc(onset).date() == words.utc(report.at).date()
        text += f" at {words.clock(onset)} UTC" if same_day else f" at {words.stamp(onset)}"
    if onset and (before := [change for change in cause.changes if change.time <= onset.timestamp()]):
        text += f", after its {_name(max(before).kind.replace('_', ' '))} at {words.clock(max(before).time)}"
    downstream = [row.entity for row in reversed(chain(report, cause))]
    victims = dict.fromkeys([*downstream, *(victim.entity for victim in report.affected)])
    if names := [_name(victim) for victim in victims if victim and victim != cause.entity]:
        text += f", affecting {words.listing(names)}"
    if further := [_name(other.entity) for other in report.causes[1:] if other.independent]:
        text += f"; {words.listing(further)} failed independently"
    return text


def certainty(confidence: float) -> str:
    shown = round(confidence, 2)
    return "likely" if shown >= LIKELY else "possible" if shown >= POSSIBLE else "guess"


def advice(report: Report) -> str:
    """What to do next, where the answer alone does not say."""
    if report.verdict == "insufficient_data":
        return "Ask again with more history before the incident, and check that the series have samples."
    if report.verdict == "no_anomaly" or not report.causes:
        return (
            "If something is wrong, ask about the series or the time that shows it, "
            "or add the metrics that would."
        )
    first, *others = report.causes
    if rivals := [c.entity for c in others if not c.independent and c.confidence > first.confidence / 2]:
        return f"It is a close call: look at {words.listing(list(map(_name, rivals)))} too before you act."
    if certainty(first.confidence) == "guess":
        return "The evidence is weak: check it before you act."
    return ""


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


def suspicion(report: Report, cause: Cause) -> str:
    """How a further suspect would reach the target, and what happened to it."""
    route = list(dict.fromkeys(step.entity for step in chain(report, cause)))
    parts = ["an independent fault"] * cause.independent + [" → ".join(route)] * (len(route) > 1)
    return "; ".join([*parts, *map(change_words, cause.changes)])


def set_aside(report: Report) -> list[Row]:
    return [row(report, other.evidence.series, remark=other.reason) for other in report.unrelated]


def signal(series: str, entity: str) -> str:
    """The metric in words. Its kind would be shorter, but calls both free and used memory "memory"."""
    metric, labels = parse_series(series)
    metric = metric.removeprefix(f"{entity}_").removeprefix("container_")
    parts = (_UNIT_ENDING.sub("", metric) or metric).split("_")
    name = " ".join(part.upper() if part in _ACRONYMS else part for part in parts)
    return _name(name + _other_end(labels, entity))


def link_words(link: Link) -> str:
    return ", ".join(link_facts(link))


def link_facts(link: Link) -> list[str]:
    """Its basis first."""
    return [_BASES[link.basis], *edge_facts(link.lag, link.weight, link.support), *link.marks]


def edge_facts(lag: int | None, weight: float | None, support: float | None) -> list[str]:
    facts = [f"lag {lag}"] if lag else []
    if weight is not None:
        facts.append(f"weight {weight:+.2f}")
    if support is not None:
        facts.append(f"{words.share(support)} support")
    return facts


def change_words(change: Change) -> str:
    detail = f" ({change.detail})" if change.detail else ""
    return f"{change.kind.replace('_', ' ')} of {change.entity} at {words.clock(change.time)} UTC{detail}"


def limits(report: Report) -> list[str]:
    """Gaps in the data, and whatever else limits the answer."""
    stale = report.data_age >= _STALE_SECONDS
    age = [f"The newest sample was {words.duration(report.data_age)} old."] if stale else []
    return [*(_gap_words(gap) for gap in report.gaps), *age, *report.notes]


def provenance(report: Report) -> str:
    graph = report.graph
    edges = []
    if graph.learned_edges:
        method = f" by {graph.method}" if graph.method else ""
        edges.append(f"{words.count(graph.learned_edges, 'edge')} learned{method}")
    if graph.known_edges:
        edges.append(words.count(graph.known_edges, "known edge"))
    return f"As of {words.stamp(report.at)}, with {' and '.join(edges) or 'no graph'}."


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


def _gap_words(gap: Gap) -> str:
    subject = words.listing(gap.metrics) if gap.metrics else "Data"
    span = f"{words.clock(gap.start)} to {words.clock(gap.end)} UTC"
    return f"{subject} could not be read from {span}: {gap.reason.rstrip('.')}."


def _verb_phrase(evidence: Evidence | None) -> str:
    if evidence is None:
        return "changed"
    usual, current = words.quantities(evidence.usual, evidence.current, evidence.unit)
    place = f" on {_name(evidence.instance)}" if evidence.instance else ""
    if evidence.movement == "vanished":
        return f"stopped reporting{place}"
    if evidence.movement == "appeared":
        return f"appeared{place} ({current})"
    return f"{evidence.movement} from {usual} to {current}{place}"


def _evidence(report: Report, series: str) -> Evidence | None:
    known = [evidence for cause in report.causes for evidence in cause.evidence]
    known += [*report.affected, *(other.evidence for other in report.unrelated)]
    return next((evidence for evidence in known if evidence.series == series), None)


def _name(text: str) -> str:
    return words.shorten(text, _NAME_LENGTH)
