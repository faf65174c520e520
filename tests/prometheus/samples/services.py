"""Meshes, containers, machines, databases and applications."""

from tests.prometheus.samples.sheet import call, copies, gives, has, serves, status
from tests.prometheus.tools import END, counter, gauge

# Requests and calls
ISTIO = "istio_requests_total", "istio_request_duration_milliseconds"
MESH = {"source_workload": "web", "source_workload_namespace": "mesh", "response_code": "200"}
MESH |= {"destination_workload": "api", "destination_workload_namespace": "mesh"}
GRPC = status("grpc_response_status", "0", "14")
API = {"namespace": "mesh", "service": "api", "pod": "api-0"}
serves("istio", API, {**MESH, "reporter": "destination", "pod": "api-0"}, *ISTIO, *GRPC, 1000)
serves("istio-calls", call("web", "api", "mesh", "mesh"), {**MESH, "reporter": "source"}, *ISTIO, *GRPC, 1000)
has("istio_tcp_sent_bytes_total", counter(50), **{**MESH, "destination_workload": "db"}, reporter="source")
gives("istio-tcp", call("web", "db", "mesh", "mesh"), network_sent_bytes_per_second=50)

LINKERD = "response_total", "response_latency_ms", *status("classification", "success", "failure"), 1000
BOOKS = {"namespace": "l5d", "deployment": "books"}
serves("linkerd", {"namespace": "l5d", "service": "books"}, {**BOOKS, "direction": "inbound"}, *LINKERD)
OUTBOUND = {**BOOKS, "direction": "outbound", "dst_namespace": "l5d", "dst_statefulset": "authors"}
serves("linkerd-calls", call("books", "authors", "l5d", "l5d"), OUTBOUND, *LINKERD)

OTEL = status("http_response_status_code")
RELAYED = {"exported_job": "otel/cart", "job": "collector", "pod": "collector-0", "namespace": "monitoring"}
serves(
    "otel-http",
    {"namespace": "otel", "service": "cart"},
    RELAYED,
    "",
    "http_server_request_duration_seconds",
    *OTEL,
)
has("http_server_request_duration_seconds_count", counter(99), **RELAYED, http_route="/healthz")
OUTGOING = {**RELAYED, "server_address": "api.mesh.svc.cluster.local"}
serves(
    "otel-http-calls",
    call("cart", "api", "otel", "mesh"),
    OUTGOING,
    "",
    "http_client_request_duration_seconds",
    *OTEL,
)
OLD = "", "http_server_duration_milliseconds", *status("http_status_code"), 1000
serves("otel-http-old", {"service": "legacy"}, {"job": "legacy"}, *OLD)

SPRING, OUTCOME = {"application": "pets", "job": "spring"}, status("outcome", "SUCCESS", "SERVER_ERROR")
serves("micrometer", {"service": "pets"}, SPRING, "", "http_server_requests_seconds", *OUTCOME)
has("http_server_requests_seconds_count", counter(99), **SPRING, uri="/actuator/health")
serves(
    "micrometer-calls",
    call("pets", "vets"),
    {**SPRING, "client_name": "vets"},
    "",
    "http_client_requests_seconds",
    *OUTCOME,
)
has("jvm_memory_used_bytes", gauge(7), **SPRING, area="heap")
has("jvm_gc_pause_seconds_sum", counter(0.25), **SPRING)
gives("jvm", {"service": "pets"}, heap_bytes=7, gc_pause_ratio=0.25)

PLAIN = "http_requests_total", "http_request_duration_seconds", *status("code")
serves("http", {"service": "blog", "instance": "vm-1:80"}, {"job": "blog", "instance": "vm-1:80"}, *PLAIN)
serves(
    "grpc",
    {"service": "rpc"},
    {"job": "rpc"},
    "grpc_server_handled_total",
    "grpc_server_handling_seconds",
    *status("grpc_code", "OK", "Internal"),
)

