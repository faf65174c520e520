"""What goes wrong. Each fault is made just strong enough to move the alerting series clearly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from benchmarks.simulator.mechanics import Fault, Knob, State, respond
from benchmarks.simulator.system import System
from benchmarks.simulator.weather import calm_weather
from connectors.arrays import Floats, Indices

Signal = Literal["latency", "errors"]

# The least and most that an alerting series rises: latency by a share of itself, errors of all requests.
ALERT_RISE = {"latency": (0.5, 1.5), "errors": (0.03, 0.12)}
RUNGS = 48


@dataclass(frozen=True)
class Stage:
    system: System
    daily: Floats  # the daily cycle, by row
    step: float
    onset: int  # the row at which a fault starts, unless its scenario says otherwise
    rng: np.random.Generator

    @property
    def rows(self) -> int:
        return len(self.daily)

    def suspects(self) -> list[int]:
        """The services that the alerting entry depends on, itself included, in random order."""
        return self.rng.permutation(np.flatnonzero(self.system.reach(0))).tolist()

    def bystanders(self) -> list[int]:
        return self.rng.permutation(np.flatnonzero(self.system.reach(0) == 0)).tolist()

    def fault(self, knob: Knob, where: Indices, strength: float) -> Fault:
        return Fault(knob, where, strength * (np.arange(self.rows) >= self.onset))


@dataclass(frozen=True)
class Culprit:
    kind: Literal["service", "node"]
    index: int
    change: str | None = None  # the event that it left behind


@dataclass(frozen=True)
class Incident:
    system: System
    signal: Signal  # what the alert is about
    onset: int | None = None
    culprits: tuple[Culprit, ...] = ()
    faults: tuple[Fault, ...] = ()


class OutOfReach(Exception):
    """In this fleet no such fault would move the alerting series."""


@dataclass(frozen=True)
class _Option:
    culprit: Culprit
    knob: Knob
    where: Indices
    weakest: float
    strongest: float


def _strike(stage: Stage, signal: Signal, options: Iterable[_Option]) -> Incident:
    """The first option that can raise the alert, at the strength that it takes."""
    least, most = ALERT_RISE[signal]
    wanted = stage.rng.uniform(least, most)
    for option in options:
        # Rows are independent, so one run tries a whole ladder of strengths.
        ladder = np.r_[0, np.geomspace(option.weakest, option.strongest, RUNGS)]
        rise = _rise(stage, signal, [Fault(option.knob, option.where, ladder)])
        if rise.max() >= least:
            strength = ladder[np.argmax(rise >= min(wanted, rise.max()))]
            fault = stage.fault(option.knob, option.where, strength)
            return Incident(stage.system, signal, stage.onset, (option.culprit,), (fault,))
    raise OutOfReach


def _rise(stage: Stage, signal: Signal, faults: Sequence[Fault]) -> Floats:
    """By row, how far the alerting series is above its first row, without noise."""
    calm = calm_weather(stage.system, stage.daily[-1], len(faults[0].strength))
    alert = getattr(respond(stage.system, calm, faults), signal)[0]
    return _above(alert, alert[0], signal)


def _above(alert: Floats, usual: float, signal: Signal) -> Floats:
    return alert / usual - 1 if signal == "latency" else alert - usual


def alert_fires(incident: Incident, state: State) -> bool:
    """A fault that only just saturates something may pass unnoticed in a lull of the traffic."""
    alert = getattr(state, incident.signal)[0]
    rise = _above(alert[-4:], np.median(alert[: incident.onset]), incident.signal)
    return bool(rise.min() > 0.6 * ALERT_RISE[incident.signal][0])


def _on_services(
    services: Iterable[int], knob: Knob, weakest: float, strongest: float, change: str | None = None
) -> Iterator[_Option]:
    for service in services:
        yield _Option(Culprit("service", service, change), knob, np.array([service]), weakest, strongest)


def _hogs(stage: Stage, services: Iterable[int], pods: int | None = None) -> Iterator[_Option]:
    for service in services:
        yield _Option(Culprit("service", service), "hog", stage.system.pods(service)[:pods], 0.3, 0.9)


def healthy(stage: Stage) -> Incident:
    return Incident(stage.system, "latency" if stage.rng.random() < 0.5 else "errors")


def cpu(stage: Stage) -> Incident:
    """Something inside a service eats its CPU."""
    return _strike(stage, "latency", _hogs(stage, stage.suspects()))


def errors(stage: Stage) -> Incident:
    """A rollout makes a share of requests fail."""
    return _strike(stage, "errors", _on_services(stage.suspects(), "fail", 0.03, 0.8, "rollout"))


def loud_victim(stage: Stage) -> Incident:
    """A back end takes twice as long. That exhausts its caller's workers, which moves ten times more."""
    system = stage.system
    leaves = system.calls.sum(axis=1) == 0
    for cause in (service for service in stage.suspects() if leaves[service]):
        victim = int(np.argmax(system.calls[:, [cause]].toarray()[:, 0] * system.reach(0)))
        # The victim is one that spends four fifths of its time waiting for this back end.
        waiting = system.calls[victim, cause] * system.usual_latency[cause]
        service_time, pool_use = system.service_time.copy(), system.pool_use.copy()
        service_time[cause] *= 4 * (system.usual_latency[victim] - waiting) / waiting
        pool_use[system.reach(0) > 0] = 0
        pool_use[victim] = 0.6
        tight = replace(stage, system=replace(system, service_time=service_time, pool_use=pool_use))
        try:
            return _strike(tight, "latency", _on_services([cause], "slow", 1.0, 1.0))
        except OutOfReach:
            continue
    raise OutOfReach


