"""Whole fits of the bare estimators beside their peers: warm, on one thread, on the same tables."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, parser, peak_megabytes, seconds, show
from benchmarks.tables import linear_model
from rca_agent.discovery import PC, DirectLiNGAM, VARLiNGAM

LIMIT = 20  # seconds, after which a peer is stopped and the speed-up is a lower bound
REPEAT_FOR = 3  # seconds, within which a peer is timed again, up to five times
ALPHA, LAGS = 0.01, 2
MODULES = {"andrey-core": "andrey", "lingam": "lingam", "causal-learn": "causallearn"}
OURS = {
    "DirectLiNGAM": DirectLiNGAM(),
    "VARLiNGAM": VARLiNGAM(LAGS, criterion=None),
    "PC": PC(ALPHA),
}


@dataclass(frozen=True)
class Task:
    estimator: str
    peers: dict[str, int | None]  # with the speed-up aimed at
    width: int
    options: dict = field(default_factory=dict)
    label: str = ""


HEADLINES = [
    Task("DirectLiNGAM", {"andrey-core": 30, "lingam": 400}, 100),
    Task("VARLiNGAM", {"lingam": 150}, 50),
    Task("PC", {"andrey-core": 20, "causal-learn": None}, 400),
]
DIRECT, CONSTRAINT = {"andrey-core": 2, "lingam": 2}, {"andrey-core": 2, "causal-learn": 2}
# Where the slower peer would only run into the limit, it is left out.
OTHERS = [
    Task("DirectLiNGAM", DIRECT, 10),
    Task("DirectLiNGAM", {"andrey-core": 2}, 500),
    Task("DirectLiNGAM", DIRECT, 30, {"rows": 10_000}),
    Task("DirectLiNGAM", DIRECT, 50, {"parents": 12}, "dense"),
    Task("DirectLiNGAM", DIRECT, 50, {"noise": "near-gaussian"}, "near-Gaussian"),
    Task("VARLiNGAM", {"lingam": 2}, 10),
    Task("VARLiNGAM", {"lingam": 2}, 20, {"rows": 10_000}),
    Task("VARLiNGAM", {"lingam": 2}, 30, {"parents": 8, "noise": "near-gaussian"}, "dense, near-Gaussian"),
    Task("PC", CONSTRAINT, 10),
    Task("PC", {"andrey-core": 20}, 500),
    Task("PC", CONSTRAINT | {"andrey-core": 20}, 100, {"rows": 10_000}),
    Task("PC", CONSTRAINT, 50, {"parents": 8}, "dense"),
]


def fit_peer(peer, estimator, table):
    if peer == "lingam":
        import lingam

        model = lingam.VARLiNGAM(LAGS, criterion=None) if estimator == "VARLiNGAM" else lingam.DirectLiNGAM()
        return model.fit(table)
    if peer == "causal-learn":
        from causallearn.search.ConstraintBased.PC import pc

        return pc(table, ALPHA, "fisherz", stable=True, show_progress=False)
    import andrey

    return andrey.pc(table, alpha=ALPHA) if estimator == "PC" else andrey.direct_lingam(table)


def time_peer(peer, estimator, path, limit):
    """Print the peer's best time. The alarm ends this child process even inside compiled code."""
    warnings.simplefilter("ignore")
    table = np.load(path)
    fit_peer(peer, estimator, table[:200, :5])
    times = []
    with threadpool_limits(1):
        while len(times) < 5 and sum(times) < REPEAT_FOR:
            signal.alarm(limit)
            times.append(seconds(lambda: fit_peer(peer, estimator, table), repeats=1, warm_up=False))
    signal.alarm(0)
    print(json.dumps(min(times)))


def python(code):
    return [sys.executable, "-c", code]


def compare(estimator, peers, table, label, limit):
    name = f"{estimator}, {table.shape[1]} x {len(table):,}" + (f", {label}" if label else "")
    with threadpool_limits(1):
        ours = seconds(lambda: OURS[estimator].fit(table), repeats=5)
    for peer, goal in peers.items():
        if not find_spec(MODULES[peer]):
            yield Row(name, ours, note=f"{peer} is not installed")
            continue
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, table)
            code = f"from benchmarks.discovery import time_peer; time_peer{peer, estimator, file.name, limit}"
            child = subprocess.run(python(code), stdout=subprocess.PIPE, text=True)
        stopped = child.returncode == -signal.SIGALRM
        if not stopped:
            child.check_returncode()
        theirs = limit if stopped else json.loads(child.stdout.splitlines()[-1])
        note = f"peer stopped at {limit} s: over {int(theirs / ours):,} times" if stopped else ""
        met = None if not goal or (stopped and theirs < goal * ours) else theirs >= goal * ours
        yield Row(name, ours, "s", peer, theirs, f"{goal}x" if goal else "", met, note)


def compile_everything():
    table = linear_model(70, 200)[0]
    from rca_agent import discover

    discover(pd.DataFrame(table))
    for estimator in OURS.values():
        estimator.fit(table[:, :5])


def costs():
    fit = "from benchmarks.discovery import *; DirectLiNGAM().fit(linear_model(500, 2000)[0])"
    peak = peak_megabytes(python(fit))
    yield Row("DirectLiNGAM, 500 x 2,000, whole process", peak, "MB", goal="under 500 MB", met=peak < 500)
    with tempfile.TemporaryDirectory() as cache:
        code = "from benchmarks.discovery import compile_everything; compile_everything()"
        start = time.perf_counter()
        subprocess.run(python(code), check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        took = time.perf_counter() - start
    yield Row("compiling every kernel, once", took, goal="under 20 s", met=took < 20)


def run(quick: bool, headlines: bool = False, real: list[Path] = (), limit: int = LIMIT):
    """DirectLiNGAM, VARLiNGAM and PC beside andrey-core, lingam and causal-learn."""
    for task in (
        HEADLINES if headlines else [t for t in OTHERS if t.width == 10] if quick else HEADLINES + OTHERS
    ):
        lags = LAGS if task.estimator == "VARLiNGAM" else 0
        table, _ = linear_model(task.width, lags=lags, **task.options)
        yield from compare(task.estimator, task.peers, table, task.label, limit)
    for path in real:
        frame = pd.read_csv(path, index_col=0).dropna()
        table = ((frame - frame.mean()) / frame.std()).to_numpy()
        for estimator, peers in (("DirectLiNGAM", DIRECT), ("VARLiNGAM", {"lingam": 2}), ("PC", CONSTRAINT)):
            yield from compare(estimator, peers, table, path.stem, limit)
    if not quick and not headlines:
        yield from costs()


if __name__ == "__main__":
    options = parser(run.__doc__)
    options.add_argument("--headlines", action="store_true", help="only the three largest comparisons")
    options.add_argument(
        "--real", type=Path, nargs="+", default=[], help="CSV files of real metrics, time first"
    )
    options.add_argument("--limit", type=int, default=LIMIT, help="seconds after which a peer is stopped")
    arguments = options.parse_args()
    show(run(arguments.quick, arguments.headlines, arguments.real, arguments.limit), arguments.json)
