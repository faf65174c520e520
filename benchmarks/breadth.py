"""Every connector, method, output format and interface, on a small and a large input."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.breadth_live import PATIENCE, Tasks, command, live_tasks
from benchmarks.measure import Row, main, seconds
from benchmarks.simulator import Simulation, simulate
from connectors.files import read_files
from connectors.protocol import Batch
from connectors.replay import Replay
from lab.programs import MissingProgram
from rca_agent import analyze, discover
from rca_agent.config.analysis import METHOD_NAMES
from rca_agent.evaluation.cases import write_case
from rca_agent.report.render import FORMATS, GRAPH_FORMATS, render, render_graph


def run(quick: bool) -> Iterator[Row]:
    """The time of each feature on the large input, with that on the small one as its note."""
    small, large = (100, 200) if quick else (200, 2000)
    at_small, at_large = _time_all(small, quick), _time_all(large, quick)
    for task, took in at_large.items():
        before = at_small.get(task, "not run")
        note = f"at {small} series: {before if isinstance(before, str) else f'{before:.3g} s'}"
        name = f"{task}, {large:,} series"
        yield Row(name, None, note=f"{took}; {note}") if isinstance(took, str) else Row(name, took, note=note)


def _time_all(series: int, quick: bool) -> dict[str, float | str]:
    """By task, its seconds, or why there are none."""
    case = simulate("louder_unrelated", series=series, rows=120 if quick else 720, seed=2000, gaps=0.01)
    times: dict[str, float | str] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case.frame.to_csv(table := folder / "metrics.csv")
        for task, work in _in_python(case, table):
            times[f"Python: {task}"] = seconds(work, repeats=1 if quick else 3)
        for task, arguments in _commands(case, table, METHOD_NAMES[:1] if quick else METHOD_NAMES):
            times[f"Command: {task}"] = _once(command(*arguments))
        try:
            for task, work in live_tasks(folder, series):
                times[task] = _once(work)
        except MissingProgram as missing:
            times["Prometheus and the daemon"] = str(missing)
    return times


def _once(work: Callable[[], object]) -> float | str:
    try:
        return seconds(work, repeats=1, warm_up=False)
    except subprocess.TimeoutExpired:
        return f"stopped after {PATIENCE} s"
    except subprocess.CalledProcessError as failure:
        if failure.returncode != 2:  # the code of a clear refusal, such as that of a method not installed
            raise
        return str(failure.stderr.strip().splitlines()[-1])


def _in_python(case: Simulation, table: Path) -> Tasks:
    times, batch = case.frame.index, Batch(case.frame, case.context)
    yield "read a CSV", partial(read_files, [table])
    yield "fetch from a replay", partial(Replay(batch).fetch, times[0], times[-1], times[1] - times[0])
    ask = partial(analyze, case.frame, case.target, context=case.context)
    learn = partial(discover, case.frame[times < case.onset])
    report, graph = ask(), learn()
    yield "analyze", ask
    yield "analyze without a target", partial(analyze, case.frame)
    yield "analyze with topology", partial(ask, topology=case.topology)
    yield "analyze with a graph learned before", partial(ask, graph=graph)
    yield "analyze with no graph", partial(ask, use_graph=False)
    yield "discover, with the map", learn
    yield "discover, updating a graph", partial(learn, previous=graph)
    for format in FORMATS:
        yield f"a report as {format}", partial(render, report, format)
    for format in GRAPH_FORMATS:
        yield f"a graph as {format}", partial(render_graph, graph, format)


def _commands(case: Simulation, table: Path, methods: tuple[str, ...]) -> Iterator[tuple[str, list[object]]]:
    cases = table.parent / "cases"
    write_case(cases, Batch(case.frame, case.context), id="one", target=case.target, cause=case.causes[0])
    yield "--help", ["--help"]
    for format in FORMATS:
        yield f"analyze --format {format}", ["analyze", table, "--target", case.target, "--format", format]
    for method in methods:
        yield f"graph --method {method}", ["graph", table, "--method", method]
    for format in ("html", "topology"):
        yield f"graph --format {format}", ["graph", table, "--format", format]
    yield "graph --bootstrap 10", ["graph", table, "--bootstrap", 10]
    yield "graph --diagnose", ["graph", table, "--diagnose"]
    yield "evaluate one case", ["evaluate", cases]


if __name__ == "__main__":
    main(run)
