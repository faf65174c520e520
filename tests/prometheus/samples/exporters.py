"""Runtimes, Kubernetes's control plane, model servers, further stores and other kinds of machine."""

from tests.prometheus.samples.others import counts, own
from tests.prometheus.samples.sheet import call, copies, gives, has, serves, status
from tests.prometheus.tools import counter, gauge


def timed(profile, job, signal, spent, count, unit=1, **labels):
    has(spent, counter(2 * unit), job=job, **labels)
    has(count, counter(8), job=job, **labels)
    gives(profile, {"service": job}, **{signal: 0.25})


# Servers and clients
GRPC = status("grpc_status", "NOT_FOUND", "UNAVAILABLE")
serves("grpc-otel", {"service": "a66"}, {"job": "a66"}, "", "grpc_server_call_duration_seconds", *GRPC)
for job, target in (("plain", "a66:443"), ("named", "dns:///a66:443"), ("resolved", "dns://10.0.0.2/a66")):
    labels = {"job": job, "grpc_target": target}
    serves("grpc-otel-calls", call(job, "a66"), labels, "", "grpc_client_attempt_duration_seconds", *GRPC)
for profile, total, duration, statuses in (
    (
        "django",
        "django_http_responses_total_by_status_view_method_total",
        "django_http_requests_latency_seconds_by_view_method",
        status("status"),
    ),
    (
        "coredns",
        "coredns_dns_responses_total",
        "coredns_dns_request_duration_seconds",
        status("rcode", "NXDOMAIN", "SERVFAIL"),
    ),
    (
        "vllm",
        "vllm:request_success_total",
        "vllm:e2e_request_latency_seconds",
        status("finished_reason", "stop", "error"),
    ),
):
    serves(profile, {"service": profile}, {"job": profile}, total, duration, *statuses)
API, TIMER = {"service": "apiserver"}, "apiserver_request_duration_seconds"
counts("apiserver", API, {"job": "apiserver"}, "apiserver_request_total", *status("code", "404"))
timed("apiserver", "apiserver", "latency_seconds", f"{TIMER}_sum", f"{TIMER}_count")
has("apiserver_request_total", counter(900), job="apiserver", subresource="/readyz")
has("apiserver_request_duration_seconds_sum", counter(900), job="apiserver", verb="WATCH")
own(
    "vllm",
    "vllm",
    gauges={"vllm:num_requests_waiting": "queue_length", "vllm:kv_cache_usage_perc": "kv_cache_used_ratio"},
)
own("vllm", "older-vllm", gauges={"vllm:gpu_cache_usage_perc": "kv_cache_used_ratio"})
FIRST = "vllm:time_to_first_token_seconds"
timed("vllm", "vllm", "first_token_latency_seconds", f"{FIRST}_sum", f"{FIRST}_count")

# Runtimes
own("go", "gin", gauges={"go_goroutines": "goroutines"})
own("go", "echo", gauges={"go_goroutine_count": "goroutines"})
own(
    "nodejs",
    "express",
    {"nodejs_gc_duration_seconds_sum": "gc_pause_ratio"},
    {
        "nodejs_eventloop_lag_p99_seconds": "event_loop_lag_seconds",
        "nodejs_heap_size_used_bytes": "heap_bytes",
    },
)
own("nodejs", "koa", gauges={"nodejs_eventloop_delay_p99_seconds": "event_loop_lag_seconds"})
own(
    "process",
    "aspnet",
    {"dotnet_process_cpu_time_seconds_total": "cpu_cores"},
    {"dotnet_process_memory_working_set_bytes": "memory_bytes"},
)
own(
    "dotnet",
    "aspnet",
    {"dotnet_gc_pause_time_seconds_total": "gc_pause_ratio"},
    {
        "dotnet_thread_pool_queue_length_total": "thread_pool_queue_length",
        "dotnet_gc_last_collection_heap_size_bytes": "heap_bytes",
    },
)
own("dotnet", "kestrel", gauges={"dotnet_thread_pool_queue_length": "thread_pool_queue_length"})
has("jvm_gc_pause_milliseconds_sum", counter(50), job="otlp")
gives("jvm", {"service": "otlp"}, gc_pause_ratio=0.05)
GROUP, PROCESSES = {"service": "cron", "instance": "cron@box"}, {"job": "process", "instance": "box:9256"}
has("namedprocess_scrape_errors", gauge(0), **PROCESSES)
has("up", gauge(1), **PROCESSES)
has("namedprocess_namegroup_num_procs", gauge(3), **PROCESSES, groupname="cron")
gives("process-exporter", GROUP, running=1)
has("namedprocess_namegroup_num_procs", gauge(lambda row: int(row % 7 == 0)), **PROCESSES, groupname="sh")
copies(
    "process-exporter",
    GROUP,
    {**PROCESSES, "groupname": "cron"},
    {"namedprocess_namegroup_cpu_seconds_total": "cpu_cores"},
    {
        'namedprocess_namegroup_memory_bytes{memtype="resident"}': "memory_bytes",
        "namedprocess_namegroup_open_filedesc": "open_fds",
        "namedprocess_namegroup_worst_fd_ratio": "descriptors_used_ratio",
    },
)
copies(
    "otel-pods",
    {"namespace": "otel", "service": "ads", "pod": "ads-0"},
    {"k8s_namespace_name": "otel", "k8s_pod_name": "ads-0"},
    {
        "k8s_pod_cpu_time_seconds_total": "cpu_cores",
        'k8s_pod_network_io_bytes_total{direction="receive"}': "network_receive_bytes_per_second",
        'k8s_pod_network_io_bytes_total{direction="transmit"}': "network_transmit_bytes_per_second",
    },
    {"k8s_pod_memory_working_set_bytes": "memory_bytes"},
)

