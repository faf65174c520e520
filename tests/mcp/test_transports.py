"""The SDK's client calls every tool over both transports, on a daemon's process and a real Prometheus."""

import pytest
import requests

from benchmarks.daemon_rig import ongoing_history
from lab import servers
from lab.daemon import daemon
from lab.process import free_address, wait_for

TOKEN = "sesame"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}
TOOLS = {"list_incidents", "get_incident", "why", "find_series", "dependencies"}


@pytest.fixture(scope="module")
def prometheus(start):
    return start(servers.prometheus, history=ongoing_history(pods=4, rows=100, ahead=80))


@pytest.fixture(scope="module")
def running(start, prometheus, tmp_path_factory):
    token = tmp_path_factory.mktemp("secret") / "token"
    token.write_text(TOKEN)
    config = {"daemon": {"token_file": str(token)}, "topology": {"calls": [["shop1", "shop0"]]}}
    server = start(daemon, prometheus=prometheus.url, config=config)
    alerts = [{"labels": {"alertname": "Busy", "namespace": "shop", "service": "shop0"}}]
    requests.post(f"{server.url}/api/v1/alerts", json={"alerts": alerts}, headers=SIGNED).raise_for_status()
    wait_for(
        lambda: requests.get(f"{server.url}/api/v1/incidents/1", headers=SIGNED).json()["report"],
        "the answer",
        180,
    )
    return server


def samples(prometheus, query, start, end):
    asked = {"query": query, "start": start, "end": end, "step": 15}
    [series] = requests.get(f"{prometheus.url}/api/v1/query_range", asked).json()["data"]["result"]
    return [float(value) for _, value in series["values"]]


@pytest.mark.parametrize(("transport", "mode"), [("stdio", "auto"), ("http", "auto"), ("http", "legacy")])
def test_every_tool(connect, running, prometheus, transport, mode):
    with connect(running.url, transport, TOKEN, mode=mode) as agent:
        tools = agent.tools()
        assert {tool.name for tool in tools} == TOOLS
        assert all(
            tool.annotations.read_only_hint and not tool.annotations.destructive_hint for tool in tools
        )

        [entry] = agent.call("list_incidents", status="open", search="busy")["data"]["incidents"]
        assert (entry["id"], entry["verdict"], entry["cause"]) == ("1", "cause_found", "shop0")
        assert agent.call("list_incidents", before=1)["data"] == {}

        for answer in (agent.call("get_incident", id="1"), agent.call("why", target="shop0 cpu")):
            cause = answer["data"]["causes"][0]
            assert (answer["verdict"], cause["entity"]) == ("cause_found", "shop0")
            evidence = cause["evidence"][0]
            values = samples(prometheus, evidence["promql"], **answer["promql_range"])
            assert values[-1] == pytest.approx(evidence["latest"], rel=1e-4)
            assert values[0] == pytest.approx(evidence["usual"], rel=0.5)

        [found] = agent.call("find_series", query="shop2 memory")["data"]["series"]
        assert (found["entity"], found["unit"]) == ("shop2", "bytes")
        span = answer["promql_range"]
        assert samples(prometheus, found["promql"], **span)[-1] == pytest.approx(found["latest"], rel=0.2)
        calm = agent.call("why", target=found["target"], at=evidence["onset"], logs_and_traces=True)
        assert (calm["verdict"], calm["as_of"]) == ("no_anomaly", evidence["onset"])

        calls = agent.call("dependencies", entity="shop0")["data"]["dependencies"]
        assert calls[0] == {"caller": "shop1", "callee": "shop0", "basis": "declared", "confidence": 1}

        assert "there is no incident 9" in agent.error("get_incident", id=9)
        assert "ids are numbers" in agent.error("get_incident", id="1/case")
        assert "takes only these arguments: target" in agent.error("why", service="shop0")
        assert agent.call("list_incidents", search=None, limit=None)["total"] == 1
        assert "valid datetime" in agent.error("why", at="yesterday")
        assert "in the future" in agent.error("why", at="2999-01-01T00:00:00")
        assert "limit" in agent.error("find_series", limit=0)


def test_the_endpoint_is_behind_the_token_and_the_guards(running):
    def post(body=b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}', **headers):
        headers |= {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        return requests.post(f"{running.url}/mcp", body, headers=headers, allow_redirects=False)

    assert {tool["name"] for tool in post(**SIGNED).json()["result"]["tools"]} == TOOLS
    assert post(**SIGNED, Host="rca.example.com").status_code == 200
    for refused in (post(), post(Authorization="Bearer sesam")):
        assert refused.status_code == 401 and "token" in refused.json()["error"]
    assert post(**SIGNED, Origin="https://elsewhere.example").status_code == 403
    assert post(b" " * 70_000, **SIGNED).status_code == 413
    assert post(b"{", **SIGNED).status_code == 400
    stream = {**SIGNED, "Accept": "text/event-stream"}
    assert requests.get(f"{running.url}/mcp", headers=stream, timeout=30).status_code == 405


def test_the_command_says_that_no_daemon_answers(connect):
    with connect(f"http://{free_address()}", "stdio") as agent:
        assert "Start `rca-agent serve`" in agent.error("list_incidents")
