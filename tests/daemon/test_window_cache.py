"""The window is kept on disk, and a restart fetches only what it has missed."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.daemon_rig import Clock, Fleet, alert
from connectors.context import Origin
from connectors.protocol import Batch
from lab.process import wait_for
from rca_agent.config import Config
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.window.cache import WindowCache, cache_key
from rca_agent.daemon.window.rolling import RollingWindow

SPAN = 1800


@dataclass
class Spy(Fleet):
    seconds_fetched: list = field(default_factory=list)
    scale: float = 1
    prefix: str = ""

    def fetch(self, start, end, step):
        self.seconds_fetched.append(end - start)
        batch = super().fetch(start, end, step)
        return Batch(batch.frame.add_prefix(self.prefix) * self.scale, batch.context)


def started(path, source, clock, key="key"):
    source.seconds_fetched.clear()
    cache = WindowCache(path, clock) if path else None
    window = RollingWindow(source, DaemonSettings(window=SPAN), clock, cache=cache, cache_key=key)
    advance(window, clock, 0)
    return window


def advance(window, clock, seconds):
    clock.now += seconds
    window.refresh()
    window.save()


def assert_as_read_afresh(window, source, clock):
    frame = window.batch.frame
    fresh = source.fetch(frame.index[0], clock.now, 15).frame.astype("float32")
    assert len(frame) == pytest.approx(SPAN / 15, abs=2)
    pd.testing.assert_frame_equal(frame, fresh, check_like=True, check_exact=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "window.db"


def test_a_window_with_restarts_stays_the_same_as_one_without(path):
    source, clock, sizes = Spy(lifetime=200), Clock(), []
    steady, window = started(None, source, clock), started(path, source, clock)
    for cycle in range(100):
        advance(steady, clock, 75)
        if cycle % 9:
            advance(window, clock, 0)
        else:
            window = started(path, source, clock)
            assert source.seconds_fetched == [75 + 30]
        pd.testing.assert_frame_equal(window.batch.frame, steady.batch.frame, check_exact=True)
        assert window.batch.context == steady.batch.context
        sizes.append(path.stat().st_size)
    assert max(sizes[60:]) <= 1.2 * max(sizes[:60])


def test_a_refresh_changes_a_small_part_of_the_file(path):
    window = started(path, Spy(services=1000), clock := Clock())
    before = np.fromfile(path, np.uint8)
    advance(window, clock, 15)
    assert np.count_nonzero(np.fromfile(path, np.uint8)[: len(before)] != before) < len(before) / 10


@pytest.mark.parametrize("change", ["settings", "values", "names", "step", "long pause", "clock set back"])
def test_a_cache_that_no_longer_fits_is_replaced(path, change):
    started(path, source := Spy(), clock := Clock())
    clock.now += {"long pause": 2 * SPAN, "clock set back": -600}.get(change, 60)
    source.scale, source.prefix = 2 if change == "values" else 1, "new_" * (change == "names")
    if change == "step":
        source.step = lambda: 30.0
    key = "other" if change == "settings" else "key"
    window = started(path, source, clock, key)
    assert sum(source.seconds_fetched) >= SPAN
    pd.testing.assert_frame_equal(window.batch.frame, started(None, source, clock).batch.frame)
    pd.testing.assert_frame_equal(window.batch.frame, started(path, source, clock, key).batch.frame)
    assert sum(source.seconds_fetched) < 100


def edited(source, edit):
    """Makes the source pass each batch through `edit`."""
    source.fetch = lambda *times: edit(Spy.fetch(source, *times))
    return source


def with_queue(batch, length=1.0, service="queue", query="queue_length"):
    name = f'queue_length{{service="{service}"}}'
    origins = batch.context.origins | {name: Origin(query)}
    return Batch(batch.frame.assign(**{name: length}), replace(batch.context, origins=origins))


@pytest.mark.parametrize("change", [{"length": 1000.0}, {"service": "broker"}, {"query": "2 * queue_length"}])
def test_a_change_to_one_signal_of_a_large_fleet_replaces_the_cache(path, change):
    started(path, edited(Spy(services=150), with_queue), clock := Clock())
    clock.now += 60
    source = edited(Spy(services=150), lambda batch: with_queue(batch, **change))
    window = started(path, source, clock)
    assert sum(source.seconds_fetched) >= SPAN
    assert_as_read_afresh(window, source, clock)


def test_a_late_sample_in_a_large_fleet_does_not_replace_the_cache(path):
    started(path, Spy(services=150), clock := Clock())
    clock.now += 60
    late = {'latency_seconds{service="s7"}': 5.0}
    source = edited(Spy(services=150), lambda batch: Batch(batch.frame.assign(**late), batch.context))
    started(path, source, clock)
    assert source.seconds_fetched == [60 + 30]


def test_the_cache_is_still_compared_after_a_first_reply_without_samples(path):
    started(path, Spy(), clock := Clock())
    clock.now += 60
    source = edited(Spy(scale=2), lambda batch: Batch(batch.frame.iloc[:0], batch.context))
    window = started(path, source, clock)
    del source.fetch
    advance(window, clock, 15)
    assert_as_read_afresh(window, source, clock)


def test_another_tenant_has_another_key_but_a_new_credential_does_not():
    def key(tenant, token):
        headers = {"X-Scope-OrgID": tenant, "Authorization": token}
        return cache_key(Config(sources=[{"url": "http://localhost:9090", "headers": headers}]))

    assert key("shop", "old") == key("shop", "new") != key("bank", "new")


def test_only_the_owner_can_read_the_file(path):
    umask = os.umask(0o022)
    try:
        started(path, Spy(), Clock())
    finally:
        os.umask(umask)
    assert path.stat().st_mode & 0o777 == 0o600


def test_no_damage_to_the_file_reaches_the_window(path):
    started(path, source := Spy(services=30), clock := Clock())
    sound, random, read_again = path.read_bytes(), np.random.default_rng(0), 0
    damaged = [b"", b"not a database", sound[: len(sound) // 2]]
    for position in random.choice(np.flatnonzero(np.frombuffer(sound, np.uint8)), 30):
        damaged.append(sound[:position] + bytes([sound[position] ^ 16]) + sound[position + 1 :])
    for content in damaged:
        path.write_bytes(content)
        window = started(path, source, clock)
        read_again += sum(source.seconds_fetched) >= SPAN
        assert_as_read_afresh(window, source, clock)
    assert read_again > 20


def test_it_survives_sigkill_in_the_middle_of_a_save(path):
    program = f"""
