"""One entity per workload, and one per machine."""

import numpy as np
import pytest

from connectors.names import format_series, parse_series
from connectors.pods import workload_of
from connectors.prometheus import connector
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from tests.prometheus.tools import END, gauge, source


@pytest.mark.parametrize(
    ("pod", "workload"),
    [
        ("front-end-7d9f8b6c5-x2k4p", "front-end"),
        ("api-5f3a9c0e1d-ab1de", "api"),
        ("backup-29012345-x2k4p", "backup"),
        ("log-shipper-x2k4p", "log-shipper"),
        ("orders-database-x2k4p", "orders-database"),
        ("carts-db-12", "carts-db"),
        ("payment-gateway-proxy", "payment-gateway-proxy"),
    ],
)
def test_a_workload_is_guessed_from_a_pods_name(pod, workload):
    assert workload_of(pod) == workload


@pytest.fixture(scope="module")
def server(start):
    history = {}

    def has(metric, **labels):
        history[format_series(metric, labels)] = gauge(1)

    def runs(pod, kind="", owner="", namespace="shop", **labels):
        has("container_memory_working_set_bytes", namespace=namespace, pod=pod, container="app", **labels)
        for copy in ("a", "b") if kind else ():  # two copies of kube-state-metrics, without honor_labels
            exporter = {"namespace": "monitoring", "pod": f"ksm-{copy}", "exported_namespace": namespace}
            has("kube_pod_owner", **exporter, exported_pod=pod, owner_kind=kind, owner_name=owner)

    runs("canary", "ReplicaSet", "odd")
    has("kube_replicaset_owner", namespace="shop", replicaset="odd", owner_name="search")
    runs("nightly-1", "Job", "nightly-x")
    has("kube_job_owner", namespace="shop", job_name="nightly-x", owner_name="backup")
    runs("etcd-n1", "Node", "n1")
    runs("agent-abcde", "DaemonSet", "agent")
    runs("carts-0")
    runs("carts-0", namespace="staging")
    runs("carts-0", cluster="eu")
    has("process_open_fds", namespace="shop", pod="canary", service="search-svc", job="x")
    has("traces_service_graph_request_total", client="agent", server="search-svc")
    has("traces_service_graph_request_total", client="agent", server="carts")
    has("kube_pod_info", namespace="shop", pod="canary", node="n1.internal", host_ip="10.0.0.1")
    for instance, nodename in (("10.0.0.1:9100", "n1"), ("a:9100", "localhost"), ("b:9100", "localhost")):
        has("node_uname_info", instance=instance, nodename=nodename)
        has("node_nf_conntrack_entries", instance=instance)
        has("node_nf_conntrack_entries_limit", instance=instance)
    has("kube_pod_info", namespace="shop", pod="idle", node="n2", host_ip="10.0.0.2")
    has("node_nf_conntrack_entries", instance="10.0.0.2:9100")
    has("node_nf_conntrack_entries_limit", instance="10.0.0.2:9100")
    for replica in "ab":
        has("pg_locks_count", job="pg", prometheus_replica=replica)
    return start(servers.prometheus, history=history)


@pytest.fixture(scope="module")
def batch(server):
    return source(server).fetch(END, END, 15)


def labels_of(batch, metric):
    return [parse_series(name)[1] for name in batch.frame if name.startswith(metric)]


def test_pods_belong_to_their_owners_and_equal_names_stay_apart(batch):
    found = [(each.get("cluster"), each["namespace"], each["service"]) for each in labels_of(batch, "memory")]

    assert set(found) == {
        *((None, "shop", name) for name in ("search", "backup", "etcd", "agent", "carts")),
        (None, "staging", "carts"),
        ("eu", "shop", "carts"),
    }


def test_other_exporters_names_for_a_workload_lead_to_it(batch):
    assert [each["service"] for each in labels_of(batch, "open_fds")] == ["search"]
    assert ("shop/agent", "shop/search") in batch.context.calls


def test_a_callee_of_an_ambiguous_name_is_the_callers_neighbour(batch):
    assert ("shop/agent", "shop/carts") in batch.context.calls


def test_replicas_of_prometheus_do_not_count_twice(batch):
    assert batch.frame['locks{service="pg"}'].tolist() == [1]


def test_dead_pods_are_forgotten_and_living_ones_keep_their_names(start, monkeypatch):
    monkeypatch.setattr(connector, "_SPARE_ENTRIES", 5)
    history = {}
    for turn in range(12):
        samples = gauge(1, rows=2, end=END - 400 * (11 - turn))
        for pod in (f'namespace="shop",pod="odd{turn}x{n}"' for n in range(5)):
            history[f"process_open_fds{{{pod}}}"] = samples
            history[f'kube_pod_owner{{{pod},owner_kind="DaemonSet",owner_name="agent"}}'] = samples
    reader = connector.Prometheus(PrometheusSettings(url=start(servers.prometheus, history=history).url))

    for moment in range(END - 400 * 11, END + 1, 400):
        batch = reader.fetch(moment, moment, 20)
        assert [each["service"] for each in labels_of(batch, "open_fds")] == ["agent"] * 5
        assert len(reader._builder.directory.owners) <= 20


def test_machines_have_kubernetes_names_and_stay_apart(batch):
    assert {each["node"] for each in labels_of(batch, "conntrack")} == {
        "n1.internal",
        "n2",
        "a:9100",
        "b:9100",
    }
    assert [(each.entity, each.node) for each in batch.context.placement] == [("shop/search", "n1.internal")]


def test_a_restored_connector_knows_the_owners_without_asking(server, monkeypatch):
    first, restored = (connect([PrometheusSettings(url=server.url)], lambda: END + 10) for _ in range(2))
    whole = first.fetch(np.int64(END), np.int64(END), 15)
    monkeypatch.delattr(connector, "read_ownership")

    assert restored.restore(first.snapshot(whole.context), whole.context)
    assert restored.fetch(END, END, 15).context == whole.context
    assert restored.scope({"namespace": "shop", "pod": "canary"})["service"] == "search"
