"""The tasks of the breadth benchmark that need a real Prometheus and API server, and a daemon on them."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import anyio.from_thread
import numpy as np
import requests
from mcp import Client, StdioServerParameters

from benchmarks.breadth_kubernetes import kubernetes_tasks, manifests
from benchmarks.breadth_stores import stores
from benchmarks.daemon_rig import alert, get, post
from benchmarks.measure import rca_agent
from connectors.sources import connect
from connectors.traces.calls import read_calls
from lab import servers, standin
from lab.cluster import CAUSES, STEP, Shop
from lab.daemon import daemon
from lab.kubernetes.api_server import ApiServer, alone
from lab.process import Server, wait_for
from rca_agent import analyze
from rca_agent.config import Config, load_config
from rca_agent.details import finders
from rca_agent.details.focus import focus_on
from rca_agent.details.queries import DetailQueries
from rca_agent.details.second_look import second_look
from rca_agent.details.second_look.leads import Leads
from rca_agent.report.details import Missing

PATIENCE = 60  # seconds that one command or request may take
_SERIES_PER_SHOP, _ROWS, _DAY = 200, 240, 86_400
_FAULT = "bad replica"  # which has an affected part

Tasks = Iterator[tuple[str, Callable[[], object]]]


def command(*arguments: object) -> Callable[[], object]:
    return partial(rca_agent, *arguments, timeout=PATIENCE)


def live_tasks(folder: Path, series: int) -> Tasks:
    """Tasks on a cluster with about this many series. Its objects, logs and traces grow with it."""
    end = int(time.time()) // STEP * STEP
    count = max(1, series // _SERIES_PER_SHOP)
    shops = [
        Shop(end, None if n else _FAULT, rows=_ROWS, seed=n, namespace=f"shop-{n}") for n in range(count)
    ]
    history = _history(shops, end) | _runtime_metrics(shops[0], series // 2)
    with ExitStack() as running:
        prometheus = running.enter_context(servers.prometheus(folder / "prometheus", history=history))
        (folder / "kubernetes").mkdir()
        cluster = alone(running, folder / "kubernetes")
        cluster.apply(*manifests(shops))
        sections = running.enter_context(
            stores(shops[0], CAUSES[_FAULT], lines=50 * series, spans=series // 20)
        )
        plain = servers.write_yaml(folder / "config.yaml", {"sources": [{"url": prometheus.url}], **sections})
        yield from _in_python(load_config(plain), cluster, end)
        yield from _commands(plain, cluster.kubeconfig, end)

        notified = threading.Event()
        receiver = running.enter_context(standin.serve(lambda _: notified.set() or standin.Reply()))
        sections["kubernetes"] = {"kubeconfig": str(cluster.kubeconfig)}
        sections["notifications"] = {"webhook": {"url": receiver}}
        with daemon(folder / "daemon", prometheus=prometheus.url, config=sections) as server:
            yield from _served(server, end, notified, folder)


def _history(shops: list[Shop], end: int) -> servers.History:
    """The first shop had its fault yesterday too, which the look-back should find."""
    yesterday = Shop(end - _DAY, _FAULT, rows=_ROWS, namespace=shops[0].namespace).history
    return {
        name: yesterday.get(name, []) + samples for shop in shops for name, samples in shop.history.items()
    }


def _runtime_metrics(shop: Shop, count: int) -> servers.History:
    """Series of the faulty service that only the second look reads. The first jumps at the onset."""
    pods, random = shop.pods_of(CAUSES[_FAULT]), np.random.default_rng(0)
    history = {}
    for number in range(count):
        values = random.normal(100, 1, len(shop.times)) + 900 * (number == 0) * (shop.times >= shop.onset)
        labels = f'namespace="{shop.namespace}",pod="{pods[number % len(pods)].name}"'
        name = f"go_pool_{number // len(pods)}_objects{{{labels}}}"
        history[name] = list(zip(shop.times.tolist(), values.tolist(), strict=True))
    return history


def _commands(config: Path, kubeconfig: Path, end: int) -> Tasks:
    live, export = ("--config", config, "--at", end), config.with_name("export")
    yield "Command: check", command("check", "--config", config)
    yield (
        "Command: check --all --kubeconfig",
        command("check", "--config", config, "--all", "--kubeconfig", kubeconfig),
    )
    yield "Command: check --draft-topology", command("check", "--config", config, "--draft-topology", "-")
    yield "Command: analyze, live", command("analyze", *live)
    yield "Command: analyze --kubeconfig", command("analyze", *live, "--kubeconfig", kubeconfig)
    yield "Command: analyze --details", command("analyze", *live, "--details")
    yield "Command: graph, live", command("graph", *live)
    yield "Command: export", command("export", export, *live)
    yield "Command: analyze an exported case", command("analyze", export)


def _in_python(config: Config, cluster: ApiServer, end: int) -> Tasks:
    sources = connect(config.sources)
    fetch = partial(sources.fetch, end - STEP * (_ROWS - 1), end, STEP)
    yield "Python: fetch from Prometheus", fetch
    batch = fetch()
    yield from kubernetes_tasks(cluster, batch.context)
    report = analyze(batch.frame, context=batch.context)
    focus = focus_on(report, config.details.suspects)

    def look() -> None:
        result = second_look(report, batch, Leads(sources), config.details)
        assert result.found_new and not result.failure, result

    yield "Python: the second look", look

    def find(finder: Callable) -> None:
        found = list(finder(focus))
        assert found and not any(isinstance(one, Missing) for one in found), found

    for source, finder in finders.configured_finders(
        config, DetailQueries(config.sources, batch.frame, STEP)
    ).items():
        yield f"Python: details, {source}", partial(find, finder)
    yield "Python: calls from traces", partial(read_calls, config.traces, end)


def _served(server: Server, end: int, notified: threading.Event, folder: Path) -> Tasks:
    wait_for(lambda: get(server, "status")["graph_age"], "the graph", 600)
    [id] = post(server, alert(end, namespace="shop-0", service="frontend")).json()["incidents"]

    def report() -> dict:
        return get(server, f"incidents/{id}")["report"]

    def has_details() -> bool:
        return bool((details := report()["details"]) and not details["pending"])

    def is_answered() -> bool:
        return notified.wait(PATIENCE) and bool(report())

    yield "Daemon: from an alert to its notification", partial(wait_for, is_answered, "the answer", PATIENCE)
    yield "Daemon: from there to the details", partial(wait_for, has_details, "the details", 120)
    details, cause = report()["details"], report()["causes"][0]["entity"]
    assert details["logs"][0]["comparison"]["patterns"] and details["traces"][0]["changes"], details
    call = get(server, "dependencies")["dependencies"][0]
    edit = {"caller": call["caller"], "callee": call["callee"], "action": "confirm"}
    send = partial(_send, server.url)
    yield from _api(send, id, end, edit)
    yield from _pages(send, id, cause, edit)
    yield from _mcp("HTTP", f"{server.url}/mcp", id, cause)
    stdio = StdioServerParameters(
        command=sys.executable, args=["-m", "rca_agent", "mcp", "--url", server.url]
    )
    yield from _mcp("stdio", stdio, id, cause)
    yield "Command: incidents", command("incidents", "--url", server.url)
    yield "Command: incidents ID", command("incidents", id, "--url", server.url)
    yield "Command: change", command("change", cause, "deploy", "v3", "--url", server.url)
    url = "--url", server.url
    yield "Command: incidents ID --confirm", command("incidents", id, "--confirm", cause, *url)
    yield "Command: cases", command("cases", *url)
    yield "Command: incidents --export", command("incidents", "--export", folder / "confirmed", *url)
    yield "Command: export --incident", command("export", folder / "incident", "--incident", id, *url)
    yield "Command: evaluate a daemon's case", command("evaluate", folder / "confirmed")

    def restart() -> None:
        server.start()
        wait_for(lambda: get(server, "status")["series"], "the window", PATIENCE)

    server.stop()
    yield "Daemon: from a restart to a full window", restart


def _send(url: str, method: str, path: str, **request: object) -> None:
    requests.request(method, url + path, timeout=PATIENCE, **request).raise_for_status()


def _api(send: Callable, id: str, end: int, edit: dict[str, str]) -> Tasks:
    for path in (
        *("incidents", "incidents/{id}", "graph", "dependencies", "dependencies?format=topology"),
        *("targets?q=catalog+latency", "series?q=catalog", "changes", "status"),
    ):
        yield f"HTTP: GET /api/v1/{path}", partial(send, "GET", f"/api/v1/{path.format(id=id)}")
    yield "HTTP: GET /metrics", partial(send, "GET", "/metrics")
    for details in ("none", "metrics", "all"):
        ask = partial(send, "POST", "/api/v1/analyze", json={"at": end, "details": details})
        yield f"HTTP: POST /api/v1/analyze, details {details}", ask
    for path, body in (("dependencies", edit), ("changes", {"entity": edit["caller"], "kind": "flag"})):
        yield f"HTTP: POST /api/v1/{path}", partial(send, "POST", f"/api/v1/{path}", json=body)


def _pages(send: Callable, id: str, entity: str, edit: dict[str, str]) -> Tasks:
    for path in ("/", "/incidents/{id}", "/graph", "/graph?entity={entity}", "/status", "/why"):
        yield f"UI: GET {path}", partial(send, "GET", path.format(id=id, entity=entity))
    yield "UI: POST /why", partial(send, "POST", "/why", data={"series": ""})
    yield "UI: POST /graph/edits", partial(send, "POST", "/graph/edits", data=edit)


def _mcp(transport: str, server: str | StdioServerParameters, id: str, entity: str) -> Tasks:
    calls = {
        "list_incidents": {},
        "get_incident": {"id": id},
        "why": {},
        "find_series": {"query": "catalog latency"},
        "dependencies": {"entity": entity},
    }
    with (
        anyio.from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def call(tool: str) -> None:
            result = portal.call(client.call_tool, tool, calls[tool])
            assert not result.is_error, result

        for tool in calls:
            yield f"MCP over {transport}: {tool}", partial(call, tool)
