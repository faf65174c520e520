"""Write a ranking up as a Report."""

from dataclasses import replace
from itertools import pairwise

from connectors.context import Context
from rca_agent.ranking import walk
from rca_agent.ranking.arrows import Arrow
from rca_agent.ranking.explain import ancestors
from rca_agent.ranking.exhibits import Exhibits
from rca_agent.ranking.onset import Anomalies
from rca_agent.ranking.rank import Ranking
from rca_agent.ranking.signals import FAINT, Key
from rca_agent.report.model import Cause, Link, Report, Unrelated
from rca_agent.window.window import Window

MAX_CAUSES, MAX_EVIDENCE, MAX_AFFECTED, MAX_UNRELATED = 5, 4, 12, 5


def write_up(blank: Report, window: Window, anomalies: Anomalies, context: Context, ranking: Ranking) -> Report:
    exhibits = Exhibits(window, anomalies, context)
    if window.target is not None:
        exhibits.name(window.target)
    found = [suspect for suspect in ranking.suspects if ranking.signals[suspect.signals[0]].strength > FAINT]
    found = found[:MAX_CAUSES] if found and found[0].score >= 1.5 else []
    total = sum(s.score**6 for s in found)
    causes = [_cause(suspect, suspect.score**6 / total, window, ranking, exhibits) for suspect in found]
    began = anomalies.began(ranking.signals[found[0].signals[0]].row) if found else anomalies.split
    affected, unrelated = [], []
    for suspect in ranking.suspects[1:] if found else ():
        key = max(suspect.signals, key=lambda key: ranking.signals[key].strength)
        if ranking.signals[key].credibility < 1:
            continue
        if any(other.entity == found[0].entity for other in ancestors(key, ranking.parents)):
            affected.append(ranking.signals[key].row)
        elif suspect not in found:
            unrelated.append(ranking.signals[key].row)
    report = replace(
        blank,
        verdict="cause_found" if causes else "no_anomaly",
        onset=causes[0].evidence[0].onset if causes else None,
        causes=causes,
        affected=[exhibits.evidence(row) for row in affected[:MAX_AFFECTED]],
        unrelated=[Unrelated(exhibits.evidence(row), "no path leads from it to the alert") for row in unrelated[:MAX_UNRELATED]],
    )
    times, charts = exhibits.charts(began)
    return replace(report, times=times, charts=charts)


def _cause(suspect: walk.Suspect, confidence: float, window: Window, ranking: Ranking, exhibits: Exhibits) -> Cause:
    abnormal = [key for key in suspect.signals if ranking.signals[key].credibility > 0.5]
    keys = list(dict.fromkeys([suspect.signals[0], *abnormal]))[:MAX_EVIDENCE]
    evidence = [exhibits.evidence(ranking.signals[key].row) for key in keys]
    links = _links(keys[0], window, ranking, exhibits)
    path = [evidence[0].series, *(link.effect for link in links)]
    return Cause(suspect.entity, path[0], round(confidence, 2), path, evidence, links)


def _links(start: Key, window: Window, ranking: Ranking, exhibits: Exhibits) -> list[Link]:
    if window.target is None:
        return []
    target = window.series[window.target]
    stops: list[tuple[str, Arrow | None]] = [(exhibits.name(ranking.signals[start].row), None)]
    key, crossing = start, None
    while key in ranking.routes and (arrow := ranking.routes[key].first):
        key = arrow.effect
        # A signal that no series measures is passed over; the least certain arrow speaks for the stretch.
        crossing = max(crossing or arrow, arrow, key=lambda a: ("same_entity", "known", "learned", "assumed").index(a.basis))
        last = ranking.routes[key].first is None
        if last or key in ranking.signals:
            stops.append((target.name if last else exhibits.name(ranking.signals[key].row), crossing))
            crossing = None
    links = [_link(cause, effect, arrow) for (cause, _), (effect, arrow) in pairwise(stops) if arrow and cause != effect]
    if stops[-1][0] != target.name:
        links.append(Link(stops[-1][0], target.name, "same_entity" if key.entity == target.entity else "assumed"))
    return links


def _link(cause: str, effect: str, arrow: Arrow) -> Link:
    edge = arrow.edge
    if edge is None:
        return Link(cause, effect, arrow.basis)
    return Link(cause, effect, arrow.basis, edge.lag, round(edge.weight, 3), edge.support, edge.marks)
