"""The rolling window and the budget."""

import threading
import time
from dataclasses import dataclass, field, replace

import pandas as pd
import pytest

from benchmarks.daemon_rig import Clock, Fleet, alert, container_history
from connectors.context import Context, Gap, SeriesInfo
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.sources import connect
from lab import servers
from lab.process import wait_for
from rca_agent.config.daemon import BudgetSettings, DaemonSettings
from rca_agent.daemon.schedule import Schedule
from rca_agent.daemon.window.budget import Admission, Throttle
from rca_agent.daemon.window.representatives import Representatives
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.targets import with_series
from rca_agent.window.series import describe


@dataclass
class Spy(Fleet):
    asked: list = field(default_factory=list)
    partial: bool = False
    last: float = 1e12

    def fetch(self, start, end, step):
        self.asked.append(end - start)
        batch = super().fetch(start, min(end, self.last), step)
        if not self.partial:
            return batch
        gaps = (Gap(start, end, "a store is down", ("cpu_cores",)),)
        return Batch(batch.frame.filter(like="latency"), replace(batch.context, gaps=gaps))


def window_on(source):
    clock = Clock()
    return RollingWindow(source, DaemonSettings(window="30m"), clock), clock


def assert_same_as_one_fetch(window, source, clock):
    whole = source.fetch(window.batch.frame.index[0], clock.now, 15)
    assert len(whole.frame) == pytest.approx(120, abs=2)
    pd.testing.assert_frame_equal(window.batch.frame, whole.frame.astype("float32"), check_like=True)
    assert window.batch.context.origins == whole.context.origins
    assert window.batch.context.gaps == ()


@pytest.mark.parametrize("pause", [7, 30, 400, 4000, -4000])
def test_refreshes_add_up_to_one_whole_fetch(pause):
    source = Spy(lifetime=500)
    window, clock = window_on(source)
    for _ in range(12):
        clock.now += pause
        window.refresh()
    assert_same_as_one_fetch(window, source, clock)


def test_only_what_is_new_is_fetched():
    source = Spy()
    window, clock = window_on(source)
    window.refresh()
    source.asked.clear()
    window.refresh()
    clock.now += 30
    window.refresh()
    assert source.asked == [60]


def test_a_row_is_asked_for_only_once_the_source_has_it():
    source, clock = Spy(), Clock(1_800_000_006)
    window = RollingWindow(source, DaemonSettings(window="30m"), clock, delay=lambda: 5.0)
    window.refresh()
    source.asked.clear()
    for clock.now in (1_800_000_014, 1_800_000_019):
        window.refresh()
    assert not source.asked
    clock.now = 1_800_000_020
    window.refresh()
    assert window.end == 1_800_000_015


def test_a_window_read_in_pieces_is_what_the_command_line_reads_at_once(tmp_path, monkeypatch):
    """Prometheus was down across the end of the first piece."""
    monkeypatch.setattr("rca_agent.daemon.window.rolling._PIECE_SAMPLES", 0)
    end = time.time() // 15 * 15 - 60
    history = {
        name: [sample for sample in samples if not 22 * 15 < end - sample[0] < 42 * 15]
        for name, samples in container_history(3, end, 300).items()
    }
    with servers.prometheus(tmp_path, history=history) as server:
        ours, theirs = (connect([PrometheusSettings(url=server.url)], Clock(end + 6)) for _ in "ab")
        window = RollingWindow(ours, DaemonSettings(window="1h"), Clock(end + 6), ours.delay)
        window.refresh()
        whole = theirs.fetch(end - 3600, end, 15)
    held, expected = (batch.frame.dropna(how="all") for batch in (window.batch, whole))
    pd.testing.assert_frame_equal(held, expected.astype("float32"), check_exact=True)
    assert window.batch.context == whole.context and len(whole.context.gaps) == 1


def test_samples_that_arrive_late_are_picked_up():
    window, clock = window_on(source := Spy())
    source.last = clock.now - 600
    window.refresh()
    assert window.end == source.last
    source.last, clock.now = 1e12, clock.now + 15
    window.refresh()
    assert_same_as_one_fetch(window, source, clock)


def test_a_partial_answer_is_one_gap_and_is_backfilled_once_the_source_is_whole():
    window, clock = window_on(source := Spy())
    for source.partial in (False, True, True, True):
        clock.now += 60
        window.refresh()
        asked = len(source.asked)
        window.backfill()
        assert len(source.asked) == asked
    assert len(window.batch.context.gaps) == len(window.current_gaps) == 1
    source.partial, clock.now = False, clock.now + 60
    window.refresh()
    window.backfill()
    assert_same_as_one_fetch(window, source, clock)