# Stores and queues
own(
    "cloudnative-pg",
    "operated",
    {
        "cnpg_pg_stat_database_xact_commit": "transactions_per_second",
        "cnpg_pg_stat_database_xact_rollback": "rollbacks_per_second",
        "cnpg_pg_stat_database_deadlocks": "deadlocks_per_second",
    },
    {
        "cnpg_collector_up": "up",
        'cnpg_backends_max_tx_duration_seconds{usename="app"}': "transaction_duration_seconds",
        "cnpg_backends_total": "connections",
        "cnpg_backends_waiting_total": "blocked_clients",
        "cnpg_pg_replication_lag": "replication_lag_seconds",
        "cnpg_pg_database_size_bytes": "data_disk_bytes",
    },
)
has("cnpg_backends_max_tx_duration_seconds", gauge(9000), job="operated", usename="streaming_replica")
own(
    "mongodb",
    "documents",
    {"mongodb_ss_opcounters": "commands_per_second"},
    {
        "mongodb_up": "up",
        'mongodb_ss_globalLock_currentQueue{count_type="total"}': "blocked_clients",
        'mongodb_ss_connections{conn_type="current"}': "connections",
    },
)
OPERATIONS = "mongodb_ss_opLatencies_latency", "mongodb_ss_opLatencies_ops"
timed("mongodb", "documents", "query_latency_seconds", *OPERATIONS, unit=1e6, op_type="reads")
OLDER = "mongodb_mongod_op_latencies_latency_total", "mongodb_mongod_op_latencies_ops_total"
timed("mongodb", "archive", "query_latency_seconds", *OLDER, unit=1e6, type="read")
own("mongodb", "archive", {"mongodb_op_counters_total": "commands_per_second"}, {"mongodb_up": "up"})
has(OPERATIONS[0], counter(1e7), job="documents", op_type="commands")
has("mongodb_ss_connections", gauge(12), job="documents", conn_type="available")
has("mongodb_ss_connections", gauge(900), job="documents", conn_type="totalCreated")
gives("mongodb", {"service": "documents"}, connections_used_ratio=0.25)
own(
    "elasticsearch",
    "index",
    {"elasticsearch_thread_pool_rejected_count": "rejected_tasks_per_second"},
    {
        "elasticsearch_thread_pool_queue_count": "queue_length",
        "elasticsearch_cluster_health_unassigned_shards": "unassigned_shards",
        'elasticsearch_jvm_memory_used_bytes{area="heap"}': "heap_bytes",
    },
)
for colour, value in (("yellow", 1), ("red", 0)):
    has("elasticsearch_cluster_health_status", gauge(value), job="index", color=colour)
