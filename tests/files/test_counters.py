import json
import pickle

import numpy as np
import pandas as pd
import pytest

from connectors.context import Context, Origin
from connectors.files import read_files
from connectors.files.counters import with_rates
from connectors.protocol import Batch
from rca_agent import analyze
from tests.ranking.shop import column, culprit, shop

ROWS, STEP = 120, 15
RATE = np.random.default_rng(0).uniform(5, 10, ROWS)
COUNTER = 1e6 + np.cumsum(RATE * STEP)
LATE_RISE = 500 + np.maximum(np.arange(ROWS) - 90, 0) * 7.0


def converted(**columns):
    return with_rates(pd.DataFrame(columns, np.arange(ROWS) * float(STEP)))[0]


@pytest.mark.parametrize(
    "name",
    [
        'http_requests_total{service="a"}',
        "go_memstats_alloc_bytes_total",
        "process_cpu_seconds_total",
        "node_disk_read_bytes",
        "pg_stat_database_xact_commit",
        "queue-master_requests",
        "requestCount",
        "carts_cpu",
        "m17",
    ],
)
def test_counters_become_rates(name):
    np.testing.assert_allclose(converted(**{name: COUNTER})[name], [np.nan, *RATE[1:]])


@pytest.mark.parametrize(
    "name",
    [
        'container_memory_working_set_bytes{pod="requests-0"}',
        "carts_mem",
        "jvm_heap_used",
        "disk_usage",
        "queue_depth",
        "thread_count",
        "open_fds",
        "requests_in_flight",
        "request_latency_seconds",
        "wal_bytes",
        "memory_total",
        "error_rate",
    ],
)
def test_a_level_that_only_rises_stays_a_level(name):
    assert converted(**{name: COUNTER})[name].tolist() == COUNTER.tolist()


@pytest.mark.parametrize("name", ["m17", "carts_errors", "carts_cpu"])
def test_whatever_starts_to_climb_in_the_incident_is_no_counter(name):
    assert converted(**{name: LATE_RISE})[name].tolist() == LATE_RISE.tolist()


def test_a_rate_that_kept_the_counters_name_is_left_alone():
    assert converted(requests_total=RATE)["requests_total"].tolist() == RATE.tolist()


def test_an_error_counter_that_starts_to_move():
    assert converted(errors_total=LATE_RISE)["errors_total"].iloc[[50, -1]].tolist() == [0, 7 / STEP]


def test_resets_and_gaps_leave_the_rate_as_it_was():
    values = np.concatenate([1000 + 30.0 * np.arange(60), 30.0 * np.arange(1, 61)])
    values[20:25] = np.nan
    rate = converted(requests_total=values)["requests_total"]
    assert set(rate.dropna()) == {2}
    assert rate.isna().sum() == 6


