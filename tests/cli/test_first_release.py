"""Programs and settings that follow the manual of the first release, 0d3283e, still work."""

import re
from pathlib import Path

import pandas as pd
import yaml

from connectors.sources import connect
from rca_agent.config import load_config
from tests.cli import interface

ROOT, RELEASE = Path(__file__).parents[2], Path(__file__).with_name("first_release")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (RELEASE / "examples.txt").read_text(), re.DOTALL)


def test_every_option_route_field_and_metric_is_still_there(monkeypatch):
    def in_an_empty_list(name):
        """Which of a report's lists have items is up to the ranker."""
        lists = [name[: found.start()] for found in re.finditer(r"\[\]", name)]
        return any(one in now and not any(other.startswith(f"{one}[]") for other in now) for one in lists)

    monkeypatch.delenv("RCA_AGENT_TOKEN", raising=False)
    now, released = set(interface.names()), set((RELEASE / "interface.txt").read_text().splitlines())
    assert sorted(name for name in released - now if not in_an_empty_list(name)) == []
    assert len(released & now) > 0.8 * len(released)


def test_its_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rca_agent").symlink_to(ROOT / "rca_agent")
    for name in ("cpu", "latency"):
        values = pd.Series([1 + row % 3 / 10 + 5 * (row > 50) for row in range(60)], name=f"db_{name}")
        values.set_axis(values.index * 15 + 1_800_000_000).to_csv(f"{name}.csv", index_label="time")
    names = {}
    for example in examples("python"):
        exec(example, names)
    assert capsys.readouterr().out.startswith("ledger ")
    assert names["batch"].frame.shape == (60, 2)
    assert names["Csv"]("cpu.csv").fetch(0, 2e9, 15).frame.shape == (60, 1)


def test_its_settings_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(RELEASE / "config.yaml").daemon.listen == "127.0.0.1:8790"
    (secret := tmp_path / "secret").write_text("sesame")
    [profiles] = [text for text in examples("yaml") if text.startswith("redis:")]
    (tmp_path / "my-profiles.yaml").write_text(profiles)
    for example in set(examples("yaml")) - {profiles}:
        (tmp_path / "config.yaml").write_text(re.sub(r"(?<=_file: )/\S+", str(secret), example))
        config = load_config(tmp_path / "config.yaml")
        assert config.model_fields_set >= yaml.safe_load(example).keys()
        if "profiles" in example:
            connect(config.sources)  # this reads the profiles, and asks no server
