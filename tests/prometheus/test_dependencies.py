"""Without a mesh: each thing is one entity, and its calls are found with no false one."""

from collections import defaultdict

import pytest

from connectors.context import SeriesInfo
from lab import servers
from tests.prometheus.tools import END, History, counter, gauge, last_values, source

HISTORY = History()
SITES = {}


class Site:
    """One stack. A `cluster` label keeps it apart from the others on the server."""

    def __init__(self, name):
        self.name = name

    def has(self, metric, samples=None, /, **labels):
        HISTORY.has(metric, samples, **labels, cluster=self.name)

    def timer(self, *arguments, **labels):
        HISTORY.timer(*arguments, **labels, cluster=self.name)

    def target(self, job, instance, *metrics, **labels):
        target = {"job": job, "instance": instance, **labels}
        for metric in ("up", "process_open_fds", *metrics):
            self.has(metric, **target)
        return target

    def pod(self, workload, ip="", namespace="shop"):
        pod = {"namespace": namespace, "pod": f"{workload}-7d9f8b6c5-x2k4p"}
        self.has("container_memory_working_set_bytes", **pod, container="app", job="kubelet")
        self.has("kube_pod_info", **pod, pod_ip=ip, node="n1", job="kube-state-metrics")
        return pod


def site(entities, calls):
    """`entities` and `calls` are all that must be found."""

    def build(function):
        function(Site(function.__name__))
        SITES[function.__name__] = set(entities.split()), {tuple(call.split(">")) for call in calls.split()}

    return build


@site(
    "lb store pooler postgres redis billing",
    "lb>store store>pooler pooler>postgres store>redis store>billing",
)
def machines(s):
    lb = s.target("lb", "edge:8404", "haproxy_process_current_connections")
    s.has("haproxy_backend_http_responses_total", **lb, proxy="public", code="2xx")
    for number, (rate, seconds) in enumerate(((30, 0.1), (10, 0.5)), 1):
        s.has("haproxy_server_current_sessions", **lb, proxy="public", server=f"vm{number}")
        app = s.target("store", f"vm{number}:8000", "db_pool_requests_waiting", "db_pool_connections_in_use")
        s.timer("db_query_duration_seconds", rate, seconds, **app)
        s.has("cache_requests_total", **app, result="hit")
        s.timer("billing_request_duration_seconds", **app)
    s.target("billing", "vm3:80")
    s.target("postgres-exporter", "data:9187", "pg_up")
    s.target("pooler", "data:9127", "pgbouncer_up", "pgbouncer_pools_client_waiting_connections")
    s.target("redis_exporter", "data:9121", "redis_up")
    s.target("prober", "monitor:9115", "blackbox_exporter_build_info")
    for target in ("http://edge/cart", "data:6379"):
        s.has("probe_success", job="prober", instance=target)
        s.has("up", job="prober", instance=target)


@site("web api orders search mysql redis", "")
def lookalikes(s):
    s.target("mysql", "a:9104", "mysql_up")
    s.target("redis", "a:9121", "redis_up")
    for job in ("web", "api", "orders", "search"):
        target = s.target(job, f"{job}:80")
        s.timer("search_request_duration_seconds", **target)  # a library's prefix, which all have
    web = {"job": "web", "instance": "web:80"}
    s.timer("api_request_duration_seconds", **web)
    s.timer("orders_processing_seconds", **web)
    for metric in ("orders_created_total", "template_cache_hits_total", "mail_queue_length"):
        s.has(metric, **web)


@site("orders orders-db users users-db report", "orders>orders-db users>users-db report>orders-db")
def several_databases(s):
    for name in ("orders", "users"):
        s.target(f"{name}-db", f"{name}-db:9187", "pg_up")
    s.has("hikaricp_connections_active", **s.target("orders", "a:80"), pool="HikariPool-1")
    s.has("go_sql_in_use_connections", **s.target("users", "b:80"), db_name="main")
    report = s.target("report", "c:80")
    s.has("go_sql_in_use_connections", **report, db_name="orders")
    s.timer("db_query_duration_seconds", **report)  # to which one?


@site("web db cache mysql", "web>db web>cache")
def compose(s):
    for name in ("web", "db", "cache", "mysql", "postgres-exporter", "cadvisor"):
        container = {"name": f"app-{name}-1", "container_label_com_docker_compose_service": name}
        s.has("container_memory_working_set_bytes", **container, job="cadvisor", instance="cadvisor:8080")
    s.target("cadvisor", "cadvisor:8080")
    web = s.target("my-application", "web:8000")
    s.has("pg_static", **s.target("postgres", "postgres-exporter:9187", "pg_up"), server="db:5432")
    s.target("redis", "redis://cache:6379", "redis_up")
    s.target("mysqld-exporter", "mysqld-exporter:9104", "mysql_up")
    s.timer("db_client_operation_duration_seconds", **web, db_system_name="postgresql")
    s.timer("redis_command_duration_seconds", **web)