def network_delay(stage: Stage) -> Incident:
    """A service's link is slow. Its callers wait for all of the delay, and it sees little of it."""
    usual = stage.system.usual_latency
    options = (
        _Option(Culprit("service", service), "delay", np.array([service]), 3 * usual[service], 1.0)
        for service in stage.suspects()
        if service != 0 and 3 * usual[service] < 1
    )
    return _strike(stage, "latency", options)


def load_surge(stage: Stage) -> Incident:
    """Nothing is broken, so the answer is the entry at which the traffic arrives."""
    return _strike(stage, "latency", _on_services([0], "surge", 0.5, 5))


def noisy_neighbour(stage: Stage) -> Incident:
    """A pod of another application, without a CPU limit, starves those on its node."""
    options = (
        _Option(Culprit("service", service), "burst", stage.system.pods(service)[:1], 0.4, 0.8)
        for service in stage.bystanders()
        if stage.system.node_of[stage.system.pods(service)[0]] in _nodes_in_use(stage.system)
    )
    return _strike(stage, "latency", options)


def busy_node(stage: Stage) -> Incident:
    """Something outside the pods eats a node's CPU."""
    nodes = stage.rng.permutation(_nodes_in_use(stage.system)).tolist()
    options = (_Option(Culprit("node", node), "steal", np.array([node]), 0.4, 0.8) for node in nodes)
    return _strike(stage, "latency", options)


def _nodes_in_use(system: System) -> Indices:
    """The nodes that carry a fair share of the alerting entry's requests."""
    return np.unique(system.node_of[system.reach(0)[system.service_of] > 0.1])


def bad_replica(stage: Stage) -> Incident:
    """One pod of three or more is short of CPU."""
    replicated = (service for service in stage.suspects() if stage.system.replicas[service] >= 3)
    return _strike(stage, "latency", _hogs(stage, replicated, pods=1))


def slow_leak(stage: Stage) -> Incident:
    """After a rollout, memory grows for a third of the window, and garbage collection with it."""
    onset = stage.rows - round(stage.rows * stage.rng.uniform(0.25, 0.4))
    incident = cpu(stage)
    [collector], [culprit] = incident.faults, incident.culprits
    filled = np.maximum(np.arange(stage.rows) - onset + 1, 0) / (stage.rows - onset)
    # Collections get more frequent as the free heap shrinks. The alert has held for the last rows.
    effort = np.minimum(filled / (2 - filled) / 0.85, 1)
    faults = (
        Fault("leak", collector.where, filled * stage.rng.uniform(0.5, 1.0)),
        Fault("hog", collector.where, effort * collector.strength[-1]),
    )
    return Incident(stage.system, "latency", onset, (replace(culprit, change="rollout"),), faults)


def crash(stage: Stage) -> Incident:
    """All pods of a service die, and its series end."""
    behind_entry = (service for service in stage.suspects() if service != 0)
    return _strike(stage, "errors", _on_services(behind_entry, "down", 1, 1))


def louder_unrelated(stage: Stage) -> Incident:
    """At about the same time, a service that the alert does not depend on is far worse off."""
    incident = _plain(stage)
    shift = round((stage.rows - stage.onset) * stage.rng.uniform(-0.5, 0.3))
    elsewhere = replace(stage, onset=stage.onset + shift)
    for other in stage.bystanders():
        noise = (
            elsewhere.fault("hog", stage.system.pods(other), 0.4),
            elsewhere.fault("slow", np.array([other]), 100),
            elsewhere.fault("fail", np.array([other]), 0.8),
        )
        # Shared nodes and back ends could make it a second cause.
        if _rise(stage, incident.signal, noise)[-1] < ALERT_RISE[incident.signal][0] / 10:
            return replace(incident, faults=incident.faults + noise)
    raise OutOfReach


def late_alert(stage: Stage) -> Incident:
    """The alert rule waits 15 minutes before it fires."""
    onset = stage.rows - int(np.ceil(stage.rng.uniform(960, 1080) / stage.step))
    if onset < 10:
        raise ValueError("late_alert needs a window of 18 minutes and 10 rows; raise rows or step")
    return _plain(replace(stage, onset=onset))


def short_window(stage: Stage) -> Incident:
    """The incident fills most of the window."""
    return _plain(replace(stage, onset=round(stage.rows * stage.rng.uniform(0.25, 0.4))))


def two_causes(stage: Stage) -> Incident:
    """Two services, neither of which depends on the other, each slow the entry enough for an alert."""
    first = _strike(stage, "latency", _hogs(stage, (s for s in stage.suspects() if s != 0)))
    one, system = first.culprits[0].index, stage.system
    apart = (s for s in stage.suspects() if not system.reach(one)[s] and not system.reach(s)[one])
    later = replace(stage, onset=stage.onset + round((stage.rows - stage.onset) * stage.rng.uniform(0, 0.3)))
    second = _strike(later, "latency", _on_services(apart, "slow", 2, 40))
    return replace(first, culprits=first.culprits + second.culprits, faults=first.faults + second.faults)


def _plain(stage: Stage) -> Incident:
    """A fault of CPU, errors or mere slowness, with no change event to give it away."""
    services = stage.suspects()
    match stage.rng.integers(3):
        case 0:
            return _strike(stage, "latency", _hogs(stage, services))
        case 1:
            return _strike(stage, "errors", _on_services(services, "fail", 0.03, 0.8))
        case _:
            return _strike(stage, "latency", _on_services(services, "slow", 2, 40))


SCENARIOS: dict[str, Callable[[Stage], Incident]] = {
    scenario.__name__: scenario
    for scenario in (
        cpu,
        errors,
        loud_victim,
        network_delay,
        load_surge,
        noisy_neighbour,
        busy_node,
        bad_replica,
        slow_leak,
        crash,
        louder_unrelated,
        late_alert,
        short_window,
        two_causes,
        healthy,
    )
}
