"""From a stored alert to its answer."""

from dataclasses import replace

import pytest

import rca_agent
from benchmarks.daemon_rig import alert
from connectors.alerts import FiringAlert
from connectors.sources import Sources
from rca_agent.daemon.answers.analyzer import Analyzer
from rca_agent.daemon.errors import Crashed
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.daemon.worker import Worker
from rca_agent.discovery.graph import Graph
from rca_agent.learning import pipeline
from rca_agent.learning.methods import METHODS

FRONT = 'latency_seconds{service="s0"}'


def page(rig, end=None):
    return rig.send(alert(rig.clock.now - 30, end, "HighLatency", service="s0"))[0]


def test_the_answer_uses_the_series_that_the_labels_name_and_a_graph_from_before_the_onset(rig, monkeypatch):
    rig.work()
    rig.service.learn()
    clean = rig.store.graphs.newest()
    rig.clock.now += 900
    rig.fault(ago=300)
    tainted = ScheduledGraph.of(replace(clean.graph, method="pc"), rig.clock.now, data_end=rig.clock.now - 60)
    rig.store.graphs.add(tainted, keep_for=3600)
    id = page(rig)
    rig.work()
    report = rig.store.incident(id).report
    assert (report.target, report.causes[0].entity, report.graph.source) == (FRONT, "s1", "given")
    assert report.graph.method == clean.graph.method
    assert FRONT in report.charts


def test_alerts_are_answered_when_the_fleet_is_too_large_for_the_method(rig, monkeypatch):
    rig.source.services = 40
    monkeypatch.setitem(METHODS, "var-lingam", replace(METHODS["var-lingam"], max_series=60))
    rig.work()
    rig.service.learn()
    rig.fault(ago=300)
    id = page(rig)
    rig.work(after=15)
    assert rig.store.incident(id).report.top_cause.entity == "s1"
    [problem] = rig.service.status().problems
    assert problem.startswith("learn: var-lingam is too slow for")


def test_a_graph_is_not_used_after_a_change_of_method_and_is_learned_again(rig):
    rig.work()
    rig.service.learn()
    rig.service.reload(lambda: rig.config(analysis={"method": "pc"}))
    rig.fault(ago=-30)
    rig.clock.now += 300
    id = page(rig)
    rig.work()
    assert rig.store.incident(id).report.graph.source == "learned"
    rig.service.learn()
    assert rig.store.graphs.newest().graph.method == "pc"


def test_labels_that_name_no_series_ask_what_broke(rig):
    rig.fault(ago=300)
    rig.send(alert(rig.clock.now, alertname="Unhappy"))
    rig.work()
    assert rig.store.incident("1").report.causes[0].entity == "s1"


def test_work_resumes_after_a_restart_and_everything_survives_the_next(rig):
    rig.fault(ago=300)
    id = page(rig)
    rig.start().work()
    rig.service.learn()
    incident, graph = rig.store.incident(id), rig.store.graphs.newest()
    assert incident.report.causes[0].evidence and graph
    assert (rig.start().store.incident(id), rig.store.graphs.newest()) == (incident, graph)


def test_the_answer_is_revised_for_a_while_and_earlier_ones_are_kept(rig):
    rig.start(incidents={"revise_for": "3m"})
    id = page(rig)
    rig.work()
    rig.fault(ago=0)
    for _ in range(10):
        rig.work(after=60)
    revisions = rig.store.revisions(id)
    assert [revision.verdict for revision in revisions[::3]] == ["cause_unknown", "cause_found"]
    assert len(revisions) == 4
    assert rig.store.incident(id, revision=1).report.verdict == "cause_unknown"


def test_recovery_does_not_erase_the_cause(rig):
    rig.fault(ago=120, lasts=135)
    id = page(rig)
    rig.work()
    rig.work(after=890)
    assert rig.store.incident(id).report.causes[0].entity == "s1"


