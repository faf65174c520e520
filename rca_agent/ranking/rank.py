"""The steps of ranking, in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from connectors.context import Change, Context
from rca_agent.discovery.graph import Graph
from rca_agent.ranking import kinds, walk
from rca_agent.ranking.arrows import Structure, known_arrows, known_structure
from rca_agent.ranking.learned import learned_arrows, quiet_neighbourhood
from rca_agent.ranking.onset import Anomalies
from rca_agent.ranking.signals import Key, Signals, collapse
from rca_agent.window.window import Window

UNREACHED = 0.4


@dataclass(frozen=True)
class Ranking:
    suspects: list[walk.Suspect]
    signals: Signals
    routes: dict[Key, walk.Route]
    parents: dict[Key, dict[Key, float]]
    graph: Graph | None
    structure: Structure
    evidence: float


def rank(
    window: Window, anomalies: Anomalies, context: Context, learn: Callable[[pd.DataFrame], Graph | None] | None
) -> Ranking:
    signals = collapse(window, anomalies, follow_calls=learn is not None)
    target = None
    if window.target is not None:
        target = Key(window.series[window.target].entity, kinds.role(window.series[window.target]))
    graph, structure, arrows = None, Structure(frozenset(), {}), []
    if learn:
        structure = known_structure(window, context)
        graph = learn(quiet_neighbourhood(window, anomalies, signals, target))
        arrows = list(known_arrows(window, structure, signals, target))
        arrows += learned_arrows(window, graph, structure) if graph else ()
    routes = walk.routes_to([target] if target else [], arrows, signals)
    connected = any(key.entity != target.entity for key in routes) if target else False
    floor = UNREACHED if connected else 1.0
    if connected and not structure.calls and graph:
        floor = float(np.clip(8 / np.sqrt(graph.rows), UNREACHED, 0.85))

    def reach(key: Key) -> float:
        return floor + (1 - floor) * (routes[key].reach if key in routes else 0.0) ** POWER

    parents = walk.explanations(arrows, signals, lambda arrow: 0.0)
    suspects = walk.suspects(signals, parents, reach)
    return Ranking(suspects, signals, routes, parents, graph, structure, suspects[0].score if suspects else 0.0)
POWER=1
