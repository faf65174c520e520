"""Merges and splits, with answers that the test dictates: the ranker does not err on demand."""

import json

import pytest

from rca_agent.daemon.answers.analyzer import Analyzer
from tests.daemon.shop import dictate, tell_the_truth


@pytest.fixture
def says(night, monkeypatch):
    return dictate(monkeypatch, night.zero - 30)


def page(night, *services):
    return [night.fire("HighLatency", service) for service in services]


def leads_to(night, *ids):
    return [night.rig.client().get(f"/api/v1/incidents/{id}").json()["id"] for id in ids]


def test_ids_and_links_follow_their_alerts_through_a_merge_and_a_split(night, says):
    says |= {"web": "db", "checkout": "db"}
    assert page(night, "web", "checkout") == ["1", "2"]
    link = night.store.incident("1").alerts[1].fingerprint
    assert (leads_to(night, 1, 2), night.store.incident_of(link)) == (["1", "1"], "1")
    says["checkout"] = "payments"
    night.until(120)
    assert (leads_to(night, 1, 2), night.store.incident_of(link)) == (["1", "2"], "2")
    says["checkout"] = "db"
    night.until(300)
    assert leads_to(night, 1, 2) == ["1", "1"]
    assert night.store.incident("2", revision=2).report.top_cause.entity == "payments"
    assert night.told() == [("answered", "db"), ("answered", "payments"), ("merged", "db")]
    assert night.messages()[-1]["text"].startswith("Incident 2 is part of incident 1, was payments: db is")


def test_an_incident_stays_with_its_cause_when_its_first_alert_leaves(night, says):
    says |= {"web": "db", "catalog": "db"}
    page(night, "web", "catalog")
    says["web"] = "auth"
    assert night.until(300).causes() == ["db", "auth"]
    assert night.told() == [("answered", "db"), ("answered", "auth")]


def test_alerts_that_all_change_their_answer_make_one_correction(night, says):
    says |= dict.fromkeys(("web", "checkout", "catalog"), "db")
    page(night, *says)
    says |= dict.fromkeys(says, "auth")
    assert night.until(300).causes() == ["auth"]
    assert night.told() == [("answered", "db"), ("revised", "auth")]


@pytest.mark.parametrize("order", [("catalog", "db"), ("db", "catalog")])
def test_an_answer_that_blames_the_others_victim_gives_way(night, says, order):
    says |= {"catalog": "catalog web", "db": "db catalog web"}
    page(night, *order)
    incident = night.until(300).store.incident("1")
    assert night.causes() == ["db"] and [one.cause for one in incident.alerts] == ["db", "db"]
    assert night.told()[-1][1] == "db" and len(night.told()) == 1 + order.index("db")


def test_an_answer_that_reaches_the_others_alert_but_not_its_cause_merges_nothing(night, says):
    says |= {"catalog": "db catalog", "web": "payments web catalog"}
    page(night, "catalog", "web")
    assert night.until(300).causes() == ["db", "payments"]


def test_an_alert_without_an_answer_joins_the_outage_that_explains_it(night, says):
    says |= {"db": "", "auth": "", "web": "db"}
    page(night, "db", "auth", "web")
    assert sorted((one.alert_count, one.alerts[0].cause) for one in night.until(300).store.incidents()) == [
        (1, None),
        (2, "db"),
    ]
    assert night.told() == [("answered", "db"), ("answered", None)]


@pytest.mark.parametrize(("confirmed", "ids"), [("2", ["2", "2"]), ("12", ["1", "2"])])
def test_a_confirmed_incident_is_not_merged_away(night, says, confirmed, ids):
    says |= {"web": "db", "checkout": "payments"}
    page(night, "web", "checkout")
    for id in confirmed:
        night.rig.service.confirm(id, "db")
    says["checkout"] = "db"
    assert leads_to(night.until(300), 1, 2) == ids
    assert night.store.incident("2").confirmed_cause == "db"


def test_a_confirmed_cause_stays_with_the_alerts_that_turn_out_to_have_it(night, says):
    says |= {"web": "db", "catalog": "db"}
    page(night, "web", "catalog")
    night.store.confirm("1", "auth")
    says["web"] = "auth"
    assert night.until(300).causes() == ["auth", "db"]
    assert [one.confirmed_cause for one in night.store.incidents()[::-1]] == ["auth", None]