def test_an_alert_waits_for_the_source_and_is_judged_at_its_own_time(rig):
    rig.fault(ago=200, lasts=300)
    rig.source.down = True
    firing = rig.clock.now - 30
    id = page(rig)
    rig.work()
    waiting = rig.store.incident(id)
    assert waiting.report is None and "unreachable" in waiting.error
    assert "unreachable" in rig.service.status().problems[0]
    rig.clock.now += 200
    rig.send(alert(firing, firing + 200, "HighLatency", service="s0"))
    rig.source.down = False
    rig.work(after=5 * 3600)
    answered = rig.store.incident(id)
    assert (answered.error, rig.store.revisions(id)[-2].at.timestamp()) == (None, firing + 100)
    assert answered.report.causes[0].entity == "s1"
    assert rig.service.status().problems == []


def test_what_was_read_before_the_source_died_gives_a_first_answer(rig):
    rig.fault(ago=200)
    rig.work()
    rig.source.down = True
    id = page(rig)
    rig.work(after=30)
    incident = rig.store.incident(id)
    assert incident.report.causes[0].entity == "s1" and "unreachable" in incident.error
    rig.source.down = False
    rig.work(after=30)
    assert (rig.store.incident(id).revision, rig.store.incident(id).error) == (2, None)


def test_an_empty_window_is_explained(rig):
    rig.source.services = 0
    id = page(rig)
    rig.work()
    assert "rca-agent check" in rig.store.incident(id).error


def test_an_internal_error_leaks_nothing_and_blocks_no_other_incident(rig, monkeypatch):
    def broken(*_, **__):
        monkeypatch.undo()
        raise KeyError("hunter2")

    monkeypatch.setattr(rca_agent, "analyze", broken)
    rig.send(alert(rig.clock.now, namespace="a"), alert(rig.clock.now, namespace="b"))
    rig.work()
    second, first = rig.store.incidents()
    assert "KeyError" in first.error and "hunter2" not in first.error
    assert second.report


@pytest.mark.parametrize(("crashes", "attempts", "answered"), [(2, 4, True), (100, 3, False)])
def test_a_resolved_incident_is_tried_again_when_its_worker_dies_but_not_for_ever(
    rig, monkeypatch, crashes, attempts, answered
):
    calls = []

    def dying(worker, job, timeout):
        calls.append(job)
        if len(calls) <= crashes:
            raise Crashed("the process ended.")
        return job()

    monkeypatch.setattr("rca_agent.daemon.worker.Worker.call", dying)
    rig.fault(ago=300)
    id = page(rig, end=rig.clock.now)
    for _ in range(6):
        rig.work(after=30)
    incident = rig.store.incident(id)
    assert (incident.status, len(calls), rig.service.status().queue) == ("resolved", attempts, 0)
    assert (incident.report.top_cause is not None, incident.error) == (
        answered,
        None if answered else "the process ended.",
    )


def test_a_later_alert_on_a_victim_joins_the_incident(rig):
    rig.fault(ago=300)
    rig.send(alert(rig.clock.now, alertname="Unhappy"))
    rig.work()
    assert rig.send(alert(rig.clock.now, alertname="Errors", service="s0")) == ["2"]
    rig.work()
    assert rig.store.incident("2").id == "1"


def test_past_incidents_stay_out_of_the_baseline_and_of_learning(rig, monkeypatch):
    rig.fault(ago=200, lasts=300)
    began, firing = rig.clock.now - 200, rig.clock.now - 30
    page(rig)
    rig.work()
    rig.clock.now += 120
    rig.send(alert(firing, rig.clock.now, "HighLatency", service="s0"))
    seen = {}
    for module, name in ((rca_agent, "analyze"), (pipeline, "set_up")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module,
            name,
            lambda *a, name=name, real=real, **k: (seen.update({name: (a, k)}), real(*a, **k))[1],
        )
    rig.work(after=900)
    rig.service.learn()
    assert seen["set_up"][0][0].to_frame()[FRONT].max() < 0.2
    rig.fault(ago=120)
    id = page(rig)
    rig.work(after=15)
    assert seen["analyze"][1]["context"].past_incidents == (pytest.approx((began, began + 320), abs=30),)
    assert [earlier.id for earlier in rig.store.previous_with_same_cause(id)] == ["1"]


