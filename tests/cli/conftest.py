import json
import sys

import pytest

from rca_agent.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Exit code, standard output and standard error of a command, run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rca_agent.cli.tune_process", lambda command: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["rca-agent", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def answer(run):
    def parsed(*arguments):
        code, out, err = run(*arguments, "--format", "json")
        assert code == 0, err
        return json.loads(out)

    return parsed