def test_samples_repeated_between_scrapes_give_no_sawtooth():
    rate = converted(requests_total=np.repeat(120.0 * np.arange(ROWS // 4), 4))["requests_total"]
    assert set(rate.dropna()) == {2}


def test_the_sum_of_a_histogram_becomes_its_mean():
    frame = converted(**{'wait_sum{a="b"}': COUNTER * 0.25, 'wait_count{a="b"}': COUNTER})
    np.testing.assert_allclose(frame['wait_mean{a="b"}'][1:], 0.25)
    np.testing.assert_allclose(frame['wait_count{a="b"}'][1:], RATE[1:])


@pytest.mark.parametrize("name", ["requests_total", "carts_requests"])
@pytest.mark.parametrize("share", [0.1, 1 / 3, 0.6])
def test_a_sum_of_counters_that_loses_one_replica(name, share):
    values = COUNTER - (np.arange(ROWS) >= 30) * COUNTER[29] * share
    np.testing.assert_allclose(
        converted(**{name: values})[name], np.where(np.isin(np.arange(ROWS), (0, 30)), np.nan, RATE)
    )


def test_a_replica_that_comes_back_to_the_sum_is_no_burst():
    values = COUNTER - np.isin(np.arange(ROWS), (30, 31, 32)) * 3e5
    rate = converted(requests_total=values)["requests_total"]
    assert (rate.count(), rate.max()) == (ROWS - 3, pytest.approx(RATE[1:].max()))


def test_a_gauge_named_total_that_climbs_with_small_dips_stays_a_level():
    values = np.cumsum(np.where(np.arange(ROWS) % 20 == 19, -1.0, 3.0))
    assert converted(open_orders_total=values)["open_orders_total"].tolist() == values.tolist()


def scrapes(steps):
    """Of counters that grow by 100 a second, each at times of its own."""
    random = np.random.default_rng(0)
    for number, step in enumerate(steps):
        times = 3.7 * number + np.arange(0, 900, step)
        times += random.uniform(-3, 3, len(times))
        yield pd.Series(100 * (times + 99), 1.8e9 + times, name=f'requests_total{{service="s{number}"}}')


@pytest.mark.parametrize("steps", [(15, 15, 15), (15, 15, 10)])
@pytest.mark.parametrize("form", ["long", "json", "files", "blocks"])
def test_rates_come_from_the_samples_own_times(saved, form, steps):
    each = list(scrapes(steps))
    if form == "long":
        texts = [pd.concat({one.name: one for one in each}, names=["name", "time"]).rename("value").to_csv()]
    elif form == "json":
        result = [
            {
                "metric": {"__name__": "requests_total", "pod": str(n)},
                "values": [[t, str(v)] for t, v in one.items()],
            }
            for n, one in enumerate(each)
        ]
        texts = [json.dumps(result)]
    elif form == "blocks":
        texts = [
            pd.concat([one.rename_axis("time").reset_index() for one in each], axis=1).to_csv(index=False)
        ]
    else:
        texts = [one.to_csv(index_label="time") for one in each]
    frame = read_files([saved(text, f"{n}.txt") for n, text in enumerate(texts)]).frame
    assert frame.count().tolist() == [len(one) - 1 for one in each]
    np.testing.assert_allclose(frame.stack().dropna(), 100, rtol=1e-6)


def with_counters(errors):
    frame = shop(faulty=(), rows=ROWS)
    frame[column("process_cpu_seconds_total", "db")] = np.cumsum(RATE)
    frame[column("http_requests_total", "db")] = COUNTER
    return frame.assign(**{column("http_errors_total", "db"): errors})


@pytest.mark.parametrize(
    ("errors", "cause"), [(0.0, None), (np.cumsum(RATE * np.where(np.arange(ROWS) > 105, 9, 1)), "db")]
)
def test_counters_in_a_frame_are_read_as_in_a_file(saved, errors, cause):
    frame = with_counters(errors)
    report = analyze(frame.sample(frac=1, random_state=0))
    assert culprit(report) == cause
    assert report.causes == analyze(read_files([saved(frame.to_csv(index_label="time"))]).frame).causes
    assert "turned into rates: http_" in report.notes[0]


def test_the_target_may_be_the_sum_of_a_histogram():
    frame = pd.DataFrame({"wait_sum": COUNTER / 4, "wait_count": COUNTER}, np.arange(ROWS) * STEP)
    assert analyze(frame, "wait_sum").target == "wait_mean"


def test_a_rate_that_only_rises_is_not_turned_into_a_rate_again():
    name = column("http_errors_total", "db")
    frame = shop(faulty=(), rows=ROWS).assign(**{name: np.where(np.arange(ROWS) > 105, 5.0, 0.0)})
    for report in (
        analyze(frame, rates=False),
        analyze(frame, context=Context(origins={name: Origin("rate(http_errors_total[1m])")})),
        analyze(pickle.loads(pickle.dumps(Batch(frame))).frame.iloc[1:]),
    ):
        assert report.evidence[0].current == 5
