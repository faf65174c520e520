"""Merges and splits, with answers that the test dictates: the ranker does not err on demand."""

from dataclasses import replace

import pytest

from rca_agent.daemon.answers.analyzer import Analyzer
from rca_agent.daemon.incident import utc
from rca_agent.daemon.outages import Answered, Finding, finding_of, outages
from rca_agent.report.model import Cause, Evidence, Report
from tests.daemon.shop import dictate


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
    assert night.store.incident("2", revision=1).report.top_cause.entity == "payments"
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
    assert night.causes() == ["db"] and [one.cause for one in incident.alerts] == ["db", "catalog"]
    assert night.told()[-1][1] == "db" and len(night.told()) == 1 + order.index("db")
    own = night.rig.client().get("/api/v1/incidents/1", params={"alert": incident.alerts[1].fingerprint})
    assert own.json()["report"]["causes"][0]["entity"] == "catalog"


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


def test_a_merged_id_is_deleted_with_its_incident(night, says):
    says |= {"web": "db", "checkout": "db"}
    page(night.restart(retention={"age": "1h"}), "web", "checkout")
    for service in says:
        night.resolve("HighLatency", service)
    night.until(4000).rig.service.tidy()
    with night.store.database.read() as db:
        tables = ("incidents", "inquiries", "alerts", "reports", "revisions", "inputs")
        assert [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables] == [0] * 6


def test_a_message_that_a_crash_cut_off_is_queued_after_the_restart(night, says, monkeypatch):
    says["web"] = "db"
    monkeypatch.setattr(night.rig.service, "tell", lambda: False)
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


def test_a_service_that_was_down_and_then_fails_requests_has_two_outages():
    def spell(start, *moves):
        onset = utc(start - 10)
        moved = [Evidence(kind, "pay", kind, how, 1, 2, "ratio", 9, onset) for kind, how in moves]
        report = Report("cause_found", utc(start), None, onset, [Cause("pay", "errors", 0.9, [], moved)])
        finding = finding_of(report, (), slack=20)
        return Answered(start, start, "", ("HighErrors", ""), "shop", start, start + 50, finding)

    killed, errors = spell(100, ("errors", "rose"), ("alive", "fell")), spell(400, ("errors", "rose"))
    assert len(outages([killed, errors], within=600)) == 2


@pytest.mark.parametrize(
    ("second", "incidents"),
    [
        ({}, 1),
        ({"signs": {"latency rose", "cpu rose"}}, 1),
        ({"signs": {"latency rose", "errors rose"}, "failure": "errors"}, 2),
        ({"replicas": {"shop-2"}}, 2),
    ],
)
def test_a_second_spell_of_one_cause_is_a_flap_only_if_it_is_the_same_trouble(second, incidents):
    def spell(start, **looks):
        finding = Finding("shop", start - 10, **{"signs": {"latency rose"}} | looks)
        return Answered(start, start, "", ("HighLatency", ""), "shop", start, start + 50, finding)

    assert len(outages([spell(100), spell(220, **second)], within=600)) == incidents


@pytest.mark.parametrize(("moved", "causes"), [(-1200, ["db", None]), (None, ["db", None]), (-30, ["db"])])
def test_an_outage_absorbs_no_alert_whose_series_did_not_follow_it(night, says, monkeypatch, moved, causes):
    says |= {"web": "db", "auth": "db"}
    page(night, "web")
    dictated = Analyzer.analyze

    def doubtful(*given):
        report = dictated(*given)
        if "auth" not in report.target:
            return report
        [cause] = report.causes
        own = replace(cause.evidence[0], series=report.target, entity="auth")
        return replace(
            report,
            causes=[replace(cause, confidence=0.7)],
            observed=[replace(own, onset=utc(night.zero + moved))] if moved else [],
            target_change="clear" if moved else "faint",
        )

    monkeypatch.setattr(Analyzer, "analyze", doubtful)
    page(night, "auth")
    assert night.until(120).causes() == causes
