"""How a fleet responds to traffic and faults. Arrays are [service, pod or node; row].

Requests take milliseconds and rows seconds, so each row is a steady state: load flows down the calls,
pods and nodes queue, and latency and failures flow back up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from benchmarks.simulator.system import System
from benchmarks.simulator.weather import Weather
from connectors.arrays import Floats, Indices

Knob = Literal[
    "surge",  # of an entry: further traffic, as a share of the usual
    "slow",  # of a service: further time per request, as a share of the usual
    "fail",  # of a service: share of requests that fail
    "delay",  # of a service: seconds on its network link
    "down",  # of a service: 1 while no pod runs
    "hog",  # of a pod: CPU taken from its requests, as a share of its limit
    "burst",  # of a pod without a limit: CPU taken from its node, as a share of the node
    "leak",  # of a pod: further memory, as a share of the usual
    "steal",  # of a node: CPU taken by something outside the pods, as a share of the node
]

RUN_QUEUE = 30
POOL_WORKERS, POOL_QUEUE = 40, 240
IDLE_CPU = 0.15  # share of a pod's usual CPU that does not depend on load
SYSTEM_CPU = 0.15  # share of a node's usual CPU that is not its pods'
DELAY_SEEN_INSIDE = 0.15  # a server's own timer covers little of the time on the wire


@dataclass(frozen=True)
class Fault:
    knob: Knob
    where: Indices
    strength: Floats  # by row


@dataclass(frozen=True)
class State:
    load: Floats
    latency: Floats
    errors: Floats
    down: Floats
    cpu: Floats
    memory: Floats
    node_cpu: Floats
    node_memory: Floats


def respond(system: System, weather: Weather, faults: Sequence[Fault]) -> State:
    """Failures cause retries, which add load; one round of that is followed."""
    errors = _settle(system, weather, faults, np.zeros_like(weather.demand)).errors
    return _settle(system, weather, faults, errors)


def _settle(system: System, weather: Weather, faults: Sequence[Fault], retried: Floats) -> State:
    def turned(knob: Knob, count: int = len(system.depth)) -> Floats:
        active = [fault for fault in faults if fault.knob == knob]
        total = np.zeros((count, weather.daily.shape[1] if active else 1))
        for fault in active:
            total[fault.where] += fault.strength
        return total

    pods, nodes = len(system.service_of), len(system.node_use)
    on_node, in_service = _members(system.node_of), _members(system.service_of)
    down = turned("down")
    running = 1 - down[system.service_of]
    attempts = 1 + system.retries[:, None] * retried

    load = system.arrivals[:, None] * weather.daily * (1 + turned("surge")) * weather.demand
    for tier in system.tiers[1:]:
        load[tier] = system.calls[:, tier].T @ (load * (1 - down)) * weather.demand[tier] * attempts[tier]
    busy = load / system.usual_load[:, None]

    work = (IDLE_CPU + (1 - IDLE_CPU) * busy)[system.service_of] * weather.cpu
    pod_use = system.cpu_use[:, None] * work + turned("hog", pods)
    cores = on_node @ (system.cpu_use * system.cpu_limit) / (1 - SYSTEM_CPU) / system.node_use
    cpu = np.minimum(pod_use, 1) * system.cpu_limit[:, None] * running
    cpu += turned("burst", pods) * cores[system.node_of, None]
    outside_pods = SYSTEM_CPU * system.node_use[:, None] * weather.system_cpu + turned("steal", nodes)
    node_use = on_node @ cpu / cores[:, None] + outside_pods
    cpu /= np.maximum(node_use, 1)[system.node_of]

    contention = 1 + queue_length(node_use, RUN_QUEUE) / 4
    slowdown = (1 + queue_length(pod_use, RUN_QUEUE)) * contention[system.node_of]
    own_time = system.service_time[:, None] * weather.effort * (1 + turned("slow"))
    own_time *= in_service @ slowdown / system.replicas[:, None]
    shed = in_service @ (1 - 1 / np.maximum(pod_use, 1)) / system.replicas[:, None]
    own_errors = np.minimum(weather.failures + shed + turned("fail") + down, 1)
    # Worker pools are scaled with the time of day, but not with sudden changes.
    latency, errors = _answer(
        system, own_time, own_errors, turned("delay"), down, attempts, busy / weather.daily
    )

    in_flight = (busy * latency / system.usual_latency[:, None])[system.service_of]
    memory = system.memory[:, None] * (weather.heap + 0.005 * in_flight + turned("leak", pods)) * running
    installed = 2.5 * (on_node @ system.memory)
    node_memory = np.minimum(0.1 + on_node @ memory / installed[:, None], 1)
    down = np.broadcast_to(down, load.shape)
    return State(load, latency, errors, down, cpu, memory, np.minimum(node_use, 1), node_memory)


def _answer(
    system: System,
    own_time: Floats,
    own_errors: Floats,
    delay: Floats,
    down: Floats,
    attempts: Floats,
    busy: Floats,
) -> tuple[Floats, Floats]:
    """Each service's latency and error ratio, from the deepest callees up."""
    latency, errors, waited, passed_on = (np.zeros_like(own_time) for _ in range(4))
    for tier in reversed(system.tiers):
        calls, usual = system.calls[tier], system.usual_latency[tier, None]
        held = own_time[tier] + calls @ waited
        pool_use = system.pool_use[tier, None] * busy[tier] * held / usual
        served = held * (1 + queue_length(pool_use, POOL_QUEUE) / POOL_WORKERS)
        latency[tier] = served + DELAY_SEEN_INSIDE * delay[tier]
        errors[tier] = 1 - (1 - own_errors[tier]) * np.exp(-(calls @ passed_on))

        # Response times are exponential, and callers give up after a timeout.
        round_trip = served + delay[tier]
        in_time = 1 - np.exp(-np.maximum(2, 30 * usual) / round_trip)
        waited[tier] = round_trip * in_time * attempts[tier] * (1 - down[tier])
        failed = 1 - (1 - errors[tier]) * in_time
        # Half of the failures would happen again on every retry.
        passed_on[tier] = failed * (1 + failed ** system.retries[tier, None]) / 2
    return latency, errors


def queue_length(use: Floats, room: int) -> Floats:
    """The mean number of jobs in an M/M/1 queue with `room` places, which stays finite in overload."""
    use = np.where(np.abs(use - 1) < 1e-4, 1 - 1e-4, np.clip(use, 0, 10))
    return use / (1 - use) + (room + 1) * (1 - 1 / (1 - use ** (room + 1)))


def _members(group_of: Indices) -> sparse.csr_array:
    """[group, member], to sum over the members of each group."""
    return sparse.csr_array((np.ones(len(group_of)), (group_of, np.arange(len(group_of)))))