SPAN = status("status_code", "STATUS_CODE_UNSET", "STATUS_CODE_ERROR")
for profile, total, duration, unit in (
    ("span-metrics", "traces_span_metrics_calls_total", "traces_span_metrics_duration_milliseconds", 1000),
    ("span-metrics-seconds", "", "traces_span_metrics_duration_seconds", 1),
    ("span-metrics-old", "calls_total", "duration_milliseconds", 1000),
    ("tempo", "traces_spanmetrics_calls_total", "traces_spanmetrics_latency", 1),
):
    spans = {"service" if profile == "tempo" else "service_name": profile, "pod": "collector-0"}
    serves(
        profile,
        {"service": profile},
        {**spans, "span_kind": "SPAN_KIND_SERVER"},
        total,
        duration,
        *SPAN,
        unit,
    )
    has(f"{duration}_count", counter(99), **spans, span_kind="SPAN_KIND_CLIENT")

# The service graph knows no namespaces, but other exporters have said where these two live.
EDGE = {"client": "books", "server": "cart"}
GRAPH = "traces_service_graph_request_total", "traces_service_graph_request_client_seconds"
serves(
    "service-graph",
    call("books", "cart", "l5d", "otel"),
    EDGE,
    *GRAPH,
    *status("connection_type", "", "database"),
)
has("traces_service_graph_request_failed_total", counter(2), **EDGE)

NGINX = {"controller_namespace": "edge", "controller_pod": "nginx-7d9f8b6c5-x2k4p", "namespace": "edge"}
NGINX |= {"service": "nginx-metrics", "exported_namespace": "mesh", "exported_service": "api"}
INGRESS = "nginx_ingress_controller_requests", "nginx_ingress_controller_request_duration_seconds"
serves("ingress-nginx", call("nginx", "api", "edge", "mesh"), NGINX, *INGRESS, *status("status"))

# Containers: scraped twice, with the pod's total and the pause container beside the two real ones.
POD = {"namespace": "shop", "pod": "carts-7d9f8b6c5-x2k4p"}
for job in ("kubelet", "cadvisor"):
    for container in ("app", "sidecar", "", "POD"):
        own = {**POD, "job": job, "container": container, "name": container, "node": "n1"}
        for core in ("cpu00", "cpu01"):
            has("container_cpu_usage_seconds_total", counter(0.1), **own, cpu=core)
        has("container_memory_working_set_bytes", gauge(20), **own)
        has("container_memory_rss", gauge(10), **own)
        has("container_cpu_cfs_throttled_periods_total", counter(1), **own)
        has("container_cpu_cfs_periods_total", counter(10), **own)
        has("container_fs_writes_bytes_total", counter(3), **own)
        has("container_fs_reads_bytes_total", counter(4), **own)
        has("container_pressure_cpu_waiting_seconds_total", counter(0.5), **own)
    # What a restart left behind.
    has(
        "container_memory_working_set_bytes",
        gauge(100, end=END - 75),
        **POD,
        job=job,
        container="app",
        node="n1",
    )
    for interface in ("eth0", "lo"):
        for metric, rate in (("receive_bytes", 5), ("transmit_bytes", 6), ("receive_packets_dropped", 7)):
            has(f"container_network_{metric}_total", counter(rate), **POD, job=job, interface=interface)
NETWORK = {"network_receive_bytes_per_second": 5, "network_transmit_bytes_per_second": 6}
CARTS = {**POD, "service": "carts"}
gives(
    "cadvisor", CARTS, cpu_cores=0.4, memory_bytes=40, memory_rss_bytes=20, cpu_throttled_ratio=0.1, **NETWORK
)
gives("cadvisor", CARTS, disk_write_bytes_per_second=6, disk_read_bytes_per_second=8)
gives("cadvisor", CARTS, cpu_pressure_ratio=0.5, network_dropped_per_second=7)
has(
    "process_cpu_seconds_total", counter(9), **POD, job="carts", service="carts-svc"
)  # cAdvisor says it better

