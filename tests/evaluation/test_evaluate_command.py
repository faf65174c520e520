import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from benchmarks.simulator import simulate
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.cli import app
from rca_agent.evaluation.cases import read_cases, write_case

CASE = simulate("errors", services=10, rows=120)


def add(folder, id, **fields):
    batch = Batch(CASE.frame, replace(CASE.context, calls=tuple(CASE.topology)))
    write_case(folder, batch, id=id, **{"target": CASE.target, "onset": CASE.onset} | fields)


def evaluate(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    add(folder, "right", suite="shop", cause=CASE.causes[0], kind="change")
    add(folder, "typo\x1b[2J", suite="shop", cause="no-such-service", fault="errors", kind="errors")
    add(folder, "before", suite="quiet", healthy=True, at=CASE.onset - 15, onset=None)
    add(folder, "fresh-export")
    return folder


def test_json_has_every_ranker_with_its_suites_and_misses(folder):
    result = json.loads(evaluate(folder, "--format", "json", "--method", "pc"))
    assert result["method"] == "pc"
    assert list(result["rankers"]) == ["full", "topology-only", "no-graph", "n-sigma", "prism"]
    full = result["rankers"]["full"]
    assert (full["overall"]["cases"], full["overall"]["top_1"], full["overall"]["false_blame"]) == (3, 0.5, 0)
    assert full["suites"]["shop"]["onset_error"] <= 30
    [miss] = full["misses"]
    assert (miss["cause"], miss["answer"]["entities"][0]) == ("no-such-service", CASE.causes[0])
    assert miss["kind"] == "errors"
    assert (full["overall"]["kind_right"], result["rankers"]["prism"]["overall"]["kind_right"]) == (1, None)
    assert (result["unlabelled"], result["unseen_causes"]) == (["fresh-export"], [miss["case"]])


def test_text_shows_figures_misses_and_skipped_cases_harmlessly(folder):
    text = evaluate(folder)
    assert next(line for line in text.splitlines() if "shop" in line).split()[:3] == ["shop", "2", "0.50"]
    assert "missed 1 case:" in text
    assert "Check its spelling" in text
    assert "Skipped for lack of a `cause`: fresh-export." in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("fields", "arguments", "message"),
    [
        ({}, [], "no case has a label"),
        ({"cause": "a", "target": "absent"}, [], "case 'one'.*absent"),
        ({"cause": "a"}, ["--method", "magic"], "var-lingam"),
        ({"cause": "a"}, ["--format", "xml"], "text, json"),
        ({"cause": "a"}, ["--output", "cases.jsonl"], "destroy an input"),
        ({"cause": "a"}, ["--output", "one.csv.gz"], "destroy an input"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, monkeypatch, fields, arguments, message):
    monkeypatch.chdir(tmp_path)
    add(tmp_path, "one", **fields)
    with pytest.raises(InputError, match=message):
        evaluate(tmp_path, *arguments)


def test_a_blank_cause_is_no_label_rather_than_a_healthy_window(tmp_path):
    line = '{{"metrics": ["a.csv"], "start": 1, "at": 2, "cause": {}}}\n'.format
    (tmp_path / "cases.jsonl").write_text(line('""') + line("null"))
    assert [case.labelled for case in read_cases(tmp_path)] == [False, True]
