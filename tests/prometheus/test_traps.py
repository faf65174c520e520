"""What real servers do that would mislead a plain client."""

import struct
import time

import numpy as np
import pytest
import requests

from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from lab.process import wait_for
from tests.prometheus.tools import END, counter, gauge, last_values, source, stepped, time_of

START = END - 38 * 15
POD = 'namespace="shop",pod="carts-0"'


HISTORY = {
    'process_cpu_seconds_total{job="jump"}': gauge(lambda row: 15 * (row + max(0, row - 29))),
    'process_cpu_seconds_total{job="reset"}': gauge(lambda row: 15 * (row % 30 + 1)),
    'process_cpu_seconds_total{job="ended"}': counter(1, rows=25, end=time_of(24)),
    'process_open_fds{job="ended"}': gauge(1, rows=25, end=time_of(24)),
    'mysql_global_status_queries{job="slow"}': counter(2, rows=12, step=60),
    'http_requests_total{job="site",code="200"}': counter(1),
    'http_requests_total{job="site",code="500"}': stepped(None, 6),
    'http_requests_total{job="fine",code="200"}': counter(1),
    'http_requests_total{job="late",code="200"}': gauge(lambda row: 9000 + 15 * row if row >= 30 else None),
    'http_requests_total{job="late",code="500"}': stepped(None, 700),
    'http_request_duration_seconds_sum{job="idle"}': counter(0),
    'http_request_duration_seconds_count{job="idle"}': counter(0),
    'odd{job="a\\"b\\\\c é",value="x"}': gauge(3),
    'odd{job="other",value="y"}': gauge(4),
    f"container_cpu_usage_seconds_total{{{POD}}}": counter(0.5),
    # Changes, all at row 30.
    f'kube_pod_container_status_restarts_total{{{POD},container="app"}}': stepped(2, 3),
    f'kube_pod_container_status_last_terminated_reason{{{POD},container="app",reason="Error"}}': gauge(1),
    'kube_pod_container_status_restarts_total{namespace="shop",pod="old-0",container="app"}': gauge(1),
    'kube_pod_container_status_last_terminated_reason{namespace="shop",pod="old-0",container="app",'
    'reason="OOMKilled"}': gauge(1),
    f'process_start_time_seconds{{job="carts",{POD}}}': stepped(100, 200),
    'process_start_time_seconds{job="reset"}': stepped(100, 200),
    'kube_deployment_spec_replicas{namespace="shop",deployment="web",pod="kube-state-metrics-0"}': stepped(
        3, 1
    ),
    'kube_statefulset_replicas{namespace="shop",statefulset="db"}': stepped(1, 2),
    'kube_statefulset_status_update_revision{namespace="shop",statefulset="db",revision="a"}': stepped(
        1, None
    ),
    'kube_statefulset_status_update_revision{namespace="shop",statefulset="db",revision="b"}': stepped(
        None, 1
    ),
    'kube_daemonset_metadata_generation{namespace="shop",daemonset="logs"}': stepped(4, 5),
    'node_boot_time_seconds{instance="vm:9100"}': stepped(100, 900),
    'container_memory_working_set_bytes{name="box",instance="vm:8080"}': gauge(1),
    'container_start_time_seconds{name="box",instance="vm:8080"}': stepped(100, 200),
    'container_oom_events_total{name="box",instance="vm:8080"}': stepped(0, 1),
    **{
        f'container_memory_working_set_bytes{{namespace="shop",container="app",pod="{pod}"}}': samples
        for pod, samples in {
            "api-7d9f8b6c5-x2k4p": stepped(1, None),
            "api-5c6b7d8f9-q8w7z": stepped(None, 1),
            "scaled-7d9f8b6c5-x2k4p": gauge(1),
            "scaled-7d9f8b6c5-q8w7z": stepped(None, 1),
        }.items()
    },
}


@pytest.fixture(scope="module")
def server(backfilled):
    return backfilled(HISTORY)


@pytest.fixture(scope="module")
def batch(server):
    return source(server).fetch(START, END, 15)


def test_a_rate_follows_a_jump_within_one_step(batch):
    assert batch.frame['cpu_cores{service="jump"}'].loc[time_of(28) : time_of(31)].tolist() == [1, 1, 2, 2]


