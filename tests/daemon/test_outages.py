"""One outage is one incident, told as timelines on a small system."""

import pytest

from benchmarks.daemon_rig import alert
from rca_agent.daemon.answers.analyzer import Analyzer
from tests.daemon.shop import tell_the_truth

MAPS = pytest.mark.parametrize("mapped", [True, False], ids=["calls known", "calls unknown"])


@pytest.fixture
def truth(night, monkeypatch):
    """For tests of what the daemon makes of right answers."""
    tell_the_truth(monkeypatch, night.shop)


@MAPS
def test_a_dead_service_is_one_incident_one_message_and_one_at_its_end(night, mapped):
    night.map(mapped).fault("payments", "dead", 60, 400)
    alerts = [("TargetDown", "payments"), ("HighErrors", "checkout"), ("HighErrors", "web"), ("Budget", None)]
    ids = [night.until(60 + 30 * number).fire(*one) for number, one in enumerate(alerts)]
    night.until(420)
    (incident,) = night.store.incidents()
    assert (night.causes(), incident.alert_count) == (["payments"], 4)
    assert [one.cause for one in incident.alerts] == ["payments"] * 4
    assert len(set(ids)) == 4 and {night.store.incident(id).id for id in ids} == {incident.id}
    assert night.told() == [("answered", "payments")]
    for one in alerts:
        night.resolve(*one)
    night.until(2000)
    assert night.told() == [("answered", "payments"), ("resolved", "payments")]
    assert night.messages()[1]["text"].startswith(
        "Resolved at 2027-01-15 08:07:00 UTC. The answer was payments"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("payments", "cpu", "HighLatency", "checkout"), ("db", "memory", "HighLatency", "catalog")),
        (("payments", "dead", "HighErrors", "web"), ("db", "cpu", "HighLatency", "web")),
        (("db", "cpu", "HighLatency", "web"), ("payments", "dead", "TargetDown", "payments")),
        (("payments", "dead", "HighErrors", "checkout"), ("auth", "cpu", "HighLatency", "auth")),
        (("db", "memory", "HighLatency", "web"), ("auth", "cpu", "HighCpu", "auth")),
    ],
    ids=lambda fault: "-".join(fault),
)
def test_two_faults_a_minute_apart_each_keep_their_answer(night, truth, first, second):
    night.fault(*first[:2], 60)
    night.fault(*second[:2], 120)
    night.until(105).fire(*first[2:])
    night.until(165).fire(*second[2:])
    night.until(1200)
    assert night.causes() == [first[0], second[0]]
    assert {revision.cause for revision in night.store.revisions("1")} == {first[0]}
    assert night.told() == [("answered", first[0]), ("answered", second[0])]


@MAPS
def test_two_faults_at_once_are_two_incidents(night, mapped):
    night.map(mapped).fault("payments", "cpu", 60)
    night.fault("db", "memory", 60)
    night.until(120).fire("HighLatency", "checkout")
    night.fire("HighLatency", "catalog")
    assert night.until(300).causes() == ["payments", "db"]


def test_a_later_fault_that_keeps_the_alert_firing_becomes_its_answer(night, truth):
    night.fault("payments", "cpu", 60, 160)
    night.fault("db", "memory", 240)
    night.until(105).fire("HighLatency", "web")
    assert night.until(1200).told() == [("answered", "payments"), ("revised", "db")]


def test_a_fault_after_the_end_of_the_alert_is_not_its_last_answer(night, truth):
    night.fault("payments", "cpu", 60, 160)
    night.fault("db", "memory", 190)
    night.until(105).fire("HighLatency", "web")
    night.until(180).resolve("HighLatency", "web")
    assert night.until(1200).told() == [("answered", "payments"), ("resolved", "payments")]


def test_the_answer_is_to_all_alerts_together(night, monkeypatch):
    questions, analyze = [], Analyzer.analyze
    monkeypatch.setattr(Analyzer, "analyze", lambda *given: questions.append(given[1]) or analyze(*given))
    night.fault("db", "cpu", 60)
    night.until(120).fire("HighLatency", "web")
    night.until(150).fire("SlowLatency", "catalog")
    web, catalog = (f'latency_seconds{{namespace="shop",service="{one}"}}' for one in ("web", "catalog"))
    assert (questions[-1].target, questions[-1].batch.context.symptoms) == (web, (catalog,))
    assert night.store.incident("1").report.top_cause.explains == [web, catalog]


