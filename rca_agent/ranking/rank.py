"""From anomalies to suspects: the steps of the walk, in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt

import pandas as pd

from connectors.context import Change, Context
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.graph import Graph
from rca_agent.ranking import kinds, walk
from rca_agent.ranking.arrows import LIKELY, POSSIBLE, Arrow
from rca_agent.ranking.assumed import assumed_arrows, loose_entities
from rca_agent.ranking.explain import Parents, explanations
from rca_agent.ranking.findings import findings, shared_load
from rca_agent.ranking.history import SIGNIFICANT
from rca_agent.ranking.known import Structure, known_arrows, known_structure
from rca_agent.ranking.learned import learned_arrows
from rca_agent.ranking.neighbourhood import involved_entities, quiet_neighbourhood, witnesses
from rca_agent.ranking.onset import Anomalies
from rca_agent.ranking.retries import caused_by_retries, without_feedback
from rca_agent.ranking.rules import obeying
from rca_agent.ranking.shifts import CLEAR
from rca_agent.ranking.signals import Key, Signals, collapse
from rca_agent.ranking.sizes import Sizes
from rca_agent.window.window import Window

Learner = Callable[[pd.DataFrame], Graph | None]

UNREACHED = 0.2  # no map of a system is complete
AFTER_CHANGE = 1.25  # the score of an entity that was changed just before its trouble, as a factor
CHANGE_LEAD = 300.0  # seconds that a rollout may take to hurt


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


def rank(
    window: Window,
    anomalies: Anomalies,
    context: Context,
    scope: set[str],
    settings: AnalysisSettings,
    learn: Learner | None,
) -> Ranking:
    """Without a learner, no graph is used, neither learned nor known."""
    signals = collapse(window, anomalies, follow_calls=learn is not None)
    focus, targets = _question(window, signals, scope)

    graph, structure, sizes = None, Structure(), Sizes(window, anomalies)
    arrows: list[Arrow] = []
    if learn:
        structure = known_structure(window, context)
        arrows += known_arrows(structure, signals, focus)
        involved = involved_entities(signals, focus)
        rows = witnesses(window, anomalies, signals, involved)
        graph = learn(quiet_neighbourhood(window, anomalies, rows))
        if graph and graph.series:
            found = list(findings(window, anomalies, graph, set(involved)))
            found += shared_load(window, anomalies, rows, focus.entity) if focus else ()
            arrows += learned_arrows(found, structure, sizes, focus)
        arrows += assumed_arrows(arrows, structure, signals, sizes, focus, _weakest_visible(anomalies))
        arrows = obeying(settings, arrows, window)
    parents = explanations(arrows, signals, window, anomalies)
    retried = caused_by_retries(signals, parents, structure, sizes, focus) if learn else set()
    parents = without_feedback(parents, retried)
    routes = walk.routes_to(targets, arrows, signals, parents)
    unreached = UNREACHED if targets else 1.0
    if focus:
        unreached = _unreached(focus, arrows, structure, signals, anomalies)

    def reach(key: Key) -> float:
        route = routes[key].reach if key in routes else 0.0
        return max(unreached, route) * (UNREACHED if key in retried else 1.0)

    suspects = walk.suspects(signals, parents, reach)
    changes = _timely_changes(suspects, signals, window, anomalies, context)
    suspects = [
        replace(one, score=one.score * AFTER_CHANGE) if one.entity in changes else one for one in suspects
    ]
    suspects.sort(key=lambda one: -one.score)
    return Ranking(suspects, signals, focus, arrows, routes, parents, changes, graph, structure, unreached)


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


def _unreached(
    focus: Key, arrows: list[Arrow], structure: Structure, signals: Signals, anomalies: Anomalies
) -> float:
    """A missing route rules a signal out only as far as a route would have been seen."""
    if focus.entity in structure.mapped or any(focus.entity == node for node, _ in structure.placement):
        return UNREACHED
    if not any(arrow.basis == "learned" for arrow in arrows):
        return 1.0
    abnormal = {key.entity for key, signal in signals.items() if signal.strength > CLEAR} - structure.machines
    # If the target is in trouble and half of the troubled have no tie at all, the graph is blind here.
    blind = focus.entity in abnormal and 2 * len(loose_entities(abnormal, arrows)) >= len(abnormal)
    return min(max(_weakest_visible(anomalies), POSSIBLE if blind else UNREACHED), LIKELY)


def _weakest_visible(anomalies: Anomalies) -> float:
    """The weakest correlation that this much quiet history can show."""
    return SIGNIFICANT / sqrt(max(anomalies.quiet_samples, 1))


def _timely_changes(
    suspects: list[walk.Suspect], signals: Signals, window: Window, anomalies: Anomalies, context: Context
) -> dict[str, list[Change]]:
    """Changes just before an entity's trouble. A crash counts later too, when scaling is a response."""
    first = {suspect.entity: signals[suspect.signals[0]] for suspect in suspects}
    timely: dict[str, list[Change]] = {}
    for change in sorted(context.changes):
        signal = first.get(entity := window.entities.find(change.entity))
        if signal is None or not signal.credibility:
            continue
        onset, end = window.times[anomalies.began(signal.row)], window.times[-1]
        # The slower a series grew, the later its onset was noticed.
        earliest = onset - max(CHANGE_LEAD, 3 * window.step, (end - onset) / 2)
        latest = (end if change.kind in ("restart", "oom_kill") else onset) + 2 * window.step
        if earliest <= change.time <= latest:
            timely.setdefault(entity, []).append(change)
    return timely
