"""The daemon under faults: `kill -9`, a full disk, a Prometheus that misbehaves, and endless pod churn."""

import contextlib
import gc
import itertools
import os
import random
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import requests

from benchmarks.daemon_rig import (
    Clock,
    alert,
    churning_history,
    get,
    ongoing_history,
    post,
    proportional_bytes,
    proxy,
)
from benchmarks.measure import Row, main
from lab import servers
from lab.daemon import daemon
from lab.process import Server, wait_for
from rca_agent.config import load_config
from rca_agent.daemon.incident import Alert, Delivery, utc
from rca_agent.daemon.service import Service
from rca_agent.daemon.store import Store

# Each fault of the source, and words that the daemon's account of it must hold.
SOURCE_FAULTS = {
    "stopped": "reach",
    "hanging": "within",
    "500": "500",
    "login page": "login",
    "partial": "store is down",
}


def stored(folder: Path) -> tuple[bool, list[list[dict[str, str]]]]:
    """Whether the database is sound, and the labels of each incident's alerts."""
    with contextlib.closing(sqlite3.connect(folder / "rca-agent.db")) as db:
        sound = db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        sound &= not db.execute("PRAGMA foreign_key_check").fetchall()
    store = Store(folder)
    with contextlib.closing(store.database):
        ids = [incident.id for incident in store.incidents(limit=10**9)]
        return sound, [[one.labels for one in store.incident(id).alerts] for id in ids]


def killed(folder: Path, prometheus: str, kills: int) -> Row:
    """Like Alertmanager, senders repeat an alert until it is acknowledged. 50 alerts make one incident."""
    server, chance, start = daemon(folder, prometheus=prometheus), random.Random(0), time.time()
    acknowledged, done = set[str](), threading.Event()

    def send(numbers: Iterator[int]) -> None:
        for number in numbers:
            sent = alert(start, namespace="shop", cluster=f"c{number // 50}", number=str(number))
            while str(number) not in acknowledged:
                if done.wait(0.01):
                    return
                try:
                    if post(server, sent).ok:
                        acknowledged.add(str(number))
                except requests.RequestException:
                    done.wait(0.1)

    senders = [threading.Thread(target=send, args=(itertools.count(first, 2),)) for first in range(2)]
    for sender in senders:
        sender.start()
    try:
        for kill in range(kills):
            if kill % 5 == 4:
                server.launch()  # this one may die while it opens the store
            else:
                server.start()
            time.sleep(chance.uniform(0.1, 2))
            server.process.kill()
            server.process.wait()
    finally:
        done.set()
        for sender in senders:
            sender.join()
    with server:
        wait_for(lambda: get(server, "status")["queue"] == 0, "the queue to be worked off", 30 + 2 * kills)
    sound, incidents = stored(folder / "data")
    numbers = Counter(labels["number"] for alerts in incidents for labels in alerts)
    lost = len(acknowledged - numbers.keys())
    doubled = (
        numbers.total() - len(numbers) + len(incidents) - len({alerts[0]["cluster"] for alerts in incidents})
    )
    note = f"{len(acknowledged):,} acknowledged, {len(incidents)} incidents, store sound: {sound}"
    met = sound and bool(acknowledged) and lost + doubled == 0
    return Row(f"Daemon: {kills} kill -9", lost + doubled, "lost or doubled", goal="none", met=met, note=note)


def full_disk(folder: Path, prometheus: str) -> Row:
    """The data directory is a small tmpfs that only the daemon sees."""
    task, data = "Daemon: full disk", folder / "data"
    data.mkdir(parents=True)
    script = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(data)]
    if subprocess.run(["env", *wrapper, "true"], capture_output=True).returncode:
        return Row(task, None, note="needs Linux user namespaces")
    server = daemon(folder, prometheus=prometheus)
    server.command = [*wrapper, *server.command]
    with server:
        filler, start, answers = Path(f"/proc/{server.process.pid}/root{data}/filler"), time.time(), {}
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(16 * 2**20))
        for number in range(2000):
            answers[str(number)] = post(server, alert(start, number=str(number), text="x" * 2000)).status_code
            if list(answers.values())[-5:] == [503] * 5:
                break
        said = any("disk is full" in problem for problem in get(server, "status")["problems"])
        filler.unlink()
        answers["after"] = post(server, alert(start, number="after")).status_code
        wait_for(lambda: all(one["report"] for one in get(server, "incidents")["incidents"]), "the answers")
        wait_for(lambda: not get(server, "status")["problems"], "the problem to clear")
        ids = [one["id"] for one in get(server, "incidents")["incidents"]]
        kept = {one["labels"]["number"] for id in ids for one in get(server, f"incidents/{id}")["alerts"]}
    wrong = len(kept ^ {number for number, status in answers.items() if status == 200})
    met = said and not wrong and set(answers.values()) == {200, 503} and answers["after"] == 200
    note = f"statuses {dict(Counter(answers.values()))}; said that the disk is full: {said}"
    return Row(task, wrong, "lost alerts", goal="503, then recovery", met=met, note=note)


