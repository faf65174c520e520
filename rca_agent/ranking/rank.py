"""From anomalies to suspects: the steps of the walk, in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from connectors.context import Change, Context
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.graph import Graph
from rca_agent.ranking.arrows.arrow import Arrow
from rca_agent.ranking.arrows.assumed import assumed_arrows
from rca_agent.ranking.arrows.doubts import Calls, check_calls, other_way
from rca_agent.ranking.arrows.findings import Finding, findings, shared_load
from rca_agent.ranking.arrows.known import Structure, known_arrows
from rca_agent.ranking.arrows.learned import learned_arrows
from rca_agent.ranking.arrows.neighbourhood import involved_entities, quiet_neighbourhood, witnesses
from rca_agent.ranking.arrows.rules import obeying
from rca_agent.ranking.arrows.sizes import Sizes
from rca_agent.ranking.blame import walk
from rca_agent.ranking.blame.changes import AFTER_CHANGE, timely_changes
from rca_agent.ranking.blame.coverage import UNREACHED, weakest_visible, without_route
from rca_agent.ranking.blame.explain import Parents, explanations
from rca_agent.ranking.blame.retries import caused_by_retries, without_feedback
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.signals import Key, Signals, collapse
from rca_agent.window.window import Window

Learner = Callable[[pd.DataFrame], Graph | None]


@dataclass(frozen=True)
class Ranking:
    suspects: list[walk.Suspect]
    signals: Signals
    focus: Key | None  # the signal that the question is about
    arrows: list[Arrow]
    routes: dict[Key, walk.Route]
    parents: Parents
    changes: dict[str, list[Change]]  # by entity: those that may have started its trouble
    graph: Graph | None
    structure: Structure
    unreached: float  # what an anomaly counts without a route; 1 if nothing can be ruled out
    contradicted: Calls = frozenset()  # declared calls that were left out of the structure


def rank(
    window: Window,
    anomalies: Anomalies,
    context: Context,
    structure: Structure,
    scope: set[str],
    settings: AnalysisSettings,
    learn: Learner | None,
) -> Ranking:
    """Without a learner, no graph is used, neither learned nor known."""
    signals = collapse(window, anomalies, follow_calls=learn is not None)
    focus, targets = _question(window, signals, scope)

    graph, sizes = None, Sizes(window, anomalies)
    arrows: list[Arrow] = []
    contradicted: Calls = frozenset()
    if learn:
        involved = involved_entities(signals, focus)
        rows = witnesses(window, anomalies, signals, involved)
        graph = learn(quiet_neighbourhood(window, anomalies, rows))
        found: list[Finding] = []
        if graph and graph.series:
            found += findings(window, anomalies, graph, set(involved))
            found += shared_load(window, anomalies, rows, focus.entity) if focus else ()
        contradicted, unsure = check_calls(structure, found, sizes, focus)
        structure = replace(structure, calls=structure.calls - contradicted)
        arrows += known_arrows(structure, signals, focus)
        arrows += other_way(unsure)
        arrows += learned_arrows(found, structure, sizes, focus)
        arrows += assumed_arrows(arrows, structure, signals, sizes, focus, weakest_visible(anomalies))
        arrows = obeying(settings, arrows, window)
    parents = explanations(arrows, signals, window, anomalies)
    retried = caused_by_retries(signals, parents, structure, sizes, focus) if learn else set()
    parents = without_feedback(parents, retried)
    routes = walk.routes_to(targets, arrows, signals, parents)
    unreached = UNREACHED if targets else 1.0
    if focus:
        unreached = without_route(focus, arrows, structure, signals, anomalies)

    def reach(key: Key) -> float:
        route = routes[key].reach if key in routes else 0.0
        return max(unreached, route) * (UNREACHED if key in retried else 1.0)

    suspects = walk.suspects(signals, parents, reach)
    changes = timely_changes(suspects, signals, window, anomalies, context)
    suspects = [
        replace(one, score=one.score * AFTER_CHANGE) if one.entity in changes else one for one in suspects
    ]
    suspects.sort(key=lambda one: -one.score)
    return Ranking(
        suspects, signals, focus, arrows, routes, parents, changes, graph, structure, unreached, contradicted
    )


def _question(window: Window, signals: Signals, scope: set[str]) -> tuple[Key | None, list[Key]]:
    """The one signal that is asked about, if there is one, and all that the walk starts from."""
    if window.target is not None:
        target = window.series[window.target]
        focus = Key(target.entity, kinds.role(target))
        return focus, [focus]
    targets = [key for key in signals if key.entity in scope]
    if len(scope) == 1 and targets:
        return max(targets, key=lambda key: signals[key].strength), targets
    return None, targets
