"""What reports say of faults that are over, that follow others, or that leave the target alone."""

from dataclasses import replace

import numpy as np
import pytest

from lab.invariants import violations
from rca_agent import analyze
from rca_agent.report import sentences, series_rows, words
from rca_agent.report.render import render
from tests.ranking.shop import CALLS, END, TARGET, column, shop, with_pods

DB_CPU, DB_MEMORY = column("cpu_cores", "db"), column("memory_bytes", "db")


def ask(frame, target=TARGET, **options):
    report = analyze(frame, target, **{"topology": CALLS} | options)
    assert violations(report, frame) == []
    return report


def ended_fault(minutes_ago):
    """Five minutes long, in three hours of data."""
    calm, faulty = shop(faulty=(), rows=720), shop(rows=720, fault_rows=720)
    last = len(calm) - 4 * minutes_ago
    calm.iloc[last - 20 : last] = faulty.iloc[last - 20 : last]
    return calm, calm.index[last - 20], calm.index[last]


@pytest.mark.parametrize("minutes_ago", [1, 10, 20, 60])
def test_a_fault_that_is_over_has_its_start_its_end_and_its_real_level(minutes_ago):
    frame, start, end = ended_fault(minutes_ago)
    report = ask(frame)
    symptom = series_rows.evidence_on(report, TARGET)
    assert (symptom.onset.timestamp(), symptom.ended.timestamp()) == (start, end)
    assert symptom.current == pytest.approx(frame.loc[start : end - 1, TARGET].median(), rel=0.02)
    for format in ("text", "markdown", "html"):
        text = render(report, format)
        assert f"{words.clock(start)} to {words.clock(end)}" in text
        assert words.clock(end) in sentences.headline(report) and "since " + words.clock(start) not in text
    if report.top_cause:
        assert report.ended == symptom.ended
    else:
        assert sentences.title(report) == "This series is back to normal"
        assert words.stamp(end) in sentences.advice(report)
        assert ask(frame, at=end).top_cause.entity == "db"


def test_a_regular_burst_is_neither_a_fault_nor_no_change():
    frame = shop(faulty=())
    frame[DB_CPU] = np.where(np.arange(160) % 20 < 4, 2.0, 0.2)
    report = ask(frame, DB_CPU)
    assert report.verdict == "no_anomaly" and report.target_change != "none"


def test_a_lull_between_bursts_is_no_end():
    frame = shop(faulty=())
    frame.loc[frame.index[[-20, -19, -18, -12, -11, -10, -5, -4]], DB_CPU] *= 30
    evidence = series_rows.evidence_on(ask(frame, DB_CPU), DB_CPU)
    assert (evidence.ended, evidence.measure) == (None, "peak")
    assert evidence.current == pytest.approx(frame.loc[evidence.onset.timestamp() :, DB_CPU].max(), rel=1e-5)


@pytest.mark.parametrize(
    ("factors", "says"),
    [
        ([4] * 12, "(typical)"),
        (np.linspace(2, 12, 12), "(latest)"),
        ([9] * 9 + [2] * 3, "(typical; latest "),
    ],
)
def test_a_figure_says_which_value_it_is(factors, says):
    frame = shop(faulty=())
    frame.loc[frame.index[-12:], DB_MEMORY] *= factors
    assert says in sentences.headline(ask(frame, DB_MEMORY))


def test_the_usual_level_is_the_one_that_the_chart_shows():
    frame = shop(rows=600)
    frame.loc[frame.index[-100:], DB_CPU] *= 1.5  # what an earlier fault left behind
    assert series_rows.evidence_on(ask(frame), DB_CPU).usual == pytest.approx(0.3, rel=0.1)


def test_a_long_chart_skips_no_sample_that_is_quoted():
    report = ask(shop(rows=3000, fault_rows=400, step=1))
    assert len(report.times) < 200
    assert report.causes[0].evidence[0].current in report.charts[report.causes[0].series].values


@pytest.mark.parametrize("flat", [column("memory_bytes", "web"), column("cpu_cores", "cart"), "constant"])
def test_a_flat_series_did_not_change_though_a_fault_is_pointed_out(flat):
    frame, constant = shop(), column("error_ratio", "web")
    frame[constant] = 0.0
    report = ask(frame, constant if flat == "constant" else flat)
    assert (report.verdict, report.causes, report.affected) == ("no_anomaly", [], [])
    assert sentences.headline(report).startswith("This series did not change: ")
    assert "db" in sentences.advice(report)


@pytest.mark.parametrize(("usual", "during"), [(0.9995, 0.992), (8e10, 7.9e10)])
def test_a_small_but_plain_move_of_the_target_is_a_change(usual, during):
    frame, target = shop(), column("sli:ratio5m", "web")
    frame[target] = np.where(np.arange(160) >= 148, during, usual)
    report = ask(frame, target)
    assert (report.target_change, series_rows.evidence_on(report, target).current) == ("clear", during)
    assert sentences.title(report) not in ("This series did not change", "Nothing is abnormal")


def test_a_series_that_stops_or_starts_is_not_called_unchanged():
    frame = shop(faulty=())
    frame.loc[END - 200 :, TARGET] = np.nan
    assert "stopped reporting at" in sentences.headline(ask(frame))
    frame = shop()
    frame.loc[: END - 150, TARGET] = np.nan
    assert ask(frame).target_change == "clear"


def test_what_was_odd_before_the_cause_is_not_its_victim():
    frame, node = shop(), 'cpu_cores{node="n1"}'
    frame[node] = shop(seed=3)[column("cpu_cores", "mail")] * np.where(np.arange(160) >= 140, 3, 1)
    report = ask(frame, context={"placement": [{"entity": "db", "pod": "db-0", "node": "n1"}]})
    assert report.top_cause.entity != "n1" and "n1" in {one.entity for one in report.evidence}
    assert "n1" not in sentences.victims(report)


def test_a_step_of_the_path_that_did_not_move_is_not_affected():
    report = ask(shop())
    unmoved = replace(report, affected=[], observed=[], causes=report.causes[:1])
    assert sentences.victims(report) == ["web", "cart"] and sentences.victims(unmoved) == []


def test_what_is_set_aside_is_no_suspect():
    report = ask(shop(faulty=("db", "mail")))
    assert [other.evidence.entity for other in report.unrelated] == ["mail"]
    assert "mail" not in [cause.entity for cause in report.causes]


def test_the_values_of_several_replicas_are_not_passed_off_as_those_of_one():
    report = ask(with_pods(shop()), None)
    assert "replica" in series_rows.row(report, report.causes[0].series).signal


@pytest.mark.parametrize("format", ["text", "html"])
def test_names_are_shown_whole(format):
    rule, service = "slo:sli_error:ratio_rate2m", "recommendation-service-of-the-european-shop"
    frame = shop(faulty=())
    frame[target := column(rule, service)] = np.where(np.arange(160) >= 148, 0.3, 0.001)
    frame[column("up", service)] = np.where(np.arange(160) >= 148, 0.0, 1.0)
    text = render(ask(frame, target), format)
    assert "health check (up) fell from 1 to 0" in " ".join(text.split())
    assert f"{service}  {rule}" in text or f"<p>{rule}</p>" in text
    assert "…" not in text.partition("<script")[0]