def bad_source(folder: Path, prometheus: Server) -> Iterator[Row]:
    """For each fault, the daemon says what is wrong, takes an alert, and answers it afterwards."""
    config = {"sources": [{"timeout": 2}], "daemon": {"refresh_interval": 1, "window": "30m"}}
    with (
        proxy(prometheus.url) as before,
        daemon(folder, prometheus=before.url, config=config) as server,
    ):
        wait_for(lambda: get(server, "status")["series"], "the first refresh")
        for fault, words in SOURCE_FAULTS.items():
            with (
                before.failing(fault),
                _stopped(prometheus) if fault == "stopped" else contextlib.nullcontext(),
            ):
                problems = wait_for(lambda: get(server, "status")["problems"], f"word of: {fault}")
                (id,) = post(server, alert(time.time(), None, fault, namespace="shop", cluster=fault)).json()[
                    "incidents"
                ]
                wait_for(
                    lambda id=id: any(map(get(server, f"incidents/{id}").get, ("error", "report"))),
                    "a first try",
                )
            ended = time.monotonic()
            wait_for(lambda: not get(server, "status")["problems"], f"recovery from: {fault}")
            wait_for(lambda id=id: not get(server, f"incidents/{id}")["error"], "the answer")
            causes = [cause["entity"] for cause in get(server, f"incidents/{id}")["report"]["causes"]]
            met = words in " ".join(problems) and causes[:1] == ["shop0"]
            task, goal = f"Daemon: recovery from Prometheus {fault}", "says so, recovers, names the cause"
            yield Row(task, time.monotonic() - ended, goal=goal, met=met, note=problems[0][:160])


@contextlib.contextmanager
def _stopped(server: Server) -> Iterator[None]:
    server.stop()
    try:
        yield
    finally:
        server.start()


def churn(folder: Path, cycles: int, workloads: int, window: int = 3600) -> Iterator[Row]:
    """A fast clock runs through a Prometheus's past. It holds a fault every half hour."""
    clock, sizes, data = Clock(time.time() // 30 * 30 - cycles * 30 - 600), [], folder / "data"
    faults = [(clock.now + start, clock.now + start + 300) for start in range(0, cycles * 30, 1800)]
    history = churning_history(workloads, clock.now - window, clock.now + cycles * 30, faults)
    settings = {"data_dir": data, "window": window, "retention": {"age": window}, "budget": {"cpus": 2}}
    with (
        servers.prometheus(folder / "prometheus", history=history) as prometheus,
        contextlib.closing(Service(load_config(None, prometheus.url, **settings), clock=clock)) as service,
    ):
        service.start()
        for cycle in range(cycles):
            clock.now += 30
            if cycle % 60 in (4, 10):
                start, end = utc(faults[cycle // 60][0] + 120), utc(clock.now) if cycle % 60 == 10 else None
                labels = {"alertname": "Slow", "namespace": "shop", "number": str(cycle // 60)}
                service.receive(Delivery([Alert("f", "resolved" if end else "firing", labels, start, end)]))
            for job in (service.collect, service.keep_warm, service.learn, service.respond, service.tidy):
                job()
            if cycle % 10 == 0:
                gc.collect()
                sizes.append(
                    (proportional_bytes(os.getpid()), sum(file.stat().st_size for file in data.iterdir()))
                )
        status = service.status()
    worked = not any(job.failures for job in status.jobs) and status.graph_age is not None
    for name, series in zip(("memory", "disk"), np.array(sizes).T / 1e6, strict=True):
        _, middle, _, last = (quarter.mean() for quarter in np.array_split(series, 4))
        note = f"mean of the last quarter; {middle:.2f} MB in the second; {status.series:,} series"
        met = bool(worked and last < 1.02 * middle + 0.1)
        yield Row(
            f"Daemon: {name} over {cycles:,} cycles of churn",
            last,
            "MB",
            goal="grows under 2%",
            met=met,
            note=note,
        )


def run(quick: bool) -> Iterator[Row]:
    """The daemon under faults."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        history = ongoing_history(pods=20, rows=100, ahead=120)
        with servers.prometheus(folder / "prometheus", history=history) as prometheus:
            yield from bad_source(folder / "source", prometheus)
            yield full_disk(folder / "disk", prometheus.url)
            yield killed(folder / "killed", prometheus.url, kills=5 if quick else 50)
        yield from churn(folder / "churn", *((600, 10) if quick else (2000, 50)))


if __name__ == "__main__":
    main(run)
