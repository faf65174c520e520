"""Well-known databases, caches, brokers and proxies, and how to recognise them by names and metrics."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class System:
    category: str
    words: str  # its words in the names of workloads, clients' metrics and protocols
    exporter: tuple[str, ...] = ()  # metrics that only an exporter beside it has
    native: tuple[str, ...] = ()  # metrics that only the system itself has
    port: int = 0


SHARED = "many"  # the pseudo-system of an exporter that reports on many entities
POOLER = "pgbouncer"
SYSTEMS = {
    "postgresql": System(
        "database",
        "postgresql postgres pg pgsql psycopg asyncpg pgx pgxpool",
        ("pg_up", "pg_static"),
        ("cnpg_collector_up",),
        5432,
    ),
    "mysql": System("database", "mysql mysqld mariadb", ("mysql_up",), port=3306),
    "mongodb": System("database", "mongodb mongo", ("mongodb_up",), port=27017),
    "elasticsearch": System(
        "search", "elasticsearch opensearch", ("elasticsearch_cluster_health_status",), port=9200
    ),
    POOLER: System("pooler", "pgbouncer", ("pgbouncer_up",), port=6432),
    "redis": System("cache", "redis valkey lettuce jedis", ("redis_up",), port=6379),
    "memcached": System(
        "cache", "memcached memcache", ("memcached_up", "collectd_memcached_uptime"), port=11211
    ),
    "rabbitmq": System("broker", "rabbitmq rabbit amqp", ("rabbitmq_up",), ("rabbitmq_identity_info",), 5672),
    "kafka": System("broker", "kafka", ("kafka_brokers",), port=9092),
    "nats": System(
        "broker", "nats jetstream", ("gnatsd_varz_connections", "nats_varz_connections"), port=4222
    ),
    "haproxy": System("proxy", "haproxy", ("haproxy_up",), ("haproxy_process_current_connections",)),
    "nginx": System("proxy", "nginx", ("nginx_up", "nginxplus_up"), ("nginx_vts_info",)),
    "envoy": System("proxy", "envoy", native=("envoy_http_downstream_rq_total",)),
    "traefik": System("proxy", "traefik", native=("traefik_config_reloads_total",)),
    SHARED: System(
        SHARED,
        "",
        (
            "probe_success",
            "blackbox_exporter_build_info",
            "node_memory_MemTotal_bytes",
            "cadvisor_version_info",
            "windows_cpu_time_total",
            "namedprocess_scrape_errors",
            "DCGM_FI_DEV_FB_FREE",
        ),
    ),
}
_CATEGORY_WORDS = {
    "database": "db database sql jdbc sqlalchemy gorm prisma knex",
    "cache": "cache",
    "broker": "broker mq messaging",
}
SYSTEM_OF_WORD = {word: name for name, system in SYSTEMS.items() for word in system.words.split()}
CATEGORY_OF_WORD = {word: name for name, words in _CATEGORY_WORDS.items() for word in words.split()}
SYSTEM_OF_PORT = {str(system.port): name for name, system in SYSTEMS.items() if system.port}

_MULTI_SERVICE_JOB = re.compile(
    r"((my|all|docker|compose|java|python|go|nodejs|backend|kubernetes|k8s|spring|boot)[-_]?)*"
    r"(apps|applications|(micro-?)?services|containers|targets|pods|actuator|spring([-_]?boot)?)"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+(?:(?<=\bv)\d+)?|\d+")
_ROLE_WORDS = frozenset(("master", "primary", "replica", "replicas", "server", "cluster", "main", "headless"))


@lru_cache(maxsize=16_384)
def words_of(name: str) -> tuple[str, ...]:
    """Split a name in any case style into lower-case words."""
    return tuple(word.lower() for word in _WORD.findall(name))


def category_of(system: str) -> str:
    """Return a system's category, such as `database`. A category is returned as it is."""
    return SYSTEMS[system].category if system in SYSTEMS else system


def is_store(system: str) -> bool:
    """Return whether it is a data store.

    Something that is only named a cache may be a proxy, such as Varnish.
    """
    return system != "cache" and category_of(system) in ("database", "search", "cache")


def system_named(name: str) -> str:
    """Return the system or category that a name ends in: `carts-redis` is Redis, and `redis-dashboard` is
    not.
    """
    *_, last = without_roles(name) or ("",)
    return SYSTEM_OF_WORD.get(last) or CATEGORY_OF_WORD.get(last, "")


def without_roles(name: str) -> tuple[str, ...]:
    """Return the words of a name without roles and numbers, so that `db-primary` equals `db-replica-2`."""
    return tuple(word for word in words_of(name) if word not in _ROLE_WORDS and not word.isdigit())


def is_multi_service_job(job: str) -> bool:
    """Return whether a job has a generic name such as `kubernetes-pods`, so that its targets may be different
    services.
    """
    return bool(_MULTI_SERVICE_JOB.fullmatch(job))
