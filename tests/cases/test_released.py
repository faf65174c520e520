"""A case and a stored report that commit 0d3283e wrote."""

import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rca_agent.cli import app
from rca_agent.daemon.follow_up.cases.folder import Cases
from rca_agent.daemon.store.codec import unpack
from rca_agent.report.model import Report
from rca_agent.report.render import render

FOLDER = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    ("command", "says"), [("analyze", "of CPU, and is the likely cause"), ("evaluate", "1.00")]
)
def test_an_exported_case_opens(command, says):
    assert says in CliRunner().invoke(app, [command, str(FOLDER)], catch_exceptions=False).stdout


def test_a_confirmed_case_is_kept_and_can_be_relabelled(rig, tmp_path):
    shutil.copytree(FOLDER, tmp_path / "cases" / "1")
    cases = Cases(tmp_path / "cases")
    cases.prune(rig.store, 2**20)
    cases.relabel("1", "cart")
    assert [(entry.id, entry.cause) for entry in cases.entries()] == [("1", "cart")]


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_stored_report_is_shown_without_claims_that_it_cannot_back(format):
    text = " ".join(render(unpack((FOLDER / "report.bin").read_bytes(), Report), format).split())
    assert "CPU rose from 0.2" in text and "affecting web and cart" in text
    assert "(typical)" not in text and "did not clearly move" not in text
