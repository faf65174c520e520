"""One thing is one entity, whatever a proxy, an alert or an exporter calls it; and each node has its zone."""

import pytest

from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from rca_agent import analyze
from rca_agent.report.sentences import limits
from rca_agent.targets import with_series
from rca_agent.window.series import describe
from tests.prometheus.tools import END, History, gauge, last_values, source, stepped

KSM = {"job": "kube-state-metrics", "instance": "ksm:8080", "namespace": "shop", "endpoint": "http"}
WEB = "web-7d9f8b6c5-x2k4p"
STRETCH = END - 39 * 15, END, 15
TARGET_DOWN = "100 * count by (job) (up == 0) / count by (job) (up) > 10"


def scraped(history, job, host, failure=None, **labels):
    """From row 30 on, its scrapes fail after `failure` seconds. Gives the labels of the target."""
    target = {"job": job, "instance": f"{host}:9000", **labels}
    history.has("up", stepped(1, int(failure is None)), **target)
    history.has("scrape_duration_seconds", stepped(0.05, failure or 0.05), **target)
    return target


@pytest.fixture(scope="module")
def server(backfilled):
    history = History()
    for pod in (WEB, "db-0", "report-29541234-x2k4p"):
        history.has("container_memory_working_set_bytes", namespace="shop", pod=pod, container="a", node="n1")
    history.has(
        "kube_pod_spec_volumes_persistentvolumeclaims_info", **KSM, pod="db-0", persistentvolumeclaim="rows"
    )
    history.has(
        "kube_horizontalpodautoscaler_info", **KSM, horizontalpodautoscaler="a", scaletargetref_name="web"
    )
    history.has("kube_job_owner", **KSM, job_name="by-hand", owner_name="report")
    for name, ready in (("front-b4n9q", "false"), ("front-x7k2p", "true")):
        history.has("kube_endpointslice_info", **KSM, endpointslice=name)
        history.has(
            "kube_endpointslice_endpoints", **KSM, endpointslice=name, targetref_name=WEB, ready=ready
        )
    history.has("process_open_fds", job="blog")
    history.has("namedprocess_namegroup_num_procs", job="process", instance="box:9256", groupname="cron")
    history.has("namedprocess_scrape_errors", job="process", instance="box:9256")
    for backend in ("blog@file", "shop-web-8080@kubernetes", "shop-front-main@kubernetes", "unseen@docker"):
        history.has("traefik_service_requests_total", job="traefik", service=backend, code="200")

    for job, failure in (("carts-exporter", 0.002), ("sessions", 0.002), ("baskets", 10)):
        history.has("redis_up", stepped(1, None), **scraped(history, job, job, failure))
    scraped(history, "mail", "mail", 0.002)
    scraped(history, "kube-state-metrics", "ksm", 10)
    for job, host, failure in (
        ("node", "n2", 0.002),
        ("node-exporter", "n3", 10),
        ("node-exporter", "n4", None),
    ):
        target = scraped(history, job, host, failure, zone="target")
        for metric in ("node_memory_MemTotal_bytes", "node_uname_info"):
            history.has(metric, stepped(1, None if failure else 1), **target, nodename=host)

    history.has("kube_node_labels", **KSM, node="n1", label_topology_kubernetes_io_zone="label")
    history.has("kube_node_labels", **KSM, node="n2", zone="of-the-scraped-pod")
    for node, provider in (
        ("n1", "aws:///a/i-1"),
        ("n3", "gce://project/europe-west1-b/n3"),
        ("gone", "aws:///a/i"),
    ):
        history.has("kube_node_info", **KSM, node=node, provider_id=provider)
    return backfilled(history)


@pytest.fixture(scope="module")
def fetched(server):
    connector = source(server)
    return connector, connector.fetch(*STRETCH)


def owner(connector, labels, rule):
    found = connector.alerting_series({"alertname": "A", **labels}, rule, *STRETCH)
    [series] = describe(found.frame.columns, found.context.series)
    return series.entity.rpartition("/")[2]


@pytest.mark.parametrize(
    ("labels", "service"),
    [
        ({**KSM, "horizontalpodautoscaler": "a"}, "web"),
        ({**KSM, "horizontalpodautoscaler": "keda-hpa-db"}, "db"),
        ({**KSM, "job_name": "by-hand"}, "report"),
        ({**KSM, "job_name": "report-29541299"}, "report"),
        ({**KSM, "cronjob": "report"}, "report"),
        ({**KSM, "persistentvolumeclaim": "rows"}, "db"),
        ({**KSM, "endpoint": "front"}, "web"),
        ({**KSM, "service": "front"}, "web"),
        ({**KSM, "endpoint": "web-cache"}, None),
        ({"job": "blog", "job_name": "report"}, "blog"),
        ({"job": "process", "instance": "box:9256", "groupname": "cron"}, "cron"),
    ],
)
def test_an_alert_about_an_object_is_its_workloads(fetched, labels, service):
    assert fetched[0].scope(labels).get("service") == service


