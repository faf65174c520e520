"""MariaDB with its exporter, and what can happen to it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pymysql

from lab.process import Server
from lab.rig.events import Event, repeating, scaled
from lab.rig.monitoring import VOLUMES
from lab.rig.sandbox import SCRATCH, ip_of, mount_volume, run
from lab.rig.site import Site, write

# The functions sleep where a larger database would read, which spares the machine's cores.
_SCHEMA = """
CREATE DATABASE shop;
CREATE USER app;
GRANT ALL ON *.* TO app;
CREATE TABLE shop.orders (id serial, total int);
CREATE TABLE shop.audit (entry longblob) ENGINE MyISAM;
CREATE TABLE shop.cost AS SELECT 0.008e0 AS seconds;
CREATE DEFINER = app FUNCTION shop.total() RETURNS int
    RETURN (SELECT sleep(seconds * (0.5 + rand())) FROM cost);
CREATE DEFINER = app FUNCTION shop.price(name text) RETURNS int RETURN sleep(0.25 + 0.2 * rand());
"""


def start(site: Site) -> Server:
    data = mount_volume(VOLUMES / "mariadb", megabytes=400) / "data"
    options = ("--no-defaults", f"--datadir={data}", "--innodb-log-file-size=16M", "--skip-name-resolve")
    run("mariadb-install-db", *options, "--skip-test-db")
    server = site.start(
        "mariadb:3306", "mariadbd", *options, "--user=root", f"--bind-address={ip_of('mariadb')}",
        f"--socket={SCRATCH}/mariadb.sock", f"--init-file={write('schema.sql', _SCHEMA)}",
        "--long-query-time=0.5",
    )  # fmt: skip
    source = {"DATA_SOURCE_NAME": "app@(mariadb:3306)/"}
    site.start_exporter("mariadb", 9104, "prometheus-mysqld-exporter", environment=source)
    return server


def faults() -> list[Event]:
    return [
        Event("table_lock", "mariadb", lambda s: repeating(lambda over: _lock(over, scaled(s, 2, 30)))),
        Event("slow_query", "mariadb", lambda s: _slow_query(scaled(s, 0.3, 1.5))),
        Event("filling_disk", "mariadb", lambda s: _filling(scaled(s, 2, 4.5))),
    ]


def batch_job() -> Event:
    def report(over: threading.Event) -> None:
        _execute("SELECT count(*), sleep(0.7) FROM seq_1_to_100000")
        over.wait(0.5)

    return Event("batch_job", "mariadb", lambda _: repeating(report))


def _connect() -> "pymysql.Connection[pymysql.cursors.Cursor]":
    return pymysql.connect(host="mariadb", user="app", database="shop", autocommit=True)


def _execute(sql: str) -> None:
    with _connect() as connection:
        connection.cursor().execute(sql)


def _lock(over: threading.Event, seconds: float) -> None:
    with _connect() as connection:
        connection.cursor().execute("LOCK TABLES orders WRITE")
        over.wait(seconds)
    over.wait(1.3)


@contextmanager
def _slow_query(seconds: float) -> Iterator[None]:
    _execute(f"UPDATE cost SET seconds = {seconds}")
    yield
    _execute("UPDATE cost SET seconds = 0.008")


@contextmanager
def _filling(megabytes_per_second: float) -> Iterator[None]:
    def log(over: threading.Event) -> None:
        _execute(f"INSERT INTO audit VALUES (repeat('x', {round(megabytes_per_second * 1e6)}))")
        over.wait(1)

    with repeating(log):
        yield
    _execute("TRUNCATE audit")
