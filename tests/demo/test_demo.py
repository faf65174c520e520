import json
import subprocess
import sys

import pytest
import requests

from lab.demo.shop import CALLS, FRONT
from lab.process import Server, free_address, wait_for
from rca_agent import demo
from rca_agent.config.analysis import AnalysisSettings

COMMAND = [sys.executable, "-m", "rca_agent", "demo"]
CASE, RECORDING = demo.recorded_incident()


def test_the_cause_is_at_least_two_calls_from_the_alert_and_no_call_is_given():
    assert CASE.cause not in {FRONT, *CALLS[FRONT]}
    assert RECORDING.recording.context.calls == ()


@pytest.mark.parametrize("method", ["var-lingam", "pc"])
def test_the_recorded_cause_is_first(method):
    report = demo.answer(AnalysisSettings(method=method))
    first = report.causes[0]
    assert (report.verdict, first.entity) == ("cause_found", CASE.cause)
    assert first.diagnosis.kind == CASE.fault
    assert report.onset.timestamp() == pytest.approx(CASE.onset, abs=5)
    assert "learned" in [link.basis for link in first.links]


def test_the_part_and_the_log_pattern_are_found_in_the_recording():
    details = demo.answer(AnalysisSettings()).details
    [part] = details.parts
    assert (part.entity, part.labels) == (CASE.cause, {"method": "POST", "handler": "/entries"})
    [pattern] = details.logs[0].comparison.patterns  # the usual access lines are not among them
    assert pattern.is_new and "entries_by_account is missing" in pattern.template
    assert pattern.first_time == pytest.approx(CASE.onset, abs=3)


def test_the_command_prints_the_cause_first_and_writes_the_page(tmp_path):
    result = subprocess.run(COMMAND, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.startswith(CASE.cause) and "What to check\n  1. " in result.stdout
    assert CASE.cause in (tmp_path / "rca-agent-demo.html").read_text()


def test_a_page_that_cannot_be_written_does_not_cost_the_answer(tmp_path):
    options = ["--format", "json", "--html", tmp_path / "missing/report.html"]
    result = subprocess.run([*COMMAND, *options], capture_output=True, text=True)
    assert json.loads(result.stdout)["causes"][0]["entity"] == CASE.cause
    assert result.returncode == 2 and result.stderr.endswith("Choose another --html.\n")


def test_serve_shows_the_incident_and_leaves_only_the_page_behind(tmp_path):
    address, work = free_address(), tmp_path / "work"
    work.mkdir()
    command = [*COMMAND, "--serve", "--listen", address]
    with Server(command, address, "/-/ready", tmp_path / "demo.log", directory=work) as server:
        [incident] = requests.get(f"{server.url}/api/v1/incidents", timeout=30).json()["incidents"]
        assert incident["report"]["causes"][0]["entity"] == CASE.cause
        assert incident["report"]["target"] == CASE.target
        page = requests.get(f"{server.url}/incidents/1", timeout=30).text
        assert 'id="checks"' in page
        assert "Only POST /entries" in page and "entries_by_account is missing" in page
        assert CASE.cause in requests.get(server.url, timeout=30).text
        wait_for(lambda: requests.get(f"{server.url}/api/v1/graph", timeout=30).ok, "the graph")
    assert server.process.returncode == 0
    assert [path.name for path in work.iterdir()] == ["rca-agent-demo.html"]
