"""Rules in the forms that people write, each broken on a real server: which series, what it is, and whose."""
# ruff: noqa: E501

import numpy as np
import pytest

from connectors.names import parse_series
from connectors.prometheus.api.client import Client
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from rca_agent.targets import with_series
from rca_agent.window.series import describe
from tests.prometheus.tools import END, gauge, source

ROWS, FAULT, STEP = 100, 70, 15
STRETCH = (END - 75 * STEP, END, STEP)


def level(before, after=None):
    return gauge(lambda row: before if row < FAULT or after is None else after, ROWS)


def flow(before, after=None):
    rates = [value for _, value in level(before, after)]
    return gauge(lambda row: STEP * sum(rates[: row + 1]), ROWS)


def born(samples):
    return samples[FAULT:]


def ended(samples):
    return samples[:FAULT]


WEB, DB = 'job="web",instance="web:80"', 'job="db-exporter",instance="db:9187",server="db:5432"'
HOST = 'job="node",instance="10.0.0.1:9100"'
DISK = f'{HOST},device="sda",mountpoint="/"'
POD = 'namespace="shop",pod="carts-7d9f8b6c5-x2k4p"'
KSM = 'job="kube-state-metrics",instance="ksm:8080"'
CARTS = f'{KSM},namespace="shop",deployment="carts"'
SLOTH = 'sloth_id="store-ok",sloth_service="store",sloth_slo="ok"'
PROBE = 'job="blackbox",instance="http://web:80/health"'
CLAIM = 'job="kubelet",instance="10.0.0.1:10250",node="n1",namespace="shop",persistentvolumeclaim="baskets"'
HISTORY = {
    'rabbitmq_queue_messages_ready{job="rabbitmq",instance="rabbitmq:15692",queue="orders"}': level(1, 80),
    f"up{{{PROBE}}}": level(1),
    f"probe_success{{{PROBE}}}": level(1, 0),
    f"probe_duration_seconds{{{PROBE}}}": level(0.1, 5),
    f"probe_http_status_code{{{PROBE}}}": level(200, 503),
    f"kubelet_volume_stats_available_bytes{{{CLAIM}}}": level(500, 10),
    f"kubelet_volume_stats_used_bytes{{{CLAIM}}}": level(500, 990),
    f"kubelet_volume_stats_capacity_bytes{{{CLAIM}}}": level(1000),
    f'kube_pod_spec_volumes_persistentvolumeclaims_info{{{KSM},{POD},persistentvolumeclaim="baskets"}}': level(
        1
    ),
    f"up{{{WEB}}}": level(1),
    f"up{{{DB}}}": level(1),
    'up{job="mail",instance="mail:1"}': level(1, 0),
    'up{job="mail",instance="mail:2"}': level(1),
    'up{job="cron",instance="cron:1"}': ended(level(1)),
    f'http_requests_total{{{WEB},code="200"}}': flow(100, 80),
    f'http_requests_total{{{WEB},code="500"}}': flow(0, 20),
    f'logins_total{{{WEB},result="failed"}}': born(flow(0, 2)),
    f'grpc_server_handled_total{{{WEB},grpc_code="OK"}}': flow(10, 5),
    f'grpc_server_handled_total{{{WEB},grpc_code="Internal"}}': flow(0, 5),
    f'checkout_seconds_bucket{{{WEB},le="0.1"}}': flow(10, 0),
    f'checkout_seconds_bucket{{{WEB},le="1.1"}}': flow(10),
    f'checkout_seconds_bucket{{{WEB},le="+Inf"}}': flow(10),
    f"checkout_seconds_count{{{WEB}}}": flow(10),
    f"checkout_seconds_sum{{{WEB}}}": flow(0.5, 8),
    f'rpc_duration_milliseconds{{{WEB},quantile="0.99"}}': level(20, 900),
    f"orders_total{{{WEB}}}": flow(5, 0),
    f"queue_depth{{{WEB}}}": level(3, 400),
    f"workers{{{WEB}}}": level(4),
    f"process_open_fds{{{WEB}}}": level(100, 950),
    f"process_max_fds{{{WEB}}}": level(1000),
    f"process_start_time_seconds{{{WEB}}}": gauge(lambda row: 1 + max(0, row - FAULT) // 4, ROWS),
    f"backup_last_success_timestamp_seconds{{{WEB}}}": [(t, min(t, END - 450)) for t, _ in level(0)],
    f"pg_up{{{DB}}}": level(1, 0),
    f'pg_stat_activity_count{{{DB},state="active"}}': level(5, 95),
    f"pg_settings_max_connections{{{DB}}}": level(100),
    f'node_uname_info{{{HOST},nodename="n1"}}': level(1),
    f'node_cpu_seconds_total{{{HOST},cpu="0",mode="idle"}}': flow(0.8, 0.05),
    f'node_cpu_seconds_total{{{HOST},cpu="0",mode="iowait"}}': flow(0.2, 0.95),
    f"node_memory_MemAvailable_bytes{{{HOST}}}": level(600, 50),
    f"node_memory_MemTotal_bytes{{{HOST}}}": level(1000),
    f"node_filesystem_avail_bytes{{{DISK}}}": gauge(lambda row: 400 - 10 * max(0, row - FAULT + 1), ROWS),
    f"node_filesystem_size_bytes{{{DISK}}}": level(1000),
    f"node_filesystem_readonly{{{DISK}}}": level(0),
    f"node_disk_read_time_seconds_total{{{DISK}}}": flow(0.1, 5),
    f"node_disk_reads_completed_total{{{DISK}}}": flow(10),
    f"node_network_receive_bytes_total{{{DISK}}}": flow(1024, 8192),
    f"node_timex_offset_seconds{{{HOST}}}": level(0, -2),
    f'container_cpu_usage_seconds_total{{{POD},container="c"}}': flow(0.2, 1.9),
    f'container_cpu_cfs_throttled_periods_total{{{POD},container="c"}}': flow(0, 6),
    f'container_cpu_cfs_periods_total{{{POD},container="c"}}': flow(10),
    f'container_memory_working_set_bytes{{{POD},container="c"}}': level(100, 490),
    f'kube_pod_container_resource_limits{{{KSM},{POD},container="c",resource="memory"}}': level(500),
    f'kube_pod_container_status_waiting_reason{{{KSM},{POD},reason="CrashLoopBackOff"}}': born(level(1)),
    f"kube_pod_container_status_restarts_total{{{KSM},{POD}}}": flow(0, 1 / 15),
    f'kube_pod_status_phase{{{KSM},{POD},phase="Pending"}}': level(0, 1),
    f'kube_pod_owner{{{KSM},{POD},owner_kind="ReplicaSet",owner_name="carts-7d9f8b6c5"}}': level(1),
    f"kube_deployment_spec_replicas{{{CARTS}}}": level(3),
    f"kube_deployment_status_replicas_available{{{CARTS}}}": level(3, 1),
    f"kube_deployment_status_replicas_updated{{{CARTS}}}": level(3),
    f'kube_node_status_condition{{{KSM},node="n1",condition="Ready",status="true"}}': level(1, 0),
    f'slo:sli_error:ratio_rate5m{{{SLOTH},sloth_window="5m"}}': level(0.001, 0.2),
    f'slo:sli_error:ratio_rate30m{{{SLOTH},sloth_window="30m"}}': level(0.001, 0.05),
    f'slo:sli_error:ratio_rate1h{{{SLOTH},sloth_window="1h"}}': level(0.001, 0.03),
    'checkout:burnrate5m{job="web",slo="fast"}': level(0, 0.9),
    'checkout:burnrate1h{job="web",slo="fast"}': level(0, 0.2),
    'http_requests:burnrate5m{job="web",slo="unlisted"}': level(0, 0.2),
    'job:request_latency_seconds:p95{job="web"}': level(0.1, 2),
}
RECORDED = [
    {
        "record": "slo:sli_error:ratio_rate5m",
        "expr": f'sum(rate(http_requests_total{{job="{job}",code=~"(5..|429)"}}[5m])) / sum(rate(http_requests_total{{job="{job}"}}[5m]))',
        "labels": {"sloth_id": id},
    }
    for job, id in (("web", "store-ok"), ("other", "other-ok"))
] + [
    {
        "record": "checkout:burnrate5m",
        "expr": '(sum(rate(checkout_seconds_count[5m])) - sum(rate(checkout_seconds_bucket{le="0.1"}[5m]))) / sum(rate(checkout_seconds_count[5m]))',
        "labels": {"slo": "fast"},
    }
]


def burning(window, limit):
    return f'max(slo:sli_error:ratio_rate{window}{{sloth_id="store-ok"}} > ({limit} * 0.001)) without (sloth_window)'


FAILED, ALL = (
    'sum by(job)(rate(http_requests_total{code=~"5.."}[1m]))',
    "sum by(job)(rate(http_requests_total[1m]))",
)
FREE = "node_filesystem_avail_bytes"
NAMED = " * on(instance) group_left(nodename) node_uname_info"

# The rule; then the series' owner, name, kind, unit and harmful direction; then its value before and after.
FORMS = {
    f"{FAILED} / {ALL} > 0.05": ("web http_requests_error_ratio errors ratio +", 0, 0.2),
    f"100 * {FAILED} / {ALL} > 5": ("web http_requests_error_percent errors percent +", 0, 20),
    f"{ALL} > 1 and {FAILED} / {ALL} > 0.05": ("web http_requests_error_ratio errors ratio +", 0, 0.2),
    f"({FAILED} or vector(0)) > 5": ("web http_requests_error_per_second errors per_second +", 0, 20),
    f"{FAILED} > 0.05 * {ALL}": ("web http_requests_error_per_second errors per_second +", 0, 20),
    f"({FAILED} or vector(0)) / on(job) ({ALL} > 0) > 0.05": ("web http_requests_error_ratio errors ratio +", 0, 0.2),
    'sum(rate(http_requests_total{code!~"5.."}[1m])) / sum(rate(http_requests_total[1m])) < 0.99': ("web http_requests_success_ratio success ratio -", 1, 0.8),
    '1 - sum(rate(http_requests_total{code="200"}[1m])) / sum(rate(http_requests_total[1m])) > 0.01': ("web http_requests_error_ratio errors ratio +", 0, 0.2),
    'sum by(job)(rate(grpc_server_handled_total{grpc_code!="OK"}[1m])) / sum by(job)(rate(grpc_server_handled_total[1m])) > 0.1': ("web grpc_server_handled_error_ratio errors ratio +", 0, 0.5),
    'rate(logins_total{result="failed"}[1m]) > 1.5': ("web logins_error_per_second errors per_second +", 0, 2),
    "histogram_quantile(0.5, sum by(job, le)(rate(checkout_seconds_bucket[1m]))) > 0.5": ("web checkout_latency_p50_seconds latency seconds +", 0.05, 0.6),
    "1000 * histogram_quantile(0.5, rate(checkout_seconds_bucket[1m])) > 500": ("web checkout_latency_p50_milliseconds latency milliseconds +", 50, 600),
    "rate(checkout_seconds_sum[1m]) / rate(checkout_seconds_count[1m]) > 0.5": ("web checkout_latency_mean_seconds latency seconds +", 0.05, 0.8),
    'rpc_duration_milliseconds{quantile="0.99"} / 1000 > 0.5': ("web rpc_duration_p99_seconds latency seconds +", 0.02, 0.9),
    "job:request_latency_seconds:p95 > 1": ("web request_latency_p95_seconds latency seconds +", 0.1, 2),
    f"({burning('1h', 14.4)} and {burning('5m', 14.4)}) or {burning('30m', 6)}": ("web http_requests_error_ratio errors ratio +", 0.001, 0.2),
    f"{burning('5m', 900)} or {burning('30m', 6)}": ("store sli_error_ratio errors ratio +", 0.001, 0.05),
    'checkout:burnrate5m{slo="fast"} > (14 * (1-0.99)) and checkout:burnrate1h{slo="fast"} > (14 * (1-0.99))': ("web checkout_slow_ratio latency ratio +", 0, 0.9),
    'http_requests:burnrate5m{slo="unlisted"} > (14 * (1-0.99))': ("web http_requests_burn_rate errors - +", 0, 0.2),
    "rate(orders_total[1m]) == 0": ("web orders_per_second * per_second -", 5, 0),
    "rate(orders_total[1m]) < 0.5 * rate(orders_total[1m] offset 10m)": ("web orders_per_second * per_second -", 5, 0),
    "100 < queue_depth": ("web queue_depth saturation - +", 3, 400),
    "queue_depth > 100 < 1e6": ("web queue_depth saturation - +", 3, 400),
    "topk(1, queue_depth) > 100": ("web queue_depth saturation - +", 3, 400),
    "queue_depth / workers > 50": ("web queue_depth_per_workers saturation - +", 0.75, 100),
    "workers * 50 < queue_depth": ("web queue_depth saturation - +", 3, 400),
    "queue_depth > 100 unless on(job) workers == 0": ("web queue_depth saturation - +", 3, 400),
    "avg_over_time((sum by(job)(queue_depth))[1m:15s]) > 100": ("web queue_depth saturation - +", 3, 400),
    "process_open_fds / process_max_fds > 0.9": ("web process_open_fds_ratio saturation ratio +", 0.1, 0.95),
    "changes(process_start_time_seconds[2m]) > 1": ("web process_start_time_changes restarts - +", 0, 2),
    "time() - backup_last_success_timestamp_seconds > 300": ("web backup_last_success_age_seconds unknown seconds +", 0, 450),
    "up == 0": ("mail up alive - -", 1, 0),
    "avg_over_time(up[1m]) < 0.5": ("mail up alive - -", 1, 0),
    "100 * (count by(job)(up == 0) / count by(job)(up)) > 10": ("mail targets_down_percent restarts percent +", 0, 50),
    'count(up{job="mail"} == 1) < 2': ("mail targets_up alive - -", 2, 1),
    'absent(up{job="cron"} == 1)': ("cron up alive - -", 1, 0),
    'absent_over_time(up{job="cron"}[2m]) == 1': ("cron up alive - -", 1, 0),
    "up offset 10m unless up": ("cron up alive - -", 1, 0),
    "probe_success == 0": ("web probe_success success - -", 1, 0),
    "avg_over_time(probe_duration_seconds[1m]) > 1": ("web probe_duration_seconds latency seconds +", 0.1, 5),
    "probe_http_status_code <= 199 or probe_http_status_code >= 400": ("web probe_http_status_code * - +", 200, 503),
    "kubelet_volume_stats_available_bytes / kubelet_volume_stats_capacity_bytes < 0.03 and kubelet_volume_stats_used_bytes > 0 unless on(namespace, persistentvolumeclaim) kube_persistentvolumeclaim_access_mode == 1": ("carts kubelet_volume_stats_available_ratio disk ratio -", 0.5, 0.01),
    "pg_up != 1": ("db pg_up alive - -", 1, 0),
    "sum by(instance)(pg_stat_activity_count) > 0.8 * min by(instance)(pg_settings_max_connections)": ("db pg_stat_activity_count * - +", 5, 95),
    '100 - avg by(instance)(rate(node_cpu_seconds_total{mode="idle"}[1m])) * 100 > 90': ("n1 node_cpu_used_percent cpu percent +", 20, 95),
    'avg by(instance)(rate(node_cpu_seconds_total{mode="iowait"}[1m])) > 0.5': ("n1 node_cpu_iowait_ratio * ratio +", 0.2, 0.95),
    f"(node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes * 100 < 10){NAMED}": ("n1 node_memory_MemAvailable_percent memory percent -", 60, 5),
    "(node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes) / node_memory_MemTotal_bytes > 0.9": ("n1 node_memory_used_ratio memory ratio +", 0.4, 0.95),
    f"predict_linear({FREE}[5m], 3600) < 0": ("n1 node_filesystem_avail_bytes disk bytes -", 400, 100),
    f"predict_linear(sum by(instance)({FREE})[5m:15s], 3600) < 0": ("n1 node_filesystem_avail_bytes disk bytes -", 400, 100),
    f"{FREE} / -deriv({FREE}[2m]) < 3600 > 0": ("n1 node_filesystem_avail_bytes disk bytes -", 400, 100),
    f"{FREE} / node_filesystem_size_bytes * 100 < 20 and predict_linear({FREE}[5m], 3600) < 0 and node_filesystem_readonly == 0": ("n1 node_filesystem_avail_percent disk percent -", 40, 10),
    "rate(node_disk_read_time_seconds_total[1m]) / rate(node_disk_reads_completed_total[1m]) > 0.1": ("n1 node_disk_read_latency_mean_seconds * seconds +", 0.01, 0.5),
    "rate(node_network_receive_bytes_total[1m]) > 4096": ("n1 node_network_receive_bytes_per_second network bytes_per_second +", 1024, 8192),
    "rate(node_network_receive_bytes_total[1m]) / 1024 > 4": ("n1 node_network_receive network - +", 1, 8),
    "(node_timex_offset_seconds > 1 and deriv(node_timex_offset_seconds[1m]) >= 0) or (node_timex_offset_seconds < -1 and deriv(node_timex_offset_seconds[1m]) <= 0)": ("n1 node_timex_offset_seconds * seconds -", 0, -2),
    'kube_node_status_condition{condition="Ready",status="true"} == 0': ("n1 kube_node_status_condition_ready alive - -", 1, 0),
    "sum by (queue) (rabbitmq_queue_messages_ready) > 30": ("rabbitmq rabbitmq_queue_messages_ready saturation - +", 1, 80),
    "sum by(namespace, pod)(rate(container_cpu_usage_seconds_total[1m])) > 1": ("carts container_cpu_usage_cores cpu cores +", 0.2, 1.9),
    "sum by(namespace, pod)(increase(container_cpu_cfs_throttled_periods_total[1m])) / sum by(namespace, pod)(increase(container_cpu_cfs_periods_total[1m])) > (25 / 100)": ("carts container_cpu_cfs_throttled_periods_ratio cpu ratio +", 0, 0.6),
    'container_memory_working_set_bytes / on(namespace, pod) (kube_pod_container_resource_limits{resource="memory"} > 0) > 0.9': ("carts container_memory_working_set_ratio memory ratio +", 0.2, 0.98),
    'max_over_time(kube_pod_container_status_waiting_reason{reason="CrashLoopBackOff"}[2m]) >= 1': ("carts kube_pod_container_status_waiting_reason_crashloopbackoff restarts - +", 0, 1),
    "increase(kube_pod_container_status_restarts_total[1m]) > 3": ("carts kube_pod_container_status_restarts_increase restarts - +", 0, 4),
    'sum by(namespace, pod)(max by(namespace, pod)(kube_pod_status_phase{phase=~"Pending|Unknown"}) * on(namespace, pod) group_left(owner_kind) topk by(namespace, pod)(1, kube_pod_owner{owner_kind!="Job"})) > 0': ("carts kube_pod_status_phase restarts - +", 0, 1),
    "(kube_deployment_spec_replicas > kube_deployment_status_replicas_available) and (changes(kube_deployment_status_replicas_updated[2m]) == 0)": ("carts kube_deployment_status_replicas_available unknown - -", 3, 1),
    "kube_deployment_spec_replicas != kube_deployment_status_replicas_available": ("carts kube_deployment_status_replicas_available unknown - -", 3, 1),
}  # fmt: skip


@pytest.fixture(scope="module")
def server(start):
    return start(servers.prometheus, history=HISTORY, rules=RECORDED)


@pytest.fixture(scope="module")
def connected(server):
    sources = source(server)
    return sources, sources.fetch(*STRETCH), Client(PrometheusSettings(url=server.url))


@pytest.mark.parametrize("rule", FORMS, ids=lambda rule: rule[:60])
def test_a_firing_rule_gives_the_series_that_moved(connected, rule):
    sources, history, client = connected
    fired = client.instant(rule, END)[0].metric
    labels = {name: value for name, value in fired.items() if name != "__name__"}

    found = sources.alerting_series({**labels, "alertname": "A", "severity": "page"}, rule, *STRETCH)

    (name,) = found.frame.columns
    (series,) = describe([name], with_series(history, found).context.series)
    said = [series.entity, parse_series(name)[0], series.kind, series.unit or "-", "*+-"[series.harmful]]
    expected, before, after = FORMS[rule]
    assert said == [said[at] if (at, word) == (2, "*") else word for at, word in enumerate(expected.split())]
    assert series.probe == ("probe_" in rule)
    np.testing.assert_allclose(found.frame[name].iloc[[20, -1]], [before, after], atol=1e-6)