def test_a_merged_id_is_deleted_with_its_incident(night, says):
    says |= {"web": "db", "checkout": "db"}
    page(night.restart(retention={"age": "1h"}), "web", "checkout")
    for service in says:
        night.resolve("HighLatency", service)
    night.until(4000).rig.service.tidy()
    with night.store.database.read() as db:
        tables = ("incidents", "copies", "answers", "alerts", "reports", "revisions", "inputs")
        assert [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables] == [0] * 7


def test_a_message_that_a_crash_cut_off_is_queued_after_the_restart(night, says, monkeypatch):
    says["web"] = "db"
    monkeypatch.setattr(night.rig.service, "notify", lambda: False)
    page(night, "web")
    assert night.told() == []
    assert night.restart().until(15).told() == [("answered", "db")]


def test_a_message_that_cannot_be_written_holds_up_no_other(night, says, monkeypatch):
    says |= {"web": "db", "auth": "auth"}
    notifier = night.rig.service.notifier
    notify = notifier.notify
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(
            notifier, "notify", lambda one, *rest: notify(one, *rest) if one.id != "1" else 1 / 0
        )
        page(night, "web", "auth")
        assert night.told() == [("answered", "auth")]
        assert any(problem.startswith("notify:") for problem in night.rig.service.problems())
    assert night.until(15).told() == [("answered", "auth"), ("answered", "db")]


def test_a_channel_whose_alerts_have_left_does_not_hear_the_cause_of_the_others(night, says):
    hook = {"url": "http://127.0.0.1:9/"}  # never sent
    routes = [{"receiver": "default", "matchers": ["service=auth"]}, {"receiver": "nobody"}]
    night.rig.start(notifications={"webhook": hook, "routes": routes, "receivers": [{"name": "nobody"}]})
    says |= {"web": "", "auth": ""}
    page(night, "web", "auth")
    night.until(60)
    says |= {"web": "db", "auth": "auth"}
    night.until(200).resolve("HighLatency", "web")
    assert night.until(400).told() == [("answered", None), ("moved", None), ("answered", "auth")]
    assert '"db"' not in json.dumps(night.messages())


@pytest.mark.parametrize("channel", ["webhook", "slack"])
def test_a_channel_whose_alert_has_left_and_fires_does_not_hear_that_the_others_resolved(
    night, says, channel
):
    hook = {"url": "http://127.0.0.1:9/"}  # never sent
    routes = [{"receiver": "default", "matchers": ["service=auth"]}, {"receiver": "nobody"}]
    night.rig.start(notifications={channel: hook, "routes": routes, "receivers": [{"name": "nobody"}]})
    says |= {"web": "db", "auth": "db"}
    page(night, "web", "auth")
    night.until(15).resolve("HighLatency", "web")
    says["auth"] = "auth"
    _, moved, _ = night.until(400).messages()
    assert moved["text"] == "Incident 1 no longer has alerts that are routed here."
    assert "Resolved" not in json.dumps(moved)


def test_an_answer_without_a_cause_takes_none_away(night, says):
    says["web"] = "db"
    page(night, "web")
    says["web"] = ""
    assert night.until(300).told() == [("answered", "db")]


def test_a_cause_that_has_ended_while_its_alert_fires_gives_way_to_the_next_alerts(night, monkeypatch):
    tell_the_truth(monkeypatch, night.shop)
    night.fault("catalog", "cpu", -30, -15)
    night.fault("db", "memory", 5)
    night.fire("HighLatency", "web")
    night.until(15).fire("HighLatency", "catalog")
    assert night.causes() == ["db"]
    assert night.told() == [("answered", "catalog"), ("revised", "db")]


def test_answers_that_turn_with_each_merge_do_not_keep_the_daemon_busy(night, says, monkeypatch):
    says |= {"web": "db", "checkout": "auth"}
    page(night, "web", "checkout")
    says["catalog"] = "db"
    page(night, "catalog")
    dictated, turns = Analyzer.analyze, []

    def contrary(analyzer, question, *more):
        if "catalog" in "".join(filter(None, question.series)):
            [incident] = [one for one in night.store.incidents() if len(one.alerts) > 1]
            says["catalog"] = "auth" if incident.report.top_cause.entity == "db" else "db"
            turns.append(night.rig.clock())
            assert len(turns) < 200
        return dictated(analyzer, question, *more)

    monkeypatch.setattr(Analyzer, "analyze", contrary)
    night.until(120)
    assert 0 < len(turns) < 50
