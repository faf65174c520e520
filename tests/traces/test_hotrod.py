"""Real HotROD, Jaeger and Prometheus, and the daemon as a user starts it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from lab import tracing
from lab.programs import find
from lab.rig.sandbox import require_root


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    require_root()
    for program in ("jaeger-all-in-one", "example-hotrod", "prometheus"):
        find(program)
    folder = tmp_path_factory.mktemp("hotrod")
    command = [sys.executable, "-m", "tests.traces.live_hotrod", folder]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=900)
    return json.loads((folder / "live.json").read_text())


def test_the_map_has_the_five_calls(live):
    traced = [one for one in live["map"]["dependencies"] if "seen in traces" in one["reasons"]]
    assert {(one["caller"], one["callee"]) for one in traced} == tracing.CALLS
    assert {one["basis"] for one in traced} == {"found"}


def test_the_slow_query_is_named_and_its_examples_are_in_jaeger(live):
    change = live["report"]["details"]["traces"][0]["changes"][0]
    assert (change["service"], change["operation"], change["kind"]) == ("mysql", "SQL SELECT", "latency")
    assert change["statement"] == "SELECT * FROM customer WHERE customer_id=?"
    assert "SQL SELECT" in live["page"]
    assert change["examples"][0]["url"] in live["page"]
    linked = [answer["data"][0]["spans"] for answer in live["linked"]]
    assert [any(span["operationName"] == "SQL SELECT" for span in spans) for spans in linked] == [True] * 3