def test_a_counter_reset_leaves_no_mark(batch):
    assert set(batch.frame['cpu_cores{service="reset"}']) == {1}


def test_ended_series_leave_no_ghosts(batch):
    ends = {
        batch.frame[f'{name}{{service="ended"}}'].last_valid_index() for name in ("cpu_cores", "open_fds")
    }

    assert ends <= {time_of(25), time_of(26)}  # rather than five minutes later


def test_a_slow_scrape_gets_a_window_of_its_own(server, batch):
    assert source(server).step() == 15
    assert set(batch.frame['queries_per_second{service="slow"}']) == {2}


def test_the_first_burst_of_a_new_error_series_is_seen(batch):
    ratio = batch.frame['error_ratio{service="site"}']

    assert ratio[time_of(30)] == pytest.approx(0.4)
    assert set(ratio.drop(time_of(30))) == {0}


def test_old_errors_of_a_new_target_are_no_burst(batch):
    assert batch.frame['error_ratio{service="late"}'].max() == 0


def test_no_errors_are_zero_but_no_traffic_is_no_latency(batch):
    assert set(batch.frame['error_ratio{service="fine"}']) == {0}
    assert 'latency_seconds{service="idle"}' not in batch.frame


def test_a_runtime_that_gives_only_the_total_of_a_pod(batch):
    assert set(batch.frame[f'cpu_cores{{{POD},service="carts"}}']) == {0.5}


def test_changes(batch):
    assert {change.time for change in batch.context.changes} == {time_of(30)}
    assert [(change.entity, change.kind, change.detail) for change in batch.context.changes] == [
        ("box", "oom_kill", ""),
        ("reset", "restart", ""),
        ("shop/api", "rollout", "new ReplicaSet api-5c6b7d8f9"),
        ("shop/carts", "restart", "ended with Error, pod carts-0"),
        ("shop/db", "rollout", "new revision b"),
        ("shop/db", "scaling", "replicas set to 2"),
        ("shop/logs", "rollout", "generation 5"),
        ("shop/web", "scaling", "replicas set to 1"),
        ("vm", "restart", "reboot"),
    ]


def test_rows_lie_on_the_grid_however_the_range_is_cut(server):
    frame = (
        source(server, exclude=["*"], queries={"t": "vector(time())"}).fetch(END - 3007, END - 1, 15).frame
    )

    assert frame.index.tolist() == frame["t"].tolist() == list(range(END - 3000, END, 15))


def test_more_points_than_one_request_may_hold(server):
    frame = source(server, exclude=["*"], queries={"t": "time()"}).fetch(END - 35_000, END, 1).frame

    assert frame["t"].tolist() == list(range(END - 35_000, END + 1))


def test_the_future_and_the_unsettled_present_are_not_read(server):
    connector, now = source(server, exclude=["*"], queries={"t": "vector(time())"}), time.time()

    frame = connector.fetch(now - 60, now + 600, 1).frame

    assert frame["t"].tolist() == frame.index.tolist()
    assert now - 32 < frame.index[-1] <= time.time() - 5
    assert connector.fetch(now + 60, now + 600, 15).frame.empty


def test_own_queries_keep_their_labels_and_infinities(server):
    queries = {
        "odd": "odd # a comment",
        "infinite": "odd / 0",
        "negative": "-odd / 0",
        "undefined": "0 * odd / 0",
    }

    batch = source(server, exclude=["*"], queries=queries).fetch(END, END, 15)

    values = last_values(batch)
    infinite = {(name.partition("{")[0], values.pop(name)) for name in list(values) if "odd{" not in name}
    assert infinite == {("infinite", float("inf")), ("negative", float("-inf"))}
    assert values == {
        'odd{job="a\\"b\\\\c é",metric="odd",service="a\\"b\\\\c é",value="x"}': 3,
        'odd{job="other",metric="odd",service="other",value="y"}': 4,
    }


def test_a_failed_query_costs_only_its_signal(server, batch):
    queries = {"syntax": "sum(", "duplicates": "odd / on(nothing) odd"}

    troubled = source(server, queries=queries).fetch(START, END, 15)

    assert troubled.frame.equals(batch.frame)
    assert [(gap.start, gap.end, gap.metrics) for gap in troubled.context.gaps] == [
        (START, END, ("syntax",)),
        (START, END, ("duplicates",)),
    ]
    assert all("refused the query" in gap.reason for gap in troubled.context.gaps)