@site(
    "traefik envoy web carts payment postgres api.example.com api",
    "traefik>web envoy>carts envoy>web web>payment web>carts web>api.example.com carts>postgres",
)
def kubernetes(s):
    web, carts = s.pod("web", "10.1.0.5"), s.pod("carts", "10.1.0.6")
    for workload in ("payment", "postgres", "api"):
        s.pod(workload)
    s.has("kube_endpoint_address", namespace="shop", endpoint="storefront", ip="10.1.0.5")
    s.has(
        "kube_endpointslice_endpoints",
        namespace="shop",
        endpointslice="basket-x7k2p",
        targetref_name=carts["pod"],
    )
    s.target("pg", "10.1.0.9:9187", "pg_up", **s.pod("postgres-exporter"))
    traefik, envoy = (s.pod(name, namespace="edge") | {"job": name} for name in ("traefik", "envoy"))
    s.has(
        "traefik_service_requests_total",
        **traefik,
        exported_service="shop-storefront-80@kubernetes",
        code="200",
    )
    for cluster in ("outbound|80||basket.shop.svc.cluster.local", "shop_storefront_80"):
        s.has("envoy_cluster_upstream_rq_xx", **envoy, envoy_cluster_name=cluster)
    s.has("grpc_client_handled_total", **web, job="storefront", grpc_service="shop.v1.PaymentService")
    for address in ("basket", "api.example.com"):
        s.timer("http_client_request_duration_seconds", **web, job="storefront", server_address=address)
    s.has("hikaricp_connections_active", **carts, job="basket", pool="HikariPool-1")


@site("shop mailer rabbitmq", "shop>rabbitmq mailer>rabbitmq rabbitmq>mailer")
def rabbitmq(s):
    broker = s.target("rabbitmq", "bus:15692", "rabbitmq_identity_info")
    for queue in ("outbox", "shop"):
        s.has("rabbitmq_queue_messages_ready", **broker, queue=queue)
    s.has("rabbitmq_channel_messages_published_total", **broker)
    s.has("rabbitmq_published_total", **s.target("shop", "a:80"))
    s.timer("message_processing_seconds", **s.target("mailer", "b:80"), queue="outbox")


@site("kafka billing", "kafka>billing billing>kafka")
def kafka(s):
    exporter = s.target("kafka-exporter", "a:9308", "kafka_brokers")
    s.target("billing", "b:80")
    for group in ("billing-consumer-group", "somebody-else"):
        s.has("kafka_consumergroup_lag", **exporter, consumergroup=group, topic="orders")


@site("app memcached", "app>memcached")
def collectd(s):
    s.has("collectd_memcached_uptime", job="collectd", instance="a:9103", exported_instance="a")
    s.has("collectd_memcached_df_used", job="collectd", instance="a:9103", exported_instance="a")
    s.has("up", job="collectd", instance="a:9103")
    s.timer("cache_request_duration_seconds", **s.target("app", "b:80"))


def jaeger_rpc(s, target, service, rate):
    s.timer(f"hotrod_{service}_request_latency", rate, 0.1, **target, error="false")
    for metric in ("requests_total", "http_requests_total", "jaeger_tracer_traces_total"):
        s.has(f"hotrod_{service}_{metric}", **target)


@site("hotrod driver route", "")
def one_process(s):
    for service in ("driver", "route"):
        jaeger_rpc(s, s.target("hotrod", "a:8083"), service, 10)


@site("driver route", "")
def process_each(s):
    for job in ("driver", "route"):
        for service in ("driver", "route"):
            jaeger_rpc(s, s.target(job, f"{job}:8083"), service, 10 * (job == service))


@site("vm1 vm2 hosted", "")
def beside_a_machine(s):
    for job, instance, metric in (
        ("node", "vm1:9100", "backup_failures_total"),
        ("hosted", "vm2:443", "pg_up"),
    ):
        s.target(job, instance, "node_memory_MemTotal_bytes", "node_memory_MemAvailable_bytes", metric)


@site("report-exporter report mongodb www.example.org", "")
def names_prove_nothing(s):
    s.target("report-exporter", "a:80")  # it exports reports
    s.target("report", "b:80")
    s.target("mongodb-exporter", "c:9216")  # dead for hours, so that only `up` is left
    s.has("probe_success", gauge(0), job="blackbox", instance="https://www.example.org/")


