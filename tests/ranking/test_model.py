"""What the model must stay silent on, and what it must be able to tell."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rca_agent
from benchmarks.fit.likelihood import HEALTHY, Example, Label, fit
from connectors.context import Change, Context, Gap
from rca_agent.analysis import prepare_analysis
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.ranking import parameters
from rca_agent.ranking.parameters import DEFAULTS, MIN_BASELINE
from rca_agent.ranking.rank import rank
from rca_agent.report import sentences
from tests.ranking.shop import CALLS, END, FAULT_ROWS, TARGET, ask, column, culprit, shop, with_pods

ROWS = 720
AGE = np.arange(ROWS)[::-1]
ONSET = END - 15 * (FAULT_ROWS - 1)


def of(frame, *texts):
    return [name for name in frame if all(text in name for text in texts)]


def periodic_job(frame, random):
    frame.loc[(AGE + random.integers(8)) % 200 < 10, column("cpu_cores", "mail")] *= 6
    return frame


def random_walks(frame, random):
    return frame * np.exp(random.normal(0, 0.01, frame.shape).cumsum(axis=0))


def morning_ramp(frame, random):
    load = 1 + np.clip((random.integers(100, 300) - AGE) / 300, 0, 1)
    frame[of(frame, "requests") + of(frame, "cpu")] *= load[:, None]
    return frame


def scaled_down(frame, random):
    frame, since = with_pods(frame), random.integers(6, 30) > AGE
    frame.loc[since, of(frame, '"cart', "cpu") + of(frame, '"cart', "requests")] *= 1.5
    frame.loc[since, of(frame, '"cart-c"')] = np.nan
    return frame


@pytest.mark.parametrize("target", [None, TARGET])
@pytest.mark.parametrize("harmless", [periodic_job, random_walks, morning_ramp, scaled_down])
def test_what_is_harmless_is_seldom_blamed(harmless, target):
    frames = (harmless(shop((), ROWS, seed=seed), np.random.default_rng(seed)) for seed in range(20))
    assert sum(bool(rca_agent.analyze(frame, target, topology=CALLS).causes) for frame in frames) <= 2


def test_a_bystander_as_target_is_seldom_given_the_fault():
    frames, target = (shop(seed=seed) for seed in range(20)), column("latency_seconds", "search")
    assert sum(bool(rca_agent.analyze(frame, target, topology=CALLS).causes) for frame in frames) <= 2


def test_the_first_run_of_a_job_is_news():
    frame = shop((), ROWS)
    frame.loc[AGE < 10, column("cpu_cores", "mail")] *= 6
    assert culprit(ask(frame)) == "mail"


def test_a_lost_replica_explains_its_callers():
    frame = with_pods(shop(faulty=()))
    frame.loc[ONSET:, of(frame, '"db-c"')] = np.nan
    frame.loc[ONSET:, of(frame, "latency", '"cart') + of(frame, "latency", '"web')] *= 5
    cause = ask(frame, column("latency_seconds", "web", pod="web-a"), topology=CALLS).causes[0]
    assert (cause.entity, cause.evidence[0].movement, cause.evidence[0].instance) == (
        "db",
        "vanished",
        "db-c",
    )


def test_a_target_that_stops_is_trouble_without_a_known_cause():
    frame = shop(faulty=())
    frame.loc[ONSET:, TARGET] = np.nan
    assert ask(frame, TARGET, topology=CALLS).verdict == "cause_unknown"


def test_one_failing_query_hides_no_vanished_service():
    frame = shop(faulty=())
    frame.loc[ONSET:, of(frame, '"db"') + of(frame, "memory")] = np.nan
    gap = Gap(ONSET, END, "timed out", ("memory_bytes",))
    assert culprit(ask(frame, context=Context(gaps=(gap,)))) == "db"


def test_a_dead_service_is_headed_by_its_up():
    frame, up = shop(faulty=()), column("up", "db")
    frame.loc[ONSET:, of(frame, '"db"')] = np.nan
    frame[up] = np.where(frame.index < ONSET, 1.0, 0.0)
    assert ask(frame).causes[0].series == up


def test_a_restart_long_before_is_not_mentioned():
    report = ask(shop(), TARGET, topology=CALLS, context={"changes": [Change(ONSET - 270, "db", "restart")]})
    assert (culprit(report), report.causes[0].changes) == ("db", [])


def test_two_faults_on_one_path_each_get_their_share():
    frame = shop()
    frame.loc[ONSET:, [column("latency_seconds", "cart"), TARGET]] += 0.4
    report = ask(frame, TARGET, topology=CALLS)
    assert {one.entity: one.share for one in report.causes[:2]} == pytest.approx(
        {"db": 0.5, "cart": 0.5}, abs=0.05
    )
    assert re.search(r"it accounts for (3[89]|4[01])\d ms of the \d+ ms added", sentences.headline(report))


def test_a_few_requests_cannot_fail_thousands():
    random, bad, columns = np.random.default_rng(0), AGE < 10, {}
    for service, load, failing in (("web", 1000, 0.03), ("db", 1000, 0.03), ("fax", 0.03, 0.9)):
        columns[column("requests_per_second", service)] = load * random.normal(1, 0.02, ROWS)
        columns[column("error_ratio", service)] = random.uniform(0, 0.002, ROWS) + failing * bad
    frame, calls = pd.DataFrame(columns, END - 15 * AGE), [("web", "db"), ("web", "fax")]
    assert culprit(ask(frame, column("error_ratio", "web"), topology=calls)) == "db"


def test_the_declaration_that_would_settle_it_does():
    random, columns = np.random.default_rng(0), {}
    for service, factor in (("web", 3), ("a", 6), ("b", 6)):
        columns[column("latency_seconds", service)] = random.normal(1, 0.03, 40) * np.where(
            AGE[-40:] < 8, factor, 1
        )
    frame = pd.DataFrame(columns, END - 15 * AGE[-40:])
    unsure = ask(frame, TARGET, topology=[("web", "a"), ("web", "b")])
    assert unsure.causes[0].confidence < 0.8
    assert "If a calls b, declare that in the topology: b would then be the likely cause." in unsure.notes
    sure = ask(frame, TARGET, topology=[("web", "a"), ("web", "b"), ("a", "b")]).causes[0]
    assert sure.entity == "b" and sure.confidence >= 0.8
    stored = ask(frame, TARGET, topology=[("web", "a"), ("web", "b")], context={"stores": ["a"]})
    assert stored.causes[0].confidence < 0.8 and "If a calls" not in str(stored.notes)


def test_every_number_that_shapes_an_answer_is_a_parameter_or_in_the_table_of_kinds():
    """0, 1 and 2 make up complements, halves, squares and indices."""
    folder = Path(parameters.__file__).parent
    files = [one for one in folder.rglob("*.py") if one.name not in ("parameters.py", "kinds.py")]
    numbers = [
        f"{path.name}:{node.lineno}"
        for path in (*files, folder.parent / "analysis.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, int | float)
        and node.value not in (0, 1, 2)
    ]
    assert len(files) > 20 and numbers == []


def test_the_fit_mends_weights_that_blame_nobody():
    def example(cause, seed):
        frame, settings = shop((cause,) if cause else (), seed=seed), AnalysisSettings()
        observations = prepare_analysis(frame, None, None, Context(calls=tuple(CALLS)), settings).observations
        label = Label("shop" if cause else HEALTHY, "shop", (cause,) if cause else ())
        return Example.of(label, rank(observations, settings, DEFAULTS))

    def named(one, p):
        found = one.posterior(p)
        return found.suspects[0].entity if found.verdict(one.question, p) == "cause_found" else None

    examples = [example(cause, seed) for cause in ("db", "search", None) for seed in range(4)]
    deaf = replace(DEFAULTS, own_evidence=0, victims=0, fault_fit=0, best_suspect=0, margin=0)
    assert {named(one, deaf) for one in examples} == {None}
    fitted = fit(examples, deaf)
    assert [named(one, fitted) for one in examples] == [
        next(iter(one.label.causes), None) for one in examples
    ]


def test_an_onset_leaves_enough_rows_before_it_to_tell_the_usual_level():
    frame = shop(faulty=())
    frame.iloc[2:, frame.columns.get_loc(TARGET)] *= np.linspace(2, 3, len(frame) - 2)
    deviations = prepare_analysis(frame, TARGET, None, Context(), AnalysisSettings()).observations.deviations
    assert deviations.starts.min() >= MIN_BASELINE


def test_a_stranger_that_fails_later_is_not_the_cause():
    random, columns = np.random.default_rng(0), {}
    for service, failing in (("web", 0.05 * (AGE < 28)), ("cart", 0), ("etl", 0.4 * (AGE < 20))):
        columns[column("error_ratio", service)] = (0.001 + failing) * random.normal(1, 0.05, ROWS)
        columns[column("requests_per_second", service)] = random.normal(20, 1, ROWS)
    report = ask(pd.DataFrame(columns, END - 15 * AGE), column("error_ratio", "web"))
    assert culprit(report) in ("web", None)


def test_a_latency_with_holes_keeps_time_with_its_cause():
    frame = shop(fault_rows=30)
    frame.loc[frame.index[-27:][np.arange(27) % 6 < 5], of(frame, "latency")] = np.nan
    first = ask(frame, TARGET, topology=CALLS).causes[0]
    assert first.entity == "db" and first.confidence >= 0.8


def test_a_collapse_of_a_noisy_series_is_as_surprising_as_a_surge():
    usual, score = np.random.default_rng(0).uniform(0.5, 1.5, 60), []
    for factor in (20, 1 / 20):
        frame = pd.DataFrame({"widgets": usual * np.where(AGE[-60:] < 13, factor, 1)}, END - 15 * AGE[-60:])
        score.append(
            prepare_analysis(
                frame, None, None, Context(), AnalysisSettings()
            ).observations.deviations.score.max()
        )
    assert score[1] == pytest.approx(score[0], rel=0.2)


def test_a_series_that_is_usual_at_this_hour_is_no_evidence():
    frame, job = shop(faulty=()), column("cpu_cores", "db")
    frame.loc[ONSET:, [job, TARGET]] *= 6
    assert culprit(ask(frame, TARGET, topology=CALLS)) == "db"
    report = ask(frame, TARGET, topology=CALLS, context=Context(usual=(job,)))
    assert culprit(report) in ("web", None) and job not in {one.series for one in report.evidence}
    assert report.target_change == "clear" and report.verdict != "no_anomaly"


def test_a_dead_service_is_headed_by_its_up_though_that_has_flapped_before():
    frame, up = shop(faulty=()), column("up", "db")
    frame.loc[ONSET:, of(frame, '"db"')] = np.nan
    frame[up] = np.where((frame.index < ONSET) & (np.arange(len(frame)) % 70 != 50), 1.0, 0.0)
    assert ask(frame).causes[0].series == up


@pytest.mark.parametrize("rows", [8, 20, 50])
@pytest.mark.parametrize("metric", ["latency_seconds", "widgets"])
def test_one_series_that_plainly_moved_is_shown_first(metric, rows):
    frame = shop(faulty=(), rows=160 + rows)
    frame[column(metric, "mail")] = frame[column("cpu_cores", "db")] * np.where(
        AGE[-len(frame) :] < rows, 5, 1
    )
    report = ask(frame)
    assert sentences.title(report) != "Nothing is abnormal"
    assert report.evidence[0].series == column(metric, "mail")


@pytest.mark.parametrize("rows", [90, 150, 300])
def test_a_delay_that_has_lasted_is_no_all_clear(rows):
    frame, slow = shop(faulty=(), rows=160 + rows), column("latency_seconds", "mail")
    frame.loc[AGE[-len(frame) :] < rows, slow] *= 3.5
    report = ask(frame)
    assert report.verdict != "no_anomaly" and report.evidence[0].series == slow


def test_a_fault_that_is_long_over_is_listed_with_its_start_and_end():
    frame = shop(faulty=(), rows=ROWS)
    frame.loc[(AGE >= 80) & (AGE < 100), of(frame, "latency", '"db"')] *= 5
    report = ask(frame)
    (episode,) = (one.evidence for one in report.unrelated if one.evidence.entity == "db")
    assert (episode.onset.timestamp(), episode.ended.timestamp()) == (END - 15 * 99, END - 15 * 79)
    assert report.verdict == "no_anomaly" and sentences.title(report) == "No fault stands out"


def test_an_answer_about_all_replicas_names_none_of_them():
    report = ask(with_pods(shop(faulty=())), TARGET)
    assert sentences.headline(report).startswith(f"This series did not change: {TARGET}")
    assert "pod=" not in sentences.headline(report)


def slowed(frame, by, rows, *services):
    frame.loc[AGE[-len(frame) :] < rows, [column("latency_seconds", one) for one in services]] += by
    return frame


def test_a_burst_among_many_strangers_is_not_the_cause_of_the_alerting_service_own_fault():
    frame, random = slowed(shop(faulty=()), 0.4, FAULT_ROWS, "web"), np.random.default_rng(0)
    jobs = {column("cpu_cores", f"job{n}"): random.uniform(0.09, 0.11, len(frame)) for n in range(40)}
    jobs[column("cpu_cores", "job0")][-FAULT_ROWS:] += 0.8
    assert culprit(ask(frame.assign(**jobs), TARGET, topology=CALLS)) == "web"


def test_a_cause_of_a_small_part_is_not_sure_and_who_adds_the_rest_is_named():
    frame = slowed(shop(faulty=()), 0.07, FAULT_ROWS, "db", "cart", "web")
    report = ask(slowed(frame, 0.31, FAULT_ROWS, "cart", "web"), TARGET, topology=CALLS)
    assert culprit(report) == "db" and report.causes[0].confidence < 0.8
    assert re.match(r"cart adds 3[01]\d ms of the 3[78]\d ms added itself", sentences.advice(report))


def test_an_outage_that_fills_most_of_the_window_is_no_all_clear():
    frame = shop(fault_rows=144)
    assert culprit(ask(frame, TARGET, topology=CALLS)) == "db"
    assert ask(frame, topology=CALLS).verdict in ("cause_found", "cause_unknown")


def test_a_fault_that_has_eased_is_not_over():
    frame = slowed(shop(faulty=()), 30, 40, "db", "cart", "web")
    report = ask(slowed(frame, -29.8, 20, "db", "cart", "web"), TARGET, topology=CALLS)
    assert (culprit(report), report.ended) == ("db", None)


@pytest.mark.parametrize(("factor", "verdict"), [(0, "cause_found"), (2, "no_anomaly")])
def test_with_no_target_lost_traffic_is_trouble_and_more_is_not(factor, verdict):
    frame = shop(faulty=())
    frame.loc[ONSET:, of(frame, "requests") + of(frame, "cpu")] *= factor
    assert ask(frame, topology=CALLS).verdict == verdict


def test_a_job_that_starts_a_little_early_or_late_is_still_on_schedule():
    frame = shop((), ROWS)
    for start, off in zip(range(0, ROWS - 10, 60), [0, 3, -2, 4, -3, 1, 2, -4, 0, 3, -1, 2], strict=True):
        frame.loc[(start + off <= AGE) & (start + off + 8 > AGE), column("cpu_cores", "mail")] *= 30
    assert ask(frame).verdict == "no_anomaly"


def test_one_absurd_sample_hides_no_later_fault():
    frame = slowed(shop(faulty=()), 0.4, FAULT_ROWS, "db", "cart", "web")
    frame.loc[frame.index[50], column("latency_seconds", "db")] = 1.8e19
    assert culprit(ask(frame, TARGET, topology=CALLS)) == "db"


def test_a_huge_burst_in_the_past_of_a_series_that_is_zero_overflows_nothing():
    frame, errors = shop(), column("errors_per_second", "db")
    frame[errors] = np.where(np.arange(len(frame)) % 3, 0, 1e-9)
    frame.loc[frame.index[30:34], errors] = 1e3
    frame.loc[frame.index[60] :, errors] = 0
    assert culprit(ask(frame, TARGET, topology=CALLS)) == "db"
