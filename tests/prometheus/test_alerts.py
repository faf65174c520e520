"""From an alert to its series and its subject."""

import json
import time
from urllib.parse import quote_plus

import pytest

from connectors.prometheus import promql
from connectors.prometheus.alerts.rules import expression_of
from connectors.prometheus.api.client import Client
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from lab.process import wait_for
from tests.prometheus.tools import END, counter, gauge, last_values, source

WEB, API = 'namespace="shop",pod="web-7d9f8b6c5-x2k4p"', 'namespace="shop",pod="api-0"'
HISTORY = {
    f'depth{{{WEB},path="/a.b"}}': gauge(lambda row: row),
    f'depth{{{API},path="/a.b"}}': gauge(2),
    f'depth{{{API},path="q\\"\\\\"}}': gauge(3),
    f"process_open_fds{{{WEB}}}": gauge(5),
    f"process_open_fds{{{API}}}": gauge(900),
    f'info{{{API},team="a"}}': gauge(1),
    'hits_total{job="front"}': counter(2),
    'node_memory_MemAvailable_bytes{job="node",instance="10.0.0.1:9100"}': gauge(1),
    'node_memory_MemTotal_bytes{job="node",instance="10.0.0.1:9100"}': gauge(4),
    'node_uname_info{job="node",instance="10.0.0.1:9100",nodename="n1"}': gauge(1),
}
RULES = [
    {"alert": "Deep", "expr": "max by(pod)(depth) > 1e6", "labels": {"severity": "critical"}},
    {"alert": "Deep", "expr": "10 * max by(pod)(depth) > 100", "labels": {"severity": "warning"}},
    {"alert": "Renamed", "expr": "rate(hits_total[1m]) > 1e6", "labels": {"job": "shop-front"}},
    {"alert": "Always", "expr": "vector(1)"},
]
RULE = 'up{job="a&b"} + 1 > 1'
ON_WEB = {"alertname": "A", "namespace": "shop", "pod": "web-7d9f8b6c5-x2k4p", "path": "/a.b"}


@pytest.fixture(scope="module")
def server(backfilled):
    return backfilled(HISTORY)


@pytest.fixture(scope="module")
def connector(server):
    connector = source(server)
    connector.fetch(END, END, 15)
    return connector


def series(connector, labels, expression):
    batch = connector.alerting_series(labels, expression, END - 39 * 15, END, 15)
    return batch and last_values(batch)


def test_the_series_has_its_points_below_the_threshold_despite_external_labels(connector):
    alert = {**ON_WEB, "cluster": "external", "severity": "page", "odd.label": '"}\\'}

    batch = connector.alerting_series(alert, "depth > 30", END - 39 * 15, END, 15)

    name = 'depth{alertname="A",namespace="shop",pod="web-7d9f8b6c5-x2k4p",service="web"}'
    assert batch.frame[name].tolist() == list(range(40))
    assert (
        batch.context.origins[name].query == 'depth{namespace="shop",path="/a.b",pod="web-7d9f8b6c5-x2k4p"}'
    )


def test_labels_and_strings_stay_text(connector):
    alert = {"pod": "api-0", "namespace": "shop", "path": 'q"\\'}

    assert [*series(connector, alert, r'depth{path!~".*\\.b"} > 1').values()] == [3]


def test_the_owner_comes_from_the_selector_when_the_result_has_no_labels(connector):
    found = series(connector, {"alertname": "A"}, 'sum(rate(hits_total{job="front"}[1m])) > 1')

    assert found == {'hits_per_second{alertname="A",service="front"}': 2}


def test_a_machine_gets_its_name(connector):
    rule = "1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes > 0.5"

    found = series(connector, {"job": "node", "instance": "10.0.0.1:9100"}, rule)

    assert found == {'node_memory_used_ratio{node="n1"}': 0.75}


def test_of_two_conditions_the_one_that_holds(connector):
    assert [*series(connector, ON_WEB, "process_open_fds > 800 or depth > 30").values()] == [39]


