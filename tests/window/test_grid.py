import time

import numpy as np
import pandas as pd
import pytest

from rca_agent.window.grid import to_grid, to_seconds
from rca_agent.window.replicas import merge_replicas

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
    pd.testing.assert_frame_equal(merge_replicas(frame), pd.DataFrame(expected))
