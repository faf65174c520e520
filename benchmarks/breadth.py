"""Every connector, method, output format and interface, on a small and a large input."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.breadth_live import PATIENCE, Tasks, command, live_tasks
from benchmarks.measure import Row, parser, seconds, show
from benchmarks.simulator import Simulation, simulate
from connectors.files import read_files
from connectors.protocol import Batch
from connectors.replay import Replay
from lab.programs import MissingProgram
from rca_agent import analyze, discover
from rca_agent.config.analysis import METHOD_NAMES
from rca_agent.evaluation.cases import write_case
from rca_agent.report.render import FORMATS, GRAPH_FORMATS, render, render_graph


def run(quick: bool, sizes: Sequence[int] = ()) -> Iterator[Row]:
    """Times each feature once for each size. A row's note compares it with the size before."""
    earlier: dict[str, tuple[int, float]] = {}
    for series in sizes or ((100, 200) if quick else (200, 2000)):
        for task, took in _time_all(series, quick):
            name = f"{task}, {series:,} series"
            if isinstance(took, str):
                yield Row(name, None, note=took)
                continue
            yield Row(
                name, took, note="at {:,} series: {:.3g} s".format(*earlier[task]) if task in earlier else ""
            )
            earlier[task] = series, took


def _time_all(series: int, quick: bool) -> Iterator[tuple[str, float | str]]:
    """Yields each task with its seconds, or with the reason why it was not timed."""
    case = simulate("louder_unrelated", series=series, rows=120 if quick else 720, seed=2000, gaps=0.01)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case.frame.to_csv(table := folder / "metrics.csv")
        for task, work in _in_python(case, table):
            yield f"Python: {task}", seconds(work, repeats=1)
        for task, arguments in _commands(case, table, METHOD_NAMES[:1] if quick else METHOD_NAMES):
            yield f"Command: {task}", _once(command(*arguments))
        try:
            for task, work in live_tasks(folder, series):
                yield task, _once(work)
        except MissingProgram as missing:
            yield "Prometheus, Kubernetes and the daemon", str(missing)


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
    case.frame.to_parquet(parquet := table.with_suffix(".parquet"))
    yield "read a Parquet file", partial(read_files, [parquet])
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
    options = parser(run.__doc__)
    options.add_argument(
        "--series", type=int, nargs="+", default=(), help="the sizes; by default 200 and 2000"
    )
    given = options.parse_args()
    show(run(given.quick, given.series), given.json)
