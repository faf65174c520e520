"""One job's metrics neither hide nor distort another's."""

import json
import threading
import time

import pytest
import requests

from benchmarks.daemon_rig import Clock, container_history
from connectors.names import parse_series
from connectors.prometheus.connector import Prometheus
from connectors.prometheus.discovery.planner import Planner
from connectors.prometheus.discovery.selection import MAX_FAMILIES
from connectors.prometheus.profiles.spelling import spellings
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from tests.prometheus.tools import END, History, counter, gauge, last_values, source, time_of

HISTORY = History()
for code, rate in (("200", 8), ("500", 2)):
    HISTORY.timer("http_request_duration_seconds", rate, job="histogram", status_code=code)
    HISTORY.timer("http_request_duration_seconds", rate, job="both", status_code=code)
    HISTORY.has("http_requests_total", counter(rate), job="counter", code=code)
HISTORY.has("http_requests_total", counter(10), job="both")  # with no status

for label in ("replica", "prometheus_replica"):
    HISTORY.has("process_cpu_seconds_total", counter(2), job=label, **{label: "a"})
    HISTORY.has("process_cpu_seconds_total", counter(2, rows=25, end=time_of(24)), job=label, **{label: "b"})

HISTORY.has("jvm_cpu_time_seconds_total", counter(3, rows=12, step=60), job="slow")
HISTORY.has("process_open_fds", gauge(1, rows=25, end=time_of(24)), job="ended")

