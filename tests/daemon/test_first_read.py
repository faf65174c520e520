"""An alert that comes while the whole window is being read, as after the very first start."""

import threading

from benchmarks.daemon_rig import alert


def test_it_is_announced_as_waiting_and_then_gets_the_full_answer(rig, monkeypatch):
    monkeypatch.setattr("rca_agent.daemon.window.rolling._FIRST_READ_SECONDS", 0)
    fetch, release = rig.source.fetch, threading.Event()
    monkeypatch.setattr(rig.source, "fetch", lambda *stretch: release.wait(60) and fetch(*stretch))
    rig.fault(ago=150)
    reader = threading.Thread(target=rig.service.collect)
    reader.start()
    try:
        assert rig.service.window.first_read_begun.wait(60)
        (id,) = rig.send(alert(rig.clock.now, alertname="HighLatency", service="s0"))
        rig.work()
        assert rig.store.incident(id).report is None
        rig.work(after=50)
        assert "has just started" in rig.store.incident(id).report.notes[0]
        assert not rig.service.problems()
    finally:
        release.set()
        reader.join()
    rig.work(after=3)
    report = rig.store.incident(id).report
    assert report.top_cause.entity == "s1"
    assert report.top_cause.evidence == rig.service.analyze(report.target).top_cause.evidence
