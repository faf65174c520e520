import pandas as pd
import pytest

from rca_agent.window.window import open_window


def limits(**levels):
    columns = {f'{metric}{{service="db"}}': [float(level)] * 20 for metric, level in levels.items()}
    window = open_window(pd.DataFrame(columns, index=range(20)), None)
    return {window.series[row].metric: limit for row, limit in window.limits.items()}


@pytest.mark.parametrize(
    ("metric", "limit"),
    [
        ("pool_used_ratio", 1),
        ("disk_used_percent", 100),
        ("memory_usage_ratio", 1),
        ("disk_free_bytes", 0),
        ("tls_cert_expiry_seconds", 0),
        ("cpu_usage_percent", None),
        ("disk_busy_ratio", None),
        ("error_ratio", None),
        ("tls_handshakes", None),
    ],
)
def test_a_name_may_tell_the_limit(metric, limit):
    assert limits(**{metric: 0.5}).get(metric) == limit


@pytest.mark.parametrize(
    ("use", "setting"),
    [
        ("process_open_fds", "process_max_fds"),
        ("container_memory_working_set_bytes", "container_spec_memory_limit_bytes"),
        ("hikaricp_connections_active", "hikaricp_connections_max"),
    ],
)
def test_a_setting_limits_the_series_that_it_is_named_after(use, setting):
    assert limits(**{use: 30, setting: 100, "threads": 30}) == {use: 100}


@pytest.mark.parametrize("limit", [0, 10])
def test_a_limit_of_zero_or_one_that_is_far_exceeded_is_none(limit):
    assert limits(process_open_fds=30, process_max_fds=limit) == {}


def test_another_entitys_setting_is_no_limit():
    columns = {'process_open_fds{service="db"}': [30.0] * 20, 'process_max_fds{service="web"}': [40.0] * 20}
    assert open_window(pd.DataFrame(columns, index=range(20)), None).limits == {}


def test_a_high_water_mark_is_no_limit_and_a_date_no_countdown():
    assert limits(container_memory_usage_bytes=30, container_memory_max_usage_bytes=30) == {}
    assert limits(cert_expiry_seconds=1.8e9) == {}


@pytest.mark.parametrize(("second", "found"), [([20.0] * 19 + [200], {20}), ([200.0] * 20, set())])
def test_replicas_must_have_had_one_limit_when_the_use_was_highest(second, found):
    columns = {f'pool_in_use{{service="db",pod="db-{pod}"}}': [20.0] * 20 for pod in (0, 1)}
    columns |= {'pool_max{service="db",pod="db-0"}': [20.0] * 20, 'pool_max{service="db",pod="db-1"}': second}
    assert {*open_window(pd.DataFrame(columns, index=range(20)), None).limits.values()} == found
