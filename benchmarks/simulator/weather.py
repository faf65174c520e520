"""Everything that varies without a fault. Arrays are [service, pod or node; row]."""

from dataclasses import dataclass

import numpy as np

from benchmarks.simulator.system import System
from connectors.arrays import Floats

DAY = 86_400


@dataclass(frozen=True)
class Weather:
    """Factors around 1, but for `failures`, which is a share of requests."""

    daily: Floats  # one row, shared by all
    demand: Floats  # by service
    effort: Floats  # by service: time per request
    failures: Floats  # by service
    cpu: Floats  # by pod
    heap: Floats  # by pod
    system_cpu: Floats  # by node: work outside the pods


def calm_weather(system: System, daily: float, rows: int) -> Weather:
    ones = np.ones((len(system.depth), rows))
    return Weather(
        daily=np.full((1, rows), daily),
        demand=ones,
        effort=ones,
        failures=system.failure_rate[:, None] * ones,
        cpu=ones[system.service_of],
        heap=ones[system.service_of],
        system_cpu=np.ones((len(system.node_use), rows)),
    )


def draw_weather(system: System, rows: int, step: float, rng: np.random.Generator) -> Weather:
    services, pods, nodes = len(system.depth), len(system.service_of), len(system.node_use)
    seconds = np.arange(rows) * step

    def wander(count: int, low: float, high: float, memory_seconds: float) -> Floats:
        spread = rng.uniform(low, high, (count, 1))
        return np.exp(spread * _skewed_noise(count, rows, np.exp(-step / memory_seconds), rng))

    def cycles(low: float, high: float) -> Floats:
        """How far each pod is through a period of its own, from 0 to 1."""
        return (seconds / rng.uniform(low, high, (pods, 1)) + rng.random((pods, 1))) % 1

    demand = wander(services, 0.02, 0.05, 30)
    entries = system.tiers[0]
    demand[entries] *= wander(len(entries), 0.02, 0.04, 180) * wander(1, 0.01, 0.02, 600)
    hiccups = 1 + (rng.random((services, rows)) < 0.002) * rng.exponential(0.5, (services, 1))
    requests = np.maximum(system.usual_load[:, None] * step, 1)
    failures = rng.poisson(requests * system.failure_rate[:, None] * wander(services, 0.2, 0.4, 30))
    periodic_jobs = (rng.random((pods, 1)) < 0.05) * (cycles(300, 1200) < 0.05)
    return Weather(
        daily=1 + 0.2 * np.sin(2 * np.pi * (seconds[None] / DAY + rng.random())),
        demand=demand,
        effort=wander(services, 0.04, 0.10, 20) * hiccups,
        failures=np.minimum(failures / requests, 1),
        cpu=wander(pods, 0.02, 0.06, 15) * (1 + 0.3 * periodic_jobs),
        heap=wander(pods, 0.002, 0.01, 900) + rng.uniform(0, 0.06, (pods, 1)) * cycles(60, 600),
        system_cpu=wander(nodes, 0.1, 0.2, 30),
    )


def _skewed_noise(count: int, rows: int, persistence: float, rng: np.random.Generator) -> Floats:
    """An autoregression with unit variance and exponential shocks."""
    noise = rng.standard_exponential((rows, count), dtype=np.float32) - 1
    noise[1:] *= np.sqrt(1 - persistence**2)
    for row in range(1, rows):
        noise[row] += persistence * noise[row - 1]
    return np.ascontiguousarray(noise.T)
