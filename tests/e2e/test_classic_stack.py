"""From a fault in real software to the daemon's answer, live and again from the recording."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from lab.experiment.alerts import firings
from lab.experiment.recording import Recording, read_cases
from lab.experiment.replay import replaying
from lab.programs import find
from lab.rig.monitoring import SCRAPE_SECONDS
from lab.rig.sandbox import require_root
from rca_agent.report.render import render


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require_root()
    for program in ("haproxy", "postgres", "pgbouncer-exporter"):
        find(program)
    folder = tmp_path_factory.mktemp("classic")
    command = [sys.executable, "-m", "tests.e2e.live_stack", folder]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=900)
    return folder


def test_the_fault_alerts_and_its_cause_is_among_the_suspects(folder):
    [case] = read_cases(folder)
    report = json.loads((folder / "live.json").read_text())["report"]
    assert (case.cause, case.fault) == ("payments", "failing_service")
    assert "ErrorBudgetBurn" in case.alerts
    assert "payments" in [cause["entity"] for cause in report["causes"]]


def test_the_replay_gives_the_live_answer(folder):
    live, recording = json.loads((folder / "live.json").read_text()), Recording(folder / "classic-0")
    answered = pd.Timestamp(live["report"]["at"]).timestamp()
    first, *_ = firings(recording.webhooks(), live["first_end"], answered)
    # The live daemon took a moment to turn to the alert.
    webhooks = [replace(each, time=answered) for each in recording.webhooks() if each.time == first.delivered]

    with replaying(recording, start=live["first_end"] + 1.5 * SCRAPE_SECONDS, webhooks=webhooks) as replay:
        # Which rows a live daemon learns from depends on how its timers and threads happen to fall.
        replay.learns_on_schedule = False
        if live["report"]["graph"]["source"] == "given":
            newest_row, *_ = re.findall(
                r"msg=learned .* newest_row=(\S+)", (folder / "rca-agent.log").read_text()
            )
            replay.play(float(newest_row) + 1.5 * SCRAPE_SECONDS)
            replay.service.refresh()
            replay.service.learn()
        replay.play(answered)
        report = replay.service.store.incident("1", revision=1).report
        text = render(report, "json").replace(replay.service.config.sources[0].url, "http://prometheus:9090")

    assert json.loads(text) == live["report"] | {"details": None}  # those follow the answer