DOCKER = {
    "name": "shop-web-1",
    "container_label_com_docker_compose_service": "storefront",
    "instance": "vm-1:8080",
}
has("container_memory_working_set_bytes", gauge(20), **DOCKER)
for metric, rate in {
    "cpu_usage_seconds": 0.5, "cpu_cfs_throttled_periods": 1, "cpu_cfs_periods": 10,
    "network_receive_bytes": 5, "network_transmit_bytes": 6, "fs_writes_bytes": 3, "fs_reads_bytes": 4,
}.items():  # fmt: skip
    has(f"container_{metric}_total", counter(rate), **DOCKER)
STOREFRONT = {"service": "storefront", "instance": "shop-web-1@vm-1"}
gives("docker", STOREFRONT, cpu_cores=0.5, memory_bytes=20, cpu_throttled_ratio=0.1, **NETWORK)
gives("docker", STOREFRONT, disk_write_bytes_per_second=3, disk_read_bytes_per_second=4)

has("kube_pod_status_ready", gauge(1), **POD, condition="true")
gives("kube-pods", CARTS, ready=1)
has("kube_node_status_condition", gauge(0), node="n1", condition="Ready", status="true")
gives("kube-nodes", {"node": "n1"}, ready=0)

# A machine
NODE = {"job": "node", "instance": "vm-1:9100"}
for mode, share in (("idle", 0.7), ("steal", 0.1), ("iowait", 0.2)):
    for cpu in "01":
        has("node_cpu_seconds_total", counter(share), **NODE, cpu=cpu, mode=mode)
for metric, value in {
    "node_memory_MemAvailable_bytes": 1, "node_memory_MemTotal_bytes": 4, "node_filesystem_avail_bytes": 1,
    "node_filesystem_size_bytes": 10, "node_nf_conntrack_entries": 1, "node_nf_conntrack_entries_limit": 5,
    "up": 1,
}.items():  # fmt: skip
    has(metric, gauge(value), **NODE)
gives("node", {"node": "vm-1"}, cpu_ratio=0.3, cpu_steal_ratio=0.1, iowait_ratio=0.2, memory_ratio=0.75, up=1)
gives("node", {"node": "vm-1"}, filesystem_used_ratio=0.9, conntrack_used_ratio=0.2)


copies("node", {"node": "vm-1"}, NODE, {
    "node_disk_io_time_seconds_total": "disk_busy_ratio",
    "node_pressure_cpu_waiting_seconds_total": "cpu_pressure_ratio",
    "node_pressure_memory_stalled_seconds_total": "memory_pressure_ratio",
    "node_pressure_io_stalled_seconds_total": "io_pressure_ratio",
    "node_network_receive_bytes_total": "network_receive_bytes_per_second",
    "node_network_transmit_bytes_total": "network_transmit_bytes_per_second",
    "node_network_receive_drop_total": "network_dropped_per_second",
    "node_netstat_Tcp_RetransSegs": "tcp_retransmits_per_second",
    "node_netstat_TcpExt_ListenOverflows": "tcp_listen_overflows_per_second",
})  # fmt: skip

