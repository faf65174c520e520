"""The daemon's time to an answer, its restart, its memory and its idle CPU, beside those of a release."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests

from benchmarks.daemon_fleet import ROWS, STEP, Fleet, fleet
from benchmarks.daemon_rig import alert, cpu_seconds, get, post, proportional_bytes
from benchmarks.measure import Row, parser, show
from connectors.prometheus.discovery.planner import DEFAULT_DELAY
from lab.daemon import daemon
from lab.process import wait_for
from lab.servers import write_yaml

RELEASE = "df12a1b"
ROOT = Path(__file__).parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rca-agent-benchmarks"
SIZES = (20_000, 100_000)
DOWNTIME = 60  # seconds of samples that a restart misses

ANSWER, RESTART = "webhook to stored answer", "restart to a full answer"
MEMORY, IDLE = "peak memory with an alert during a relearn", "idle CPU of a refresh"
FIRST_START, LEARNING = "first start to a full window", "relearn"
# By task and size: how many times quicker than the release, or at most how many megabytes.
GOALS = {
    ANSWER: {20_000: 3, 100_000: 5},
    RESTART: {20_000: 10, 100_000: 20},
    MEMORY: {20_000: 700, 100_000: 1600},
    IDLE: {20_000: 1 / 1.5, 100_000: 1 / 1.5},
}

_TIMER = "sum by (k8s_namespace_name, service_name) (rate(http_server_request_duration_seconds_{}[1m]))"
RULE = f"{_TIMER.format('sum')} / {_TIMER.format('count')} > 0.1"
# `rca-agent` with its clock set back to the time of the stored samples.
LAUNCHER = """import time
time.time = lambda now=time.time: now() - {behind}
from rca_agent.cli import main
main()"""
_EARLY_ANSWER = (
    "has just started",
    "did not answer",
    "does not answer",
)  # notes of an answer that is not full
_PATIENCE = 900
_LEARNING_PAUSE = 60  # seconds that the daemon leaves between the starts of two fits


@dataclass(frozen=True)
class Answer:
    seconds: float
    is_right: bool


class Daemon:
    """A checkout's daemon with default settings, whose clock starts a few minutes into the fleet's fault."""

    def __init__(self, checkout: Path, prometheus: str, case: Fleet, folder: Path) -> None:
        self._case, self._config, self._alerts = case, folder / "config.yaml", count()
        self._behind = (time.time() - case.now) // STEP * STEP
        plain = daemon(folder, prometheus=prometheus, config={"daemon": {"log_format": "logfmt"}})
        self._arguments = plain.command[3:]
        self.server = replace(
            plain, directory=checkout, environment={**os.environ, "PYTHONPATH": str(checkout)}
        )

    def launch(self, skipped_seconds: float = 0) -> float:
        """Returns the `perf_counter` at which the process began."""
        self._behind -= skipped_seconds
        write_yaml(self._config, {})
        self.server.command = [sys.executable, "-c", LAUNCHER.format(behind=self._behind), *self._arguments]
        started = time.perf_counter()
        self.server.launch()
        return started

    def status(self) -> dict[str, Any]:
        return dict(get(self.server, "status"))

    def wait_for_log(self, message: str, times: int) -> None:
        wait_for(lambda: self.server.log.read_text().count(f"msg={message}") >= times, message, _PATIENCE)

    def relearn(self) -> None:
        """Makes the graph due now, and not again for as long as it has lived."""
        time.sleep(max(0, _LEARNING_PAUSE + 1 - self.status()["graph_age"]))
        write_yaml(self._config, {"daemon": {"relearn_interval": int(self.status()["graph_age"]) - 1}})
        requests.post(f"{self.server.url}/-/reload", timeout=60).raise_for_status()

    def answer(self) -> Answer:
        """Sends an alert, waits for its full answer, and resolves it."""
        # Each alert has a cluster of its own, or it would join the incident before it.
        cluster = f"c{next(self._alerts)}"
        labels = {"k8s_namespace_name": "shop", "service_name": self._case.alerting, "cluster": cluster}
        began, started = time.time() - self._behind, time.perf_counter()
        sent = {**alert(began, **labels), "generatorURL": f"/graph?g0.expr={quote(RULE)}"}
        (id,) = post(self.server, sent).json()["incidents"]
        while not _is_full(report := get(self.server, f"incidents/{id}")["report"]):
            if (waited := time.perf_counter() - started) > _PATIENCE:
                raise TimeoutError(f"no full answer: {report}")
            time.sleep(max(0.02, waited / 50))
        seconds = time.perf_counter() - started
        post(self.server, alert(began, time.time() - self._behind, **labels))
        causes = [cause["entity"] for cause in report["causes"]]
        return Answer(seconds, causes[:1] == [self._case.cause] and bool(report["target"]))


def _is_full(report: dict[str, Any] | None) -> bool:
    if report is None or any(words in note for words in _EARLY_ANSWER for note in report["notes"]):
        return False
    return bool(report["data_age"] < DOWNTIME)


@contextmanager
def _memory_samples(pid: int) -> Iterator[list[float]]:
    """The summed PSS in megabytes, ten times a second. Sampling would slow a timed answer."""
    samples, done = [proportional_bytes(pid) / 1e6], threading.Event()

    def sample() -> None:
        while not done.wait(0.1):
            samples.append(proportional_bytes(pid) / 1e6)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def _sleep_until_phase(seconds_after_new_row: float) -> None:
    time.sleep((DEFAULT_DELAY + seconds_after_new_row - time.time()) % STEP)


def measure(daemon: Daemon, repeats: int, restarts: bool) -> Iterator[Row]:
    """Without `restarts`, the first start stands in for the restart of a daemon that keeps no window."""
    server, started = daemon.server, daemon.launch()
    server.wait_until_ready()
    while not (status := daemon.status())["series"]:
        time.sleep(0.5)
    first_start = time.perf_counter() - started
    yield Row(FIRST_START, first_start, note=f"{status['series']:,} series")
    daemon.wait_for_log("learned", 1)

    _sleep_until_phase(-0.5)
    before = cpu_seconds(server.process.pid)
    time.sleep(STEP)
    yield Row(IDLE, cpu_seconds(server.process.pid) - before, note=f"all that both processes do in {STEP} s")
    status = daemon.status()  # by now it has also the rows that came during the first read
    assert status["rows"] >= ROWS - 2 and not status["dropped_series"] and not status["data_gaps"], status

    answers = []
    for number in range(repeats):  # spread evenly over the step, so that some meet a refresh
        _sleep_until_phase(STEP * (number + 0.5) / repeats)
        answers.append(daemon.answer())
        time.sleep(STEP / 2 if number < repeats - 1 else 0)  # for the work that follows an answer
    each = ", ".join(f"{one.seconds:.2f}" for one in answers)
    right = sum(one.is_right for one in answers)
    note = f"median of {each}; {right} right"
    yield Row(ANSWER, statistics.median(one.seconds for one in answers), met=right == repeats, note=note)

    with _memory_samples(server.process.pid) as megabytes:
        first_fit = _learning_seconds(daemon)
        daemon.relearn()
        time.sleep(first_fit / 4)
        during = daemon.answer()
        was_learning = server.log.read_text().count("msg=learned") == 1
        daemon.wait_for_log("learned", 2)
    note = f"summed PSS, {megabytes[0]:,.0f} MB before; answered in {during.seconds:.2f} s"
    note += "" if was_learning else "; the relearn had ended by then"
    yield Row(MEMORY, max(megabytes), "MB", met=during.is_right and was_learning, note=note)
    yield Row(LEARNING, first_fit, note="the first, by the wall clock")

    if not restarts:
        yield Row(RESTART, first_start, note="at least: its first start to a full window")
        return
    server.stop()
    started = daemon.launch(skipped_seconds=DOWNTIME)
    server.wait_until_ready()
    ready, first = time.perf_counter() - started, daemon.answer()
    note = f"ready after {ready:.1f} s; {DOWNTIME} s of samples missed"
    yield Row(RESTART, ready + first.seconds, met=first.is_right, note=note)


def _learning_seconds(daemon: Daemon) -> float:
    return float(next(job["duration"] for job in daemon.status()["jobs"] if job["name"] == "learn"))


def _measured(checkout: Path, prometheus: str, case: Fleet, repeats: int, restarts: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(checkout, prometheus, case, Path(folder))
        try:
            yield from measure(daemon, repeats, restarts)
        finally:
            daemon.server.stop()


def _judged(row: Row, series: int, old: Row | None) -> Row:
    """`row.met` says so far whether the answers were right."""
    limit, goal, met = GOALS.get(row.task, {}).get(series), "", None
    if limit and row.value and row.task == MEMORY:
        goal, met = f"under {limit:,} MB", row.value < limit
    elif limit and row.value and old and old.value:
        goal = f"{limit}x" if limit > 1 else f"at most {1 / limit:g} times as much"
        met = row.value * limit <= old.value
    if row.met is not None:
        goal, met = ", ".join(filter(None, (goal, "right"))), row.met and met is not False
    row = replace(row, task=f"Daemon: {row.task}, {series:,} series", goal=goal, met=met)
    if old is None:
        return row
    note = row.note if old.note == row.note else f"{row.note}. {RELEASE}: {old.note}"
    return replace(row, peer=RELEASE, peer_value=old.value, note=note)


def released() -> Path:
    """A copy of the release, from this repository's history."""
    if not (folder := CACHE / RELEASE).exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "rca_agent", "connectors"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def compare(sizes: Sequence[int], baseline: Path | None, repeats: int) -> Iterator[Row]:
    for checkout in filter(None, (ROOT, baseline)):
        # This compiles the modules and kernels, as the image's build does.
        subprocess.run([sys.executable, "-c", _PRECOMPILE], cwd=checkout, check=True)
    for series in sizes:
        with fleet(series, CACHE) as (case, prometheus):
            old = {}
            # The release keeps no window, so its restart would only repeat minutes of reading.
            for row in _measured(baseline, prometheus, case, repeats, series <= 20_000) if baseline else ():
                print(f"{RELEASE}, {series:,}: {row.task}: {row.value:.2f} {row.unit}", file=sys.stderr)
                old[row.task] = row
            for row in _measured(ROOT, prometheus, case, repeats, restarts=True):
                yield _judged(row, series, old.get(row.task))


_PRECOMPILE = """import compileall, pandas as pd, rca_agent
for package in ("rca_agent", "connectors"):
    compileall.compile_dir(package, quiet=1)
frame = pd.read_csv("rca_agent/demo/recording/shop.csv.gz", index_col="time")
rca_agent.analyze(frame, graph=rca_agent.discover(frame))"""


def run(quick: bool) -> Iterator[Row]:
    """The daemon's speed and memory with default settings, on a simulated fleet in a real Prometheus."""
    return compare([200], None, 1) if quick else compare(SIZES, released(), 3)


if __name__ == "__main__":
    options = parser(run.__doc__)
    options.add_argument("--series", type=int, nargs="+", default=SIZES, help="the sizes of the fleets")
    options.add_argument("--repeats", type=int, default=3, help="timed alerts for each")
    options.add_argument("--baseline", type=Path, help=f"a checkout of {RELEASE}; by default one is made")
    options.add_argument("--alone", action="store_true", help=f"leave out {RELEASE}")
    given = options.parse_args()
    baseline = None if given.alone or given.quick else given.baseline or released()
    show(run(True) if given.quick else compare(given.series, baseline, given.repeats), given.json)
