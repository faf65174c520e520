"""A small system with branches, in which any service can fail, and a pager that hears of it."""

import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.daemon_rig import alert, noise
from connectors.context import Context
from connectors.errors import SourceError
from connectors.protocol import Batch
from rca_agent.daemon.answers.analyzer import Analyzer
from rca_agent.daemon.incident import utc
from rca_agent.report.model import Cause, Evidence, Report

CALLS = (("web", "checkout"), ("checkout", "payments"), ("web", "catalog"), ("catalog", "db"))
SERVICES = ("payments", "db", "auth", "checkout", "catalog", "web")  # callees first
FOREVER = 9e99


@dataclass
class Shop:
    """A fault is "cpu" or "memory", which slow a service and its callers; "errors"; "dead"; or "hung"."""

    faults: list = field(default_factory=list)  # (service, kind, start, end)
    mapped: bool = True
    first: float = 0  # the source holds samples from then
    last: float = FOREVER  # and until then
    down: bool = False

    def step(self):
        return 15.0

    def fetch(self, start, end, step):
        if self.down:
            raise SourceError("Prometheus is unreachable.")
        times = np.arange(np.ceil(max(start, self.first) / step), min(end, self.last) // step + 1) * step
        columns, delay, failing = {}, {}, {}
        for service in SERVICES:
            callees = [callee for caller, callee in CALLS if caller == service]
            cpu, memory, dead = (self._during(service, kind, times) for kind in ("cpu", "memory", "dead"))
            dead = dead + (hung := self._during(service, "hung", times))
            delay[service] = 0.01 * noise(f"{service} delay", times) + 0.5 * (cpu + memory + hung)
            delay[service] += 0.8 * sum(delay[callee] for callee in callees)
            failing[service] = 0.002 * noise(f"{service} errors", times) + 0.4 * dead
            failing[service] += 0.3 * self._during(service, "errors", times)
            failing[service] += 0.8 * sum(failing[callee] for callee in callees)
            labels = f'{{namespace="shop",service="{service}"}}'
            for metric, values in {
                "latency_seconds": 0.1 + delay[service],
                "error_ratio": failing[service],
                "cpu_cores": 0.2 + 0.02 * noise(f"{service} cpu", times) + cpu,
                "memory_bytes": 1e8 + 1e6 * noise(f"{service} memory", times) + 4e8 * memory,
            }.items():
                columns[metric + labels] = np.where(dead, np.nan, values)
            columns["up" + labels] = 1.0 - dead
        return Batch(pd.DataFrame(columns, times), Context(calls=CALLS if self.mapped else ()))

    def _during(self, service, kind, times):
        spans = [(start, end) for *what, start, end in self.faults if what == [service, kind]]
        return sum(((times >= start) & (times < end) for start, end in spans), np.zeros(len(times)))


def dictate(monkeypatch, began):
    """Answers in the ranker's place. By the service of the alert: its cause, if any, and then the victims."""
    answers, onset = {}, utc(began)

    def moved(entity):
        return Evidence(f"{entity}_cpu", entity, "cpu", "rose", 1, 2, "cores", 9, onset)

    def analyze(_, question, *__):
        names = answers[question.batch.context.scope["service"]].split()
        if not names:
            return Report("no_anomaly", utc(question.at), question.target)
        cause = Cause(names[0], f"{names[0]}_cpu", 0.95, [], [moved(names[0])])
        return Report(
            "cause_found", utc(question.at), question.target, onset, [cause], list(map(moved, names[1:]))
        )

    monkeypatch.setattr(Analyzer, "analyze", analyze)
    return answers


class Night:
    """Times are seconds from its start."""

    def __init__(self, rig):
        self.rig, self.shop, self.zero, self._firing = rig, Shop(), rig.clock.now, {}
        rig.source = self.shop
        self.restart()

    def restart(self, **settings):
        self.rig.start(notifications={"webhook": {"url": "http://127.0.0.1:9/"}}, **settings)  # never sent
        return self

    def map(self, known):
        self.shop.mapped = known
        return self

    @property
    def store(self):
        return self.rig.store

    def fault(self, service, kind, start, end=FOREVER):
        self.shop.faults.append((service, kind, self.zero + start, self.zero + end))

    def until(self, time):
        """In steps that grow, since little happens long after the last event."""
        step = 15
        while (left := self.zero + time - self.rig.clock.now) > 0:
            self.rig.work(after=min(step, left))
            step *= 2
        return self

    def fire(self, name, service=None, start=None, **labels):
        """Returns the id that the sender is given."""
        labels = {"namespace": "shop", **({"service": service} if service else {}), **labels}
        began = self.rig.clock.now if start is None else self.zero + start
        self._firing[name, service] = began, labels
        (id,) = self.rig.send(alert(began, None, name, **labels))
        self.rig.work()
        return id

    def resolve(self, name, service=None, ahead=0):
        began, labels = self._firing.pop((name, service))
        self.rig.send(alert(began, self.rig.clock.now + ahead, name, **labels))

    def causes(self):
        """Of each incident, oldest first."""
        incidents = self.store.incidents()[::-1]
        return [one.report.top_cause and one.report.top_cause.entity for one in incidents]

    def messages(self):
        with self.store.database.read() as db:
            return [
                json.loads(row[0]) for row in db.execute("SELECT body FROM notification_outbox ORDER BY id")
            ]

    def told(self):
        return [(message["event"], message["cause"]) for message in self.messages()]