def test_the_budget_keeps_the_best_signals_of_every_entity_and_does_not_waver():
    names = [
        f'{metric}{{service="s{n}"}}' for metric in ("widgets", "cpu_cores", "latency") for n in range(3)
    ]
    admission = Admission(limit=6)
    assert admission.admit(names, 0, 100) == (names[3:], {"widgets": 3})
    assert admission.admit(names[:4], 50, 100)[0] == names[3:4]  # else they would seem to appear
    assert admission.admit(names[:4], 500, 100)[0] == names[:4]


def test_what_the_budget_left_out_is_said_in_status_metrics_and_report(rig, monkeypatch):
    monkeypatch.setattr("rca_agent.daemon.window.rolling.series_limit", lambda *_: 4)
    rig.send(alert(rig.clock.now))
    for _ in range(2):
        rig.work(after=30)
        status = rig.service.status()
        assert (status.series, status.dropped_series) == (4, 4)
    assert "4 of cpu_cores" in status.left_out[0]
    assert status.left_out[0] in rig.store.incident("1").report.notes
    assert "rca_agent_dropped_series 4.0" in rig.client().get("/metrics").text


def test_costly_work_runs_less_often_and_says_so():
    throttle = Throttle("Learning", clock := Clock())
    throttle.spent(cpu_seconds=10, interval=600, budget=BudgetSettings(cpus=0.1))
    assert throttle.is_due() and throttle.note is None
    throttle.spent(cpu_seconds=50, interval=600, budget=BudgetSettings(cpus=0.1))
    assert "every 1000 s instead of every 600 s" in throttle.note
    clock.now += 900
    assert not throttle.is_due()
    clock.now += 60
    assert throttle.is_due()


def test_under_churn_nothing_piles_up(rig):
    rig.source.lifetime, sizes = 60, []
    rig.start(window="10m", retention={"age": "10m"})
    for cycle in range(120):
        if cycle % 20 == 0:
            rig.send(alert(rig.clock.now, rig.clock.now, service="s0"))
        rig.work(after=30)
        rig.service.tidy()
        context, status = rig.service.context(), rig.service.status()
        held = (context.placement, context.changes, context.origins)
        sizes.append((status.series, status.rows, status.incidents["resolved"], *map(len, held)))
    assert sizes[59] == sizes[119]


def test_zones_and_stores_are_held_for_as_long_as_the_window_has_them(monkeypatch):
    window, clock = window_on(source := Spy())
    fetch, held = source.fetch, []
    for node, later in (("n1", 0), ("n2", 60), ("n3", window.span + 60)):
        clock.now += later

        def with_zone(*stretch, node=node):
            batch = fetch(*stretch)
            return Batch(batch.frame, replace(batch.context, zones={node: "a"}, stores=(node,)))

        monkeypatch.setattr(source, "fetch", with_zone)
        window.refresh()
        held.append(list(window.batch.context.zones))
        assert held[-1] == list(window.batch.context.stores)
    assert held == [["n1"], ["n1", "n2"], ["n3"]]


def test_the_step_is_corrected_while_the_source_is_new(monkeypatch):
    window, clock = window_on(source := Spy())
    monkeypatch.setattr(source, "step", lambda: 300.0)
    window.refresh()
    monkeypatch.undo()
    window.refresh()
    assert_same_as_one_fetch(window, source, clock)


def test_the_jobs_are_timed_afresh_when_the_clock_is_set_back(rig, monkeypatch):
    retimed, rig.service.steady = threading.Event(), lambda: looks.append(1) or 0
    looks, schedule = [], Schedule(rig.service)
    monkeypatch.setattr(schedule, "retime", retimed.set)
    monkeypatch.setattr(schedule, "_respond", lambda: None)
    monkeypatch.setattr(rig.service, "start", lambda: None)
    schedule.start()
    wait_for(lambda: looks, "a first look at the clock")
    retimed.clear()
    rig.clock.now -= 3600
    assert retimed.wait(60)
    schedule.stop()


def test_an_outline_has_the_entities_of_its_batch_with_few_of_the_series():
    series = {
        f'{metric}{{namespace="{namespace}",pod="{service}-{pod}"}}': SeriesInfo(entity=service)
        for metric in ("cpu_cores", "memory_bytes")
        for namespace, service in (("a", "web"), ("b", "web"), ("a", "db"))
        for pod in range(3)
    }
    window = Batch(pd.DataFrame(1.0, [0.0], list(series)), Context(series=series))
    added, kept = 'latency{namespace="c",service="db"}', list(series)[-1]
    batch = with_series(window, Batch(pd.DataFrame({added: [1.0]}), Context(series={added: SeriesInfo()})))
    outline = Representatives().outline(batch, window, keep=[kept])
    whole, few = (
        {one.name: one.entity for one in describe(each.frame.columns, each.context.series)}
        for each in (batch, outline)
    )
    assert len(few) == 5 and {added, kept} <= few.keys() and few.items() <= whole.items()
    assert set(few.values()) == set(whole.values()) == {"a/web", "b/web", "a/db", "c/db"}
    other = Batch(batch.frame.iloc[:, 1:], batch.context)
    assert Representatives().outline(other, window) is other
