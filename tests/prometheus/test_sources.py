"""Several sources at once, connectors of other packages, and `rca-agent check`."""

import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from connectors.errors import InputError, SourceError
from connectors.plugins import PluginSettings
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from lab.process import free_address
from lab.programs import find
from rca_agent.cli import app
from tests.prometheus.tools import END, gauge, last_values, source

FDS = 'process_open_fds{job="web"}'


@pytest.fixture(scope="module")
def first(start):
    history = {FDS: gauge(lambda row: None if 10 < row < 20 else 1), 'up{job="\x1b[2J[red]"}': gauge(1)}
    return start(servers.prometheus, history=history)


@pytest.fixture(scope="module")
def second(start):
    return start(servers.prometheus, history={FDS: gauge(2, rows=30, end=END - 150)})


def both(first, second, one=None, other=None):
    return connect(
        [PrometheusSettings(url=first.url, cluster=one), PrometheusSettings(url=second.url, cluster=other)]
    )


def test_a_replica_fills_the_holes_of_the_first_server(first, second):
    batch = both(first, second).fetch(END - 39 * 15, END, 15)

    assert batch.frame['open_fds{service="web"}'].tolist() == [1] * 13 + [2] * 7 + [1] * 20
    assert batch.context.gaps == ()


def test_clusters_stay_apart_and_an_alert_goes_to_its_own(first, second):
    sources, when = both(first, second, "eu", "us"), END - 150

    values = last_values(sources.fetch(when, when, 15))
    alerting = sources.alerting_series(
        {"cluster": "us", "job": "web"}, "process_open_fds > 0", when, when, 15
    )

    assert (
        values['open_fds{cluster="eu",service="web"}'],
        values['open_fds{cluster="us",service="web"}'],
    ) == (1, 2)
    assert last_values(alerting) == {'process_open_fds{cluster="us",service="web"}': 2}


def test_a_source_that_lags_is_a_gap_not_a_vanished_service(first, second):
    gaps = both(first, second, "eu", "us").fetch(END - 180, END, 15).context.gaps

    assert [(gap.start, gap.end, gap.metrics) for gap in gaps] == [(END - 135, END, ("open_fds",))]


def test_one_dead_source_costs_only_its_series(first):
    dead = SimpleNamespace(url=f"http://{free_address()}")

    batch = both(dead, first).fetch(END, END, 15)

    assert last_values(batch)['open_fds{service="web"}'] == 1
    assert [dead.url in gap.reason for gap in batch.context.gaps] == [True]


def test_the_plugin_in_the_manual_works(first, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/reference/python.md").read_text(encoding="utf-8")
    [example] = [
        code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "class Csv" in code
    ]
    (tmp_path / "rca_csv.py").write_text(example)
    (tmp_path / "rca_csv-1.dist-info").mkdir()
    (tmp_path / "rca_csv-1.dist-info" / "METADATA").write_text("Name: rca-csv\nVersion: 1\n")
    (tmp_path / "rca_csv-1.dist-info" / "entry_points.txt").write_text(
        "[rca_agent.connectors]\ncsv = rca_csv:Csv\n"
    )
    (tmp_path / "a.csv").write_text(f"time,queue_length\n{END - 15},4\n{END},5\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugin = PluginSettings(type="csv", options={"path": tmp_path / "a.csv"})

    values = last_values(connect([PrometheusSettings(url=first.url), plugin]).fetch(END, END, 15))

    assert (values["queue_length"], values['open_fds{service="web"}']) == (5, 1)
    with pytest.raises(InputError, match=r"did not start.*colour"):
        connect([PluginSettings(type="csv", options={"colour": 1})])
    with pytest.raises(InputError, match=r"no connector is called 'cvs'.*prometheus, csv"):
        connect([PluginSettings(type="cvs")])
    (tmp_path / "a.csv").unlink()
    with pytest.raises(SourceError, match="csv failed: FileNotFoundError"):
        connect([plugin]).fetch(END, END, 15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "not valid YAML"),
        ("- a", "must map the names of profiles"),
        ("redis: {signal: {}}", "redis.signal: Extra inputs"),
        ("mine: {labels: {team: [a]}}", r"mine\.labels\.team"),
    ],
)
def test_a_wrong_profile_is_explained(first, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)

    with pytest.raises(InputError, match=message):
        source(first, profiles=[tmp_path / "mine.yaml"])


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)])


def test_check_says_what_is_there_and_what_is_not(first, tmp_path):
    config = {"sources": [{"url": first.url, "queries": {"typo": "proces_open_fds", "broken": "sum("}}]}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))

    result = check("--config", tmp_path / "config.yaml", "--all")

    text = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert "\x1b" not in text
    for expected in (
        "2 series of 2 services and 0 machines, a sample every 15 s",
        "[red], web",
        "Processes (process): 1 series, sampled every 15 s open_fds",
        "Run node_exporter",
        "there is no metric proces_open_fds",
        f"broken: {first.url} refused the query",
    ):
        assert expected in text
    assert 4.5 <= float(re.search(r"at least ([\d.]+) min of history", text)[1]) <= 9.8


def test_the_route_from_check_takes_no_page_away(first, tmp_path):
    route = yaml.safe_load(
        json.loads(check("--prometheus", first.url, "--format", "json").stdout)["alertmanager"]
    )
    route["route"]["receiver"] = "pager"
    route["receivers"].append({"name": "pager"})
    (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(route))

    command = [find("amtool"), "config", "routes", "test", f"--config.file={tmp_path / 'alertmanager.yml'}"]
    receivers = subprocess.run(
        [*command, "alertname=Slow"], check=True, capture_output=True, text=True
    ).stdout

    assert receivers.strip() == "rca-agent,pager"


def test_check_fails_where_nothing_can_be_read(start):
    empty = check("--prometheus", start(servers.prometheus).url)

    assert "no series with a sample" in empty.stdout
    assert isinstance(empty.exception, SourceError)
    assert "--prometheus URL" in str(check().exception)
