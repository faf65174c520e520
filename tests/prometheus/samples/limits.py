"""What can run out, beside its limit; then Kubernetes's objects and certificates."""

from itertools import count

from tests.prometheus.samples.services import CARTS, DOCKER, NODE, POD, STOREFRONT
from tests.prometheus.samples.sheet import gives, has
from tests.prometheus.tools import END, counter, gauge

_NUMBERS = count()


def quarter(profile, signal, used, limit, also=None):
    """A job of its own, which uses 3 of 12. Each metric is a name with its labels."""
    job = f"limited{next(_NUMBERS)}"
    for (metric, labels), value in ((used, 3), (limit, 12)):
        has(metric, gauge(value), job=job, **labels)
    gives(profile, {"service": job}, **{signal: 0.25}, **({also: 3} if also else {}))


def plain(profile, signal, used, limit, also=None):
    quarter(profile, signal, (used, {}), (limit, {}), also)


POOL, CONNECTIONS, DESCRIPTORS = "pool_used_ratio", "connections_used_ratio", "descriptors_used_ratio"
for each in (
    ("hikaricp-pools", POOL, "hikaricp_connections_active", "hikaricp_connections_max", "pool_in_use"),
    ("go-sql-pools", POOL, "go_sql_in_use_connections", "go_sql_max_open_connections", "pool_in_use"),
    (
        "go-sql-pools",
        POOL,
        "go_sql_stats_connections_in_use",
        "go_sql_stats_connections_max_open",
        "pool_in_use",
    ),
    ("applications", "worker_pool_used_ratio", "worker_pool_busy", "worker_pool_max", "worker_pool_busy"),
    (
        "haproxy-frontends",
        CONNECTIONS,
        "haproxy_process_current_connections",
        "haproxy_process_max_connections",
    ),
    ("postgresql", CONNECTIONS, "pg_stat_activity_count", "pg_settings_max_connections", "connections"),
    (
        "mysql",
        CONNECTIONS,
        "mysql_global_status_threads_connected",
        "mysql_global_variables_max_connections",
        "connections",
    ),
    ("redis", CONNECTIONS, "redis_connected_clients", "redis_config_maxclients", "connections"),
    (
        "memcached-stats",
        CONNECTIONS,
        "memcached_current_connections",
        "memcached_max_connections",
        "connections",
    ),
    ("rabbitmq-broker", DESCRIPTORS, "rabbitmq_process_open_fds", "rabbitmq_process_max_fds"),
    (
        "rabbitmq-broker",
        "memory_watermark_used_ratio",
        "rabbitmq_process_resident_memory_bytes",
        "rabbitmq_resident_memory_limit_bytes",
        "memory_bytes",
    ),
    ("process", DESCRIPTORS, "process_open_fds", "process_max_fds", "open_fds"),
    ("process", DESCRIPTORS, "process_files_open_files", "process_files_max_files", "open_fds"),
):
    plain(*each)
has("go_sql_max_open_connections", gauge(0), job="go1")  # no limit
for used, limit in (
    (("db_client_connection_count", {"db_client_connection_state": "used"}), "db_client_connection_max"),
    (("db_client_connections_usage", {"state": "used"}), "db_client_connections_max"),
):
    quarter("otel-db-pools", POOL, used, (limit, {}), "pool_in_use")
SETTING = "cnpg_pg_settings_setting", {"name": "max_connections"}
quarter("cloudnative-pg", CONNECTIONS, ("cnpg_backends_total", {}), SETTING, "connections")

has("redis_memory_used_bytes", gauge(3), job="bounded")
has("redis_memory_max_bytes", gauge(4), job="bounded")
has("redis_memory_max_bytes", gauge(0), job="redis", namespace="shop", pod="cache-0")
gives("redis", {"service": "bounded"}, data_memory_bytes=3, data_memory_used_ratio=0.75, cache_keys=0)
for name, value in (("available", 1), ("size", 5)):
    has(f"elasticsearch_filesystem_data_{name}_bytes", gauge(value), job="index")
gives("elasticsearch", {"service": "index"}, filesystem_used_ratio=0.8)

for alias, active, size in (("orders", 4, 5), ("reports", 6, 60)):
    has("pgbouncer_pools_server_active_connections", gauge(active), job="bouncer", database=alias)
    has("pgbouncer_databases_pool_size", gauge(size), job="bouncer", name=alias, database="shop")
    for state, clients in (("active", 10), ("waiting", 5)):
        has(f"pgbouncer_pools_client_{state}_connections", gauge(clients), job="bouncer", database=alias)
has("pgbouncer_config_max_client_connections", gauge(100), job="bouncer")
BOUNCER = {POOL: 0.8, CONNECTIONS: 0.3, "pool_in_use": 10, "pool_pending": 10}
gives("pgbouncer-pools", {"service": "bouncer"}, **BOUNCER)

for metric, value in (("files_free", 1), ("files", 4)):
    has(f"node_filesystem_{metric}", gauge(value), **NODE)
gives("node", {"node": "vm-1"}, filesystem_inodes_used_ratio=0.75)

