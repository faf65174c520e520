"""`analyze`, `graph` and `export`, on files and on a real Prometheus."""

import io
import json
import sys
import time

import numpy as np
import pandas as pd
import pytest

from connectors.protocol import Batch
from lab import servers
from lab.process import free_address
from rca_agent.evaluation.cases import read_cases, write_case

START, ROWS, FAULT = 1801389600, 200, 180
TARGET = 'latency{service="web"}'


@pytest.fixture
def incident(tmp_path):
    """db burns CPU, which slows it and then web."""
    noise = np.random.default_rng(0).uniform(-1, 1, (4, ROWS))
    cpu = 0.2 + 0.02 * noise[0] + 0.7 * (np.arange(ROWS) >= FAULT)
    db = 0.1 * cpu + 0.001 * noise[1]
    columns = {'cpu{service="db"}': cpu, 'latency{service="db"}': db, TARGET: 0.05 + db + 0.001 * noise[2]}
    frame = pd.DataFrame(
        {**columns, 'cpu{service="web"}': 0.3 + 0.02 * noise[3]}, START + 15 * np.arange(ROWS)
    )
    frame.to_csv(tmp_path / "metrics.csv", index_label="time")
    (tmp_path / "calls.csv").write_text("caller,callee\nweb,db\n")
    return frame


def test_graph_warns_of_a_rule_that_matches_nothing(run, incident, tmp_path, caplog):
    (tmp_path / "rules.yaml").write_text("analysis: {forbidden: [{cause: 'latency*', effect: cpu}]}")
    assert run("graph", "metrics.csv", "--config", "rules.yaml")[0] == 0
    assert caplog.messages == ["No series matches 'cpu', so its rule does nothing."]


def test_analyze_names_the_cause(answer, incident):
    report = answer("analyze", "metrics.csv", "--target", TARGET, "--topology", "calls.csv")
    assert (report["causes"][0]["entity"], report["causes"][0]["path"][-1]) == ("db", TARGET)
    assert report["graph"]["known_edges"] > 0


def test_a_spreadsheets_copy_in_two_files_gives_the_same_answer(answer, incident):
    dated = incident.set_axis(pd.to_datetime(incident.index + 3600, unit="s"))[::-1]
    saved = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S", "encoding": "utf-8-sig"}
    dated.iloc[:, :1].to_csv("first.csv", **saved)
    dated.iloc[:, 1:].to_csv("second.csv.gz", **saved)
    copy = answer("analyze", "second.csv.gz", "first.csv", "--timezone", "Europe/Berlin")
    assert copy == answer("analyze", "metrics.csv")


def test_a_raw_counter_is_ranked_by_its_rate(answer, incident):
    counters = (incident.filter(like="cpu") * 15).cumsum()
    counters.columns = counters.columns.str.replace("cpu", "process_cpu_seconds_total")
    counters.to_csv("counters.csv", index_label="time")
    evidence = answer("analyze", "counters.csv")["causes"][0]["evidence"][0]
    assert (evidence["entity"], evidence["current"]) == ("db", pytest.approx(0.9, abs=0.02))


@pytest.mark.parametrize("at", [START + 15 * 170, (START + 15 * 170) * 1000, "2027-01-31 10:42:30"])
def test_at_hides_what_came_later(answer, incident, at):
    report = answer("analyze", "metrics.csv", "--at", at)
    assert (report["verdict"], report["at"]) == ("no_anomaly", "2027-01-31T10:42:30Z")


def test_context_and_method_reach_the_analysis(answer, incident, tmp_path):
    gap = {
        "start": START + 15 * FAULT,
        "end": START + 15 * FAULT + 30,
        "reason": "timeout",
        "metrics": ["disk"],
    }
    (tmp_path / "context.json").write_text(json.dumps({"gaps": [gap]}))
    report = answer("analyze", "metrics.csv", "--context", "context.json", "--method", "pc")
    assert (report["gaps"], report["graph"]["method"]) == ([gap], "pc")


