"""Frames and arguments as users hand them in."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rca_agent
from rca_agent import InputError, analysis
from tests.ranking.faulty import System
from tests.ranking.shop import CALLS, END, FAULT_ROWS, TARGET, ask, column, culprit, shop

ONSET = END - 15 * (FAULT_ROWS - 1)


def dated(frame):
    return frame.set_axis(pd.to_datetime(frame.index, unit="s"))


def jittered(frame):
    return frame.set_axis(frame.index + np.random.default_rng(0).uniform(-2, 2, len(frame)))


def scraped_in_turn(frame):
    """Each service has times of its own, as after joining separate exports."""
    parts = [frame.iloc[:, first : first + 4] for first in range(0, frame.shape[1], 4)]
    return pd.concat([part.set_axis(part.index - 3 * n) for n, part in enumerate(parts)], axis=1)


def holed(frame):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.15)


SPELLINGS = {
    "naive times": dated,
    "zoned times": lambda frame: dated(frame).tz_localize("UTC").tz_convert("Asia/Kolkata"),
    "text times": lambda frame: frame.set_axis(dated(frame).index.strftime("%Y-%m-%dT%H:%M:%SZ")),
    "seconds as text": lambda frame: frame.set_axis(frame.index.astype(str)),
    "seconds as objects": lambda frame: frame.set_axis(frame.index.astype(object)),
    "unsorted": lambda frame: frame.sample(frac=1, random_state=0),
    "repeated rows": lambda frame: pd.concat([frame, frame.iloc[::3]]),
    "repeated columns": lambda frame: pd.concat([frame, frame.iloc[:, :5]], axis=1),
    "jittered": jittered,
    "scraped in turn": scraped_in_turn,
    "holes": holed,
    "missing rows": lambda frame: frame.drop(frame.index[60:100]),
    "a stray row a year ago": lambda frame: pd.concat([frame[:1].set_axis([END - 3e7]), frame]),
    "nullable": lambda frame: holed(frame).astype("Float64"),
    "integers": lambda frame: (frame * 1e4).round().astype("Int64"),
    "objects": lambda frame: holed(frame).astype("Float64").astype(object),
    "float32": lambda frame: frame.astype("float32"),
    "huge": lambda frame: frame * 1e90,
    "tiny": lambda frame: frame * 1e-90,
    "infinities": lambda frame: holed(frame).fillna(np.inf),
    "largest floats": lambda frame: holed(frame).fillna(np.finfo(float).max),
    "negative": lambda frame: frame - frame.median(),
    "dead columns": lambda frame: frame.assign(empty=np.nan, zero=0, constant=7.0, flag=True),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_same_incident_in_any_frame(spelling):
    report = ask(SPELLINGS[spelling](shop()), TARGET, topology=CALLS)
    assert culprit(report) == "db"
    assert report.onset.timestamp() == pytest.approx(ONSET, abs=30)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_healthy_system_in_any_frame(spelling):
    assert ask(SPELLINGS[spelling](shop(faulty=()))).verdict == "no_anomaly"


@pytest.mark.parametrize(
    ("rows", "fault_rows", "step"), [(12, 2, 60), (20, 10, 1), (40, 30, 15), (300, 4, 300), (5000, 200, 1)]
)
def test_any_length_and_step(rows, fault_rows, step):
    report = ask(shop(rows=rows, fault_rows=fault_rows, step=step), TARGET, topology=CALLS)
    assert culprit(report) == "db"
    assert report.onset.timestamp() == END - step * (fault_rows - 1)


def test_too_few_rows_for_a_graph_still_rank():
    report = ask(shop(rows=20, fault_rows=10), TARGET)
    assert (culprit(report), report.graph.source) == ("db", "none")
    assert any("No graph" in note for note in report.notes)


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame(), shop()[:0], shop()[:1], shop()[:11], shop()[[]], shop() * np.nan],
    ids=["nothing", "no rows", "one row", "eleven rows", "no columns", "no samples"],
)
def test_too_little_data(frame):
    report = ask(frame)
    assert report.verdict == "insufficient_data"
    assert "at least 12" in report.notes[0]


def test_a_target_without_samples_cannot_be_called_well():
    assert ask(shop(faulty=()).assign(**{TARGET: np.nan}), TARGET).verdict == "insufficient_data"


@pytest.mark.parametrize("level", [0, 1, -1])
def test_constant_series(level):
    assert ask(shop() * 0 + level, TARGET).verdict == (
        "no_anomaly" if level else "insufficient_data"
    )  # a latency of zero is none


def test_the_alert_alone_is_not_its_own_cause():
    report = ask(shop()[[TARGET]], TARGET)
    assert (report.verdict, report.target_change) == ("cause_unknown", "clear")


@pytest.mark.parametrize("label", [int, float, lambda n: ("host", n)], ids=["int", "float", "tuple"])
def test_columns_that_are_not_text(label):
    frame = shop()[[column("cpu_cores", "db"), column("cpu_cores", "web"), TARGET]]
    report = ask(frame.set_axis([label(n) for n in range(3)], axis=1), label(2))
    assert (report.verdict, report.target) == ("cause_found", str(label(2)))


WHEN = datetime.fromtimestamp(END - 60, UTC)


@pytest.mark.parametrize(
    "at",
    [
        END - 60,
        np.int64(END - 60),
        str(END - 60),
        WHEN,
        WHEN.replace(tzinfo=None),
        WHEN.astimezone(timezone(timedelta(hours=-7))),
        WHEN.isoformat(),
        f"{WHEN:%Y-%m-%d %H:%M}",
        pd.Timestamp(WHEN),
        np.datetime64(END - 60, "s"),
        np.datetime64(END - 60, "s").astype("datetime64[ns]"),
    ],
    ids=repr,
)
def test_at_in_every_spelling(at):
    report = ask(shop(), TARGET, at, use_graph=False)
    assert (report.at, report.times[-1]) == (WHEN, END - 60)


def test_at_a_row_includes_that_row():
    frame = dated(jittered(shop(rows=30)))
    for at in frame.index[-6:]:
        assert ask(frame, TARGET, at, use_graph=False).data_age == 0


def test_later_rows_are_ignored():
    assert ask(shop(), TARGET, at=ONSET - 1).verdict == "no_anomaly"
    assert ask(shop(), TARGET, at=END - 1e6).verdict == "insufficient_data"


def test_old_data_ranks_but_cannot_say_that_all_is_well():
    report = ask(shop(), TARGET, at=END + 600)
    assert (culprit(report), report.data_age) == ("db", 600)
    assert ask(shop(faulty=()), TARGET, at=END + 600).verdict == "insufficient_data"


@pytest.mark.parametrize(
    "topology",
    [
        iter(CALLS),
        set(CALLS),
        np.array(CALLS),
        pd.DataFrame(CALLS),
        list(zip(*np.array(CALLS).T, strict=True)),
    ],
    ids=["iterator", "set", "array", "frame", "numpy text"],
)
def test_topology_in_any_container(topology):
    assert ask(shop(rows=30), TARGET, topology=topology).graph.known_edges == len(CALLS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": shop()[TARGET]}, "DataFrame"),
        ({"frame": shop().assign(note="ok")}, "'note' is not numeric"),
        ({"frame": shop().assign(fine="1.5", note="ok")}, "'note' is not numeric"),
        ({"frame": dated(shop()).reset_index(names="time")}, "set_index"),
        ({"frame": shop().set_axis(shop().index * 1000)}, "milliseconds"),
        ({"frame": shop().set_index(TARGET, append=True)}, "index"),
        ({"frame": shop().set_axis([f"row {n}" for n in range(160)])}, "index"),
        ({"target": "latency_seconds"}, "matches 5 series"),
        ({"frame": pd.concat([shop(), shop(seed=1)], axis=1)}, "two columns are named"),
        ({"target": "latency"}, "not among the series"),
        ({"at": "teatime"}, "not a time"),
        ({"at": pd.NaT}, "not a time"),
        ({"at": END * 1000}, "not a time"),
        ({"at": -9e10}, "not a time"),
        ({"topology": {"web": ["cart"]}}, "pairs"),
        ({"context": {"changes": [1]}}, "context"),
        ({"context": {"chnages": []}}, "chnages"),
        ({"settings": {"method": "guess"}}, "method"),
        ({"graph": CALLS}, "topology"),
    ],
)
def test_bad_input_gets_a_clear_message(options, message):
    with pytest.raises(InputError, match=message):
        rca_agent.analyze(**{"frame": shop(), **options})


def test_an_analysis_leaves_the_threads_of_blas_as_they_were(monkeypatch):
    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    during, rank = [], analysis.rank
    monkeypatch.setattr(analysis, "rank", lambda *given: during.append(threads()) or rank(*given))
    with threadpool_limits(2):
        before = threads()
        System().ask()
        assert (1 in during[0], threads()) == (True, before)
