"""Other libraries' names for the same, and pools, proxies, probes and brokers."""

from tests.prometheus.samples.sheet import call, copies, gives, has, serves, status
from tests.prometheus.tools import counter, gauge


def own(profile, job, counters=None, gauges=None, kept=None):
    copies(profile, {"service": job, **(kept or {})}, {"job": job, **(kept or {})}, counters, gauges)


def counts(profile, whose, labels, metric, ok, failed):
    for each, rate in ((ok, 8), (failed, 2)):
        has(metric, counter(rate), **labels, **each)
    gives(profile, whose, requests_per_second=10, error_ratio=0.2)


def prefixed(profile, job, prefix, total, duration, ok, failed, unit=1):
    """A client's series that name no known callee stay its own."""
    serves(profile, {"service": job}, {"job": job}, total, duration, ok, failed, unit, prefix)


# Servers and clients
GRPC = status("rpc_response_status_code", "NOT_FOUND", "UNAVAILABLE")
OLD_GRPC = status("rpc_grpc_status_code", "5", "14")
for profile, duration, statuses, unit in (
    ("flask-http", "flask_http_request_duration_seconds", status("status"), 1),
    ("otel-rpc", "rpc_server_call_duration_seconds", GRPC, 1),
    ("otel-rpc-old", "rpc_server_duration_milliseconds", OLD_GRPC, 1000),
):
    serves(profile, {"service": profile}, {"job": profile}, "", duration, *statuses, unit)
