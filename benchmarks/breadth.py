"""Every connector, method, output format and interface, on a small and a large input."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import requests

from benchmarks.daemon_rig import alert, get, post
from benchmarks.measure import Row, main, rca_agent, seconds
from benchmarks.simulator import Simulation, simulate
from connectors.files import read_files
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.replay import Replay
from connectors.sources import connect
from lab import servers
from lab.cluster import STEP, Shop
from lab.daemon import daemon
from lab.process import Server, wait_for
from lab.programs import MissingProgram
from rca_agent import analyze, discover
from rca_agent.config.analysis import METHOD_NAMES
from rca_agent.evaluation.cases import write_case
from rca_agent.report.render import FORMATS, GRAPH_FORMATS, render, render_graph

SERIES_PER_SHOP = 200
SHOP_ROWS = 240
PATIENCE = 60  # seconds that one command may take

Tasks = Iterator[tuple[str, Callable[[], object]]]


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
            times[f"Command: {task}"] = _once(partial(rca_agent, *arguments, timeout=PATIENCE))
        try:
            for task, work in _live(folder, shops=max(1, series // SERIES_PER_SHOP)):
                times[task] = _once(work)
        except MissingProgram as missing:
            times["Prometheus, HTTP and UI"] = str(missing)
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
    yield "discover", learn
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
    yield "graph --format html", ["graph", table, "--format", "html"]
    yield "graph --bootstrap 10", ["graph", table, "--bootstrap", 10]
    yield "graph --diagnose", ["graph", table, "--diagnose"]
    yield "evaluate one case", ["evaluate", cases]


def _live(folder: Path, shops: int) -> Tasks:
    """Against a real Prometheus that holds the raw series of a Kubernetes cluster, and a daemon on it."""
    end, history = int(time.time()) // STEP * STEP, {}
    for number in range(shops):
        fault = None if number else "slow database"
        history |= Shop(end, fault, rows=SHOP_ROWS, seed=number, namespace=f"shop-{number}").history
    with servers.prometheus(folder / "prometheus", history=history) as prometheus:
        source, start = connect([PrometheusSettings(url=prometheus.url)]), end - STEP * (SHOP_ROWS - 1)
        yield "Python: fetch from Prometheus", partial(source.fetch, start, end, STEP)
        live = ("--prometheus", prometheus.url)
        yield "Command: check", partial(rca_agent, "check", *live)
        yield "Command: analyze --prometheus", partial(rca_agent, "analyze", *live, "--at", end)
        yield "Command: export", partial(rca_agent, "export", folder / "export", *live, "--at", end)
        with daemon(folder / "daemon", prometheus=prometheus.url) as server:
            yield from _served(server, end)


def _served(server: Server, end: float) -> Tasks:
    def ask(method: str, path: str, body: object = None) -> None:
        sent = {"data": body} if path == "/why" else {"json": body}
        requests.request(method, server.url + path, timeout=PATIENCE, **sent).raise_for_status()

    wait_for(lambda: get(server, "status")["graph_age"], "the graph", 600)
    [id] = post(server, alert(end, namespace="shop-0", service="frontend")).json()["incidents"]
    wait_for(lambda: get(server, f"incidents/{id}")["report"], "the answer")
    for path in (
        "/api/v1/incidents",
        "/api/v1/incidents/{id}",
        "/api/v1/graph",
        "/api/v1/status",
        "/metrics",
    ):
        yield f"HTTP: GET {path}", partial(ask, "GET", path.format(id=id))
    yield "HTTP: POST /api/v1/analyze", partial(ask, "POST", "/api/v1/analyze", {"at": end})
    for path in ("/", "/incidents/{id}", "/graph", "/status", "/why"):
        yield f"UI: GET {path}", partial(ask, "GET", path.format(id=id))
    yield "UI: POST /why", partial(ask, "POST", "/why", {"series": ""})
    yield "Command: incidents", partial(rca_agent, "incidents", "--url", server.url)
    yield "Command: incidents ID", partial(rca_agent, "incidents", id, "--url", server.url)


if __name__ == "__main__":
    main(run)
