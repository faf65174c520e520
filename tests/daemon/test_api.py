"""What people and pipelines tell the daemon, and how they find an incident again."""

import pytest
from typer.testing import CliRunner

from benchmarks.daemon_rig import alert
from rca_agent.cli import app
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import utc
from rca_agent.daemon.interfaces.client import Client


@pytest.mark.parametrize("spell", [float, int, lambda time: utc(time).isoformat()])
def test_a_change_outlives_a_restart_and_reaches_the_answer(night, spell):
    night.fault("db", "cpu", 60)
    change = {"entity": "shop/db", "kind": "deploy", "detail": "v2", "time": spell(night.zero + 30)}
    for _ in range(2):
        assert night.until(120).rig.client().post("/api/v1/changes", json=change).status_code == 200
    night.restart().fire("HighLatency", "web")
    (told,) = night.store.incident("1").report.top_cause.changes
    assert (told.time, told.kind, told.detail) == (night.zero + 30, "deploy", "v2")
    assert len(night.rig.client().get("/api/v1/changes").json()["changes"]) == 1


def test_a_change_without_a_time_happened_now_and_goes_with_the_retention(rig):
    stored = rig.client().post("/api/v1/changes", json={"entity": "db", "kind": "flag"}).json()
    assert stored == {"time": "2027-01-15T08:00:00Z", "entity": "db", "kind": "flag", "detail": ""}
    rig.clock.now += 91 * 86_400
    rig.service.tidy()
    assert rig.store.changes.newest(1) == []


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"entity": " "}, "entity and kind"),
        ({"kind": "a\nb"}, "one line"),
        ({"detail": "x" * 3000}, "detail"),
        ({"time": 1.9e9}, "in the future"),
        ({"time": 1.8e12}, "time"),
        ({"time": "0001-01-01T00:00:00Z"}, "before 1970"),
        ({"time": "yesterday"}, "time"),
        ({"service": "db"}, "unknown field"),
    ],
)
def test_a_wrong_change_is_refused(rig, wrong, says):
    answer = rig.client().post("/api/v1/changes", json={"entity": "db", "kind": "deploy", **wrong})
    assert answer.status_code == 400 and says in answer.json()["error"]
    assert rig.store.changes.newest(1) == []


def test_nobody_overwrites_anothers_answer_unseen(night):
    night.fire("HighLatency", "web")

    def answer(**body):
        reply = night.rig.client().post("/api/v1/incidents/1/feedback", json=body)
        return reply.status_code, night.store.incident("1").confirmed_cause, reply.json().get("replaced")

    assert answer(cause="Payments", seen=None) == (200, "payments", None)
    assert answer(cause="db", seen=None) == answer(cause=None, seen="auth") == (409, "payments", None)
    assert answer(cause="PAYMENTS", seen=None) == (200, "payments", None)
    assert answer(cause="db", seen="payments") == (200, "db", "payments")
    assert answer(cause="The Vendor") == (200, "The Vendor", "db")


@pytest.mark.parametrize(
    ("typed", "stored", "matches", "says"),
    [
        ("Payments", "payments", None, None),
        ("paymnets", "paymnets", ["payments"], "is called paymnets. Did you mean payments?"),
        ("shpo/paymnets", "shpo/paymnets", ["payments"], "Did you mean payments?"),
        ("payments-7d9f8b6c5d-x2k4p", "payments-7d9f8b6c5d-x2k4p", ["payments"], "Did you mean payments?"),
        ("The Vendor", "The Vendor", [], "is called The Vendor. That is fine for something outside"),
    ],
)
def test_a_cause_without_metrics_is_recorded_with_a_hint(night, monkeypatch, typed, stored, matches, says):
    night.fire("HighLatency", "web")
    client = night.rig.client()
    assert (
        client.post("/api/v1/incidents/1/feedback", json={"cause": typed}).json()["close_matches"] == matches
    )

    def request(_, method, path, **sent):
        return client.request(method, f"/api/v1/{path}", **sent).content

    monkeypatch.setattr(Client, "_request", request)
    result = CliRunner().invoke(app, ["incidents", "1", "--confirm", typed], catch_exceptions=False)
    assert (result.exit_code, night.store.incident("1").confirmed_cause) == (0, stored)
    assert result.stdout.startswith(f"Cause: {stored} (confirmed)")
    assert says in result.stderr if says else not result.stderr


def test_the_search_finds_what_the_list_shows(night):
    night.fault("db", "cpu", 60)
    night.until(120).fire("HighLatency", "web")
    quota = alert(night.rig.clock.now, night.rig.clock.now, "Quota", namespace="shop-eu", team="Öl und Gas")
    night.rig.send({**quota, "annotations": {"summary": "Nearly full"}})
    night.rig.work()
    night.rig.service.confirm("2", "Vendor")
    night.rig.send(*(alert(night.rig.clock.now + 60, None, "Backup", disk=disk) for disk in "ab"))
    for text, ids in {
        "Analysing… Backup and 1 more": "3",
        "DB cpu rose": "1",
        "99% sure": "1",
        "highlatency open": "1",
        "#2": "2",
        "confirmed vendor resolved": "2",
        "nearly full": "2",
        "Jan 15, 08:02": "321",
        "namespace=shop": "21",
        'namespace="shop"': "1",
        '{alertname="Quota", team = "öl und gas"}': "2",
        'namespace="sho"': "",
        "db quota": "",
        "%": "1",
    }.items():
        assert "".join(one.id for one in night.store.incidents(text=text)) == ids, text
        assert night.store.count(text=text) == len(ids)


def test_the_list_is_counted_and_paged_both_ways(rig):
    rig.send(*(alert(rig.clock.now, None, f"Rule{number}") for number in range(5)))

    def page(**query):
        found = rig.client().get("/api/v1/incidents", params={"limit": 2, **query}).json()
        return (
            "".join(one["id"] for one in found["incidents"]),
            found["previous"],
            found["next"],
            found["total"],
        )

    assert page() == page(after="3") == ("54", None, "4", 5)
    assert page(before="4") == page(after="1") == ("32", "3", "2", 5)
    assert page(before="2") == ("1", "1", None, 5)


def test_an_answer_without_an_alert_has_an_address(night):
    night.fault("db", "cpu", 60)
    id = night.until(120).rig.service.ask("web latency")
    assert night.restart().store.analyses.get(id).top_cause.entity == "db"
    with pytest.raises(NotFound):
        night.store.analyses.get("nonsense")


def test_a_declared_topology_is_used_and_reloaded(night, tmp_path):
    file, service = tmp_path / "calls.csv", night.map(False).rig.service
    night.fault("db", "cpu", 60)
    for calls in (["web,catalog", "catalog,db"], ["web,catalog"]):
        file.write_text("\n".join(["caller,callee", *calls]))
        service.reload(lambda: night.rig.config(topology={"files": [file]}))
        assert (
            night.until(120).rig.service.analyze().graph.known_edges
            == len(service.context().calls)
            == len(calls)
        )
