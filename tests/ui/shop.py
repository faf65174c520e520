"""The daemon in this process, on a made-up shop and a clock that the test moves. The test runs each job."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import requests
import uvicorn

from benchmarks.daemon_rig import Clock, alert
from connectors.context import Context, Gap, Placement
from connectors.errors import SourceError
from connectors.protocol import Batch
from connectors.replay import between
from connectors.sources import Sources
from rca_agent.config import Config
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.service import Service

START = Clock().now
TIMES = np.arange(START - 4 * 3600, START + 2 * 3600, 15)
ROLLOUT = START - 2 * 3600  # every pod is replaced, and `legacy` goes for good
CALLS = (("frontend", "checkout"), ("checkout", "payments"), ("catalog", "search"))
SERVICES = ("payments", "checkout", "frontend", "search", "catalog", "mailer", "legacy")  # callees first
OWN_TIME = 0.1 / 3  # of each service, to which its callees' add: `frontend` takes 100 ms


@dataclass
class Shop:
    """During a fault a service burns CPU, and it and its callers are half a second slower."""

    faults: list = field(default_factory=list)  # (service, start, end)
    calls: tuple = CALLS
    node_busy_since: float = np.inf
    kept_since: float = 0
    down: bool = False
    blips: list = field(default_factory=list)  # (service, time) of one sample of tenfold traffic
    unreadable: str | None = None  # a metric whose query fails

    def step(self):
        return 15.0

    def fetch(self, start, end, step):
        if self.down:
            raise SourceError("cannot reach the shop's Prometheus. Run `rca-agent check`.")
        frame, gaps = self._frame().loc[self.kept_since :], ()
        if self.unreadable:
            frame = frame.drop(columns=frame.filter(like=self.unreadable).columns)
            gaps = (Gap(start, end, "its query ran out of memory.", (self.unreadable,)),)
        placement = (Placement("frontend", "frontend-new-0", "node-1"),)
        return between(Batch(frame, Context(calls=self.calls, placement=placement, gaps=gaps)), start, end)

    def _frame(self):
        random, columns, delay = np.random.default_rng(1), {}, {}

        def noise(size):
            return size * random.uniform(-1, 1, len(TIMES))

        for service in SERVICES:
            faulty = sum(
                (start <= TIMES) & (end > TIMES) for name, start, end in self.faults if name == service
            )
            waited = sum(delay[callee] for caller, callee in CALLS if caller == service)
            delay[service] = OWN_TIME + noise(0.005) + 0.5 * faulty + waited
            for version, alive in (("old", TIMES < ROLLOUT), ("new", TIMES >= ROLLOUT)):
                for pod in range(2 if service == "checkout" else 1):
                    labels = f'{{namespace="shop",pod="{service}-{version}-{pod}",service="{service}"}}'
                    signals = {
                        "latency_seconds": delay[service] + noise(0.001),
                        "error_ratio": 0.01 + noise(0.002),
                        "cpu_cores": 0.3 + noise(0.02) + 1.5 * faulty,
                    }
                    if self.blips:
                        blip = np.isin(TIMES, [time for name, time in self.blips if name == service])
                        signals["requests_per_second"] = 20 + noise(0.5) + 180 * blip
                    if (service, version) != ("legacy", "new"):
                        columns |= {name + labels: np.where(alive, v, np.nan) for name, v in signals.items()}
        columns['node_cpu_ratio{node="node-1"}'] = 0.2 + noise(0.01) + 0.6 * (self.node_busy_since <= TIMES)
        return pd.DataFrame(columns, TIMES)


class Daemon:
    def __init__(self, folder, url):
        self.folder, self.url, self.clock, self.shop, self.service = folder, url, Clock(), Shop(), None

    def start(self, sources=None, keep_window=True, **daemon):
        """Also a restart."""
        if self.service:
            self.service.close()
        if not keep_window:
            Path(self.folder, "window.db").unlink()
        config = Config(daemon={"data_dir": self.folder, "window": "1h", **daemon})
        self.service = Service(config, sources or Sources([("shop", self.shop)]), self.clock)
        self.app = create_app(self.service)
        return self

    def fault(self, service, ago, lasts=np.inf):
        self.shop.faults.append((service, self.clock.now - ago, self.clock.now - ago + lasts))

    def fire(self, service, start=None, end=None, name="HighLatency", annotations=None, **labels):
        """The id of its incident. Its fingerprint is the service's name."""
        sent = alert(
            start or self.clock.now, end, name, **{"namespace": "shop", "service": service, **labels}
        )
        sent |= {"fingerprint": service, "annotations": annotations or {}}
        headers = {"Authorization": f"Bearer {self.service.tokens.get('full')}"}
        answer = requests.post(f"{self.url}/api/v1/alerts", json={"alerts": [sent]}, headers=headers)
        return answer.json()["incidents"][0]

    def work(self, after=0):
        self.clock.now += after
        self.service.collect()
        while self.service.respond():
            pass


@contextmanager
def serving(folder):
    async def app(scope, receive, send):
        await daemon.app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        daemon = Daemon(folder, f"http://127.0.0.1:{listener.getsockname()[1]}").start()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        daemon.stop = lambda: (setattr(server, "should_exit", True), thread.join())
        try:
            yield daemon
        finally:
            daemon.stop()
            daemon.service.close()
