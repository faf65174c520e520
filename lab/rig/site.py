"""Where a stack runs: it starts programs on named hosts, lists them for Prometheus, and stops them all."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from lab.process import Server, as_nobody
from lab.programs import find
from lab.rig.logs import Logs
from lab.rig.sandbox import SCRATCH, ip_of

T = TypeVar("T")

TARGETS = SCRATCH / "targets"  # for Prometheus's file discovery, one file a job
LOGS = SCRATCH / "logs"  # one file a program, named by its address


class Site(ExitStack):
    def __init__(self, logs: bool = False) -> None:
        """With `logs`, the Flask applications write a line for each request, and their tracebacks."""
        super().__init__()
        self._request_logs = logs
        self.logs = Logs()
        self.logs.follow(f"{LOGS}/*:*.log", lambda file: {"instance": file.stem})
        # What a recording keeps beside the metrics, by file name.
        self.journals: dict[str, Sequence[object]] = {"logs": self.logs.lines}
        self.prometheus = "prometheus"  # the program
        self.scrape_configs: list[dict[str, Any]] = []  # of jobs that find their own targets
        self.targets: dict[str, list[str]] = {}  # by job
        self.loop = asyncio.new_event_loop()  # for traffic, links and the webhook's receiver
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def start(
        self,
        address: str,
        program: str,
        *arguments: object,
        environment: Mapping[str, str] = {},
        unprivileged: bool = False,
    ) -> Server:
        """Start a program, and return once `address` accepts connections. Databases need `unprivileged`."""
        ip_of(address.partition(":")[0])
        command = [*(as_nobody() if unprivileged else ()), find(program), *map(str, arguments)]
        log = LOGS / f"{address}.log"
        return self.enter_context(Server(command, address, None, log, {**os.environ, **environment}))

    def start_app(self, address: str, module: str, **settings: object) -> Server:
        """Start one of `lab.apps`."""
        host, port = address.split(":")
        settings = {"ip": ip_of(host), "port": int(port), "logs": self._request_logs, **settings}
        environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "SETTINGS": json.dumps(settings)}
        return self.start(address, sys.executable, "-m", f"lab.apps.{module}", environment=environment)

    def start_exporter(
        self, job: str, port: int, program: str, *arguments: object, environment: Mapping[str, str] = {}
    ) -> None:
        """Start an exporter on the host that has the job's name, and scrape it."""
        listen = f"--web.listen-address={ip_of(job)}:{port}"
        self.start(f"{job}:{port}", program, listen, *arguments, environment=environment)
        self.scrape(job, [f"{job}:{port}"])

    def scrape(self, job: str, addresses: Sequence[str]) -> None:
        """Replace a job's scrape targets."""
        self.targets[job] = list(addresses)
        draft = write(TARGETS / f"{job}.draft", json.dumps([{"targets": self.targets[job]}]))
        draft.replace(draft.with_suffix(".json"))


def write(path: Path | str, text: str) -> Path:
    """Write a file. A relative path is taken from the sandbox's scratch folder."""
    path = SCRATCH / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
