import time

import numpy as np
import pandas as pd
import pytest

from rca_agent.quiet import merge_replicas
from rca_agent.window.grid import to_grid, to_seconds
from rca_agent.window.window import open_window

NAN = np.nan


def test_a_missing_row_is_a_hole():
    grid = to_grid(pd.DataFrame({"a": [4, 1, 2, 5]}, index=[40, 10, 20, 50]))
    assert list(grid.index) == [10, 20, 30, 40, 50]
    np.testing.assert_array_equal(grid["a"], [1, 2, NAN, 4, 5])


def test_series_scraped_in_turn_share_their_rows():
    parts = [pd.Series([1, 2, 3], [10 + offset, 20 + offset, 30 + offset]) for offset in (0, 2, 3)]
    assert to_grid(pd.concat(parts, axis=1)).to_numpy().tolist() == [[1, 1, 1], [2, 2, 2], [3, 3, 3]]


def test_a_slower_series_does_not_coarsen_the_rest():
    frame = pd.DataFrame({"slow": [1, NAN, NAN, NAN, 2], "fast": range(5)}, index=range(0, 75, 15))
    assert len(to_grid(frame)) == 5


@pytest.mark.parametrize("apart", [0, 5], ids=["scraped together", "scraped in turn"])
def test_one_quick_series_does_not_leave_all_others_full_of_holes(apart):
    parts = [pd.Series(range(40), 15 * np.arange(40) + 10 - apart * n) for n in range(3)]
    grid = to_grid(pd.concat([*parts, pd.Series(range(120), 5 * np.arange(120))], axis=1))
    assert list(grid.index) == list(range(10, 600, 15))
    assert grid.to_numpy().tolist() == [[n, n, n, 3 * n + 1] for n in range(40)]


def test_the_pace_of_a_large_frame_does_not_depend_on_the_order_of_its_columns():
    values = np.ones((20, 9000))
    values[::2, np.arange(9000) % 3 > 0] = NAN  # of each service's three metrics, the first is quick
    assert len(to_grid(pd.DataFrame(values))) == 10


def test_series_that_come_and_go_set_no_pace():
    values = np.where(np.random.default_rng(0).random((400, 9)) < 0.2, 1, NAN)
    assert len(to_grid(pd.DataFrame(values).assign(steady=1))) == 400


UNEVEN = {
    "at random": np.random.default_rng(0).exponential(15, 200).cumsum().round(3),
    "finer during the incident": np.r_[0:6000:60, 6000:6300:10],
}


@pytest.mark.parametrize("times", UNEVEN.values(), ids=UNEVEN)
def test_uneven_rows_all_stay_with_their_times(times):
    frame = pd.DataFrame({"a": np.arange(len(times)), "b": 1}, 1.8e9 + times, dtype=float)
    grid = to_grid(frame.sample(frac=1, random_state=0))
    assert (np.diff(grid.index) > 0).all()
    pd.testing.assert_frame_equal(grid.dropna(), frame, check_exact=True)


def test_a_short_quick_series_is_not_thinned_to_the_pace_of_a_long_slow_one():
    parts = {"slow": pd.Series(1.0, range(0, 3600, 60)), "quick": pd.Series(2.0, range(3300, 3600, 15))}
    assert to_grid(pd.DataFrame(parts)).count().to_dict() == {"slow": 60, "quick": 20}


def test_jitter_costs_targets_scraped_in_turn_no_sample_and_adds_few_rows():
    jitter = np.random.default_rng(0).normal(0, 0.05, (10, 100))
    parts = [pd.Series(range(100), 15 * np.arange(100) + 1.5 * n + jitter[n]) for n in range(10)]
    grid = to_grid(pd.concat(parts, axis=1, sort=False))
    assert [column.dropna().tolist() for _, column in grid.items()] == [list(range(100))] * 10
    assert len(grid) <= 102


def test_rows_years_apart_take_little_memory():
    grid = to_grid(pd.DataFrame({"a": 1}, index=[0, 1, 2, 1e9, 1e9 + 1]))
    assert len(grid) < 20
    assert list(grid.dropna().index) == [0, 1, 2, 1e9, 1e9 + 1]


