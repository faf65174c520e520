"""Seeded histories of alerts, repeats, replicas, kills, reloads and clock jumps, checked against a model.

`EXAMPLES=3000 pytest tests/daemon/test_histories.py` runs more of them.
"""

import json
import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from benchmarks.daemon_rig import alert
from connectors.context import Context
from connectors.protocol import Batch
from connectors.sources import Sources
from rca_agent.config import Config
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.notifications import Notifier
from rca_agent.daemon.notifications.channels.base import DeliveryError
from rca_agent.daemon.notifications.channels.webhook import Webhook
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.database import Database
from tests.daemon.shop import dictate

START = 1_800_000_000
CAUSES = {"web": "db", "catalog": "db", "checkout": "payments", "auth": ""}
STEPS = 30


class Killed(BaseException):
    """Like a signal, no handler of the daemon catches it."""


class Flat:
    def step(self):
        return 15.0

    def fetch(self, start, end, step):
        times = np.arange(np.ceil(start / step), end // step + 1) * step
        names = [f'latency_seconds{{service="{one}"}}' for one in CAUSES]
        return Batch(pd.DataFrame(np.ones((len(times), len(names))), times, names), Context())


@dataclass
class Word:
    """What a replica last said, and the daemon acknowledged."""

    start: float
    end: float | None = None


class History:
    def __init__(self, seed, folder):
        self.chance, self.folder = random.Random(seed), folder
        self.time, self.jump, self.words, self.over = START, 0, {}, []
        self.received, self.interrupted, self.is_reliable = [], Counter(), False
        self.accident = None  # so many transactions from now, and what happens then
        self.config = Config(
            daemon={"data_dir": folder, "window": "10m"},
            notifications={"webhook": {"url": "http://127.0.0.1:9/"}, "retry_after": 0.001},  # never sent
        )
        self.start()

    def start(self):
        offset = self.jump
        clocks = (lambda: self.time + self.jump), (lambda: self.time + offset)
        self.service = Service(self.config, Sources([("flat", Flat())]), *clocks)

    def play(self):
        actions = [self.speak] * 6 + [self.work] * 3 + [self.wait] * 3 + [self.send] * 2
        actions += [self.repeat, self.late_copy, self.reload, self.set_clock, self.plan_accident] * 2
        for _ in range(STEPS):
            try:
                self.chance.choice(actions)()
            except Killed:
                self.service.store.database.close()
                self.start()
            self.check_statuses()
        self.accident, self.is_reliable = None, True
        for seconds in (31, 61, 601, 601):
            self.time += seconds
            self.work()
            self.send()
        self.check_statuses()
        self.check_answers_and_messages()

    # What may happen

    def speak(self):
        key = self.chance.choice(list(CAUSES)), self.chance.choice("ab")
        self.time += 1
        word = self.words.get(key)
        if word and word.end is None:
            is_lost = self.chance.random() < 0.15  # its end, and it fires anew
            self.deliver(key, Word(self.time) if is_lost else Word(word.start, self.time))
        elif word and self.chance.random() < 0.3:  # Alertmanager had only lost sight of it
            self.deliver(key, Word(word.start))
        else:
            self.over += [(key, word)] if word else []
            self.deliver(key, Word(self.time))

    def repeat(self):
        if self.words:
            self.deliver(*self.chance.choice(list(self.words.items())))

    def late_copy(self):
        """Of the end of an earlier spell, from a second Alertmanager."""
        if self.over:
            self.post(*self.chance.choice(self.over))

    def deliver(self, key, word):
        self.post(key, word)
        self.words[key] = word

    def post(self, key, word):
        sent = alert(word.start, word.end, "HighLatency", service=key[0], prometheus_replica=key[1])
        accident, self.accident = self.accident, None  # Alertmanager would send it again
        self.service.receive(parse_webhook(json.dumps({"alerts": [sent]}).encode(), self.service.clock()))
        self.accident = accident

    def wait(self):
        self.time += self.chance.choice([5, 31, 50, 200, 700])

    def set_clock(self):
        self.jump = self.chance.choice([0, 0, -3600, 3600, -20, 20])

    def reload(self):
        self.service.reload(lambda: self.config)

    def work(self):
        while self.service.respond():
            pass
        self.service.tidy()

    def send(self):
        for _, sender in self.service.notifier._senders:
            while sender.send_next() == 0:
                pass

    def plan_accident(self):
        self.accident = [self.chance.randrange(12), self.chance.choice([self.kill, self.speak, self.reload])]
        self.work()

    def kill(self):
        raise Killed

    def between_transactions(self):
        if self.accident:
            self.accident[0] -= 1
            if self.accident[0] < 0:
                happen, self.accident = self.accident[1], None
                happen()

    def transmit(self, message):
        luck = 1 if self.is_reliable else self.chance.random()
        if luck < 0.1:
            raise DeliveryError("it answered 503.")
        self.received.append((message.id, json.loads(message.body)))
        if luck < 0.2 or (self.accident and self.accident[0] == 0 and self.accident[1] == self.kill):
            self.accident = None
            self.interrupted[message.id] += 1
            raise Killed

    # What must hold

    def incidents(self):
        return [self.service.store.incident(one.id) for one in self.service.store.incidents(limit=1000)]

    def check_statuses(self):
        with self.service.store.database.read() as db:
            rows = db.execute(
                """SELECT json_extract(labels, '$.service') AS service, ends_at, incidents.status
                   FROM alerts JOIN incidents ON incidents.id = incident"""
            ).fetchall()
        firing = {service for (service, _), word in self.words.items() if word.end is None}
        assert {row["service"] for row in rows} == {service for service, _ in self.words}
        assert {row["service"] for row in rows if row["ends_at"] is None} == firing
        assert all(row["status"] == "open" for row in rows if row["ends_at"] is None)

    def check_answers_and_messages(self):
        assert [(job.name, job.error) for job in self.service.jobs.all() if job.failures] == []
        with self.service.store.database.read() as db:
            queued = [row[0] for row in db.execute("SELECT id FROM notification_outbox")]
            assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        assert Counter(id for id, _ in self.received) == Counter(queued) + self.interrupted
        messages = list(dict(self.received).values())
        assert len({message["id"] for message in messages}) == len(messages)
        for message in messages:
            alerts = message["incident"]["alerts"]
            assert {CAUSES[one["labels"]["service"]] or None for one in alerts} == {message["cause"]}
            assert message["event"] != "resolved" or {one["status"] for one in alerts} == {"resolved"}
        last = {message["merged"] or message["incident"]["id"]: message for message in messages}
        for incident in self.incidents():
            assert all(
                one.verdict and (one.cause or "") == CAUSES[one.labels["service"]] for one in incident.alerts
            )
            assert (incident.status == "open") == any(one.status == "firing" for one in incident.alerts)
            told = last[incident.id]
            assert (told["incident"]["status"], told["cause"]) == (incident.status, incident.alerts[0].cause)


@pytest.fixture
def play(tmp_path, monkeypatch):
    current, write = [], Database.write

    @contextmanager
    def eventful(database):
        for history in current:
            history.between_transactions()
        with write(database) as db:
            yield db

    def play(seed):
        current.clear()
        current.append(history := History(seed, tmp_path / str(seed)))
        try:
            history.play()
        finally:
            history.service.close()
            for file in history.folder.iterdir():
                file.unlink()

    monkeypatch.delenv("RCA_AGENT_TOKEN", raising=False)
    monkeypatch.setattr(Database, "write", eventful)
    monkeypatch.setattr("rca_agent.daemon.window.longer_window._FACTORS", ())  # they would double the time
    monkeypatch.setattr(Notifier, "start", lambda _: None)  # the history sends, in its own thread
    monkeypatch.setattr(Webhook, "send", lambda _, message, __: current[0].transmit(message))
    dictate(monkeypatch, None).update(CAUSES)
    return play


def test_nothing_is_lost_resolved_too_early_or_told_twice(play, examples):
    for seed in range(examples):
        try:
            play(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
