"""A real daemon on a real Prometheus, from an alert to a case that outlives both."""

import json
import time
from urllib.parse import urlencode

import requests
from typer.testing import CliRunner

from benchmarks.daemon_rig import alert, container_history, get, post
from lab import servers
from lab.daemon import daemon
from lab.process import wait_for
from rca_agent.cli import app
from rca_agent.evaluation.cases import load_case, read_cases

RULE = 'sum(rate(container_cpu_usage_seconds_total{namespace="shop"}[1m])) > 2'


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_replay_gives_the_live_answer_also_after_prometheus_has_dropped_the_samples(start, tmp_path):
    now = time.time()
    history = container_history(6, now, 200)
    prometheus = start(servers.prometheus, history=history, flags=["--web.enable-admin-api"])
    config = {"daemon": {"step": "15s", "incidents": {"revise_interval": "1h"}}, "analysis": {"max_lag": 1}}
    agent = start(daemon, prometheus=prometheus.url, config=config)
    url = "--url", agent.url
    wait_for(lambda: "edges" in get(agent, "graph"), "the scheduled graph", 300)
    link = f"{prometheus.url}/graph?{urlencode({'g0.expr': RULE})}"
    post(agent, alert(now - 60, None, "ShopIsBusy", namespace="shop") | {"generatorURL": link})
    live = wait_for(lambda: get(agent, "incidents/1")["report"], "the answer", 300)
    live["details"] = None  # they may have come already, and a replay has none
    assert (live["causes"][0]["entity"], live["graph"]["source"]) == ("shop0", "given")
    assert "ShopIsBusy" in live["target"]

    run("export", tmp_path / "exported", "--incident", 1, *url)
    assert json.loads(run("analyze", tmp_path / "exported", "--format", "json")) == live

    run("incidents", 1, "--confirm", "shop3", *url)
    assert "shop3" in run("cases", *url)
    everything = {"match[]": '{__name__=~".+"}'}
    requests.post(
        f"{prometheus.url}/api/v1/admin/tsdb/delete_series", everything, timeout=60
    ).raise_for_status()
    assert (
        get(prometheus, "query", query="count_over_time(container_memory_working_set_bytes[2h])")["data"][
            "result"
        ]
        == []
    )
    agent.stop()
    agent.start()  # with nothing in memory

    # As on the page: the first answer is taken back before another is given.
    requests.post(f"{agent.url}/api/v1/incidents/1/feedback", json={"cause": None}, timeout=60)
    assert "shop3" not in run("cases", *url)
    run("incidents", 1, "--confirm", "shop0", "--kind", "cpu", *url)
    run("incidents", "--export", tmp_path / "confirmed", *url)
    [case] = read_cases(tmp_path / "confirmed")
    run("export", tmp_path / "labelled", "--incident", 1, *url)
    assert (case.kind, read_cases(tmp_path / "labelled")[0].kind) == ("cpu", "cpu")
    assert (case.cause, load_case(case).context.scope["namespace"]) == ("shop0", "shop")
    assert json.loads(run("analyze", tmp_path / "confirmed", "--format", "json")) == live
    scores = json.loads(run("evaluate", tmp_path / "confirmed", "--format", "json"))["rankers"]["full"]
    assert (scores["overall"]["top_1"], scores["calibration"][0]["confidence"]) == (
        1,
        live["causes"][0]["confidence"],
    )

    assert "shop5 (lock)" in run("cases", 1, "--cause", "shop5", "--kind", "lock", *url)
    assert get(agent, "incidents/1")["confirmed_cause"] == "shop5"
    assert run("cases", 1, "--delete", *url) == "No cases.\n"