# Scraped every 15 s, but exported every `rows` scrapes, and each at its own phase.
for name, rows, phase, lag in (
    ("minutely", 4, 1, 0),
    ("late", 4, 2, 14),
    ("twice", 2, 0, 7),
    ("live", 1, 0, 0),
):
    held = gauge(lambda row, n=rows, p=phase: 1000 + 300 * ((row - p) // n * n), end=END - lag)
    HISTORY.has("http_server_request_duration_seconds_count", held, job="collector", exported_job=name)
HISTORY.has("process_cpu_seconds_total", gauge(lambda row: row // 4 / 100), job="idle")
RARE = (3, 5, 12, 14, 23, 31, 34)
HISTORY.has(
    "http_server_request_duration_seconds_count",
    gauge(lambda row: 15 * sum(row >= at for at in RARE)),
    job="rare",
)


@pytest.fixture(scope="module")
def server(backfilled):
    return backfilled(HISTORY)


@pytest.fixture(scope="module")
def frame(server):
    return source(server).fetch(time_of(10), END, 15).frame.round(6)


@pytest.mark.parametrize("job", ["histogram", "counter", "both"])
def test_each_job_is_read_by_the_metrics_that_it_has(frame, job):
    assert set(frame[f'requests_per_second{{service="{job}"}}']) == {10}
    assert set(frame[f'error_ratio{{service="{job}"}}']) == {0.2}


@pytest.mark.parametrize("label", ["replica", "prometheus_replica"])
def test_a_pair_of_servers_counts_once_and_may_lose_one(frame, label):
    assert frame[f'cpu_cores{{service="{label}"}}'].tolist() == [2] * 30


def test_each_job_has_the_windows_of_its_own_scrape(frame):
    assert frame['cpu_cores{service="slow"}'].tolist() == [3] * 30
    assert frame['open_fds{service="ended"}'].last_valid_index() <= time_of(26)


@pytest.mark.parametrize("step", [15, 30, 90])
def test_an_export_slower_than_the_scrape_gives_a_steady_rate(server, step):
    frame = source(server).fetch(time_of(12), END, step).frame.round(2)

    for job in ("minutely", "late", "twice", "live"):
        assert set(frame[f'requests_per_second{{service="{job}"}}']) == {20}, job


def test_rare_requests_are_not_taken_for_a_slow_export(frame):
    rate = frame['requests_per_second{service="rare"}']

    assert rate[rate > 0].to_dict() == {time_of(row): 1 for row in RARE if row >= 10}
    assert (frame['cpu_cores{service="idle"}'] > 0).sum() == 7  # one row for each tick


def test_dotted_names_are_read_beside_plain_ones(start):
    server = start(servers.victoria_metrics)
    for job, metric, status in (
        ("plain", "http_server_request_duration_seconds_count", "http_response_status_code"),
        ("dots", "http.server.request.duration_seconds_count", "http.response.status_code"),
        ("dots", "shop.orders.placed_total", "status"),
    ):
        for code, rate in (("200", 8), ("500", 2)):
            times, values = zip(*counter(rate), strict=True)
            labels = {"__name__": metric, "job": job, status: code}
            line = {"metric": labels, "values": values, "timestamps": [1000 * time for time in times]}
            requests.post(f"{server.url}/api/v1/import", json.dumps(line), timeout=10).raise_for_status()
    requests.get(f"{server.url}/internal/force_flush", timeout=10)

    assert last_values(source(server).fetch(END, END, 15)) == {
        f'{prefix}{signal}{{service="{job}"}}': value
        for job, prefix in (("plain", ""), ("dots", ""), ("dots", "shop_orders_placed_"))
        for signal, value in (("requests_per_second", 10), ("error_ratio", 0.2))
    }


def test_prometheus_3_is_asked_for_dotted_names_in_quotes():
    *_, dotted = spellings(frozenset({"a.duration_count"}), frozenset({"b.c"}), victoria=False)

    query = dotted.spell('sum by(job, b_c)(rate(a_duration_seconds_count{b_c="b_c"}[1m]))')

    assert query == 'sum by(job, "b.c")(rate({__name__="a.duration_count", "b.c"="b_c"}[1m]))'


def test_places_go_to_the_most_telling_metrics_of_each_job(start):
    history = History()
    for number in range(2 * MAX_FAMILIES):
        history.has(f"aaa_thing{number}_total", job="chatty")
    history.has("zzz_failures_total", job="chatty")
    for number in range(5):
        history.has(f"aaa_zzz{number}_total", job="quiet")
    connector = source(start(servers.prometheus, history=history))

    read = [parse_series(name) for name in connector.fetch(END, END, 15).frame]

    assert len(read) == MAX_FAMILIES
    assert sum(labels["service"] == "quiet" for _, labels in read) == 5
    assert "zzz_failures_per_second" in dict(read)
    assert len(connector.survey().sources[0].left_out) == len(history) - MAX_FAMILIES


def test_an_application_keeps_metrics_whose_prefix_the_control_plane_has_too(start):
    history = History()
    for job in ("login", "apiserver"):
        history.has("authentication_failures_total", job=job)
    history.has("kubernetes_build_info", job="apiserver")
    history.has("scheduler_schedule_errors_total", job="apiserver")

    names = set(source(start(servers.prometheus, history=history)).fetch(END, END, 15).frame)

    assert 'authentication_failures_per_second{service="login"}' in names
    assert not [name for name in names if name.startswith("scheduler")]


def test_what_only_looks_like_an_exporters_or_a_runtimes_is_read(start):
    history = History()
    for metric in ("jmx_exporter_build_info", "jvm_threads_current", "process_payment_errors_total"):
        history.has(metric, job="billing", instance="vm1:9404")
    history.has("process_network_receive_bytes_total", job="billing", instance="vm1:9404")
    history.has("nginx_http_response_count_total", job="edge", status="500")

    frame = source(start(servers.prometheus, history=history)).fetch(END, END, 15).frame

    assert {parse_series(name)[0] for name in frame} == {
        "threads",
        "process_payment_errors_per_second",
        "nginx_http_response_count_requests_per_second",
        "nginx_http_response_count_error_ratio",
    }


def test_a_gauge_of_a_duration_is_a_latency_and_one_of_a_moment_is_not_read(start):
    history = History()
    for metric in ("query_time_ms", "sync_duration_seconds", "last_load_time_seconds"):
        history.has(metric, job="app")

    series = source(start(servers.prometheus, history=history)).fetch(END, END, 15).context.series

    assert {name: (info.kind, info.unit) for name, info in series.items()} == {
        'query_time_ms{service="app"}': ("latency", "milliseconds"),
        'sync_duration_seconds{service="app"}': ("latency", "seconds"),
    }


def test_a_sum_that_was_scraped_before_its_count_moved_is_no_infinite_latency(start):
    history = History()
    history.has("http_request_duration_seconds_count", gauge(5), job="app")
    history.has("http_request_duration_seconds_sum", job="app")

    batch = source(start(servers.prometheus, history=history)).fetch(END, END, 15)

    assert last_values(batch) == {'requests_per_second{service="app"}': 0}


def test_a_metric_that_is_new_is_read_though_the_catalog_is_otherwise_kept(tmp_path):
    end = time.time() // 15 * 15 - 60
    history = container_history(2, end, 60)
    memory = [name for name in history if "memory" in name]
    history |= {name: list(history[name])[-8:] for name in memory}
    with servers.prometheus(tmp_path, history=history) as server:
        clock = Clock(end - 300)
        source, seen = Prometheus(PrometheusSettings(url=server.url), clock), []
        for clock.now in (end - 300, end - 200, end):
            columns = source.fetch(clock.now - 60, clock.now, 15).frame.columns
            seen.append({name.partition("{")[0] for name in columns})
    assert seen == [{"cpu_cores"}, {"cpu_cores"}, {"cpu_cores", "memory_bytes"}]


def test_a_question_about_the_past_neither_holds_up_the_present_nor_evicts_its_plan(tmp_path, monkeypatch):
    end, discover, asked = time.time() // 15 * 15 - 60, Planner._discover, []
    reached, released = threading.Event(), threading.Event()

    def slow_for_the_past(planner, at, clusters):
        asked.append(at)
        if at < end:
            reached.set()
            released.wait(60)
        return discover(planner, at, clusters)

    monkeypatch.setattr(Planner, "_discover", slow_for_the_past)
    with servers.prometheus(tmp_path, history=container_history(2, end, 300)) as server:
        source = Prometheus(PrometheusSettings(url=server.url), Clock(end))
        source.fetch(end - 60, end, 15)
        past = threading.Thread(target=source.fetch, args=(end - 3660, end - 3600, 15))
        past.start()
        assert reached.wait(60)
        assert not source.fetch(end - 60, end, 15).frame.empty and past.is_alive()
        released.set()
        past.join()
        source.fetch(end - 60, end, 15)
    assert asked == [end, end - 3600]