@site("OrderService StockService payment-api", "OrderService>StockService OrderService>payment-api")
def named_by_themselves(s):
    for job, name, host in (
        ("spring-actuator", "OrderService", "10.0.0.2"),
        ("spring-actuator", "StockService", "10.0.0.3"),
        ("pay", "payment-api", "10.0.0.4"),
    ):
        s.timer("http_server_requests_seconds", **s.target(job, f"{host}:80"), application=name)
    s.has("up", gauge(0), job="pay", instance="10.0.0.5:80")
    orders = {"job": "spring-actuator", "instance": "10.0.0.2:80", "application": "OrderService"}
    for callee in ("10.0.0.3", "pay"):
        s.timer("http_client_requests_seconds", **orders, client_name=callee)


@site("api auth stock web", "api>auth auth>stock")
def one_job_for_all(s):
    api, auth, *_ = (s.target("microservices", f"{host}:80") for host in ("api", "auth-1", "auth-2", "stock"))
    s.timer("http_client_request_duration_seconds", **api, server_address="auth")
    s.has("upstream_calls_total", **auth, upstream="stock")
    for host in ("zeus", "hera"):
        s.target("web", f"{host}:80")


@site("proxy api db cache", "proxy>api api>db")
def exporters_named_for_their_containers(s):
    for name in ("proxy", "api", "db", "cache", "db-exporter", "cache-exporter"):
        compose = {"name": f"shop-{name}-1", "container_label_com_docker_compose_service": name}
        s.has("container_memory_working_set_bytes", **compose, job="cadvisor", instance="cadvisor:8080")
    s.target("postgres", "db-exporter:9187", "pg_up")
    s.target("redis", "cache-exporter:9121", "redis_up")
    s.has("traefik_service_requests_total", **s.target("traefik", "proxy:8082"), service="api-shop@docker")
    s.timer("db_query_duration_seconds", **s.target("django", "api:8000"))


@site("redis front stock", "front>redis front>stock")
def one_host(s):
    s.target("redis_exporter_targets", "redis://localhost:6379", "redis_up")
    s.target("redis_exporter", "localhost:9121", "redis_exporter_build_info")
    front, _ = s.target("front", "localhost:8000"), s.target("stock", "localhost:8001")
    s.timer("redis_command_duration_seconds", **front)
    s.timer("http_client_request_duration_seconds", **front, server_address="127.0.0.1", server_port="8001")


@site("edge cart stock redis", "edge>cart edge>stock")
def helm_charts(s):
    edge, *_ = (s.pod(name) for name in ("edge", "cart", "stock", "redis"))
    s.has("redis_up", **s.pod("redis-exporter-prometheus-redis-exporter", namespace="monitoring"))
    s.has("up", **edge, job="envoy")
    for route in ("cart", "stock-route"):
        cluster = f"httproute/shop/{route}/rule/0"
        s.has("envoy_cluster_upstream_rq_xx", **edge, job="envoy", envoy_cluster_name=cluster)


@site("till ledger vault rates redis", "till>ledger till>vault ledger>rates")
def labels_by_hand(s):
    till, ledger, vault = (s.target(name, f"{name}:80") for name in ("till", "ledger", "vault"))
    s.timer("dependency_call_seconds", **till, service="ledger")
    s.timer("http_client_request_duration_seconds", **till, service="vault")
    s.timer("http_client_request_duration_seconds", **ledger, service="rates")
    s.timer("dependency_call_seconds", **ledger, service="ledger")
    # None of these names a callee.
    s.has("client_requests_total", **vault, client_name="till")
    s.has("backend_requests_total", **vault, host="bank.example.org")
    s.has("external_calls_total", **s.target("rates", "10.0.0.9:80", host="vm9"))
    s.has("cache_gets_total", **vault, cache_manager="caffeine")
    s.has("cache_evictions_total", **ledger)
    s.target("redis", "redis:9121", "redis_up")


@site("orders orders-db users-db carts-redis sessions-redis", "orders>orders-db orders>carts-redis")
def one_job_for_several_stores(s):
    for host in ("orders-db-primary", "orders-db-replica-1", "users-db-exporter"):
        s.target("mysql", f"{host}:9104", "mysql_up")
    for name in ("carts", "sessions"):
        s.target("redis", f"redis://{name}-redis:6379", "redis_up")
    orders = s.target("orders", "10.0.0.2:80")
    s.timer("db_query_duration_seconds", **orders)
    s.timer("redis_pipeline_duration_seconds", **orders, addr="carts-redis:6379")