@pytest.mark.parametrize("ahead", [0, 3600], ids=["right clock", "clock ahead"])
def test_flaps_are_one_incident(night, ahead):
    night.fault("db", "cpu", 60, 600)
    for start in range(120, 600, 60):
        id = night.until(start).fire("HighLatency", "web", start=start + ahead)
        assert night.store.incident(id).id == "1"
        night.until(start + 45).resolve("HighLatency", "web", ahead)
    night.until(2000)
    assert (night.causes(), night.store.incident("1").alert_count) == (["db"], 8)
    assert night.told() == [("answered", "db"), ("resolved", "db")]


def test_no_end_is_told_while_the_same_alert_fires_again_and_cannot_be_analysed(night, truth):
    night.fault("db", "cpu", -60)
    night.fire("HighLatency", "web")
    night.until(100).shop.down = True
    night.until(1000).resolve("HighLatency", "web")
    night.until(1015).fire("HighLatency", "web")
    night.until(1200).shop.down = False
    assert night.until(1400).told() == [("answered", "db"), ("answered", None), ("merged", "db")]
    night.resolve("HighLatency", "web")
    assert night.until(2000).told()[3:] == [("resolved", "db")]


def test_after_an_end_that_was_told_a_relapse_is_told_once(night):
    for start in range(60, 1500, 300):
        night.fault("db", "cpu", start, start + 120)
        night.until(start + 45).fire("HighLatency", "web")
        night.until(start + 120).resolve("HighLatency", "web")
    night.until(3000)
    assert [event for event, _ in night.told()] == ["answered", "resolved", "reopened", "resolved"]
    assert night.store.incident("1").report.onset.timestamp() == night.zero + 1260
    assert night.messages()[2]["text"].startswith("Firing again: db ")
    assert len({message["id"] for message in night.messages()}) == 4


@pytest.mark.parametrize("second", [("payments", "cpu"), ("db", "memory"), ("db", "hung")])
def test_the_same_alert_for_another_fault_is_no_flap(night, second):
    night.fault("db", "cpu", 60, 200)
    night.until(105).fire("HighLatency", "web")
    night.until(210).resolve("HighLatency", "web")
    night.fault(*second, 400)
    night.until(450).fire("HighLatency", "web")
    night.until(600)
    assert night.causes() == ["db", second[0]]
    assert [one.status for one in night.store.incidents()] == ["open", "resolved"]
    assert night.told() == [("answered", "db"), ("resolved", "db"), ("answered", second[0])]
    link = night.store.incident("1").alerts[0].fingerprint
    assert [night.store.incident_of(link, at=night.zero + at) for at in (105, 450, 50)] == ["1", "2", None]


def test_an_alert_from_a_restarted_exporter_inherits_no_cause_that_has_ended(night, truth):
    night.fault("db", "cpu", -60, 60)
    night.fault("payments", "cpu", 900)
    exporter = {"job": "kube-state-metrics", "deployment": "web"}
    night.fire("HighLatency", "web", instance="old", **exporter)
    night.until(120).resolve("HighLatency", "web")
    night.until(1000).fire("HighLatency", "web", instance="new", **exporter)
    assert night.until(1200).told() == [("answered", "db"), ("resolved", "db"), ("answered", "payments")]


def test_another_fault_of_the_same_service_is_told_while_the_first_alert_lingers(night, truth):
    night.fault("db", "cpu", 60, 200)
    night.fault("db", "dead", 400)
    night.until(105).fire("HighLatency", "web")
    night.until(300).until(450).fire("HighErrors", "web")
    assert night.until(600).told() == [("answered", "db")] * 2


def test_a_fault_is_not_taken_for_the_cause_of_an_alert_that_had_ended(night):
    night.fire("HighLatency", "web")
    night.until(60).resolve("HighLatency", "web")
    night.fault("db", "cpu", 400)
    night.until(450).fire("HighLatency", "web")
    assert night.until(600).causes() == [None, "db"]