def test_the_budget_keeps_first_signals_and_reports_the_rest(server):
    batch = source(server, max_series=12).fetch(START, END, 15)

    (gap,) = batch.context.gaps
    read = {name.partition("{")[0] for name in batch.frame}
    assert len(batch.frame.columns) <= 12
    assert "max_series" in gap.reason
    assert "cpu_cores" in read
    assert "error_ratio" in set(gap.metrics) - read


def test_a_silence_of_everything_is_a_gap(backfilled):
    server = backfilled({'up{job="a"}': gauge(lambda row: None if 10 <= row < 20 else 1)})

    (gap,) = source(server).fetch(START, END, 15).context.gaps

    assert time_of(10) <= gap.start <= time_of(12)
    assert (gap.end, gap.metrics) == (time_of(19), ())


def test_where_all_data_ends_so_does_the_frame(server):
    frame = source(server, exclude=["mysql"]).fetch(START, END + 55, 5).frame

    assert END - 5 <= frame.index[-1] <= END + 15


def test_a_range_is_split_at_the_sample_limit(start):
    history = {f'wide{{n="{n}"}}': gauge(lambda row, n=n: n + row) for n in range(50)}
    client = Client(
        PrometheusSettings(
            url=start(servers.prometheus, history=history, flags=["--query.max-samples=500"]).url
        )
    )

    matrix = client.range("sum(wide)", Grid.within(START, END, 15))

    assert matrix.values.tolist() == [[1225 + 50 * row for row in range(1, 40)]]
    assert 4 < client.session.requests < 15


def test_native_histograms(start):
    flags = ["--enable-feature=native-histograms", "--web.enable-remote-write-receiver"]
    server = start(servers.prometheus, flags=flags)
    served = "http_server_request_duration_seconds"
    series = [
        _native(served, rate, http_response_status_code=code) for code, rate in (("200", 8), ("500", 2))
    ]
    series += [_native("render_duration_seconds", 4), _native("jvm_gc_pause_seconds", 1)]
    requests.post(f"{server.url}/api/v1/write", data=_snappy(b"".join(series)), timeout=10).raise_for_status()

    batch = source(server, queries={"raw": "http_server_request_duration_seconds"}).fetch(END, END, 15)

    assert last_values(batch) == {
        'requests_per_second{service="api"}': 10,
        'error_ratio{service="api"}': 0.2,
        'latency_seconds{service="api"}': 0.75,
        'latency_p95_seconds{service="api"}': 0.975,
        'render_requests_per_second{service="api"}': 4,
        'render_latency_seconds{service="api"}': 0.75,
        'render_latency_p95_seconds{service="api"}': 0.975,
        'gc_pause_ratio{service="api"}': 0.75,
    }


def test_a_real_node_exporter_seconds_after_the_start(start, node_exporter):
    connector = source(start(servers.prometheus, scrape={"node": node_exporter.address}))

    def has_cpu():
        return connector.fetch(time.time() - 60, time.time(), 1).frame.filter(like="cpu_ratio").size

    wait_for(has_cpu, "CPU of the machine", 30)
    frame = connector.fetch(time.time() - 60, time.time(), 1).frame

    assert connector.step() == 1
    assert len({name.partition("{")[2] for name in frame}) == 1
    assert 0 < np.nanmax(frame.filter(like="memory_ratio")) < 1


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    """Protocol Buffers."""
    if isinstance(value, bytes):
        return _varint(number << 3 | 2) + _varint(len(value)) + value
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    return _varint(number << 3) + _varint(value)


def _native(metric, rate, **own):
    """A remote-write series whose observations all fall in the bucket from 0.5 to 1."""
    labels = {"__name__": metric, **own, "job": "api"}
    body = b"".join(_field(1, _field(1, k.encode()) + _field(2, v.encode())) for k, v in labels.items())
    for moment, count in counter(rate):
        buckets = _field(11, _field(2, 1)) + _field(12, count * 2)
        body += _field(
            4, _field(1, count) + _field(3, count * 0.75) + _field(6, 0) + buckets + _field(15, moment * 1000)
        )
    return _field(1, body)


def _snappy(data):
    """One literal, uncompressed."""
    return _varint(len(data)) + b"\xfc" + struct.pack("<I", len(data) - 1) + data