import time
from pathlib import Path
from rca_agent.daemon.window import cache
from tests.daemon.test_window_cache import Clock, Spy, advance, started
window = started(Path({str(path)!r}), Spy(), clock := Clock())
write = cache._write
def hanging(db, *rest):
    db.execute("PRAGMA cache_size = 0")
    write(db, *rest)
    Path({str(path)!r} + ".hangs").touch()
    time.sleep(60)
cache._write = hanging
advance(window, clock, 300)"""
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        wait_for(path.with_suffix(".db.hangs").exists, "the save")
        process.kill()
    clock = Clock(Clock().now + 330)
    window = started(path, source := Spy(), clock)
    assert source.seconds_fetched == [330 + 30]
    assert_as_read_afresh(window, source, clock)


def test_it_gives_its_space_back_when_the_disk_runs_short_and_returns_later(rig, monkeypatch):
    path = rig.folder / "window.db"
    rig.work()
    assert path.exists()
    usage = shutil.disk_usage(rig.folder)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2**20))
        rig.work(after=15)
    assert not path.exists() and not rig.service.problems()
    rig.work(after=600)
    assert path.exists()


def test_a_file_that_cannot_be_written_harms_nothing(rig):
    (rig.folder / "window.db").mkdir()
    rig.fault(ago=150)
    (id,) = rig.send(alert(rig.clock.now, alertname="HighLatency", service="s0"))
    rig.work()
    assert rig.store.incident(id).report.top_cause.entity == "s1" and not rig.service.problems()


def test_after_a_restart_the_cached_rows_answer_even_if_the_source_is_down(rig):
    rig.fault(ago=150)
    rig.work()
    rig.source.down = True
    (id,) = rig.start().send(alert(rig.clock.now, alertname="HighLatency", service="s0"))
    rig.work(after=20)
    report = rig.store.incident(id).report
    assert report.top_cause.entity == "s1" and "The source did not answer" in report.notes[0]


@pytest.mark.parametrize(("seconds", "fetches"), [(18, 1), (30, 2)])
def test_an_alert_that_waited_for_the_gap_waits_for_a_newer_row_only_if_that_took_long(rig, seconds, fetches):
    rig.fault(ago=150)
    rig.work()
    rig.clock.now += 60
    (id,) = rig.start().send(alert(rig.clock.now, alertname="HighLatency", service="s0"))
    window, fetch, fetched = rig.service.window, rig.source.fetch, []
    rig.source.fetch = lambda *times: fetched.append(times) or fetch(*times)

    def first_read():
        window.refresh()
        rig.clock.now += seconds

    window.wait_for_first_read = first_read
    rig.service.respond()
    assert len(fetched) == fetches and rig.store.incident(id).report.top_cause.entity == "s1"