def test_endless_incidents_leave_half_of_the_history(rig, monkeypatch):
    now = rig.clock.now
    monkeypatch.setattr(rig.store, "spans", lambda *_: [(now - 9000, now), (now - 600, now - 300)])
    batch = rig.service.investigation.knowledge.added_to(rig.source.fetch(now - 3600, now, 15))
    assert batch.context.past_incidents == ((now - 600, now - 300),)


def test_polling_opens_and_resolves_incidents(rig, monkeypatch):
    slow = FiringAlert({"alertname": "Slow", "service": "s0"}, active_since=rig.clock.now)
    firing = [slow]
    monkeypatch.setattr(Sources, "firing_alerts", lambda _: firing)
    rig.start(triggers={"poll_alerts": True})
    for _ in range(3):
        rig.service.poll()
        rig.clock.now += 900
    assert [(one.status, one.alert_count) for one in rig.store.incidents()] == [("open", 1)]
    firing.clear()
    rig.service.poll()
    assert rig.store.incident("1").status == "resolved"
    firing.append(slow)  # as after a restart of Prometheus
    rig.service.poll()
    assert [one.status for one in rig.store.incidents()] == ["open"]


def test_a_watched_series_opens_an_incident_only_while_it_is_abnormal(rig):
    rig.start(triggers={"watch": [FRONT, "latency_secnds"]})
    for _ in range(20):
        rig.work(after=60)
    assert rig.store.incidents() == []
    assert "no series matches latency_secnds" in rig.service.status().problems[0]
    rig.fault(ago=0, lasts=240)
    for _ in range(3):
        rig.work(after=60)
    (incident,) = rig.store.incidents()
    assert (incident.report.target, incident.report.causes[0].entity) == (FRONT, "s1")
    for _ in range(10):
        rig.work(after=60)
    assert [one.status for one in rig.store.incidents()] == ["resolved"]


def test_the_most_severe_waiting_incident_is_answered_first(rig):
    for namespace, severity in (("a", "info"), ("b", "warning"), ("c", "critical"), ("d", "warning")):
        rig.clock.now += 1
        rig.send(alert(rig.clock.now, namespace=namespace, severity=severity))
    assert rig.send(alert(rig.clock.now, namespace="d", severity="critical")) == ["4"]
    for answered in ("3", "34", "234", "1234"):
        rig.service.respond()
        assert "".join(id for id in "1234" if rig.store.incident(id).report) == answered


def test_an_incident_whose_answer_has_seen_its_end_is_not_revised(rig, monkeypatch):
    rig.fault(ago=300)
    firing, resolved = (alert(rig.clock.now - 30, end) for end in (None, rig.clock.now))
    rig.send(firing)
    monkeypatch.setattr(rig.service, "refresh", lambda: rig.send(resolved))
    for _ in range(3):
        rig.work(after=60)
    assert len(rig.store.revisions("1")) == 1


def test_the_worker_is_prepared_once_and_again_for_a_new_graph_row_or_process(rig, monkeypatch):
    analyzer, jobs = Analyzer(Worker()), []
    monkeypatch.setattr(analyzer.worker, "call", lambda job, timeout: jobs.append(job))
    window = RollingWindow(rig.source, rig.config().daemon, rig.clock)
    window.refresh()

    def preparations(learned_at):
        jobs.clear()
        graph = ScheduledGraph.of(Graph("pc", (), ()), learned_at, 0)
        analyzer.keep_warm(window, rig.service.investigation.knowledge, graph)
        return len(jobs)

    assert [preparations(learned_at) for learned_at in (1, 1, 2)] == [2, 0, 1]
    analyzer.worker.spawns += 1
    assert [preparations(2), preparations(2)] == [2, 0]
    rig.clock.now += 15
    window.refresh()
    assert [preparations(2), preparations(2)] == [1, 0]
