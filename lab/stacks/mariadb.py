"""MariaDB with its exporter, its faults and its harmless events."""

import threading

import pymysql

from lab.process import Server
from lab.rig.events import Event, repeating, scaled
from lab.rig.monitoring import VOLUMES
from lab.rig.sandbox import SCRATCH, ip_of, mount_volume, run
from lab.rig.site import Site, write
from lab.stacks.databases import filling_disk, slow_query

# The functions sleep where a larger database would read, which spares the machine's cores.
_SCHEMA = """
CREATE DATABASE shop;
CREATE USER app;
GRANT ALL ON *.* TO app;
CREATE TABLE shop.orders (id serial, total int);
CREATE TABLE shop.audit (entry longblob) ENGINE MyISAM;
CREATE TABLE shop.cost AS SELECT 0.008e0 AS usual, 0e0 AS slow;
CREATE DEFINER = app FUNCTION shop.total() RETURNS int
    RETURN (SELECT sleep(greatest(usual, slow) * (0.5 + rand())) FROM cost);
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
        Event("table_lock", "mariadb", lambda s: repeating(lambda stop: _lock(stop, scaled(s, 2, 30)))),
        Event("slow_query", "mariadb", lambda s: slow_query(_execute, scaled(s, 0.3, 1.5))),
        Event("filling_disk", "mariadb", lambda s: filling_disk(_execute, s)),
    ]


def batch_job() -> Event:
    def report(stop: threading.Event) -> None:
        _execute("SELECT count(*), sleep(0.7) FROM seq_1_to_100000")
        stop.wait(0.5)

    return Event("batch_job", "mariadb", lambda _: repeating(report))


def _connect() -> "pymysql.Connection[pymysql.cursors.Cursor]":
    return pymysql.connect(host="mariadb", user="app", database="shop", autocommit=True)


def _execute(sql: str) -> None:
    with _connect() as connection:
        connection.cursor().execute(sql)


def _lock(stop: threading.Event, seconds: float) -> None:
    with _connect() as connection:
        connection.cursor().execute("LOCK TABLES orders WRITE")
        stop.wait(seconds)
    stop.wait(1.3)