has("flask_http_request_total", counter(10), job="flask-http", status="200")
PYTHON_GRPC = status("grpc_code", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED")
serves(
    "grpc",
    {"service": "py"},
    {"job": "py"},
    "grpc_server_handled_total",
    "grpc_server_handling_seconds",
    *PYTHON_GRPC,
)
for profile, duration, statuses, unit in (
    ("otel-http-calls-old", "http_client_duration_milliseconds", status("http_status_code"), 1000),
    ("otel-rpc-calls", "rpc_client_call_duration_seconds", GRPC, 1),
):
    serves(
        profile, call(profile, "far"), {"job": profile, "net_peer_name": "far"}, "", duration, *statuses, unit
    )
for each, rate in zip(OLD_GRPC, (8, 2), strict=True):
    has("rpc_client_duration_milliseconds_count", counter(rate), job="dialer", net_peer_name="far", **each)
gives(
    "otel-rpc-calls-old", call("dialer", "far"), rpc_client_requests_per_second=10, rpc_client_error_ratio=0.2
)
GO_GRPC = status("grpc_code", "OK", "ResourceExhausted")
prefixed(
    "grpc-calls",
    "stub",
    "grpc_client_",
    "grpc_client_handled_total",
    "grpc_client_handling_seconds",
    *GO_GRPC,
)
DB = call("orm", "oracle.example.com")
for error, rate in (("", 8), ("ORA-1", 2)):
    labels = {"job": "orm", "server_address": "oracle.example.com", "error_type": error}
    has("db_client_operation_duration_seconds_count", counter(rate), **labels)
gives("otel-db-calls", DB, db_requests_per_second=10, db_error_ratio=0.2)

own(
    "hikaricp-pools",
    "hikari",
    {
        "hikaricp_connections_acquire_seconds_sum": "pool_wait_ratio",
        "hikaricp_connections_timeout_total": "pool_timeouts_per_second",
    },
    {"hikaricp_connections_pending": "pool_pending", "hikaricp_connections_active": "pool_in_use"},
    {"pool": "main"},
)
own(
    "go-sql-pools",
    "go1",
    {"go_sql_wait_duration_seconds_total": "pool_wait_ratio"},
    {"go_sql_in_use_connections": "pool_in_use"},
)
own(
    "go-sql-pools",
    "go2",
    {"go_sql_stats_connections_blocked_seconds": "pool_wait_ratio"},
    {"go_sql_stats_connections_in_use": "pool_in_use"},
)
own(
    "otel-db-pools",
    "pool1",
    gauges={
        "db_client_connection_pending_requests": "pool_pending",
        'db_client_connection_count{db_client_connection_state="used"}': "pool_in_use",
    },
)
own(
    "otel-db-pools",
    "pool2",
    gauges={
        "db_client_connections_pending_requests": "pool_pending",
        'db_client_connections_usage{state="used"}': "pool_in_use",
    },
)

# Runtimes
own("process", "agent", {"jvm_cpu_time_seconds_total": "cpu_cores"})
own(
    "process",
    "sdk",
    {"process_cpu_time_seconds_total": "cpu_cores"},
    {"process_memory_usage_bytes": "memory_bytes"},
)
own("process", "boot", gauges={"process_cpu_usage": "cpu_ratio", "process_files_open_files": "open_fds"})
own("jvm", "boot", gauges={"jvm_threads_live_threads": "threads"})
own(
    "jvm",
    "agent",
    {"jvm_gc_duration_seconds_sum": "gc_pause_ratio"},
    {'jvm_memory_used_bytes{jvm_memory_type="heap"}': "heap_bytes", "jvm_thread_count": "threads"},
)
own(
    "jvm",
    "hotspot",
    {"jvm_gc_collection_seconds_sum": "gc_pause_ratio"},
    {'jvm_memory_bytes_used{area="heap"}': "heap_bytes", "jvm_threads_current": "threads"},
)
has("http_server_requests_active_seconds_sum", gauge(0.1), job="boot")
own(
    "applications",
    "boot",
    gauges={"http_server_requests_active_seconds_count": "http_server_requests_in_flight"},
)

# Proxies
CODE, LB, BACKEND = status("code", "2xx", "5xx"), {"job": "lb"}, {"job": "lb", "proxy": "be_blog"}
counts(
    "haproxy-frontends",
    {"service": "lb"},
    {**LB, "proxy": "www"},
    "haproxy_frontend_http_responses_total",
    *CODE,
)
has("haproxy_frontend_http_responses_total", counter(99), **LB, proxy="stats", code="2xx")
has("haproxy_backend_http_responses_total", counter(99), **LB, proxy="stats", code="2xx")
has("haproxy_process_idle_time_percent", gauge(75), **LB)
gives("haproxy-frontends", {"service": "lb"}, busy_ratio=0.25)
own(
    "haproxy-frontends",
    "old-lb",
    gauges={"haproxy_up": "up", "haproxy_frontend_current_sessions": "connections"},
)
counts("haproxy-backends", call("lb", "blog"), BACKEND, "haproxy_backend_http_responses_total", *CODE)
copies(
    "haproxy-backends",
    call("lb", "blog"),
    BACKEND,
    {"haproxy_backend_connection_errors_total": "connection_errors_per_second"},
    {
        "haproxy_backend_response_time_average_seconds": "latency_seconds",
        "haproxy_backend_current_queue": "queue_length",
    },
)
for server, state in (("a", "UP"), ("b", "DOWN"), ("c", "MAINT"), ("d", "UP")):
    for each in ("UP", "DOWN", "MAINT"):
        has("haproxy_server_status", gauge(int(each == state)), **BACKEND, server=server, state=each)
gives("haproxy-backends", call("lb", "blog"), healthy_servers_ratio=0.75)
copies(
    "haproxy-backends",
    call("old-lb", "blog"),
    {"job": "old-lb", "backend": "blog"},
    gauges={
        "haproxy_server_up": "healthy_servers_ratio",
        "haproxy_backend_http_response_time_average_seconds": "latency_seconds",
    },
)

own(
    "nginx-status",
    "www",
    {"nginx_http_requests_total": "requests_per_second"},
    {"nginx_up": "up", "nginx_connections_writing": "requests_in_flight"},
)
has("nginx_connections_accepted", counter(5), job="www")
has("nginx_connections_handled", counter(3), job="www")
gives("nginx-status", {"service": "www"}, rejected_connections_per_second=2)
own(
    "nginx-status",
    "plus",
    {"nginxplus_http_requests_total": "requests_per_second"},
    {"nginxplus_up": "up", "nginxplus_http_requests_current": "requests_in_flight"},
)
own("nginx-status", "vts", {'nginx_vts_server_requests_total{host="*",code="2xx"}': "requests_per_second"})
PLUS, VTS = {"job": "plus", "upstream": "blog"}, {"job": "vts", "upstream": "blog"}
counts("nginx-plus-upstreams", call("plus", "blog"), PLUS, "nginxplus_upstream_server_responses", *CODE)
has("nginxplus_upstream_server_response_time", gauge(200), **PLUS)
gives("nginx-plus-upstreams", call("plus", "blog"), latency_seconds=0.2)
counts("nginx-vts-upstreams", call("vts", "blog"), VTS, "nginx_vts_upstream_requests_total", *CODE)
has("nginx_vts_upstream_response_seconds_total", counter(2), **VTS)
gives("nginx-vts-upstreams", call("vts", "blog"), latency_seconds=0.2)

CLASS, CLUSTER = (
    status("envoy_response_code_class", "2", "5"),
    {"job": "gate", "envoy_cluster_name": "blog_cluster"},
)
serves(
    "envoy-listeners",
    {"service": "gate"},
    {"job": "gate"},
    "envoy_http_downstream_rq_xx",
    "envoy_http_downstream_rq_time",
    *CLASS,
    1000,
)
serves(
    "envoy-clusters",
    call("gate", "blog"),
    CLUSTER,
    "envoy_cluster_upstream_rq_xx",
    "envoy_cluster_upstream_rq_time",
    *CLASS,
    1000,
)
copies(
    "envoy-clusters",
    call("gate", "blog"),
    CLUSTER,
    {"envoy_cluster_upstream_cx_connect_fail": "connection_errors_per_second"},
)
has("envoy_cluster_upstream_rq_xx", counter(9), job="gate", envoy_cluster_name="xds-grpc")
serves(
    "traefik-entrypoints",
    {"service": "door"},
    {"job": "door"},
    "traefik_entrypoint_requests_total",
    "traefik_entrypoint_request_duration_seconds",
    *status("code"),
)
serves(
    "traefik-services",
    call("door", "blog"),
    {"job": "door", "service": "blog@docker"},
    "traefik_service_requests_total",
    "traefik_service_request_duration_seconds",
    *status("code"),
)

copies(
    "blackbox-probes",
    {"service": "blog", "target": "http://vm-1:80/"},
    {"job": "ping", "instance": "http://vm-1:80/"},
    gauges={"probe_success": "probe_success", "probe_duration_seconds": "probe_duration_seconds"},
)
has("up", gauge(1), job="ping", instance="http://vm-1:80/")

# Volumes
CLAIM = {"namespace": "shop", "persistentvolumeclaim": "data-cache-0"}
for metric, value in (("available_bytes", 1), ("capacity_bytes", 4), ("inodes_used", 1), ("inodes", 10)):
    has(f"kubelet_volume_stats_{metric}", gauge(value), **CLAIM, job="kubelet", node="n1")
gives("kube-volumes", {**CLAIM, "service": "cache"}, volume_used_ratio=0.75, volume_inodes_used_ratio=0.1)

# Stores
own("postgresql", "pg12", gauges={"pg_replication_lag": "replication_lag_seconds"})
own("mysql", "mysql9", gauges={"mysql_slave_status_seconds_behind_source": "replication_lag_seconds"})
own(
    "pgbouncer-pools",
    "pooler0",
    gauges={
        "pgbouncer_up": "up",
        "pgbouncer_pools_client_waiting_connections": "pool_pending",
        "pgbouncer_pools_client_maxwait_seconds": "pool_longest_wait_seconds",
        "pgbouncer_pools_server_active_connections": "pool_in_use",
    },
)
for number, (queries, spent, unit) in enumerate(
    (
        ("totals_queries_pooled_total", "totals_queries_duration_seconds_total", 1),
        ("queries_pooled_total", "queries_duration_seconds_total", 1),
        ("queries_total", "queries_duration_microseconds_total", 1e6),
        ("queries_total", "queries_duration_microseconds", 1e6),
    )
):
    for database in ("shop", "pgbouncer"):
        has(f"pgbouncer_stats_{queries}", counter(10), job=f"pooler{number}", database=database)
        has(f"pgbouncer_stats_{spent}", counter(2 * unit), job=f"pooler{number}", database=database)
    gives("pgbouncer-pools", {"service": f"pooler{number}"}, queries_per_second=10, query_latency_seconds=0.2)

own(
    "memcached-stats",
    "sessions",
    {"memcached_items_evicted_total": "memory_evicted_keys_per_second"},
    {
        "memcached_up": "up",
        "memcached_current_bytes": "data_memory_bytes",
        "memcached_current_connections": "connections",
        "memcached_current_items": "cache_keys",
    },
)
for result, rate in (("hit", 8), ("miss", 2)):
    has("memcached_commands_total", counter(rate), job="sessions", command="get", status=result)
gives("memcached-stats", {"service": "sessions"}, commands_per_second=10, cache_miss_ratio=0.2)
OPS = "collectd_memcached_memcached_ops_total"
for job, label in (("named", "type"), ("unnamed", "memcached")):
    own(
        "collectd-memcached",
        job,
        {
            "collectd_memcached_memcached_command_total": "commands_per_second",
            f'{OPS}{{{label}="evictions"}}': "memory_evicted_keys_per_second",
        },
        {
            "collectd_memcached_df_used": "data_memory_bytes",
            "collectd_memcached_memcached_connections": "connections",
            "collectd_memcached_memcached_items": "cache_keys",
        },
    )
    for result, rate in (("hits", 3), ("misses", 1)):
        has(OPS, counter(rate), job=job, **{label: result})
    gives("collectd-memcached", {"service": job}, cache_miss_ratio=0.25)

own(
    "rabbitmq-broker",
    "bus",
    {
        f"rabbitmq_global_messages_{what}_total": f"messages_{what}_per_second"
        for what in ("received", "delivered", "redelivered")
    },
    {"rabbitmq_process_resident_memory_bytes": "memory_bytes", "rabbitmq_connections": "connections"},
)
for alarm, raised in (("memory_used", 1), ("free_disk_space", 0)):
    has(f"rabbitmq_alarms_{alarm}_watermark", gauge(raised), job="bus")
gives("rabbitmq-broker", {"service": "bus"}, resource_alarms=1)
for queue, prefix in (("mail", "rabbitmq_queue"), ("sms", "rabbitmq_detailed_queue")):
    own(
        "rabbitmq-queues",
        "bus",
        kept={"queue": queue},
        gauges={
            f"{prefix}_messages_ready": "queue_length",
            f"{prefix}_messages_unacked": "messages_unacknowledged",
            f"{prefix}_consumers": "consumers",
        },
    )
own(
    "kafka-brokers",
    "log",
    {"kafka_topic_partition_current_offset": "messages_received_per_second"},
    {
        "kafka_brokers": "brokers",
        "kafka_topic_partition_under_replicated_partition": "under_replicated_partitions",
    },
)
for partition, lag in enumerate((3, 4, -1)):
    has(
        "kafka_consumergroup_lag",
        gauge(lag),
        job="log",
        consumergroup="x",
        topic="t",
        partition=str(partition),
    )
gives("kafka-lag", {"service": "log", "consumergroup": "x", "topic": "t"}, consumer_lag=7)
own(
    "kafka-lag",
    "log",
    gauges={"kafka_consumergroup_group_lag": "consumer_lag"},
    kept={"group": "y", "topic": "t"},
)
