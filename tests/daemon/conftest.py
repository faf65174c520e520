"""A service on a clock that the test moves, with no timers: the test runs each job itself."""

import json
import os
from dataclasses import dataclass

import pytest
from fastapi.testclient import TestClient

from benchmarks.daemon_rig import Clock, Fleet
from connectors.errors import SourceError
from connectors.sources import Sources
from rca_agent.config import Config
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.service import Service
from tests.daemon.shop import Night


@dataclass
class Source(Fleet):
    down: bool = False

    def fetch(self, start, end, step):
        if self.down:
            raise SourceError("Prometheus is unreachable.")
        return super().fetch(start, end, step)


class Rig:
    def __init__(self, folder):
        self.folder, self.clock, self.source, self.service = folder, Clock(), Source(), None

    def config(self, **settings):
        others = {
            key: settings.pop(key) for key in ("analysis", "notifications", "topology") if key in settings
        }
        return Config(daemon={"data_dir": self.folder, "window": "1h", **settings}, **others)

    def start(self, **settings):
        """Also a restart."""
        if self.service:
            self.service.close()
        self.service = Service(self.config(**settings), Sources([("fleet", self.source)]), self.clock)
        self.store = self.service.store
        return self

    def client(self, **options):
        return TestClient(create_app(self.service), "http://localhost", follow_redirects=False, **options)

    def send(self, *alerts, **fields):
        """The ids of the incidents that the alerts went to."""
        body = json.dumps({"alerts": alerts, **fields}).encode()
        return self.service.receive(parse_webhook(body, self.clock())).incidents

    def fault(self, ago, lasts=1e9):
        self.source.faults = [*self.source.faults, (self.clock.now - ago, self.clock.now - ago + lasts)]

    def work(self, after=0):
        self.clock.now += after
        self.service.collect()
        while self.service.respond():
            pass


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.delenv("RCA_AGENT_TOKEN", raising=False)
    rig = Rig(tmp_path / "data").start()
    yield rig
    rig.service.close()


@pytest.fixture
def night(rig):
    return Night(rig)


@pytest.fixture
def examples():
    """Of each property test; set EXAMPLES for a longer search."""
    return int(os.environ.get("EXAMPLES", 100))