# Databases
PG = {"job": "orders-db-exporter", "instance": "db:9187"}
copies("postgresql", {"service": "orders-db", "instance": "db:9187"}, PG, {
    "pg_stat_database_xact_commit": "transactions_per_second",
    "pg_stat_database_xact_rollback": "rollbacks_per_second",
    "pg_stat_database_deadlocks": "deadlocks_per_second",
    "pg_stat_database_blks_read": "disk_blocks_read_per_second",
}, {
    "pg_stat_activity_max_tx_duration": "transaction_duration_seconds",
    "pg_stat_activity_count": "connections",
    "pg_locks_count": "locks",
    "pg_database_size_bytes": "data_disk_bytes",
    "pg_replication_lag_seconds": "replication_lag_seconds",
})  # fmt: skip
has("process_cpu_seconds_total", counter(9), **PG)  # the exporter's, not the database's
has("up", gauge(1), **PG)
has("pg_up", gauge(0), **PG)
gives("postgresql", {"service": "orders-db", "instance": "db:9187"}, up=0)
copies("mysql", {"service": "mysql"}, {"job": "mysql"}, {
    "mysql_global_status_queries": "queries_per_second",
    "mysql_global_status_slow_queries": "slow_queries_per_second",
    "mysql_global_status_connection_errors_total": "rejected_connections_per_second",
    "mysql_global_status_innodb_row_lock_waits": "row_locks_waited_per_second",
}, {
    "mysql_up": "up",
    "mysql_global_status_innodb_row_lock_current_waits": "row_locks_waiting",
    "mysql_global_status_threads_running": "threads_running",
    "mysql_global_status_threads_connected": "connections",
    "mysql_slave_status_seconds_behind_master": "replication_lag_seconds",
})  # fmt: skip
SIDECAR = {"namespace": "shop", "pod": "cache-0"}
copies("redis", {**SIDECAR, "service": "cache"}, {**SIDECAR, "job": "redis"}, {
    "redis_commands_processed_total": "commands_per_second",
    "redis_rejected_connections_total": "rejected_connections_per_second",
    "redis_evicted_keys_total": "memory_evicted_keys_per_second",
}, {
    "redis_up": "up",
    "redis_connected_clients": "connections",
    "redis_memory_used_bytes": "data_memory_bytes",
    "redis_blocked_clients": "blocked_clients",
})  # fmt: skip
has("redis_commands_duration_seconds_total", counter(1), **SIDECAR, job="redis")
has("redis_commands_total", counter(100), **SIDECAR, job="redis")
gives("redis", {**SIDECAR, "service": "cache"}, command_latency_seconds=0.01, cpu_cores=0.5)
for result, rate, database in (("hits", 9, "db0"), ("misses", 1, "db1")):
    has(f"redis_keyspace_{result}_total", counter(rate), **SIDECAR, job="redis")
    has("redis_db_keys", gauge(20), **SIDECAR, job="redis", db=database)
gives("redis", {**SIDECAR, "service": "cache"}, cache_miss_ratio=0.1, cache_keys=40)
for mode in ("user", "sys"):
    has(f"redis_cpu_{mode}_seconds_total", counter(0.25), **SIDECAR, job="redis")

# An application of one's own
BLOG, TARGET = {"service": "blog", "instance": "vm-1:80"}, {"job": "blog", "instance": "vm-1:80"}
GAUGES = {"process_resident_memory_bytes": "memory_bytes", "process_open_fds": "open_fds"}
copies("process", BLOG, TARGET, {"process_cpu_seconds_total": "cpu_cores"}, GAUGES)
copies("up", BLOG, TARGET, gauges={"up": "up"})
copies(
    "applications",
    BLOG,
    TARGET,
    {"posts_total": "posts_per_second"},
    {"mail_queue_length": "mail_queue_length"},
)
for result, rate in (("ok", 3), ("error", 1)):
    has("login_requests_total", counter(rate), **TARGET, result=result)
gives("applications", BLOG, login_requests_per_second=4, login_error_ratio=0.25)
for stem, labels in (
    ("render_duration_ms", {}),
    ("upstream_call_seconds", {"upstream": "rpc:9000"}),
    ("post_size_bytes", {}),
):
    has(f"{stem}_sum", counter(10), **TARGET, **labels)
    has(f"{stem}_count", counter(2), **TARGET, **labels)
gives(
    "applications", BLOG, render_latency_seconds=0.005, render_requests_per_second=2, post_size_bytes_mean=5
)
gives(
    "applications", call("blog", "rpc"), upstream_call_latency_seconds=5, upstream_call_requests_per_second=2
)
for metric in ("go_memstats_mallocs_total", "job:posts:rate5m_total", "rca_agent_alerts_total"):
    has(metric, counter(9), **TARGET)
