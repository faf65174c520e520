"""`analyze` at fleet size: time beside fse-baro, memory, start-up, and whether accuracy holds."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import pandas as pd

from benchmarks.measure import Row, main, peak_megabytes, rca_agent, seconds
from benchmarks.scenarios import SEEDS, is_right, named
from benchmarks.simulator import SCENARIOS, Simulation, simulate
from rca_agent import Report, analyze
from rca_agent.window.series import describe, forget_names

ROWS = 720
TIMED = ("cpu", "errors", "network_delay", "load_surge", "bad_replica")
PEER = "fse-baro robust_scorer"


def run(quick: bool) -> Iterator[Row]:
    """The whole answer with no topology and no graph given, on small and large fleets."""
    small, medium, large = (100, 200, 400) if quick else (500, 2000, 20_000)
    yield from _whole_process()
    yield _speed(medium)
    yield _speed(large)
    yield _memory(large)
    yield from _accuracy(small, large, SEEDS[: 1 if quick else 6])


def _whole_process() -> Iterator[Row]:
    case = simulate("cpu", services=10, seed=SEEDS[0])
    with tempfile.TemporaryDirectory() as folder:
        case.frame.to_csv(path := Path(folder) / "small.csv")
        command = partial(rca_agent, "analyze", path, "--target", case.target)
        right = json.loads(command("--format", "json"))["causes"][0]["entity"] in case.causes
        took = seconds(command, repeats=5)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(folder) / "kernels")):
            first = seconds(command, repeats=1, warm_up=False)
    task = f"`rca-agent analyze` as a process, {case.frame.shape[1]} series x {len(case.frame)} rows"
    yield Row(task, took, goal="under 1.5 s, right", met=took < 1.5 and right)
    yield Row("The same, with no kernel compiled yet", first, goal="under 3 s", met=first < 3)


def _speed(series: int) -> Row:
    """Each case is timed once, so that nothing remembered from an earlier call can help."""
    ours, theirs, right, peer_right = [], [], 0, 0
    warm_up = simulate("cpu")
    analyze(warm_up.frame, warm_up.target)
    if has_peer := find_spec("baro") is not None:
        _robust_scorer(warm_up)
    for scenario in TIMED:
        case = simulate(scenario, series=series, rows=ROWS, seed=SEEDS[0])
        forget_names()
        start = time.perf_counter()
        report = analyze(case.frame, case.target)
        ours.append(time.perf_counter() - start)
        right += _names_cause_and_path(report, case)
        if has_peer:
            took, entity = _robust_scorer(case)
            theirs.append(took)
            peer_right += entity in case.causes
    note = f"slowest {max(ours):.2f} s; cause and path in {right} of {len(TIMED)}; "
    note += f"the peer, told the onset, names {peer_right}" if has_peer else "fse-baro is not installed"
    return Row(
        f"analyze, {series:,} series x {ROWS} rows",
        fmean(ours),
        peer=PEER,
        peer_value=fmean(theirs) if has_peer else None,
        goal="20x, right",
        met=20 * sum(ours) <= sum(theirs) and right == len(TIMED) if has_peer else None,
        note=note,
    )


def _names_cause_and_path(report: Report, case: Simulation) -> bool:
    if report.verdict != "cause_found":
        return False
    first = report.causes[0]
    return first.entity in case.causes and first.path[:1] + first.path[-1:] == [first.series, case.target]


def _robust_scorer(case: Simulation) -> tuple[float, str]:
    """Its time, and the entity that it ranks first."""
    from baro.root_cause_analysis import robust_scorer

    table = case.frame.reset_index()
    start = time.perf_counter()
    ranks = robust_scorer(table, inject_time=case.onset)["ranks"]
    return time.perf_counter() - start, describe(ranks[:1])[0].entity


def _memory(series: int) -> Row:
    case = simulate("load_surge", series=series, rows=ROWS, seed=SEEDS[0])  # it disturbs the most series
    program = "import sys, pandas, rca_agent; rca_agent.analyze(pandas.read_pickle(sys.argv[1]), sys.argv[2])"
    with tempfile.TemporaryDirectory() as folder:
        pd.to_pickle(case.frame, path := Path(folder) / "frame.pickle")
        peak = peak_megabytes([sys.executable, "-c", program, path, case.target])
    task = f"analyze, {series:,} series x {ROWS} rows, peak memory"
    return Row(task, peak, "MB", goal="under 850 MB", met=peak < 850, note="the whole process")


def _accuracy(small: int, large: int, seeds: range) -> Iterator[Row]:
    rankers = ("with topology", "no topology")
    hits: dict[tuple[str, int], list[bool]] = {
        (ranker, size): [] for ranker in rankers for size in (small, large)
    }
    for size in (small, large):
        for scenario in (name for name in SCENARIOS if name != "healthy"):
            for seed in seeds:
                rows = None if scenario == "short_window" else ROWS
                case = simulate(scenario, series=size, rows=rows, seed=seed)
                for ranker in rankers:
                    hits[ranker, size].append(is_right(case, named(case, ranker)))
    for ranker in rankers:
        at_large, at_small = fmean(hits[ranker, large]), fmean(hits[ranker, small])
        yield Row(
            f"Accuracy at {large:,} series, {ranker}",
            at_large,
            "top-1",
            peer=f"itself at {small} series",
            peer_value=at_small,
            goal="within 0.03",
            met=at_large >= at_small - 0.03,
            note=f"{len(hits[ranker, large])} cases each",
        )


if __name__ == "__main__":
    main(run)
