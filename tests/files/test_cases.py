import gzip
import json

import numpy as np
import pandas as pd
import pytest

from connectors.context import Change, Context, Gap, Origin, Placement
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.evaluation import cases
from rca_agent.evaluation.cases import load_case, read_cases, write_case

CONTEXT = Context(
    calls=(("web", "db"),),
    placement=(Placement("db", "db-0", "n1"),),
    changes=(Change(1801389615.0, "db", "rollout", "v2"),),
    gaps=(Gap(1801389600.0, 1801389615.0, "timeout", ("cpu",)),),
    origins={"x_total": Origin("rate(x_total[1m])", "http://prometheus:9090")},
    scope={"namespace": "shop"},
    past_incidents=((1.0, 2.0),),
    zones={"n1": "a"},
)


def batch(names=('cpu{service="a, \\"b\\""}', "x_total", "=1+1", 'up{job="{"}')):
    values = np.cumsum(np.random.default_rng(0).lognormal(0, 9, (30, len(names))), axis=0)
    values[3], values[5, 0] = np.nan, np.nan
    return Batch(pd.DataFrame(values, 1801389600 + 15.0 * np.arange(30), list(names)), CONTEXT)


def line(**fields):
    return json.dumps({"metrics": ["a.csv"], "start": 10, "at": 30} | fields) + "\n"


def test_a_case_reads_back_to_the_last_digit(tmp_path):
    written = write_case(tmp_path / "new", batch(), id="one", target="x_total", cause="db")
    assert read_cases(tmp_path / "new") == [written]
    loaded = load_case(written)
    pd.testing.assert_frame_equal(loaded.frame, batch().frame, check_exact=True)
    assert loaded.context == CONTEXT
    assert '"=1+1"' not in gzip.decompress(written.metrics[0].read_bytes()).decode()


def test_infinities_read_back_with_every_digit_of_their_neighbours(tmp_path):
    frame = batch().frame.copy()
    frame.iloc[7, 0], frame.iloc[8, 1], frame.iloc[:, 2] = np.inf, -np.inf, np.inf
    loaded = load_case(write_case(tmp_path, Batch(frame), id="one"))
    pd.testing.assert_frame_equal(loaded.frame, frame, check_exact=True)


def test_a_case_without_a_cause_is_not_thereby_healthy(tmp_path):
    write_case(tmp_path, batch(), id="unknown")
    write_case(tmp_path, batch(), id="quiet", healthy=True)
    assert [(case.labelled, case.cause) for case in read_cases(tmp_path)] == [(False, None), (True, None)]


def test_ids_never_leave_the_folder_or_share_a_file(tmp_path):
    paths = [write_case(tmp_path, batch(), id=id).metrics[0] for id in ("../a", "a", "/a", "..")]
    assert {path.parent for path in paths} == {tmp_path}
    assert len(set(paths)) == 4


def test_writing_again_replaces_only_that_case(saved, tmp_path):
    saved(line(id="mine", note="keep this").rstrip(), "cases.jsonl")
    write_case(tmp_path, batch(), id="one", cause="web")
    write_case(tmp_path, batch(), id="one", cause="db")
    assert [(case.id, case.cause) for case in read_cases(tmp_path)] == [("mine", None), ("one", "db")]
    assert "keep this" in (tmp_path / "cases.jsonl").read_text()


def test_the_ranker_sees_only_the_window_and_each_file_is_read_once(saved, tmp_path, monkeypatch):
    saved("time,x\n0,1\n10,2\n", "a.csv")
    saved("time,x\n20,3\n30,4\n40,5\n", "b.csv")
    saved("caller,callee\nweb,db\n", "calls.csv")
    saved('{"changes": [{"time": 35, "entity": "db", "kind": "rollout"}]}', "context.json")
    saved(line(metrics=["b.csv", "a.csv"], topology="calls.csv", context="context.json"), "cases.jsonl")
    reads, read_frame = [], cases.read_frame
    monkeypatch.setattr(cases, "read_frame", lambda path: reads.append(path) or read_frame(path))
    (case,) = read_cases(tmp_path)
    changed = load_case(case).frame
    changed.iloc[:] = 0
    assert load_case(case).frame["x"].tolist() == [2, 3, 4]
    assert load_case(case).context == Context(calls=(("web", "db"),))
    assert len(reads) == 2
    saved("time,x\n0,1\n10,22\n", "a.csv")
    assert load_case(case).frame["x"].tolist() == [22, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (line() + "\n{", "line 3"),
        (line(metrics=[]), "metrics"),
        (line(at=1801389600000), "Unix seconds"),
        (line(metrics=["gone.csv"]), r"gone\.csv"),
        (line(start=100, at=200), "no rows"),
    ],
)
def test_a_wrong_case_is_refused(saved, tmp_path, text, message):
    saved("time,x\n0,1\n10,2\n", "a.csv")
    saved(text, "cases.jsonl")
    with pytest.raises(InputError, match=message):
        load_case(read_cases(tmp_path)[0])
