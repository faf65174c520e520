import itertools
import os
import sqlite3
from contextlib import closing, suppress

import pytest

from benchmarks.daemon_rig import alert
from connectors.context import Edit
from connectors.errors import InputError
from rca_agent.daemon.incident import utc
from rca_agent.daemon.store import Store
from rca_agent.daemon.store.codec import pack
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.migrations import MIGRATIONS
from rca_agent.report.model import Report


def test_only_the_owner_can_read_a_new_database_in_an_open_directory(tmp_path):
    tmp_path.chmod(0o755)
    umask = os.umask(0o022)
    try:
        with closing(Database(tmp_path)):
            modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.glob("rca-agent.db*")}
    finally:
        os.umask(umask)
    assert modes == dict.fromkeys(["rca-agent.db", "rca-agent.db-wal", "rca-agent.db-shm"], 0o600)


def test_a_second_daemon_is_refused(rig):
    with pytest.raises(InputError, match="another rca-agent is using"):
        Database(rig.folder)


def test_an_older_store_is_migrated_and_a_newer_one_refused(rig):
    rig.send(alert(rig.clock.now))
    rig.service.close()
    number, script = max(MIGRATIONS) + 1, "ALTER TABLE incidents ADD owner DEFAULT 'me'"
    with pytest.raises(InputError, match="no such table"):
        Database(rig.folder, MIGRATIONS | {number: f"{script}; DROP TABLE typo"})
    with (
        closing(Database(rig.folder, MIGRATIONS | {number: script})) as newer,
        newer.read() as db,
    ):
        assert [tuple(row) for row in db.execute("SELECT id, owner FROM incidents")] == [(1, "me")]
    with pytest.raises(InputError, match="newer rca-agent"):
        Database(rig.folder)


@pytest.mark.parametrize("version", [3, 4])
def test_an_unreleased_format_is_refused_and_left_alone(tmp_path, version):
    path = tmp_path / "rca-agent.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"CREATE TABLE incidents (usual); PRAGMA user_version = {version}")
    before = path.read_bytes()
    with pytest.raises(InputError, match=rf"development version of rca-agent \(schema {version}\)"):
        Database(tmp_path)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "rca-agent.db").write_text("my notes" * 100)
    with pytest.raises(InputError, match="move it away"):
        Database(tmp_path)
    assert (tmp_path / "rca-agent.db").read_text() == "my notes" * 100


def test_old_closed_incidents_go_and_their_ids_are_not_used_again(rig):
    now = rig.start(retention={"age": "1h"}).clock.now
    rig.send(alert(now, namespace="open"), alert(now, now + 1, namespace="closed"))
    rig.clock.now += 7200
    rig.service.tidy()
    assert [one.id for one in rig.store.incidents()] == ["1"]
    assert rig.send(alert(rig.clock.now, namespace="new")) == ["3"]


def test_past_its_size_the_store_drops_the_oldest_and_shrinks_but_keeps_open_and_confirmed_ones(rig):
    now = rig.start(retention={"size": "1MiB"}).clock.now
    rig.send(alert(now, namespace="open"))
    rig.send(*(alert(now, now + 1, namespace=f"n{n}", text="x" * 20_000) for n in range(100)))
    rig.service.confirm("2", "db")
    rig.service.tidy()
    kept = [int(one.id) for one in rig.store.incidents()]
    assert kept[0] == 101 and kept[-2:] == [2, 1] and 10 < len(kept) < 30
    assert rig.store.database.path.stat().st_size <= 2**20
    with closing(sqlite3.connect(rig.store.database.path)) as db:
        assert db.execute("SELECT count(*) FROM alerts").fetchone() == (len(kept),)


def first_format(folder, incidents):
    """A database of the first release, with three alerts and two answers to each incident."""
    folder.mkdir()
    db = sqlite3.connect(folder / "rca-agent.db", isolation_level=None)
    report, charts = pack(Report("cause_unknown", utc(0))).hex(), pack(([], {})).hex()
    db.executescript(
        f"""PRAGMA synchronous = OFF; {MIGRATIONS[1]}; PRAGMA user_version = 1;
        WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {incidents})
        INSERT INTO incidents (id, status, started_at, opened_at, heard_at, closed_at, severity, revision)
            SELECT id, 'resolved', id, id, id, id + 1, 0, 2 FROM n;
        INSERT INTO reports SELECT id, column1, id, 'cause_unknown', NULL, x'{report}', x'{charts}'
            FROM incidents, (VALUES (1), (2));
        INSERT INTO alerts SELECT NULL, id, column1, column1, 0, id, id + 1, 'webhook', '', '{{}}',
            '{{"description": "Buyers wait."}}', NULL FROM incidents, (VALUES ('a'), ('b'), ('c'));"""
    )
    return closing(db)


def test_the_second_formats_edits_become_steps_and_its_descriptions_are_found(tmp_path):
    with first_format(tmp_path / "old", 2) as db:
        db.executescript(
            f"""{MIGRATIONS[2]}; PRAGMA user_version = 2; UPDATE incidents SET confirmed_cause = 'db';
            INSERT INTO edits VALUES ('web', 'db', 0), ('db', 'web', 1)"""
        )
    store = Store(tmp_path / "old")
    with closing(store.database):
        assert store.dependencies.edits() == (Edit("db", "web", True), Edit("web", "db", False))
        assert [(one.action, one.at) for one in store.corrections.all()] == [
            ("remove", None),
            ("confirm", None),
        ]
        found = store.incidents(text="buyers")
        assert [(one.confirmed_cause, one.confirmed_by) for one in found] == [("db", None)] * 2


def test_a_damaged_report_does_not_stop_the_migration(tmp_path):
    with first_format(tmp_path / "old", 2) as db:
        db.execute("UPDATE reports SET report = x'00' WHERE incident = 1")
    store = Store(tmp_path / "old")
    with closing(store.database):
        assert store.count() == 2 and store.incident("2").report


def watch_migration(monkeypatch, handler):
    """It is called after every thousand of SQLite's instructions. True stops the statement."""
    connect = Database._connect

    def watched(database):
        (db := connect(database)).set_progress_handler(handler, 1000)
        return db

    monkeypatch.setattr(Database, "_connect", watched)


def test_the_work_of_migrating_is_linear(tmp_path, monkeypatch):
    def instructions(incidents):
        counted.clear()
        with first_format(tmp_path / str(incidents), incidents):
            Database(tmp_path / str(incidents)).close()
        return len(counted)

    counted = []
    watch_migration(monkeypatch, lambda: counted.append(1))
    assert instructions(2000) < 11 * instructions(200)


def test_a_migration_that_is_cut_off_anywhere_goes_on_at_the_next_start(tmp_path, monkeypatch):
    with first_format(tmp_path / "old", 500):
        left = [0]
    watch_migration(monkeypatch, lambda: left.append(left.pop() - 1) or left[0] == 0)
    for attempt in itertools.count(1):
        left[0] = 2 * attempt
        with suppress(InputError):
            store = Store(tmp_path / "old")
            break
    left[0] = -1
    with closing(store.database):
        assert attempt > 3 and store.count() == 500
        assert all(store.incident(id, revision).report for id in ("1", "250", "500") for revision in (1, 2))


def test_timers_that_were_set_before_the_clock_went_back_do_not_sit_that_out(night):
    night.fault("db", "cpu", -7200)
    night.fire("HighLatency", "web", start=-7000)
    night.resolve("HighLatency", "web")
    night.rig.clock.now -= 3600
    assert night.restart().until(-3500).told() == [("answered", "db"), ("resolved", "db")]
