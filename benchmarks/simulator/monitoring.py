"""What monitoring makes of a fleet: names, scraped series, and the true graph between those series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from benchmarks.simulator.mechanics import State
from benchmarks.simulator.system import System
from connectors.arrays import Floats, Indices
from connectors.names import format_series
from rca_agent.discovery.graph import Edge

SCRAPE_INTERVAL = 15
SYLLABLES = [consonant + vowel for consonant in "bdfgklnrstvz" for vowel in "aeiou"]

# Field of State -> the metric's name, whose it is, and whether it is a rate over a counter.
METRICS = {
    "load": ("requests_per_second", "service", True),
    "latency": ("latency_seconds", "service", True),
    "errors": ("error_ratio", "service", True),
    "cpu": ("cpu_cores", "pod", True),
    "memory": ("memory_bytes", "pod", False),
    "node_cpu": ("cpu_utilization_ratio", "node", True),
    "node_memory": ("memory_utilization_ratio", "node", False),
}


@dataclass(frozen=True)
class Names:
    services: list[str]
    pods: list[str]
    nodes: list[str]
    service_of: Indices

    @cached_property
    def series(self) -> dict[str, list[str]]:
        """By field of State, the name of each of its series."""
        owners = zip(self.pods, self.service_of, strict=True)
        labels = {
            "service": [{"service": name} for name in self.services],
            "pod": [{"service": self.services[service], "pod": pod} for pod, service in owners],
            "node": [{"node": name} for name in self.nodes],
        }
        return {
            field: [format_series(metric, one) for one in labels[owner]]
            for field, (metric, owner, _) in METRICS.items()
        }


def draw_names(system: System, rng: np.random.Generator) -> Names:
    """Names that say nothing about role or position."""
    services, count = len(system.depth), len(system.depth) + len(system.node_use)
    shape = (len(SYLLABLES),) * 3
    digits = np.unravel_index(rng.choice(np.prod(shape), count, replace=False), shape)
    words = ["".join(SYLLABLES[digit] for digit in word) for word in zip(*digits, strict=True)]
    suffixes = rng.choice(16**5, len(system.service_of), replace=False)
    pods = [f"{words[owner]}-{end:05x}" for owner, end in zip(system.service_of, suffixes, strict=True)]
    return Names(words[:services], pods, words[services:], system.service_of)


def scrape(
    system: System, state: State, step: float, smoothing: int, gaps: float, rng: np.random.Generator
) -> dict[str, Floats]:
    """By field of State, the values as a range query returns them."""
    rows = state.load.shape[1]
    dead = {"service": state.down > 0, "pod": state.down[system.service_of] > 0}
    dead["node"] = np.zeros(state.node_cpu.shape, dtype=bool)
    lateness, missing = {}, {}
    for owner, ended in dead.items():
        # Each target is scraped at its own offset, and never quite on time.
        offset = rng.uniform(0.05, 0.95, (len(ended), 1)) + rng.uniform(-0.05, 0.05, ended.shape)
        lateness[owner] = offset * min(1, SCRAPE_INTERVAL / step)
        missing[owner] = ended | _outages(len(ended), rows, gaps, rng)

    scraped = {}
    for field, (_, owner, is_rate) in METRICS.items():
        values = getattr(state, field)
        values = values + lateness[owner] * (_delayed(values, 1) - values)
        if is_rate:
            values = sum(_delayed(values, lag) for lag in range(smoothing)) / smoothing
        scraped[field] = np.where(missing[owner], np.nan, values)
    return scraped


def _delayed(values: Floats, lag: int) -> Floats:
    return values[:, np.maximum(np.arange(values.shape[1]) - lag, 0)]


def _outages(targets: int, rows: int, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Failed scrapes, three in a row."""
    return np.repeat(rng.random((targets, rows // 3 + 1)) < share, 3, axis=1)[:, :rows]


def true_edges(system: System, names: Names) -> list[Edge]:
    """The direct effects at work on a good day. Timeouts, shedding and retries only matter in an incident."""
    callers, callees = system.calls.nonzero()
    pods, pooled = np.arange(len(system.service_of)), np.flatnonzero(system.pool_use)
    hosts, guests = np.unique([system.node_of, system.service_of], axis=1)
    effects = (
        ("load", callers, "load", callees),
        ("latency", callees, "latency", callers),
        ("errors", callees, "errors", callers),
        ("load", system.service_of, "cpu", pods),
        ("load", system.service_of, "memory", pods),
        ("load", pooled, "latency", pooled),
        ("latency", system.service_of, "memory", pods),
        ("cpu", pods, "latency", system.service_of),
        ("cpu", pods, "node_cpu", system.node_of),
        ("memory", pods, "node_memory", system.node_of),
        ("node_cpu", hosts, "latency", guests),
    )
    return [
        Edge(names.series[cause][source], names.series[effect][sink])
        for cause, sources, effect, sinks in effects
        for source, sink in zip(sources, sinks, strict=True)
    ]
