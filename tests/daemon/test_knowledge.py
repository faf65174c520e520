"""What the daemon tells an analysis of its alerts and incidents."""

from benchmarks.daemon_rig import alert
from connectors.context import Context
from rca_agent.daemon.answers.analyzer import Analyzer
from tests.daemon.shop import dictate


def known(night, at):
    context = night.rig.service.investigation.request_for_series(None, night.zero + at).batch.context
    return (
        {(one.since - night.zero, one.entity) for one in context.alerting},
        [one.entity for one in context.faults],
    )


def test_a_question_knows_the_alerts_and_faults_of_its_time(night):
    night.fault("db", "cpu", 0, 600)
    night.until(120).fire("HighLatency", "web")
    night.rig.send(alert(night.zero, None, "Watchdog", service="auth"))
    night.fire("CertificateExpires", "not-measured")
    night.until(600).resolve("HighLatency", "web")
    night.until(700)

    assert known(night, -60) == (set(), [])
    assert known(night, 300) == ({(120, "web")}, ["db"])
    assert known(night, 700) == (set(), [])


def test_each_service_of_a_storm_is_alerting(night):
    services = ("payments", "db", "auth", "checkout", "catalog", "web")
    night.until(15).rig.send(
        *(alert(night.zero, service=name, pod=f"{name}-{pod}") for name in services for pod in range(9))
    )
    assert known(night, 15)[0] == {(0, name) for name in services}


def test_a_confirmed_cause_is_the_known_fault(night, monkeypatch):
    dictate(monkeypatch, night.zero)["web"] = "db"
    id = night.until(60).fire("HighLatency", "web")
    night.rig.service.confirm(id, "catalog")
    assert known(night, 60)[1] == ["catalog"]


def test_an_alert_knows_that_it_fires_and_the_faults_of_open_incidents(night):
    night.fault("db", "cpu", 0)
    id = night.until(120).fire("HighLatency", "web")
    night.fault("auth", "cpu", 300)
    later = night.until(420).fire("HighLatency", "auth")

    def known_to(id):
        own = night.store.incident(id).alerts[0]
        context = night.rig.service.investigation.request_for_alerts([own], night.zero + 420).batch.context
        alerting = {(one.since - night.zero, one.entity) for one in context.alerting}
        return alerting, [one.entity for one in context.faults]

    assert known_to(id) == ({(120, ""), (120, "web"), (420, "auth")}, ["db", "auth"])
    assert known_to(later) == ({(420, ""), (120, "web"), (420, "auth")}, ["db", "auth"])


def test_learning_knows_the_calls_seen_in_traces(rig):
    rig.work()
    work = rig.service.investigation
    work.traced.context = Context(traced_calls=(("s0", "s3"),))
    [batch] = rig.service.learner._job(work.window.batch, work.window.span, work.knowledge, None).args[0]
    assert batch.context.traced_calls == (("s0", "s3"),)


def test_a_guess_is_known_to_its_own_revision_and_to_no_other_incident(night, monkeypatch):
    dictate(monkeypatch, night.zero - 30, confidence=0.4).update(web="db", auth="auth")
    known, analyze = {}, Analyzer.analyze

    def listening(analyzer, question, *rest):
        known[question.batch.context.scope["service"]] = [one.entity for one in question.batch.context.faults]
        return analyze(analyzer, question, *rest)

    monkeypatch.setattr(Analyzer, "analyze", listening)
    night.fire("HighLatency", "web")
    night.fire("HighCpu", "auth")
    assert known == {"web": [], "auth": []}
    night.until(60)
    assert known == {"web": ["db"], "auth": ["auth"]}