@pytest.fixture(scope="module")
def connector(start):
    return source(start(servers.prometheus, history=HISTORY))


@pytest.fixture(scope="module")
def batch(connector):
    return connector.fetch(END - 30, END, 15)


def split(entity):
    return entity.partition("/")[0], entity.rpartition("/")[2]


@pytest.mark.parametrize("name", SITES)
def test_entities_and_calls(batch, name):
    entities = defaultdict(set)
    for info in batch.context.series.values():
        for entity in filter(None, (info.entity, info.caller)):
            entities[split(entity)[0]].add(entity)
    calls = {(split(one)[1], split(other)[1]) for one, other in batch.context.calls if split(one)[0] == name}

    assert sorted(split(entity)[1] for entity in entities[name]) == sorted(SITES[name][0])
    assert calls == SITES[name][1]
    assert batch.context.gaps == ()


def test_a_call_is_joined_over_the_callers_replicas(batch):
    call = '{client="store",cluster="machines",server="pooler"}'

    assert last_values(batch)[f"db_query_requests_per_second{call}"] == 40
    assert last_values(batch)[f"db_query_latency_seconds{call}"] == 0.2  # not the plain mean, 0.3
    assert batch.context.series[f"db_query_latency_seconds{call}"] == SeriesInfo(
        "machines//pooler", "latency", "seconds", "up", "call", "machines//store"
    )


def test_a_pool_is_its_owners(batch):
    pools = [info for name, info in batch.context.series.items() if name.startswith("db_pool")]

    assert [(info.entity, info.role, info.kind) for info in pools] == [
        ("machines//store", "own", "saturation")
    ] * 4


def test_a_probe_belongs_to_what_it_looks_at(batch):
    probed = {info.entity for info in batch.context.series.values() if info.role == "probe"}

    assert probed == {"machines//lb", "machines//redis", "names_prove_nothing//www.example.org"}


def test_an_exporters_process_is_nobodys(batch):
    owners = {batch.context.series[name].entity for name in batch.frame if name.startswith("open_fds")}

    assert {split(each)[1] for each in owners if split(each)[0] == "machines"} == {"lb", "store", "billing"}


def test_a_text_file_of_node_exporter_is_the_machines(batch):
    assert 'backup_failures_per_second{cluster="beside_a_machine",node="vm1"}' in batch.frame


def test_a_backlog_is_its_consumers_if_one_is_known(batch):
    backlogs = [
        info for name, info in batch.context.series.items() if name.startswith(("queue_l", "consumer_l"))
    ]

    assert {(split(info.entity)[1], info.role) for info in backlogs} == {
        ("mailer", "call"), ("rabbitmq", "own"), ("billing", "call"), ("kafka", "own"),
    }  # fmt: skip


def test_an_idle_copy_of_a_service_does_not_dilute_it(batch):
    rates = [
        value
        for name, value in last_values(batch).items()
        if name.startswith('requests_per_second{cluster="process_each"')
    ]

    assert rates == [10, 10]


@pytest.mark.parametrize(
    ("labels", "entity"),
    [
        ({"cluster": "machines", "job": "postgres-exporter", "instance": "data:9187"}, "postgres"),
        ({"cluster": "machines", "job": "prober", "instance": "http://edge/cart"}, "lb"),
        ({"cluster": "machines", "instance": "data:6379"}, "redis"),
        ({"cluster": "compose", "job": "my-application"}, "web"),
        ({"cluster": "kubernetes", "namespace": "shop", "service": "storefront"}, "web"),
        (
            {
                "cluster": "kubernetes",
                "namespace": "shop",
                "persistentvolumeclaim": "data-postgres-0",
                "node": "n1",
            },
            "postgres",
        ),
    ],
)
def test_an_alert_is_about_the_same_entity(connector, batch, labels, entity):
    assert connector.scope(labels)["service"] == entity


def test_containers_run_on_the_machine_that_node_exporter_names(start):
    history = History()
    history.has("container_memory_working_set_bytes", name="db", job="cadvisor", instance="cadvisor:8080")
    history.has("container_memory_working_set_bytes", name="far", job="cadvisor", instance="vm7:8080")
    for metric, samples in (("node_uname_info", None), ("node_netstat_Tcp_RetransSegs", counter(1))):
        history.has(metric, samples, job="node", instance="node-exporter:9100", nodename="3f2a")

    placement = source(start(servers.prometheus, history=history)).fetch(END, END, 15).context.placement

    assert {(each.entity, each.node) for each in placement} == {("db", "3f2a"), ("far", "vm7")}