def test_a_firing_dated_in_the_future_hides_no_real_one(night):
    night.fire("HighLatency", "web", start=3600)
    night.resolve("HighLatency", "web")
    night.fault("db", "cpu", 1000)
    id = night.until(1050).fire("HighLatency", "web")
    incident = night.store.incident(id)
    assert (incident.status, incident.report.top_cause.entity) == ("open", "db")


def test_an_alert_older_than_the_window_is_analysed_around_its_start(night):
    night.fault("db", "cpu", -5 * 3600)
    night.fire("HighLatency", "web", start=-5 * 3600 + 120)
    assert night.until(600).told() == [("answered", "db")]
    assert len(night.store.revisions("1")) == 1


@pytest.mark.parametrize(("age", "held"), [(3 * 86_400, 86_400), (3 * 86_400, 9e9), (2 * 3600, 9e9)])
def test_no_cause_is_later_than_its_alert(night, age, held):
    night.shop.first = night.zero - held
    night.fault("db", "cpu", 60)
    night.until(120).fire("HighLatency", "catalog")
    report = night.store.incident(night.fire("HighLatency", "web", start=-age)).report
    assert (report.verdict, report.causes) == ("cause_unknown", [])
    assert night.until(1200).causes() == ["db", None]


@pytest.mark.parametrize("service", ["web", "auth"], ids=["victim", "bystander"])
def test_a_clock_that_is_behind_makes_no_new_incident_and_hides_none(night, service):
    night.fault("db", "cpu", 60)
    night.until(120).fire("HighLatency", "catalog")
    night.until(135).fire("HighLatency", service, start=-65)
    causes = ["db"] if service == "web" else ["db", None]
    assert night.until(900).causes() == causes == [cause for _, cause in night.told()]


@pytest.mark.parametrize("elsewhere", [False, True], ids=["all quiet", "a fault elsewhere"])
@pytest.mark.parametrize("name", ["HighLatency", "CertificateExpires"], ids=["flat series", "no series"])
def test_a_firing_alert_is_never_told_that_nothing_is_wrong(night, name, elsewhere):
    if elsewhere:
        night.fault("auth", "cpu", 0)
    night.until(100).fire(name, "web")
    assert night.until(300).store.incident("1").report.verdict == "cause_unknown"
    (message,) = night.messages()
    assert message["text"].startswith("The cause is not known")


def test_an_alert_whose_analysis_is_given_up_is_still_told(night, monkeypatch):
    monkeypatch.setattr(Analyzer, "analyze", lambda *_: 1 / 0)
    night.fire("HighLatency", "web")
    (message,) = night.until(2000).messages()
    assert "The analysis failed" in message["text"] and night.store.incident("1").error


@MAPS
@pytest.mark.parametrize(
    "labels",
    [
        {"service": "backup"},
        {"namespace": "billing"},
        {"namespace": "billing", "service": "web"},
        {"service": "auth"},
    ],
)
def test_an_alert_about_something_else_is_not_given_the_outages_cause(night, labels, mapped):
    night.map(mapped).fault("db", "cpu", 60)
    night.until(120).fire("HighLatency", "web")
    id = night.fire("CertificateExpires", **labels)
    assert night.until(300).causes() == ["db", None]
    report = night.store.incident(id).report
    assert report.verdict == "cause_unknown" and "was not found" in report.notes[0]


def test_an_outage_is_not_absorbed_by_an_unrelated_alert(night):
    night.fire("BackupFailed", "backup")
    night.fault("auth", "memory", 15)
    night.fault("db", "cpu", 300)
    id = night.until(360).fire("HighLatency", "web")
    incident = night.until(600).store.incident(id)
    assert (incident.id, incident.alert_count, incident.report.top_cause.entity) == (id, 1, "db")


