"""One seeded incident, with its truth."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from benchmarks.simulator.mechanics import State, respond
from benchmarks.simulator.monitoring import Names, draw_names, scrape, true_edges
from benchmarks.simulator.scenarios import SCENARIOS, Incident, OutOfReach, Stage, alert_fires
from benchmarks.simulator.system import build_system, pods_and_nodes
from benchmarks.simulator.weather import draw_weather
from connectors.arrays import Floats
from connectors.context import Change, Context, Placement
from rca_agent.discovery.graph import Edge

FEWEST_SERVICES = 10
FLEETS_TO_TRY = 50


@dataclass(frozen=True)
class Simulation:
    frame: pd.DataFrame  # indexed by Unix seconds; the question is asked at its last row
    target: str
    topology: list[tuple[str, str]]
    context: Context  # placement and changes, but no calls, so that the topology can be withheld
    causes: tuple[str, ...]  # entities; none in a healthy window
    onset: float | None
    edges: tuple[Edge, ...]


def simulate(
    scenario: str,
    *,
    services: int = 20,
    series: int | None = None,
    rows: int | None = None,
    step: float = 15,
    seed: int = 0,
    smoothing: int = 2,
    gaps: float = 0.0,
    end: float = 1_700_000_100,
) -> Simulation:
    """A window that ends at `end`, during one of `SCENARIOS`.

    `series` asks for exactly that many columns, in place of `services`, which have about eight each.
    `rows` is 360, or 40 in `short_window`. Rates span `smoothing` rows, and a share `gaps` of scrapes fails.
    """
    rows = rows or (40 if scenario == "short_window" else 360)
    if series is not None:
        services = next(size for size in count(series // 9) if _series_count(size) >= series)
    if services < FEWEST_SERVICES or rows < 20:
        raise ValueError(f"simulate at least {FEWEST_SERVICES} services (80 series) and 20 rows")

    rng = np.random.default_rng([seed, *scenario.encode()])
    incident, state = _stage_incident(scenario, services, rows, step, rng)
    system, times = incident.system, end - step * np.arange(rows)[::-1]
    names = draw_names(system, rng)
    scraped = scrape(system, state, step, smoothing, gaps, rng)
    del state
    culprits = [(names.nodes if c.kind == "node" else names.services)[c.index] for c in incident.culprits]

    # To reach an exact count, a few innocent pods lose their memory series.
    innocent = [pod for pod, owner in enumerate(system.service_of) if names.services[owner] not in culprits]
    surplus = 0 if series is None else _series_count(services) - series
    dropped = {names.series["memory"][pod] for pod in innocent[len(innocent) - surplus :]}
    return Simulation(
        frame=_shuffled_frame(scraped, names, dropped, times, rng),
        target=names.series[incident.signal][0],
        topology=sorted(
            (names.services[caller], names.services[callee])
            for caller, callee in zip(*system.calls.nonzero(), strict=True)
        ),
        context=_context(incident, names, culprits, times, rng),
        causes=tuple(culprits),
        onset=None if incident.onset is None else float(times[incident.onset]),
        edges=tuple(e for e in true_edges(system, names) if not {e.cause, e.effect} & dropped),
    )


def _series_count(services: int) -> int:
    return 3 * services + 2 * sum(pods_and_nodes(services))


def _stage_incident(
    scenario: str, services: int, rows: int, step: float, rng: np.random.Generator
) -> tuple[Incident, State]:
    """Draws fleets until one can have this incident; a small one may lack, say, a service with three pods."""
    for _ in range(FLEETS_TO_TRY):
        system = build_system(services, rng)
        weather = draw_weather(system, rows, step, rng)
        length = int(np.clip(rng.uniform(120, 360) / step, 5, rows // 4))
        try:
            incident = SCENARIOS[scenario](Stage(system, weather.daily[0], step, rows - length, rng))
        except OutOfReach:
            continue
        state = respond(incident.system, weather, incident.faults)
        if incident.onset is None or alert_fires(incident, state):
            return incident, state
    raise ValueError(f"no fleet of {services} services was found in which {scenario} raises the alert")


def _shuffled_frame(
    scraped: dict[str, Floats], names: Names, dropped: set[str], times: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    columns = [
        (name, values)
        for field, block in scraped.items()
        for name, values in zip(names.series[field], block, strict=True)
        if name not in dropped
    ]
    shuffled, values = zip(*(columns[index] for index in rng.permutation(len(columns))), strict=True)
    return pd.DataFrame(np.array(values).T, pd.Index(times, name="time"), list(shuffled), copy=False)


def _context(
    incident: Incident, names: Names, culprits: list[str], times: Floats, rng: np.random.Generator
) -> Context:
    system, step = incident.system, times[1] - times[0]
    placement = (
        Placement(names.services[service], pod, names.nodes[node])
        for pod, service, node in zip(names.pods, system.service_of, system.node_of, strict=True)
    )
    began = times[-10 if incident.onset is None else incident.onset]
    changes = [
        Change(float(began - step * rng.random()), name, culprit.change)
        for name, culprit in zip(culprits, incident.culprits, strict=True)
        if culprit.change
    ]
    # A harmless rollout, as well timed as a guilty one and in the same application.
    nearby = [names.services[service] for service in np.flatnonzero(system.reach(0))]
    harmless = str(rng.choice([name for name in nearby if name not in culprits]))
    changes.append(Change(float(began + step * rng.uniform(-4, 2)), harmless, "rollout"))
    return Context(placement=tuple(sorted(placement)), changes=tuple(sorted(changes)))
