import io
import time

import pytest

from lab.process import wait_for
from rca_agent.report import progress as module
from rca_agent.report.progress import progress
from rca_agent.report.render import wants_color


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(module, "_DELAY_SECONDS", 0)


def test_colour_needs_a_terminal_and_respects_no_color(monkeypatch):
    assert wants_color(Terminal()) and not wants_color(io.StringIO())
    monkeypatch.setenv("NO_COLOR", "1")
    assert not wants_color(Terminal())


def test_progress_counts_on_a_terminal(monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with progress("Reading [bold]", total=5) as advance:
        advance()
        advance(2)
        wait_for(lambda: "3/5" in terminal.getvalue(), "the count", 20)
    assert "Reading [bold]" in terminal.getvalue()


def test_progress_is_silent_when_piped(capsys):
    with progress("Reading", total=5) as advance:
        advance()
        time.sleep(0.3)
    assert capsys.readouterr() == ("", "")