@pytest.mark.parametrize(
    ("command", "format", "mark"),
    [
        ("analyze", "text", "db is"),
        ("analyze", "markdown", "#"),
        ("analyze", "html", "<html"),
        ("graph", "text", "->"),
        ("graph", "dot", "digraph"),
        ("graph", "html", "<html"),
    ],
)
def test_formats_go_to_the_output_file(run, incident, tmp_path, command, format, mark):
    assert run(command, "metrics.csv", "--format", format, "--output", "out") == (0, "", "")
    assert mark in (tmp_path / "out").read_text()


def test_the_answer_is_utf8_in_any_locale(run, incident, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    assert run("analyze", "metrics.csv")[0] == 0
    assert "→" in stream.buffer.getvalue().decode()


def test_graph_of_a_table_without_time(answer):
    noise = np.random.default_rng(1).uniform(-1, 1, (3, 600))
    pd.DataFrame({"y": 2 * noise[0] + noise[1], "x": noise[0], "z": noise[2]}).to_csv(
        "table.csv", index=False
    )
    graph = answer("graph", "table.csv", "--method", "direct-lingam", "--bootstrap", 10, "--diagnose")
    assert [(edge["cause"], edge["effect"], edge["support"]) for edge in graph["edges"]] == [("x", "y", 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze", "--prometheus URL"),
        ("analyze gone.csv", "cannot read gone.csv"),
        ("analyze .", "cases.jsonl does not exist"),
        ("analyze calls.csv", "no time column"),
        ("analyze metrics.csv --target latency{service=wbe}", "latency{service="),
        ("analyze metrics.csv --at 2020-01-01", "Choose a time from 2027-01-31 10:00:00 UTC"),
        ("analyze metrics.csv --at 10:30", "is not a time"),
        ("analyze metrics.csv --method magic", "var-lingam"),
        ("analyze metrics.csv --format pdf", "markdown"),
        ("analyze metrics.csv --dates european", "day-first"),
        ("analyze metrics.csv --timezone Berlin", "Europe/Berlin"),
        ("analyze metrics.csv --output metrics.csv", "destroy an input"),
        ("analyze metrics.csv --output no/such/file", "folder that exists"),
        ("analyze metrics.csv --window 1h", "for live data"),
        ("analyze metrics.csv --config wrong.yaml", "did you mean method"),
        ("analyze empty.csv", "every series is empty"),
        ("graph metrics.csv --case a", "folder of cases"),
        ("export out --cause db --healthy", "Keep one"),
        ("demo --format pdf", "markdown"),
        ("demo --config wrong.yaml --output wrong.yaml", "destroy an input"),
        ("incidents --format html", "text, json"),
        ("incidents --config wrong.yaml --output wrong.yaml", "destroy an input"),
        ("incidents 1 --kind lock", "--kind needs a cause"),
        ("incidents 1 --confirm db --export out", "Leave out the ID"),
    ],
)
def test_bad_input_gets_one_message(run, incident, tmp_path, arguments, message):
    (tmp_path / "wrong.yaml").write_text("analysis: {methd: pc}")
    (tmp_path / "empty.csv").write_text("time,a\n1,\n2,\n")
    code, out, err = run(*arguments.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("command", [["analyze"], ["graph"], ["export", "out"]])
def test_an_unreachable_prometheus(run, tmp_path, command):
    address = free_address()
    code, out, err = run(*command, "--prometheus", f"http://{address}")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert address in err
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def cluster(start):
    """Half an hour of five pods; one burns CPU at the end. Gives the URL and the last sample's time."""
    end = (int(time.time()) - 60) // 15 * 15
    times, random, history = end - 15 * np.arange(120)[::-1], np.random.default_rng(0), {}
    for name in ("web", "carts", "orders", "db", "mail"):
        labels = f'{{namespace="shop",pod="{name}-0",container="{name}"}}'
        cores = random.uniform(0.18, 0.22, 120) + 0.7 * (name == "orders") * (times > end - 200)
        series = {
            f"container_cpu_usage_seconds_total{labels}": np.cumsum(15 * cores),
            f"container_memory_working_set_bytes{labels}": random.uniform(1e8, 1.01e8, 120),
            f'kube_pod_info{{namespace="shop",pod="{name}-0",node="n{len(name) % 2}"}}': np.ones(120),
        }
        history |= {
            key: list(zip(times.tolist(), values.tolist(), strict=True)) for key, values in series.items()
        }
    return start(servers.prometheus, history=history).url, end


def test_an_export_reads_back_to_the_live_answer(run, answer, cluster, tmp_path):
    url, end = cluster
    (tmp_path / "calls.csv").write_text("caller,callee\nweb,orders\n")
    question = ["--prometheus", url, "--at", end + 5, "--topology", "calls.csv"]
    live = answer("analyze", *question)
    assert live["causes"][0]["entity"] == "orders"
    assert any(chart["origin"] for chart in live["charts"].values())
    assert run("export", "saved", *question, "--cause", "orders")[0] == 0
    (case,) = read_cases("saved")
    for form in ("saved", "saved/cases.jsonl", case.metrics[0]):
        assert answer("analyze", form) == live | {"details": None}  # those need the source
    assert answer("graph", "saved") == answer("graph", *question)


def test_exports_add_up_and_never_replace_each_other(run, answer, cluster):
    url, end = cluster
    export = ["export", "saved", "--prometheus", url, "--at", end]
    target = answer("analyze", *export[2:])["causes"][0]["series"]
    assert [run(*export)[0], run(*export)[0], run(*export, "--id", "a", "--target", target)[0]] == [0, 0, 0]
    assert "already has a case 'a'" in run(*export, "--id", "a")[2]
    assert "nonsense" in run(*export, "--target", "nonsense")[2]
    assert len(read_cases("saved")) == 3
    assert "Pick one with --case" in run("analyze", "saved")[2]
    assert answer("analyze", "saved", "--case", "a")["target"] == target


@pytest.mark.parametrize(("cause", "warned"), [("ordres", True), ("orders", False), ("shop/orders", False)])
def test_export_warns_of_a_cause_without_series(run, cluster, caplog, cause, warned):
    url, end = cluster
    assert run("export", "saved", "--prometheus", url, "--at", end, "--cause", cause)[0] == 0
    assert ("such as 'orders'" in caplog.text) == warned
    assert [case.cause for case in read_cases("saved")] == [cause]


@pytest.mark.parametrize("command", ["analyze", "graph"])
@pytest.mark.parametrize("given", ["saved", "saved/cases.jsonl", "saved/a.csv.gz"])
def test_output_replaces_no_file_of_a_case(run, incident, tmp_path, command, given):
    write_case("saved", Batch(incident.set_axis(incident.index.astype(float))), id="a")
    for file in list((tmp_path / "saved").iterdir()):
        code, _, err = run(command, given, "--output", file)
        assert code == 2 and "destroy an input" in err
    for _ in range(2):
        assert run(command, given, "--output", "saved/answer.txt")[0] == 0


def test_export_reads_its_time_in_the_zone_given(run, cluster):
    url, end = cluster
    local = f"{pd.Timestamp(end, unit='s', tz='Asia/Tokyo'):%Y-%m-%d %H:%M:%S}"
    assert run("export", "saved", "--prometheus", url, "--at", local, "--timezone", "Asia/Tokyo")[0] == 0
    assert [case.at for case in read_cases("saved")] == [end]


def test_live_data_states_its_age_and_an_empty_window_says_what_to_do(run, answer, cluster):
    url, _ = cluster
    report = answer("analyze", "--prometheus", url, "--window", "20m")
    assert report["causes"][0]["entity"] == "orders"
    assert report["data_age"] > 0
    code, _, err = run("analyze", "--prometheus", url, "--at", "9d ago")
    assert code == 1 and "rca-agent check" in err
    assert "in the future" in run("analyze", "--prometheus", url, "--at", "2200-01-01")[2]


def test_a_file_is_read_in_the_encoding_that_is_named(answer, run, tmp_path):
    rows = "".join(f"{row % 7},{row * row % 11}\n" for row in range(60))
    (tmp_path / "table.csv").write_bytes(f"負荷,遅延\n{rows}".encode("cp932"))
    assert answer("graph", "table.csv", "--encoding", "cp932")["series"] == ["負荷", "遅延"]
    code, _, error = run("analyze", "table.csv", "--encoding", "klingon")
    assert code == 2 and "klingon" in error