@pytest.mark.parametrize(
    ("labels", "expression"),
    [
        ({"namespace": "shop"}, "depth > 1"),
        ({**ON_WEB, "pod": "gone"}, "depth > 1"),
        (ON_WEB, "vector(1)"),
        (ON_WEB, "depth >"),
        (ON_WEB, "depth / on(nothing) depth > 1"),
        (ON_WEB, "(" * 100_000),
        (ON_WEB, "depth" + " + 1" * 390 + " > nothing offset 99999999999999999999y"),
        (ON_WEB, "nothing @ 1e300 > 1"),
        (ON_WEB, "rate(nothing[100000000y]) > 1"),
        (ON_WEB, "nothing" + " + 1" * 390),
        (ON_WEB, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_no_series_rather_than_a_wrong_one(connector, labels, expression):
    assert series(connector, labels, expression) is None


@pytest.mark.parametrize(
    ("labels", "scope"),
    [
        ({"namespace": "shop", "job": "kubelet", "cluster": "external"}, {"namespace": "shop"}),
        ({"service": "api"}, {"namespace": "shop", "service": "api"}),
        ({"instance": "10.0.0.1:9100", "job": "node"}, {"node": "n1"}),
        ({"instance": "10.0.0.1:10250", "job": "kubelet"}, {"node": "n1"}),
        ({"node": "n2", "job": "kube-state-metrics", "instance": "ksm:8080"}, {"node": "n2"}),
        (
            {
                "namespace": "shop",
                "deployment": "web",
                "pod": "ksm-0",
                "service": "ksm",
                "instance": "ksm:8080",
            },
            {"namespace": "shop", "service": "web"},
        ),
        (
            {"namespace": "shop", "pod": "api-0", "service": "kube-state-metrics"},
            {"namespace": "shop", "service": "api", "pod": "api-0"},
        ),
        ({"alertname": "A", "instance": "somewhere:80"}, {}),
    ],
)
def test_scope(connector, labels, scope):
    assert connector.scope(labels) == scope


def test_rules_and_firing_alerts_come_from_the_server(start):
    began = time.time()
    connector = source(start(servers.prometheus, history=HISTORY, rules=RULES))

    wait_for(lambda: len(connector.firing_alerts()) == 2, "the alerts", 20)

    always, deep = connector.firing_alerts()
    assert always.labels == {"alertname": "Always"}
    assert began - 1 <= always.active_since <= time.time()
    assert [*series(connector, deep.labels, None).values()] == [390]
    assert [*series(connector, {**deep.labels, "severity": "critical"}, None).values()] == [39]
    assert [*series(connector, {"alertname": "Renamed", "job": "shop-front"}, RULES[2]["expr"]).values()] == [
        2
    ]


@pytest.mark.parametrize(
    "query",
    [
        "sum by(pod)(depth) / on(pod) process_open_fds",
        "topk(1, depth)",
        "depth / on() group_left sum(process_open_fds)",
        "process_open_fds / scalar(sum(process_open_fds))",
        "sum without(pod)(depth)",
        'label_replace(process_open_fds{pod=~"web.*"}, "pod", "api-0", "", "")',
        "depth and on(namespace) process_open_fds < 10",
        "depth * on(namespace, pod) group_left(team) info",
        "info * on(namespace) group_left(pod) topk(1, process_open_fds)",
        'depth{pod=~"web.*"} or on(namespace) process_open_fds',
        "max_over_time(sum by(pod)(depth offset 1m)[2m:15s])",
    ],
)
def test_narrowing_never_changes_the_series_that_match(server, query):
    client = Client(PrometheusSettings(url=server.url))

    def matching(text):
        answer = client.instant(text, END)
        return sorted((str(s.metric), s.value) for s in answer if s.metric.get("pod", "api-0") == "api-0")

    assert matching(promql.narrow(query, [promql.one_of("pod", ["api-0", ""])])) == matching(query)


def test_the_rule_is_read_from_a_generator_url():
    assert expression_of("http://vm:19090/graph?g0.expr=a+%2B+b+%3E+0.5&g0.tab=1") == "a + b > 0.5"
    assert expression_of("https://grafana.example/alerting/grafana/abc/view?orgId=1") is None
    assert expression_of("") is None


@pytest.mark.parametrize(
    ("address", "parameter"),
    [
        ("http://vm/vmui/#/?g0.expr=", RULE),
        ("http://grafana/explore?orgId=1&left=", json.dumps({"queries": [{"expr": RULE, "refId": "A"}]})),
        ("http://grafana/explore?panes=", json.dumps({"a": {"queries": [{"refId": "A", "expr": RULE}]}})),
    ],
)
def test_the_rule_is_read_from_the_links_that_vmalert_can_write(address, parameter):
    assert expression_of(address + quote_plus(parameter)) == RULE
