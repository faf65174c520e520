"""Write a ranking up as a Report."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from connectors.context import Context
from rca_agent.discovery.graph import Edge
from rca_agent.ranking.answer import verdict
from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.answer.paths import Stop, origin, path_finder
from rca_agent.ranking.arrows.arrow import PLAUSIBLE, POSSIBLE
from rca_agent.ranking.blame.explain import ancestors
from rca_agent.ranking.blame.walk import Suspect
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT
from rca_agent.ranking.evidence.signals import Key
from rca_agent.ranking.rank import Ranking
from rca_agent.report.model import Cause, Evidence, Link, Report, Unrelated
from rca_agent.window.window import Window

MAX_CAUSES, MAX_EVIDENCE, MAX_AFFECTED, MAX_UNRELATED = 5, 4, 12, 5
_EXAMINED = 100  # abnormal entities, to fill those lists from
_RIVAL = 0.1  # a suspect this likely has not been set aside
Checker = Callable[[list[Edge]], list[Edge]]  # adds marks and support


def write_up(
    blank: Report, window: Window, anomalies: Anomalies, context: Context, ranking: Ranking, check: Checker
) -> Report:
    suspects = [one for one in ranking.suspects if ranking.signals[one.signals[0]].force > FAINT]
    if not suspects or verdict.alarm(suspects[0], ranking, window, anomalies) < verdict.INCIDENT:
        times, charts = Exhibits(window, anomalies, context, anomalies.split).charts()
        return replace(blank, verdict="no_anomaly", times=times, charts=charts)

    began = anomalies.began(ranking.signals[origin(suspects[0], ranking)].row)
    exhibits = Exhibits(window, anomalies, context, began)
    causes = _causes(suspects[:MAX_CAUSES], window, anomalies, ranking, exhibits, check)
    affected, unrelated = _bystanders(suspects, {one.entity for one in causes if one.independent}, ranking)
    rivals = {one.entity for one in causes if one.confidence >= _RIVAL}
    unrelated = [(key, reason) for key, reason in unrelated if key.entity not in rivals]
    report = replace(
        blank,
        verdict="cause_found",
        onset=causes[0].evidence[0].onset,
        causes=causes,
        affected=[_evidence(key, ranking, exhibits) for key in affected[:MAX_AFFECTED]],
        unrelated=[
            Unrelated(_evidence(key, ranking, exhibits), reason) for key, reason in unrelated[:MAX_UNRELATED]
        ],
    )
    times, charts = exhibits.charts()
    return replace(report, times=times, charts=charts)


def _causes(
    suspects: list[Suspect],
    window: Window,
    anomalies: Anomalies,
    ranking: Ranking,
    exhibits: Exhibits,
    check: Checker,
) -> list[Cause]:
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
        keys = list(dict.fromkeys([start, *abnormal]))[:MAX_EVIDENCE]
        evidence = [_evidence(key, ranking, exhibits) for key in keys]
        links = _links(evidence[0].series, path, exhibits, checked)
        names = [evidence[0].series, *(link.effect for link in links)]
        changes = ranking.changes.get(suspect.entity, [])
        causes.append(Cause(suspect.entity, names[0], confidence, names, evidence, links, changes, apart))
    # The first is the best guess by score, so no other may sound surer.
    rest = [replace(cause, confidence=min(cause.confidence, causes[0].confidence)) for cause in causes[1:]]
    return [causes[0], *sorted(rest, key=lambda cause: -cause.confidence)]


def _evidence(key: Key, ranking: Ranking, exhibits: Exhibits) -> Evidence:
    return exhibits.evidence(ranking.signals[key].row, key.entity)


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


def _bystanders(
    suspects: list[Suspect], independent: set[str], ranking: Ranking
) -> tuple[list[Key], list[tuple[Key, str]]]:
    """The first cause's victims, and the anomalies that have no bearing on the alert, with the reason."""
    affected, unrelated = [], []
    strongest: list[Key] = [
        max(one.signals, key=lambda key: ranking.signals[key].strength) for one in suspects[1:]
    ]
    for key in sorted(strongest, key=lambda key: -ranking.signals[key].strength)[:_EXAMINED]:
        route = ranking.routes.get(key)
        if ranking.signals[key].strength < CLEAR or key.entity in independent:
            continue
        if any(
            other.entity == suspects[0].entity for other in ancestors(key, ranking.parents, 1 - PLAUSIBLE)
        ):
            affected.append(key)
        elif ranking.unreached < 1 and route is None:
            unrelated.append((key, "no known or learned path leads from it to the alert"))
        elif ranking.unreached < 1 and route and route.reach < PLAUSIBLE:
            unrelated.append((key, "its trouble does not show on the way to the alert"))
    return affected, unrelated