# Each of the pod's containers uses 20 bytes and 0.2 cores.
KSM = {"job": "kube-state-metrics", "instance": "ksm:8080"}
for container, memory, cores in (("app", 200, 0.25), ("sidecar", 25, 2)):
    for resource, limit in (("memory", memory), ("cpu", cores)):
        has(
            "kube_pod_container_resource_limits",
            gauge(limit),
            **KSM,
            **POD,
            container=container,
            resource=resource,
        )
gives("pod-limits", CARTS, memory_limit_used_ratio=0.8, cpu_limit_used_ratio=0.8)
BARE = {"namespace": "shop", "pod": "bare-0"}
has("container_memory_working_set_bytes", gauge(20), **BARE, container="app")
has("container_cpu_usage_seconds_total", counter(0.5), **BARE, container="app", cpu="total")
gives("cadvisor", {**BARE, "service": "bare"}, memory_bytes=20, cpu_cores=0.5)
for profile, whose, labels in (
    ("pod-limits", {**BARE, "service": "bare"}, {**BARE, "container": "app"}),
    ("docker", STOREFRONT, DOCKER),
):
    for name, value in (("memory_limit_bytes", 80), ("cpu_quota", 200_000), ("cpu_period", 100_000)):
        has(f"container_spec_{name}", gauge(value), **labels)
    gives(profile, whose, memory_limit_used_ratio=0.25, cpu_limit_used_ratio=0.25)

for condition, value in (("DiskPressure", 1), ("MemoryPressure", 0)):
    for state, holds in (("true", value), ("false", 1 - value)):
        has("kube_node_status_condition", gauge(holds), node="n1", condition=condition, status=state)
gives("kube-nodes", {"node": "n1"}, disk_pressure=1, memory_pressure=0)

SHOP = {**KSM, "namespace": "shop"}
for name, target, least in (("scaler", "carts", 2), ("fixed", "cache", 8)):
    scaler = {**SHOP, "horizontalpodautoscaler": name}
    has("kube_horizontalpodautoscaler_info", gauge(1), **scaler, scaletargetref_name=target)
    for metric, value in (("status_current", 6), ("spec_min", least), ("spec_max", 8)):
        has(f"kube_horizontalpodautoscaler_{metric}_replicas", gauge(value), **scaler)
gives("kube-autoscalers", {"namespace": "shop", "service": "carts"}, autoscaler_used_ratio=0.75)

# Three generations of kube-state-metrics. The Service `idle` has no workload.
has("kube_endpoint_address_available", gauge(2), **SHOP, endpoint="cache")
for name in ("bare", "idle"):
    has("kube_endpoint_info", gauge(1), **SHOP, endpoint=name)
has("kube_endpoint_address", gauge(1), **SHOP, endpoint="bare", ready="false", ip="10.1.0.1")
for name, ready in (("baskets-x7k2p", "true"), ("checkouts-m5c8d", "false")):
    has("kube_endpointslice_info", gauge(1), **SHOP, endpointslice=name)
    has(
        "kube_endpointslice_endpoints",
        gauge(1),
        **SHOP,
        endpointslice=name,
        ready=ready,
        targetref_name=POD["pod"],
    )
for name, workload, value in (
    ("cache", "cache", 1),
    ("bare", "bare", 0),
    ("baskets", "carts", 1),
    ("checkouts", "carts", 0),
):
    gives("kube-services", {"namespace": "shop", "service": workload, "endpoints": name}, has_endpoints=value)

PAST, FUTURE = gauge(END - 600), gauge(END + 600)
SITE = {"job": "tls", "instance": "https://old.example.com"}
has("probe_success", gauge(0), **SITE)
has("probe_ssl_earliest_cert_expiry", gauge(END - 600, end=END - 615), **SITE)
OLD = {"service": "old.example.com", "target": SITE["instance"]}
gives("blackbox-probes", OLD, probe_success=0, certificate_valid=0)
NGINX, MANAGED = (
    "nginx_ingress_controller_ssl_expire_time_seconds",
    "certmanager_certificate_expiration_timestamp_seconds",
)
has(NGINX, PAST, host="new.example.com", secret_name="new-tls", exported_namespace="shop", namespace="edge")
has(NGINX, PAST, host="_", secret_name="default")
for name, expiry in (("new-tls", PAST), ("carts-tls", FUTURE), ("unissued", gauge(0))):
    has(MANAGED, expiry, name=name, exported_namespace="shop", namespace="cert-manager")
for serial, expiry in (("1", PAST), ("2", FUTURE)):
    has("traefik_tls_certs_not_after", expiry, job="door", cn="pets.example.com", serial=serial)
has("x509_cert_not_after", PAST, subject_CN="cache.shop.svc", secret_namespace="shop", secret_name="a")
has("x509_cert_not_after", PAST, subject_CN="system:node:n1")
for profile, certificate, whose, valid in (
    ("ingress-nginx-certificates", "new.example.com", {"service": "new.example.com"}, 0),
    ("cert-manager", "carts-tls", {"namespace": "shop", "service": "carts"}, 1),
    ("traefik-certificates", "pets.example.com", {"service": "pets"}, 1),
    ("x509", "cache.shop.svc", {"namespace": "shop", "service": "cache"}, 0),
):
    gives(profile, {**whose, "certificate": certificate}, certificate_valid=valid)