@pytest.mark.parametrize("lag", [900, 9e9], ids=["source lags", "source empty"])
def test_late_data_is_analysed_after_the_alert_has_resolved(rig, night, lag):
    night.shop.last = night.zero + 1000 - lag
    night.fault("db", "cpu", 800)
    rig.clock.now += 1000
    night.restart().fire("HighLatency", "web", start=880)
    night.resolve("HighLatency", "web")
    night.until(1300).shop.last = 9e99
    assert night.until(1500).causes() == ["db"]
    assert night.told()[-1][1] == "db"


def test_a_storm_shares_analyses_and_hides_no_other_fault(rig, night, monkeypatch):
    calls, analyze = [], Analyzer.analyze
    monkeypatch.setattr(Analyzer, "analyze", lambda *given: calls.append(1) or analyze(*given))
    night.fault("payments", "cpu", 60)
    night.fault("auth", "memory", 120)
    night.until(180)
    about = [*["web", "checkout"] * 1000, "auth", *(f"unknown{number}" for number in range(1000))]
    rig.send(
        *(
            alert(rig.clock.now, None, "HighLatency", namespace="shop", service=service, route=str(number))
            for number, service in enumerate(about)
        )
    )
    rig.service.respond()
    assert night.store.incident("1").alert_count == len(about) - 32  # those that wait have not moved
    rig.work()
    counts = [one.alert_count for one in night.store.incidents()[::-1]]
    assert len(counts) == 3 and len(calls) < 100
    assert dict(zip(night.causes(), counts, strict=True)) == {"payments": 2000, "auth": 1, None: 1000}


@pytest.mark.parametrize("second", [("TargetDown", "payments"), ("HighErrors", "web")])
def test_a_slow_service_that_then_dies_gets_a_second_message(night, truth, second):
    night.fault("payments", "cpu", 60)
    night.fault("payments", "dead", 240)
    night.until(105).fire("HighLatency", "web")
    night.until(200).until(270)
    night.fire(*second)
    assert night.until(900).told() == [("answered", "payments"), ("worsened", "payments")]
    assert night.messages()[1]["text"].startswith("Worse now: payments is")


def test_a_slow_service_that_begins_to_fail_is_told_without_a_new_alert(night):
    night.fault("payments", "cpu", 60)
    night.fault("payments", "errors", 240)
    night.until(105).fire("HighLatency", "web")
    assert night.until(900).told() == [("answered", "payments"), ("worsened", "payments")]


def test_a_new_fault_of_a_service_that_was_dead_does_not_reopen_that_outage(night):
    night.fault("payments", "dead", 60, 120)
    night.until(90).fire("HighErrors", "web")
    night.until(150).resolve("HighErrors", "web")
    night.fault("payments", "errors", 280)
    night.until(280).fire("HighErrors", "web")  # before a sample shows it
    night.until(1200)
    told = [(message["incident"]["id"], message["event"]) for message in night.messages()]
    assert told == [("1", "answered"), ("1", "resolved"), ("2", "answered")]


@pytest.mark.parametrize(("lasts", "told"), [(30, []), (3000, [("answered", None)])])
def test_a_source_that_stays_down_is_told_and_the_answer_follows(night, lasts, told):
    night.until(50).shop.down = True
    night.fault("payments", "cpu", 60)
    night.until(105).fire("HighLatency", "web")
    assert night.until(105 + lasts).told() == told
    assert all("does not answer" in message["text"] for message in night.messages())
    night.shop.down = False
    assert night.until(3200).told() == [*told, ("revised" if told else "answered", "payments")]


def test_a_storm_is_routed_by_all_of_its_alerts(rig, night):
    routes = [{"receiver": "default", "matchers": ["route=r40"]}, {"receiver": "nobody"}]
    hook = {"url": "http://127.0.0.1:9/"}  # never sent
    rig.start(notifications={"webhook": hook, "routes": routes, "receivers": [{"name": "nobody"}]})
    night.fault("db", "cpu", 60)
    night.until(120)
    labels = {"namespace": "shop", "service": "web"}
    for numbers, told in [(range(40), []), ([40], [("answered", "db")])]:
        rig.send(*(alert(rig.clock.now, None, "HighLatency", route=f"r{one}", **labels) for one in numbers))
        rig.work()
        rig.work(after=30)
        assert night.told() == told
