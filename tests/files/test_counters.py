import numpy as np
import pandas as pd
import pytest

from connectors.files.counters import with_rates

ROWS, STEP = 120, 15
RATE = np.random.default_rng(0).uniform(5, 10, ROWS)
COUNTER = 1e6 + np.cumsum(RATE * STEP)
LATE_RISE = 500 + np.maximum(np.arange(ROWS) - 90, 0) * 7.0


def converted(**columns):
    return with_rates(pd.DataFrame(columns, np.arange(ROWS) * float(STEP)))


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
