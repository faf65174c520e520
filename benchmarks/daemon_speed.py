"""The daemon's time from webhook to stored answer, and its memory, beside those of the first release."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from benchmarks.daemon_fleet import ROWS, STEP, Fleet, fleet
from benchmarks.daemon_rig import alert, get, post, resident_bytes
from benchmarks.measure import Row, parser, show
from lab.daemon import daemon
from lab.process import Server, wait_for

RELEASE = "0d3283e"
ROOT = Path(__file__).parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rca-agent-benchmarks"
SIZES = (2000, 20_000, 100_000)
GOAL_SECONDS, GOAL_MEGABYTES = {2000: 1, 20_000: 1, 100_000: 5}, {2000: 450, 20_000: 850, 100_000: 4295}
PAUSE = STEP + 3  # between alerts, so that each needs a new row and comes at another moment of the step
_TIMER = "sum by (k8s_namespace_name, service_name) (rate(http_server_request_duration_seconds_{}[1m]))"
RULE = f"{_TIMER.format('sum')} / {_TIMER.format('count')} > 0.1"
# `rca-agent` with its clock set back to the time of the stored samples.
LAUNCHER = """import time
time.time = lambda now=time.time: now() - {behind}
from rca_agent.cli import main
main()"""


@dataclass(frozen=True)
class Answered:
    seconds: float
    right: bool
    confidence: float


@dataclass(frozen=True)
class Measured:
    size: str
    first: Answered  # an alert sent as soon as the daemon listens
    later: list[Answered]
    filled: float
    learned: float
    megabytes: float

    @property
    def median(self) -> float:
        return statistics.median(one.seconds for one in self.later)


def measure(checkout: Path, prometheus: str, case: Fleet, repeats: int) -> Measured:
    behind = (time.time() - case.now) // STEP * STEP
    with _daemon(checkout, prometheus, behind) as server:
        started = time.perf_counter()
        first = _answer(server, case, 0, behind)
        wait_for(lambda: get(server, "status")["series"], "the window", 900)
        filled = time.perf_counter() - started
        wait_for(lambda: get(server, "status")["graph_age"], "the graph", 900)
        status, later = get(server, "status"), []
        for number in range(1, repeats + 1):
            time.sleep(PAUSE - later[-1].seconds % STEP if later else 3)
            later.append(_answer(server, case, number, behind))
        learned = next(job["duration"] for job in status["jobs"] if job["name"] == "learn")
        size = f"{status['series']:,} series x {status['rows']} rows, {case.calls:,} calls"
        assert status["rows"] >= ROWS - 1 and not status["dropped_series"] and not status["data_gaps"], status
        return Measured(
            size, first, later, filled, learned, resident_bytes(server.process.pid, "VmHWM") / 1e6
        )


@contextmanager
def _daemon(checkout: Path, prometheus: str, behind: float) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        usual = daemon(Path(folder), prometheus=prometheus)
        command = [sys.executable, "-c", LAUNCHER.format(behind=behind), *usual.command[3:]]
        environment = {**os.environ, "PYTHONPATH": str(checkout)}
        with replace(usual, command=command, directory=checkout, environment=environment) as server:
            yield server


def _answer(server: Server, case: Fleet, number: int, behind: float) -> Answered:
    """Each alert has a cluster of its own, or it would join the incident before it."""
    labels = {"k8s_namespace_name": "shop", "service_name": case.alerting, "cluster": f"c{number}"}
    began, started = time.time() - behind, time.perf_counter()
    sent = {**alert(began, **labels), "generatorURL": f"/graph?g0.expr={quote(RULE)}"}
    (id,) = post(server, sent).json()["incidents"]
    while (incident := get(server, f"incidents/{id}"))["revision"] == 0:
        if (waited := time.perf_counter() - started) > 900:
            raise TimeoutError(f"no answer: {incident['error']}")
        time.sleep(max(0.02, waited / 50))
    took = time.perf_counter() - started
    post(server, alert(began, time.time() - behind, **labels))
    report: dict[str, Any] = incident["report"]
    cause = next(iter(report["causes"]), {"entity": None, "confidence": 0})
    return Answered(took, cause["entity"] == case.cause and bool(report["target"]), cause["confidence"])


def _rows(series: int, ours: Measured, old: Measured | None) -> Iterator[Row]:
    def row(task: str, value: float, old_value: float | None, **rest: Any) -> Row:
        peer = RELEASE if old else ""
        return Row(f"Daemon: {task}, {ours.size}", value, peer=peer, peer_value=old_value, **rest)

    def right(measured: Measured) -> str:
        return f"{sum(one.right for one in measured.later)} of {len(measured.later)} right"

    limit, gain = GOAL_SECONDS.get(series, 1), 3 if series == 20_000 and old else 0
    yield row(
        "webhook to stored answer",
        ours.median,
        old and old.median,
        goal=f"under {limit} s, {'3x, ' if gain else ''}right",
        met=ours.median < limit
        and all(one.right for one in ours.later)
        and (not old or gain * ours.median <= old.median),
        note=f"slowest {max(one.seconds for one in ours.later):.2f} s; {right(ours)}"
        + (f", {RELEASE} {right(old)}" if old else ""),
    )
    first, judged = ours.first, series <= 20_000
    yield row(
        "the same just after a start",
        first.seconds,
        old and old.first.seconds,
        goal="under 5 s, right" if judged else "",
        met=first.seconds < 5 and first.right if judged else None,
        note=f"{'right' if first.right else 'not right'}, with confidence {first.confidence:.2f}",
    )
    yield row("start to full window", ours.filled, old and old.filled)
    yield row("learning", ours.learned, old and old.learned)
    most = GOAL_MEGABYTES.get(series, 450)
    yield row(
        "peak memory with workers",
        ours.megabytes,
        old and old.megabytes,
        unit="MB",
        goal=f"under {most:,} MB",
        met=ours.megabytes < most,
    )


def released() -> Path:
    """A copy of the first release, from this repository's history."""
    if not (folder := CACHE / RELEASE).exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "rca_agent", "connectors"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def compare(sizes: Sequence[int], baseline: Path | None, repeats: int) -> Iterator[Row]:
    for checkout in filter(None, (ROOT, baseline)):  # compiles the kernels, as the image's build does
        warm_up = [sys.executable, "-m", "rca_agent", "graph", "rca_agent/demo/recording/shop.csv.gz"]
        subprocess.run(warm_up, cwd=checkout, stdout=subprocess.DEVNULL, check=True)
    for series in sizes:
        with fleet(series, CACHE) as (case, prometheus):
            times = repeats if series == 20_000 else min(repeats, 3)
            ours = measure(ROOT, prometheus, case, times)
            # The release would leave out most of a larger fleet.
            old = measure(baseline, prometheus, case, times) if baseline and series <= 20_000 else None
        yield from _rows(series, ours, old)


def run(quick: bool) -> Iterator[Row]:
    """The daemon's speed and memory with default settings, on a simulated fleet in a real Prometheus."""
    return compare([200], None, 1) if quick else compare(SIZES, released(), 5)


if __name__ == "__main__":
    options = parser(run.__doc__)
    options.add_argument("--series", type=int, nargs="+", default=SIZES, help="the sizes of the fleets")
    options.add_argument("--repeats", type=int, default=5, help="alerts for each")
    options.add_argument("--baseline", type=Path, help=f"a checkout of {RELEASE}; by default one is made")
    options.add_argument("--alone", action="store_true", help=f"leave out {RELEASE}")
    given = options.parse_args()
    baseline = None if given.alone or given.quick else given.baseline or released()
    show(run(True) if given.quick else compare(given.series, baseline, given.repeats), given.json)
