"""A small system whose series a test sets one by one. Delay and failure pass to the callers."""

import numpy as np
import pandas as pd

from tests.ranking.shop import CALLS, END, SERVICES, ask, column

ROWS, STEP = 240, 15
BAD = np.arange(ROWS) >= ROWS - 16
ONSET = END - STEP * (int(BAD.sum()) - 1)
CLIMB = np.minimum(np.linspace(0.3, 1.05, ROWS), 1)  # reaches 1 at the onset
USUAL = {"latency_seconds": 0.02, "error_ratio": 0.001, "requests_per_second": 50, "cpu_cores": 0.2}
_EXACT = ("up", "ready", "max", "limit", "expiry", "in_use", "free", "used")


class System:
    def __init__(self, seed=0, calls=CALLS, services=SERVICES):
        self.random, self.calls, self.context = np.random.default_rng(seed), list(calls), {}
        self.frame = pd.DataFrame(index=END - STEP * np.arange(ROWS)[::-1])
        self.target = column("latency_seconds", "web")
        for service in services:
            for metric, level in USUAL.items():
                self.frame[column(metric, service)] = self.noisy(level)

    def noisy(self, level):
        return level * self.random.uniform(0.98, 1.02, ROWS)

    def set(self, service, **series):
        for metric, level in series.items():
            is_exact = any(word in metric for word in _EXACT)
            self.frame[column(metric, service)] = level if is_exact else self.noisy(level)
            if metric in ("latency_seconds", "error_ratio"):
                self.target = column(metric, "web")
                self.pass_on(service, metric, level - USUAL[metric])
        return self

    def pass_on(self, callee, metric, added):
        for caller in (caller for caller, one in self.calls if one == callee):
            self.frame[column(metric, caller)] += self.noisy(0.9 * added)
            self.pass_on(caller, metric, 0.9 * added)
        return self

    def with_replicas(self, slow):
        """Three services that web calls, each with a pod on six nodes in three zones."""
        services = ("cart", "search", "pay")
        self.calls = [("web", service) for service in services]
        self.frame = self.frame[[column(metric, "web") for metric in USUAL]].copy()
        self.context = {"placement": [], "zones": {f"node-{i}": f"zone-{i // 2}" for i in range(6)}}
        for service in services:
            for node in range(6):
                pod, added = f"{service}-{node}", 0.6 * BAD * slow(service, node)
                self.context["placement"].append({"entity": service, "pod": pod, "node": f"node-{node}"})
                self.frame[column("latency_seconds", service, pod=pod)] = self.noisy(0.02 + added)
                self.frame[self.target] += added / 6
        return self

    def ask(self, context=None, about=""):
        """`about` is a series, or None for "what broke?"."""
        target = self.target if about == "" else about
        return ask(self.frame, target, topology=self.calls, context=self.context | (context or {}))
