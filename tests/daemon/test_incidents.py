"""How alerts become incidents, told as timelines."""

import json
from pathlib import Path

import pytest

from benchmarks.daemon_rig import alert
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.errors import Overloaded

PAYLOADS = Path(__file__).parent / "payloads"


def deliver(rig, number):
    (path,) = PAYLOADS.glob(f"{number:02}-*.json")
    return rig.service.receive(parse_webhook(path.read_bytes(), rig.clock()))


def test_a_real_group_fires_repeats_grows_and_resolves(rig):
    assert deliver(rig, 1).outcomes == {"new": 1}
    first = rig.store.incident("1")
    assert first.alerts[0].expression.endswith('{namespace=~"shop|a+b"}) > 0.5')
    assert first.alerts[0].ends_at is None
    assert deliver(rig, 2).outcomes == {"repeated": 1}
    assert rig.store.incident("1") == first
    assert deliver(rig, 3).outcomes == {"repeated": 1, "new": 2}
    deliver(rig, 4)
    assert rig.store.incident("1").status == "open"
    deliver(rig, 5)
    deliver(rig, 1)  # late, from the other Alertmanager
    (incident,) = rig.store.incidents()
    assert (incident.status, incident.alert_count) == ("resolved", 3)


def test_a_truncated_group_stays_open_until_it_is_told_whole(rig):
    deliver(rig, 6)
    deliver(rig, 7)
    assert rig.store.incident("1").status == "open"
    whole = json.loads((PAYLOADS / "07-truncated-says-resolved-while-firing.json").read_text())
    rig.send(*whole["alerts"], groupKey=whole["groupKey"])
    assert rig.store.incident("1").status == "resolved"


def test_watchdog_opens_nothing_but_proves_the_route(rig):
    assert deliver(rig, 8).outcomes == {"ignored": 1}
    assert rig.store.incidents() == []
    assert rig.service.status().watchdog_at.timestamp() == rig.clock.now


def test_nanoseconds_and_no_generator_url(rig):
    deliver(rig, 9)
    (stored,) = rig.store.incident("1").alerts
    assert (stored.starts_at.isoformat(), stored.expression) == ("2027-01-01T05:08:33.034272+00:00", None)


def test_grafana(rig):
    sent = {
        "status": "firing",
        "labels": {"alertname": "Slow", "grafana_folder": "Shop"},
        "annotations": None,
        "startsAt": "2027-01-01T07:00:00+02:00",
        "generatorURL": "http://grafana/alerting/grafana/abc/view?orgId=1",
        "values": None,
    }
    no_data = {**sent, "labels": {"alertname": "DatasourceNoData"}}
    answer = rig.client().put("/api/v1/alerts", json={"version": "1", "orgId": 1, "alerts": [sent, no_data]})
    assert answer.json() == {"incidents": ["1"], "outcomes": {"new": 1, "ignored": 1}}
    assert rig.store.incident("1").alerts[0].starts_at.hour == 5


def test_the_other_replica_changes_nothing(rig):
    now = rig.clock.now
    rig.send(alert(now, service="s0", prometheus_replica="a"))
    before = rig.store.incidents()
    rig.send(alert(now + 20, service="s0", prometheus_replica="b"))
    assert rig.store.incidents() == before


def test_firing_again_is_a_new_incident_even_if_the_end_was_never_told(rig):
    now = rig.clock.now
    rig.send(alert(now, now + 60))
    assert rig.send(alert(now + 120)) == ["2"]
    rig.send(alert(now + 7200))
    assert [one.status for one in rig.store.incidents()] == ["open", "resolved", "resolved"]


SHOP = {"namespace": "shop"}
KSM = {"job": "kube-state-metrics", "service": "ksm", "pod": "ksm-0", **SHOP}


@pytest.mark.parametrize(
    ("first", "second", "related"),
    [
        ({"service": "a", **SHOP}, {"service": "b", **SHOP}, True),
        ({"service": "a", **SHOP}, {"alertname": "Crash", "pod": "a-5d8f7c9b6d-x2x4z", **SHOP}, True),
        ({"service": "a", **SHOP}, {"alertname": "Quota", **SHOP}, True),
        ({"alertname": "Quota", **SHOP}, {"service": "a", **SHOP}, True),
        ({"service": "s0"}, {"alertname": "Errors", "service": "s1"}, True),  # s0 calls s1
        ({"service": "s2"}, {"alertname": "Hot", "node": "node2"}, True),  # s2 runs there
        ({"service": "a", **SHOP}, {"alertname": "Disk", "service": "b", **SHOP}, False),
        ({"service": "a", **SHOP}, {"service": "a", "namespace": "staging"}, False),
        ({"service": "a", "cluster": "eu"}, {"service": "a", "cluster": "us"}, False),
        ({"deployment": "a", **KSM}, {"alertname": "Stuck", "statefulset": "b", **KSM}, False),
        ({}, {"alertname": "Other"}, False),
    ],
)
def test_related_alerts_share_an_incident(rig, first, second, related):
    rig.work()
    ids = [rig.send(alert(rig.clock.now, **labels)) for labels in (first, second)]
    assert (ids[0] == ids[1]) == related


def test_related_alerts_far_apart_in_time_stay_apart(rig):
    assert rig.send(alert(rig.clock.now - 3600, service="a")) != rig.send(alert(rig.clock.now, service="b"))


def test_the_most_severe_alert_leads(rig):
    now = rig.clock.now
    rig.send(alert(now, service="a", severity="warning"), alert(now + 9, service="b", severity="critical"))
    assert rig.store.incident("1").alerts[0].labels["service"] == "b"


def test_a_silent_incident_expires_and_a_repeat_reopens_it(rig):
    firing = alert(rig.clock.now)
    rig.send(firing)
    for hours, status in ((12, "open"), (2, "expired")):
        rig.clock.now += hours * 3600
        rig.service.tidy()
        assert rig.store.incident("1").status == status
    assert rig.send(firing) == ["1"]
    assert rig.store.incident("1").status == "open"


def test_a_full_queue_refuses_whole_deliveries_but_takes_news_of_known_alerts(rig):
    now = rig.start(incidents={"queue_limit": 1}).clock.now
    rig.send(alert(now, namespace="a"))
    with pytest.raises(Overloaded):
        rig.send(alert(now, namespace="a", service="x"), alert(now, namespace="b"))
    assert [one.alert_count for one in rig.store.incidents()] == [1]
    assert rig.send(alert(now, now + 1, namespace="a")) == ["1"]


def test_an_alert_that_still_fires_long_after_it_was_called_resolved_reopens_its_incident(rig):
    start = rig.clock.now
    rig.send(alert(start, start + 1))
    for after, end, status in (
        (60, None, "resolved"),
        (900, start + 1, "resolved"),
        (0, None, "open"),
        (60, start + 1000, "resolved"),
    ):
        rig.clock.now += after
        assert rig.send(alert(start, end)) == ["1"]
        assert rig.store.incident("1").status == status
