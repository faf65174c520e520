import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.names import format_series, parse_series
from rca_agent.window.series import Entities, describe

POD = 'namespace="shop",pod="cart-5d8f7c9b64-x7k2p"'


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(st.text(), st.text(min_size=1), max_size=3))
def test_any_labels_survive_their_spelling(labels):
    assert parse_series(format_series("metric", labels)) == ("metric", labels)


@pytest.mark.parametrize("name", ["", "cpu", "cpu{", "cpu{a}", "cpu{a=1}", 'cpu{a="1" b="2"}', "}{"])
def test_other_text_is_a_metric_without_labels(name):
    assert parse_series(name) == (name, {})


@pytest.mark.parametrize(
    ("name", "entity", "kind", "machine"),
    [
        ('process_cpu_seconds_total{job="api",instance="10.0.0.1:80"}', "api", "cpu", False),
        ('up{job="api",instance="10.0.0.1:80"}', "api", "alive", False),
        ('node_load1{job="node",instance="db1:9100"}', "db1:9100", "cpu", True),
        ('node_load1{instance="db1",pod="node-exporter-x7k2p",service="node-exporter"}', "db1", "cpu", True),
        (f'container_memory_rss{{{POD},node="n1",service="kps-kubelet"}}', "cart", "memory", False),
        (
            f'kube_pod_container_status_restarts_total{{{POD},app="kube-state-metrics"}}',
            "cart",
            "restarts",
            False,
        ),
        ('process_open_fds{instance="n1:10250",service="kubelet"}', "kubelet", "saturation", False),
        ('container_memory_rss{service="cadvisor",pod="cadvisor-x7k2p"}', "cadvisor", "memory", False),
        ('latency_seconds{client="web",server="cart"}', "cart", "latency", False),
        ('request_duration_seconds_count{service="cart"}', "cart", "traffic", False),
        ('widgets{service="cart"}', "cart", "unknown", False),
    ],
)
def test_whose_series_it_is(name, entity, kind, machine):
    (series,) = describe([name])
    assert (series.entity, series.kind, series.machine) == (entity, kind, machine)
    assert describe([series.shared_name])[0].entity == entity


def test_labels_that_tell_two_series_of_one_pod_apart_are_kept():
    eden, old = describe(f'jvm_memory_used_bytes{{{POD},id="{area}"}}' for area in ("eden", "old"))
    assert eden.shared_name != old.shared_name


@pytest.mark.parametrize("pattern", ["{service}_{metric}", "{metric}_{service}", "{service}.{metric}"])
def test_plain_names(pattern):
    pairs = [
        (service, metric)
        for service in ("front-end", "user_db", "cart")
        for metric in ("cpu", "mem", "latency")
    ]
    names = [pattern.format(service=service, metric=metric) for service, metric in pairs]
    assert [(one.entity, one.metric) for one in describe(names)] == pairs


def test_calls_between_names_that_several_namespaces_have():
    places = [("blue", "web"), ("blue", "cart"), ("green", "web"), ("green", "cart"), ("data", "db")]
    entities = Entities(("", namespace, name) for namespace, name in places)
    assert entities.find_calls("web", "cart") == {("blue/web", "blue/cart"), ("green/web", "green/cart")}
    assert entities.find_calls("blue/web", "cart") == {("blue/web", "blue/cart")}
    assert entities.find_calls("blue/web", "green/cart") == {("blue/web", "green/cart")}
    assert entities.find_calls("cart", "db") == {("blue/cart", "db"), ("green/cart", "db")}
    assert entities.find_calls("blue/web", "elsewhere") == {("blue/web", "elsewhere")}


@pytest.mark.parametrize(
    ("metric", "kind"),
    [
        ("pg_stat_database_blks_hit_per_second", "traffic"),
        ("pg_stat_database_blks_read_per_second", "disk"),
        ("disk_cache_hit_ratio", "unknown"),
        ("memory_limit_hit_total", "memory"),
        ("query_usec", "latency"),
        ("process_virtual_memory_bytes", "kernel"),
        ("process_memory_virtual_bytes", "kernel"),
        ("procstat_memory_vms", "kernel"),
        ("virtual_memory_percent", "memory"),  # psutil's name for the machine's memory
    ],
)
def test_a_kind_is_not_read_from_one_word_alone(metric, kind):
    [series] = describe([f'{metric}{{service="db"}}'])
    assert series.kind == kind
