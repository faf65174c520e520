"""Write a ranking up as a Report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from connectors.context import Context
from rca_agent.discovery.graph import Edge
from rca_agent.ranking.answer import verdict
from rca_agent.ranking.answer.bystanders import beside_flat_target, bystanders
from rca_agent.ranking.answer.columns import column_of
from rca_agent.ranking.answer.course import last_departure
from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.answer.paths import Stop, origin, path_finder
from rca_agent.ranking.arrows.arrow import POSSIBLE
from rca_agent.ranking.blame.walk import Suspect
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import FAINT
from rca_agent.ranking.rank import Ranking
from rca_agent.report.model import Cause, Link, Report
from rca_agent.window.window import Window

MAX_CAUSES, MAX_EVIDENCE = 5, 4
Checker = Callable[[list[Edge]], list[Edge]]  # adds marks and support


def write_up(
    blank: Report, window: Window, anomalies: Anomalies, context: Context, ranking: Ranking, check: Checker
) -> Report:
    suspects = [one for one in ranking.suspects if ranking.signals[one.signals[0]].force > FAINT]
    if not suspects or verdict.alarm(suspects[0], ranking, window, anomalies) < verdict.INCIDENT:
        return _without_cause(blank, window, anomalies, context, ranking, [])

    row = ranking.signals[origin(suspects[0], ranking)].row
    exhibits = Exhibits(window, anomalies, context, anomalies.began(row))
    first = exhibits.first_cause(row, suspects[0].entity)
    symptom = None
    if (target := window.target) is not None:
        symptom = exhibits.if_moved(target) or exhibits.if_came_or_went(target)
        if exhibits.is_flat(target) or (symptom is None and exhibits.is_steady(target)):
            return _without_cause(blank, window, anomalies, context, ranking, suspects)

    causes, steps = _causes(suspects[:MAX_CAUSES], window, anomalies, ranking, exhibits, check)
    affected, unrelated = bystanders(suspects, causes, ranking, exhibits)
    aside = {other.evidence.entity for other in unrelated}
    causes = [cause for cause in causes if cause.entity not in aside]
    ends = [one.ended for one in (first, symptom) if one]
    observed = [symptom, *(exhibits.if_moved(step) for step in steps)]
    report = replace(
        blank,
        verdict="cause_found",
        onset=first.onset,
        causes=causes,
        affected=affected,
        unrelated=unrelated,
        observed=list({one.series: one for one in observed if one}.values()),
        target_change=None if window.target is None else "clear" if symptom else "faint",
        ended=max(filter(None, ends)) if all(ends) else None,
    )
    return _charted(report, exhibits)


def _without_cause(
    blank: Report,
    window: Window,
    anomalies: Anomalies,
    context: Context,
    ranking: Ranking,
    elsewhere: list[Suspect],
) -> Report:
    """It still says what the target did, also some time ago, and what is abnormal `elsewhere`."""
    report, target, past = replace(blank, verdict="no_anomaly"), window.target, None
    if target is not None:
        column = column_of(target, window, anomalies)
        past = last_departure(column.values, column.floor, anomalies.scorer.hold)
    exhibits = Exhibits(window, anomalies, context, past[0] if past else anomalies.split)
    if target is not None:
        departure = exhibits.if_came_or_went(target) or (exhibits.departure(target, *past) if past else None)
        report = replace(
            report,
            observed=[departure] if departure else [],
            target_change="clear" if departure else "none" if exhibits.is_flat(target) else "faint",
            unrelated=beside_flat_target(elsewhere, ranking, exhibits),
        )
    return _charted(report, exhibits)


def _charted(report: Report, exhibits: Exhibits) -> Report:
    times, charts = exhibits.charts()
    shown = {report.target, *(one.series for one in report.evidence)}
    shown.update(series for cause in report.causes for series in cause.path)
    return replace(
        report, times=times, charts={name: chart for name, chart in charts.items() if name in shown}
    )


def _causes(
    suspects: list[Suspect],
    window: Window,
    anomalies: Anomalies,
    ranking: Ranking,
    exhibits: Exhibits,
    check: Checker,
) -> tuple[list[Cause], list[int]]:
    """The causes, and the rows that their paths pass."""
    further = [verdict.independent(suspect, suspects[0], ranking) for suspect in suspects]
    alarms = [verdict.alarm(suspect, ranking, window, anomalies) for suspect in suspects]
    confidences = verdict.confidences(suspects, further, alarms)
    origins = [origin(suspect, ranking) for suspect in suspects]
    stops: list[list[Stop]] = [[] for _ in suspects]
    if window.target is not None and ranking.focus:
        stops = list(map(path_finder(ranking, window.target, ranking.focus), origins))
    edges = list(dict.fromkeys(stop.edge for path in stops for stop in path if stop.edge))
    checked = dict(zip(edges, check(edges), strict=True)) if edges else {}

    causes = []
    for suspect, start, path, confidence, apart in zip(
        suspects, origins, stops, confidences, further, strict=True
    ):
        abnormal = [key for key in suspect.signals if ranking.signals[key].credibility > POSSIBLE]
        more = (exhibits.if_moved(ranking.signals[key].row, key.entity) for key in abnormal if key != start)
        evidence = [exhibits.of_suspect(ranking.signals[start].row, start.entity)]
        evidence += islice(filter(None, more), MAX_EVIDENCE - 1)
        links = _links(evidence[0].series, path, exhibits, checked)
        names = [evidence[0].series, *(link.effect for link in links)]
        changes = ranking.changes.get(suspect.entity, [])
        causes.append(Cause(suspect.entity, names[0], confidence, names, evidence, links, changes, apart))
    # The first is the best guess by score, so no other may sound surer.
    rest = [replace(cause, confidence=min(cause.confidence, causes[0].confidence)) for cause in causes[1:]]
    steps = list(dict.fromkeys(stop.row for path in stops for stop in path))
    return [causes[0], *sorted(rest, key=lambda cause: -cause.confidence)], steps


def _links(start: str, stops: Iterable[Stop], exhibits: Exhibits, checked: dict[Edge, Edge]) -> list[Link]:
    links: list[Link] = []
    for stop in stops:
        link = Link(links[-1].effect if links else start, exhibits.name(stop.row), stop.basis)
        if stop.edge:
            edge = checked[stop.edge]
            link = replace(
                link, lag=edge.lag, weight=round(edge.weight, 3), support=edge.support, marks=edge.marks
            )
        if link.cause != link.effect:
            links.append(link)
    return links
