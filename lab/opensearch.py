"""A real OpenSearch, and a shipper that sends it the lines of log files."""

import json
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import requests

from lab.process import Server, as_nobody, free_address
from lab.programs import find
from lab.rig.events import repeating
from lab.servers import write_yaml


@contextmanager
def opensearch() -> Iterator[Server]:
    """Run OpenSearch from a copy, since it refuses root and another user may not reach the checkout."""
    installed = Path(find("opensearch")).resolve().parents[1]
    with tempfile.TemporaryDirectory() as scratch:
        home, address = Path(scratch), free_address()
        host, port = address.split(":")
        for part in ("bin", "lib", "modules", "agent", "config"):
            shutil.copytree(installed / part, home / part)
        unused = shutil.ignore_patterns("src.zip", "fonts")
        shutil.copytree(installed.parents[1] / "lib/jvm", home / "jdk", ignore=unused)
        (home / "plugins").mkdir()
        (home / "logs").mkdir()
        config = {
            "network.host": host,
            "http.port": port,
            "transport.port": free_address().split(":")[1],
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        write_yaml(home / "config/opensearch.yml", config)
        is_root = os.geteuid() == 0
        for path in (home, *home.rglob("*")) if is_root else ():
            shutil.chown(path, "nobody")
        environment = os.environ | {
            "OPENSEARCH_JAVA_HOME": str(home / "jdk"),
            "OPENSEARCH_JAVA_OPTS": "-Xms256m -Xmx256m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_TMPDIR": scratch,
        }
        command = [*(as_nobody() if is_root else ()), str(home / "bin/opensearch")]
        with Server(
            command, address, "/_cluster/health", home / "opensearch.log", environment, home
        ) as server:
            yield server


def index(server: Server, name: str, documents: Iterable[Mapping[str, Any]]) -> None:
    """Index documents, which are searchable once this returns."""
    if body := "".join(f'{{"create":{{}}}}\n{json.dumps(document)}\n' for document in documents):
        headers = {"Content-Type": "application/x-ndjson"}
        answer = requests.post(f"{server.url}/{name}/_bulk?refresh", body, headers=headers, timeout=120)
        if not answer.ok or answer.json()["errors"]:
            raise RuntimeError(f"OpenSearch refused documents: {answer.text[:1000]}")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


@contextmanager
def shipping(server: Server, service: str, files: Iterable[Path]) -> Iterator[None]:
    """Ship each line as one document, as is common for containers, so that tracebacks arrive in pieces."""
    with ExitStack() as opened:
        tails = [opened.enter_context(file.open(errors="replace")) for file in files]

        def documents(tail: Iterable[str]) -> Iterator[dict[str, object]]:
            written = time.time()
            for line in tail:
                with suppress(ValueError):  # a line without a time has that of the one before it
                    written = datetime.fromisoformat(line[:23]).timestamp()
                yield {"@timestamp": timestamp(written), "service.name": service, "message": line.rstrip()}

        def ship(stop: threading.Event) -> None:
            index(server, "logs-lab", chain.from_iterable(map(documents, tails)))
            stop.wait(1)

        with repeating(ship):
            yield
