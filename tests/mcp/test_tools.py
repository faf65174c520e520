"""What the tools say, and what they leave alone."""

import json
import re
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import requests

from tests.ui.shop import Shop


def incident(daemon):
    daemon.fault("payments", ago=180)
    id = daemon.fire("frontend", start=daemon.clock.now - 60)
    daemon.work()
    return id


def test_no_tool_changes_the_store(daemon, agent):
    def stored():
        with closing(sqlite3.connect(daemon.service.store.database.path)) as db:
            return list(db.iterdump())

    id = incident(daemon)
    before = stored()
    assert agent.call("why", target="frontend latency")["data"]["causes"][0]["entity"] == "payments"
    agent.call("get_incident", id=id)
    for tool in ("list_incidents", "find_series", "dependencies"):
        agent.call(tool)
    assert stored() == before


def test_a_crowd_of_slow_questions_delays_neither_an_alert_nor_reading_it(daemon, agent, monkeypatch):
    asked, released, fetch = threading.Event(), threading.Event(), Shop.fetch

    def slow_for_the_past(shop, start, end, step):
        if end == daemon.clock.now // step * step - 7200:
            asked.set()
            released.wait(120)
        return fetch(shop, start, end, step)

    daemon.fault("payments", ago=180)
    daemon.work()
    monkeypatch.setattr(Shop, "fetch", slow_for_the_past)
    with ThreadPoolExecutor(45) as crowd:  # more than the server has threads for its pages
        try:
            # All but the first are refused at once when their turn comes.
            times = [daemon.clock.now - 7200, *[daemon.clock.now + 7200] * 44]
            questions = [crowd.submit(agent.result, "why", at=times[0])]
            assert asked.wait(60)
            questions += [crowd.submit(agent.result, "why", at=at) for at in times[1:]]
            id = daemon.fire("frontend", start=daemon.clock.now - 60)
            daemon.work()
            assert agent.call("get_incident", id=id)["verdict"] == "cause_found"
            assert requests.get(f"{daemon.url}/api/v1/incidents/1", timeout=60).ok
            assert not questions[0].done()
        finally:
            released.set()


def test_an_incident_that_waits_for_its_answer_is_not_called_well(daemon, agent):
    answer = agent.call("get_incident", id=daemon.fire("frontend"))
    assert answer["verdict"] == "not_analysed" and "does not mean that all is well" in answer["meaning"]
    assert agent.call("list_incidents")["data"]["incidents"][0]["verdict"] == "not_analysed"


def test_a_persons_word_outranks_the_analysis(daemon, agent):
    daemon.service.confirm(id := incident(daemon), "mailer")
    answer = agent.call("get_incident", id=id)
    assert answer["data"]["confirmed_cause"] == "mailer" and "outranks" in answer["meaning"]
    assert answer["data"]["summary"].startswith("mailer is the confirmed cause")


def test_a_daemon_that_cannot_read_its_source_does_not_report_a_quiet_night(daemon, agent):
    daemon.work()
    assert "warning" not in agent.call("list_incidents")
    daemon.shop.down = True
    daemon.work(after=600)
    for tool in ("list_incidents", "find_series", "dependencies"):
        answer = agent.call(tool)
        assert "stale" in answer["warning"] and "cannot reach" in answer["data"]["daemon_problems"][0]
    assert "cannot reach" in agent.error("why")


def test_replicas_are_one_series_and_the_answer_says_whose_figures_it_has(daemon, agent):
    daemon.fault("checkout", ago=180)
    daemon.work()
    [found] = agent.call("find_series", query="chekout cpu")["data"]["series"]
    assert found["replicas"] == 2 and found["latest"] == pytest.approx(1.8, abs=0.05)
    evidence = agent.call("why", target=found["target"])["data"]["causes"][0]["evidence"][0]
    assert "all replicas together" in evidence["note"]


def test_paging_reaches_every_dependency_once(daemon, agent):
    names = [f"a-service-with-a-long-name-{number}" for number in range(150)]
    daemon.shop.calls = tuple(("frontend", name) for name in names)
    daemon.work()
    seen = []
    while page := agent.call("dependencies", entity="shop/Frontend", offset=len(seen))["data"]:
        seen += [call["callee"] for call in page["dependencies"]]
        assert page.get("dependencies_omitted", 0) == len(names) - len(seen)
    assert sorted(seen) == sorted(names)
    assert "find_series" in agent.error("dependencies", entity="nobody")


def test_the_client_in_the_manual_works(daemon, capsys):
    manual = (Path(__file__).parents[2] / "docs/reference/mcp.md").read_text(encoding="utf-8")
    incident(daemon)
    exec(
        re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1].replace("http://127.0.0.1:8790", daemon.url),
        {},
    )
    assert json.loads(capsys.readouterr().out)["data"]["causes"][0]["entity"] == "payments"


def test_without_a_token_a_foreign_host_name_is_refused(daemon):
    assert requests.post(f"{daemon.url}/mcp", json={}, headers={"Host": "a.example"}).status_code == 403


def test_without_the_extra_both_transports_say_how_to_install_it(daemon, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    answer = requests.post(f"{daemon.url}/mcp", json={})
    assert answer.status_code == 501 and "pip install 'rca-agent[mcp]'" in answer.json()["error"]
    script = "import sys; sys.modules['mcp'] = None; from rca_agent.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "mcp"], capture_output=True, text=True, input="")
    assert (done.returncode, done.stdout) == (2, "") and answer.json()["error"] in done.stderr


def test_a_daemon_does_not_load_the_sdk_until_it_is_asked(tmp_path):
    script = """
import sys
from connectors.sources import Sources
from rca_agent.config import Config
from rca_agent.daemon.server import Service, create_app

create_app(Service(Config(daemon={"data_dir": sys.argv[1]}), Sources([("none", None)])))
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert "fastapi" in loaded and "mcp" not in loaded