@pytest.mark.parametrize(
    ("backend", "entity"),
    [
        ("blog@file", "blog"),
        ("shop-web-8080@kubernetes", "web"),
        ("shop-front-main@kubernetes", "web"),
        ("unseen@docker", "unseen"),
    ],
)
def test_traefiks_name_for_a_service_is_that_service(fetched, backend, entity):
    connector, batch = fetched
    rule = "sum by (service) (rate(traefik_service_requests_total[1m])) > 0.5"

    assert owner(connector, {"service": backend}, rule) == entity
    assert entity in {callee.rpartition("/")[2] for _, callee in batch.context.calls}


@pytest.mark.parametrize("rule", ["up == 0", TARGET_DOWN])
@pytest.mark.parametrize(
    ("job", "entity"),
    [
        ("carts-exporter", "carts-exporter"),
        ("sessions", "sessions-exporter"),
        ("baskets", "baskets"),
        ("mail", "mail"),
        ("node", "node-exporter"),
        ("node-exporter", "n3"),
        ("kube-state-metrics", "kube-state-metrics"),
    ],
)
def test_an_exporter_that_refuses_is_down_itself_and_one_that_hangs_is_held_up(fetched, job, entity, rule):
    target = {"instance": "n3:9000"} if (job, rule) == ("node-exporter", "up == 0") else {}

    assert owner(fetched[0], {"job": job, **target}, rule) == entity


def test_one_ready_slice_is_enough_for_a_service(fetched):
    assert last_values(fetched[1])['has_endpoints{endpoints="front",namespace="shop",service="web"}'] == 1


def test_nothing_is_known_of_what_a_stopped_exporter_reported_on(fetched):
    batch = fetched[1]
    ups = {
        batch.context.series[name].entity: value
        for name, value in last_values(batch).items()
        if name[:3] == "up{"
    }

    assert ups == {"baskets": 0, "mail": 0, "n3": 0, "n4": 1}


def test_the_answer_names_the_exporter_that_stopped(backfilled):
    history = History()
    target = scraped(history, "redis-exporter", "redis", 0.002)
    history.has("redis_up", stepped(1, None), **target)
    history.has("redis_connected_clients", gauge(lambda row: 5 + row % 3 if row < 30 else None), **target)
    history.has("process_open_fds", **scraped(history, "web", "web"))
    connector = source(backfilled(history))
    batch = connector.fetch(*STRETCH)
    found = connector.alerting_series({"alertname": "A", **target}, "up == 0", *STRETCH)

    both = with_series(batch, found)
    report = analyze(both.frame, found.frame.columns[0], context=both.context, topology=[("web", "redis")])

    assert report.causes[0].entity == "redis-exporter"
    assert any("what redis-exporter reports on" in sentence for sentence in limits(report))


def test_a_zone_comes_from_the_surest_source_and_is_spelled_as_the_node(server, fetched):
    zones = {"n1": "label", "n2": "target", "n3": "europe-west1-b", "n4": "target"}
    assert fetched[1].context.zones == zones

    both = connect([PrometheusSettings(url=server.url, cluster=name) for name in "ab"])
    context = both.fetch(*STRETCH).context
    assert {context.zones[place.node] for place in context.placement if place.pod == WEB} == {"label"}
    assert len(context.zones) == 2 * len(zones)


def test_stores_are_known_and_tell_who_connects_to_them(backfilled):
    history, database = History(), {"job": "postgres", "instance": "db:9187"}
    for job in ("orders", "billing", "api", "mail", "edge-cache", "audit-db"):
        history.has("process_open_fds", job=job)
    history.has("pg_up", **database)
    for user, application in (("orders_user", "psql"), ("postgres", "BillingService"), ("api", "audit-db")):
        history.has("pg_stat_activity_count", **database, usename=user, application_name=application)
    history.has("redis_up", job="sessions")
    history.has("redis_up", job="with-sidecar", pod="web-0")
    history.has("http_requests_total", job="web", pod="web-0")

    context = source(backfilled(history)).fetch(*STRETCH).context

    assert context.stores == ("audit-db", "postgres", "sessions")
    assert context.calls == (("billing", "postgres"), ("orders", "postgres"))
