"""`analyze` and `check`, without a daemon."""

import json
import subprocess
import sys

import pytest
import yaml

from connectors.logs.model import LogEntry
from lab import servers, standin
from lab.process import free_address
from tests.details.histories import END, ONSET, History, stepped
from tests.logs.loki_standin import Loki


@pytest.fixture(scope="module")
def run(start, tmp_path_factory):
    """One route of `cart` is slow, and its logs say why. The trace store is down."""
    history, config = History(), tmp_path_factory.mktemp("commands") / "config.yaml"
    for handler, seconds in (("/add", stepped(0.04, 2)), ("/list", 0.04)):
        history.requests(10, seconds, handler=handler, job="cart", instance="cart:80")
    lines = [LogEntry(time, "INFO ok") for time in range(END - 1500, END, 5)]
    lines += [LogEntry(time, "ERROR stock timed out") for time in range(ONSET, END, 5)]
    with standin.serve(Loki(({"service_name": "cart"}, lines))) as loki:
        settings = {
            "sources": [{"url": start(servers.prometheus, history=history).url}],
            "logs": {"type": "loki", "url": loki},
            "traces": {"type": "jaeger", "url": free_address(), "timeout": 0.5},
        }
        config.write_text(yaml.safe_dump(settings))
        yield lambda *arguments: subprocess.run(
            [sys.executable, "-m", "rca_agent", *arguments, "--config", config],
            capture_output=True,
            text=True,
        )


def test_analyze_with_details_asks_every_source(run):
    result = run("analyze", "--at", str(END), "--details", "--format", "json")
    details = json.loads(result.stdout)["details"]
    assert details["parts"][0]["labels"] == {"handler": "/add"}
    assert [one["template"] for one in details["logs"][0]["comparison"]["patterns"]] == [
        "ERROR stock timed out"
    ]
    assert [one["source"] for one in details["missing"]] == ["traces"]


def test_check_says_which_store_answers(run):
    result = run("check")
    assert "(logs) answers" in result.stdout and "The traces cannot be read" in result.stdout
    assert result.returncode == 1