def test_durations_are_seconds():
    assert list(to_grid(pd.DataFrame({"a": pd.to_timedelta([5, 20], "ms")}))["a"]) == [0.005, 0.02]


def test_the_local_zone_does_not_matter(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        now, day = to_seconds("now"), to_seconds("1970-01-02")
    time.tzset()
    assert (now, day) == (pytest.approx(time.time(), abs=3600), 86400)


def test_replicas_add_their_traffic_and_average_the_rest():
    pods = {"a": [2, 2, NAN, NAN], "b": [NAN, 4, 4, NAN]}
    frame = pd.DataFrame(
        {f'{metric}{{pod="{pod}",service="s"}}': pods[pod] for metric in ("cpu", "requests") for pod in pods}
    )
    expected = {'cpu{service="s"}': [2, 3, 4, NAN], 'requests{service="s"}': [2, 6, 4, NAN]}
    pd.testing.assert_frame_equal(merge_replicas(frame).to_frame(), pd.DataFrame(expected, dtype="float32"))


def test_a_window_is_the_same_from_float32_and_float64():
    random = np.random.default_rng(0)
    names = [f'{metric}{{pod="{n}",service="s{n // 3}"}}' for metric in ("cpu", "requests") for n in range(8)]
    frame = pd.DataFrame(random.random((50, 16)), np.arange(50) * 15.0, names)
    frame = frame.mask(random.random(frame.shape) < 0.1)
    double, single = (open_window(to_grid(one), None) for one in (frame, frame.astype("float32")))
    assert double.values.dtype == np.float32
    np.testing.assert_array_equal(double.values[:], single.values[:])
    replicas, row = frame.filter(regex='cpu.*"s1"'), double.find('cpu{service="s1"}', "s1")
    expected = [replicas.mean(axis=1), replicas.max(axis=1)]
    np.testing.assert_allclose(double.values[row : row + 2], expected, rtol=1e-6)


@pytest.mark.parametrize("size", [1e-60, 1e35, 1e60])
def test_values_beyond_float32_are_kept(size):
    frame = pd.DataFrame({"odd": size * np.arange(1.0, 6)}, np.arange(5) * 15.0)
    np.testing.assert_array_equal(open_window(to_grid(frame), None).values[:], [frame["odd"]])


@pytest.mark.parametrize("seed", range(5))
def test_merged_rows_are_the_same_however_they_are_read(seed):
    random = np.random.default_rng(seed)
    names = [
        f'{metric}{{service="s{service}",pod="s{service}-{pod}"}}'
        for service in range(60)
        for pod in range(random.integers(1, 5))
        for metric in ("requests_per_second", "latency_seconds")
    ]
    samples = random.integers(0, 4, (900, len(names))).astype(np.float32)
    samples[random.random(samples.shape) < 0.2] = np.nan
    samples[7] = np.nan
    window = open_window(to_grid(frame := pd.DataFrame(samples, 15.0 * np.arange(900), names)), None)

    expected = []
    for row, one in enumerate(window.series):
        own = frame[[member.name for member in window.members(row)] or [one.name]]
        total = own.sum(axis=1, min_count=1)
        expected.append(
            own.max(axis=1) if row in window.worst else total if one.kind == "traffic" else own.mean(axis=1)
        )
    count, added = len(expected), np.arange(900.0) % 2 + 0 * expected[0]
    expected = np.array([*expected, added])
    expected[3], expected[1][expected[1] == 0] = added, np.nan
    values = window.values.without_zeros([1]).with_rows({3: added, count: added})

    some = random.integers(0, count + 1, 30)
    np.testing.assert_allclose(values[:], expected, rtol=1e-6)
    np.testing.assert_array_equal(values[some], [values[row] for row in some])
    np.testing.assert_array_equal(values.at(-1), values[:][:, -1])
    np.testing.assert_array_equal(values.during(slice(5, 9))[some], values[some][:, 5:9])
    assert np.flatnonzero(~values.has_samples()).tolist() == [7]
    assert sorted(row for rows, _ in values.chunks() for row in rows) == [*range(count + 1)]
    for rows, chunk in values.chunks():
        np.testing.assert_array_equal(chunk, values[rows])
