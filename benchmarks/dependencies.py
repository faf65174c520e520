"""The dependency map against known calls, from quiet history alone.

F1 is over directed pairs of entities that have varying series. An undirected edge is a miss.
"""

from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

from benchmarks.map_simulator import random_system
from benchmarks.map_systems import System, from_cases, from_demo, from_exported, from_recordings
from benchmarks.measure import Row, parser, show
from rca_agent import discover
from rca_agent.dependencies.golden_signals import raw_signals
from rca_agent.window.series import describe

SUITES = ("bookinfo", "nezha", "petshop")
_UNFITTED = 10_000  # seeds from here on took no part in the fit
_BANDS = ((0.05, 1 / 3), (1 / 3, 0.6), (0.6, 0.8), (0.8, 1))


def directed(dependencies):
    return {one.pair for one in dependencies if one.directed}


def f1(found, truth):
    return 2 * len(found & truth) / (len(found) + len(truth))


def _score(dependencies, truth):
    return f1({(*one.pair, one.directed) for one in dependencies}, {(*call, True) for call in truth})


def _lingam(table):
    from lingam import VARLiNGAM

    return np.abs(VARLiNGAM(lags=1, criterion=None).fit(table).adjacency_matrices_).any(axis=0)


def _causal_learn(table):
    from causallearn.search.ConstraintBased.PC import pc

    return pc(table, 0.01, show_progress=False).G.graph == 1


def _stock_score(learn, system):
    """A library on each entity's latency, whose arrows lead from callee to caller."""
    signals = raw_signals(describe(system.frame.columns, system.stated), system.frame.to_numpy().T).cleaned()
    delays = signals.latency[:, ~np.isnan(signals.latency).all(axis=0)]
    kept = np.flatnonzero(np.isnan(delays).mean(axis=1) < 0.5)
    table = np.nan_to_num(
        (delays[kept].T - np.nanmean(delays[kept], axis=1)) / np.nanstd(delays[kept], axis=1)
    )
    try:
        edges = learn(table + np.random.default_rng(0).normal(0, 1e-3, table.shape))  # they refuse copies
    except ValueError:  # too few rows
        return 0.0
    names = [signals.entities[row] for row in kept]
    return f1(
        {(names[effect], names[cause]) for effect, cause in np.argwhere(edges) if effect != cause},
        system.calls,
    )


def _guess_score(system):
    return f1(set(permutations({end for call in system.calls for end in call}, 2)), system.calls)


def _row(name, judged, peers):
    others = {"guessing every pair": _guess_score}
    if peers:
        others["lingam VARLiNGAM"] = partial(_stock_score, _lingam)
        others["causal-learn PC"] = partial(_stock_score, _causal_learn)
    notes = [
        f"{other}: {np.mean([score(system) for _, system in judged]):.2f}" for other, score in others.items()
    ]
    ours = np.mean([_score(graph.dependencies, system.calls) for graph, system in judged])
    return Row(name, ours, "F1", note="; ".join([f"{len(judged)} histories", *notes]))


def _calibration(name, judged):
    edges = [
        (one.confidence, one.pair in system.calls)
        for graph, system in judged
        for one in graph.dependencies + graph.possible
        if one.directed
    ]
    for low, high in _BANDS:
        if true := [is_true for confidence, is_true in edges if low <= confidence < high]:
            yield Row(
                f"{name}, confidence {low:.2f} to {high:.2f}",
                np.mean(true),
                "true",
                note=f"{sum(true)} of {len(true)}",
            )
    shares = [
        (believed, np.mean([call in directed(graph.dependencies) for call in system.calls if entity in call]))
        for graph, system in judged
        for entity, believed in graph.completeness.items()
        if any(entity in call for call in system.calls)
    ]
    believed, actual = np.mean(shares, axis=0)
    yield Row(f"{name}, an entity's calls on the map", actual, "share", note=f"believed: {believed:.2f}")


def run(
    quick: bool,
    cases: Path | None = None,
    recordings: Path | None = None,
    exported: Path | None = None,
    peers: bool = False,
):
    """F1 and calibration of the dependency map."""
    seeds = range(_UNFITTED, _UNFITTED + (3 if quick else 60))
    real = {suite: from_cases(cases, suite) for suite in SUITES} if cases else {}
    if recordings:
        real["deep"] = list(from_recordings(recordings, "deep").values())
    if recordings and exported:
        for stack in ("deep", "classic", "hotrod"):
            real[f"{stack}, as the daemon sees it"] = from_exported(exported, recordings, stack)[::3]
    judged = {}
    for name, systems in {
        "simulated": [System.of(*random_system(seed)) for seed in seeds],
        "demo": [from_demo()],
        **real,
    }.items():
        judged[name] = [(discover(system.frame, series=system.stated), system) for system in systems]
        yield _row(name, judged[name], peers and name != "simulated")
    yield from _calibration("simulated", judged["simulated"])
    if real:
        yield from _calibration("recorded", [one for name in real for one in judged[name]])
    if cases:
        yield from _calibration("public", [one for name in SUITES for one in judged[name]])


if __name__ == "__main__":
    options = parser(run.__doc__)
    options.add_argument("--cases", type=Path, help=f"a cases.jsonl with the suites {', '.join(SUITES)}")
    options.add_argument("--recordings", type=Path, help="the lab's recordings")
    options.add_argument("--exported", type=Path, help="the cases.jsonl of those recordings, exported")
    options.add_argument("--peers", action="store_true", help="also run lingam and causal-learn")
    given = options.parse_args()
    show(run(given.quick, given.cases, given.recordings, given.exported, given.peers), given.json)