SEARCH = "elasticsearch_indices_search_query"
timed("elasticsearch", "index", "query_latency_seconds", f"{SEARCH}_time_seconds", f"{SEARCH}_total")
gives("elasticsearch", {"service": "index"}, healthy=1, queries_per_second=8)
own(
    "etcd",
    "etcd",
    {"etcd_server_proposals_failed_total": "failed_proposals_per_second"},
    {"etcd_server_has_leader": "has_leader", "etcd_server_proposals_pending": "queue_length"},
)
SYNC = "etcd_disk_wal_fsync_duration_seconds"
timed("etcd", "etcd", "disk_sync_seconds", f"{SYNC}_sum", f"{SYNC}_count")
has("etcd_mvcc_db_total_size_in_bytes", gauge(3), job="etcd")
has("etcd_server_quota_backend_bytes", gauge(4), job="etcd")
gives("etcd", {"service": "etcd"}, quota_used_ratio=0.75)
for prefix, streams in (("gnatsd", "jetstream"), ("nats", "nats")):
    rates = {"in_msgs": "messages_received_per_second", "slow_consumers": "slow_consumers_per_second"}
    counters = {f"{prefix}_varz_{name}": signal for name, signal in rates.items()}
    own("nats", f"{prefix}-bus", counters, {f"{prefix}_varz_connections": "connections"})
    kept = {"consumer_name": "nobody", "stream_name": "letters"}
    own("nats-consumers", f"{prefix}-bus", None, {f"{streams}_consumer_num_pending": "consumer_lag"}, kept)
own("celery", "celery", gauges={"celery_queue_length": "queue_length", "celery_worker_up": "consumers"})

# Machines
WINDOWS, HOST = {"job": "windows", "instance": "win-1:9182"}, {"host_name": "otel-1"}
has("up", gauge(1), **WINDOWS)
has("windows_cpu_time_total", counter(0.25), **WINDOWS, mode="idle")
has("windows_logical_disk_idle_seconds_total", counter(0.5), **WINDOWS)
for free, whole, labels in (
    ("memory_physical_free", "memory_physical_total", WINDOWS),
    ("logical_disk_free", "logical_disk_size", WINDOWS),
    ("os_physical_memory_free", "cs_physical_memory", {"job": "windows", "instance": "win-2:9182"}),
):
    has(f"windows_{free}_bytes", gauge(1), **labels)
    has(f"windows_{whole}_bytes", gauge(5), **labels)
gives(
    "windows",
    {"node": "win-1"},
    cpu_ratio=0.75,
    memory_ratio=0.8,
    disk_busy_ratio=0.5,
    filesystem_used_ratio=0.8,
)
gives("windows", {"node": "win-2"}, memory_ratio=0.8)
gives("exporters-up", {"node": "win-1"}, up=1)
copies(
    "windows",
    {"node": "win-1"},
    WINDOWS,
    {
        "windows_net_bytes_received_total": "network_receive_bytes_per_second",
        "windows_net_bytes_sent_total": "network_transmit_bytes_per_second",
    },
)
for state, seconds in (("idle", 3), ("user", 1)):
    has("system_cpu_time_seconds_total", counter(seconds), **HOST, state=state)
SDK = {"job": "py", "instance": "7f3a"}
has("system_cpu_time_seconds_total", counter(1), **SDK, state="idle", cpu="1")
has("system_memory_usage_bytes", gauge(1), **SDK, state="used")
for state, size in (("used", 2), ("free", 3), ("slab_reclaimable", 1)):
    has("system_memory_usage_bytes", gauge(size), **HOST, state=state)
    has("system_filesystem_usage_bytes", gauge(size), **HOST, state=state, mountpoint="/")
gives("otel-host", {"node": "otel-1"}, cpu_ratio=0.25, memory_ratio=0.4, filesystem_used_ratio=0.4)
copies(
    "otel-host",
    {"node": "otel-1"},
    HOST,
    {
        "system_disk_io_time_seconds_total": "disk_busy_ratio",
        'system_network_io_bytes_total{direction="receive"}': "network_receive_bytes_per_second",
        'system_network_io_bytes_total{direction="transmit"}': "network_transmit_bytes_per_second",
    },
)
for name, value in {"GPU_UTIL": 90, "FB_USED": 3, "FB_FREE": 1, "XID_ERRORS": 79}.items():
    has(f"DCGM_FI_DEV_{name}", gauge(value), hostname="gpu-1", job="dcgm")
gives("dcgm", {"node": "gpu-1"}, gpu_ratio=0.9, gpu_memory_ratio=0.75, gpus_with_errors=1)
