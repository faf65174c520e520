"""PostgreSQL behind PgBouncer, with their exporters, faults and harmless events."""

import shutil
import sys
import threading

import psycopg

from lab.process import as_nobody, wait_for
from lab.programs import UNPACKED, find
from lab.rig.events import Event, repeating, scaled
from lab.rig.monitoring import VOLUMES
from lab.rig.sandbox import SCRATCH, ip_of, mount_volume, run
from lab.rig.site import Site, write
from lab.servers import write_yaml
from lab.stacks.databases import filling_disk, slow_query

POOLED = "postgresql://app@pgbouncer:6432/shop"
_DIRECT = "postgresql://app@postgres:5432/shop"
_POOLER_CONSOLE = "postgresql://app@pgbouncer:6432/pgbouncer"
_POOL_SIZE = 10
# The functions sleep where a larger database would read, which spares the machine's cores.
_SCHEMA = """
    CREATE TABLE stock AS SELECT generate_series(0, 999) AS product;
    CREATE INDEX ON stock (product);
    CREATE TABLE orders (id serial PRIMARY KEY, product int);
    CREATE UNLOGGED TABLE audit (entry text);
    ALTER TABLE audit ALTER entry SET STORAGE EXTERNAL;
    CREATE TABLE cost AS SELECT 0.006::float AS usual, 0::float AS slow;
    CREATE FUNCTION in_stock(id int) RETURNS void LANGUAGE sql
        AS 'SELECT pg_sleep(greatest(usual, slow) * (0.5 + random())) FROM stock, cost WHERE product = id';
    CREATE FUNCTION recommend(id int) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(0.25 + 0.2 * random())';
"""


def start(site: Site) -> None:
    data = mount_volume(VOLUMES / "postgres", megabytes=400) / "data"
    data.mkdir()
    shutil.chown(data, "nobody")
    run(*as_nobody(), find("initdb"), "--auth=trust", "--username=app", "--no-sync", "--locale=C", data)
    options = {"unix_socket_directories": "", "fsync": "off", "max_wal_size": "48MB", "min_wal_size": "32MB"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    site.start("postgres:5432", "postgres", "-D", data, "-h", ip_of("postgres"), *flags, unprivileged=True)
    wait_for(_create_database, "PostgreSQL")
    _execute(_SCHEMA)
    source = {"DATA_SOURCE_NAME": f"{_DIRECT}?sslmode=disable"}
    site.start_exporter("postgres", 9187, "prometheus-postgres-exporter", environment=source)
    _start_pooler(site)


def _create_database() -> bool:
    try:
        _execute("CREATE DATABASE shop", _DIRECT.replace("shop", "postgres"))
    except psycopg.OperationalError:  # it listens before it is ready
        return False
    return True


def _start_pooler(site: Site) -> None:
    config = f"""
        [databases]
        shop = host=postgres port=5432
        [pgbouncer]
        listen_addr = {ip_of("pgbouncer")}
        unix_socket_dir =
        auth_type = trust
        auth_file = {write("users.txt", '"app" ""')}
        admin_users = app
        pool_mode = transaction
        default_pool_size = {_POOL_SIZE}
        log_connections = 0
        log_disconnections = 0
    """
    site.start("pgbouncer:6432", "pgbouncer", write("pgbouncer.ini", config), unprivileged=True)
    exporter = {
        "exporter_host": ip_of("pgbouncer"),
        "exporter_port": 9127,
        "pgbouncers": [{"dsn": _POOLER_CONSOLE}],
    }
    site.start(
        "pgbouncer:9127",
        sys.executable,
        find("pgbouncer-exporter"),
        f"--config={write_yaml(SCRATCH / 'pgbouncer-exporter.yml', exporter)}",
        environment={"PYTHONPATH": str(UNPACKED / "python")},
    )
    site.scrape("pgbouncer", ["pgbouncer:9127"])


def faults() -> list[Event]:
    return [
        Event("table_lock", "postgres", lambda s: repeating(lambda stop: _lock(stop, scaled(s, 0.6, 30)))),
        Event("slow_query", "postgres", lambda s: slow_query(_execute, scaled(s, 0.18, 1))),
        Event("filling_disk", "postgres", lambda s: filling_disk(_execute, s)),
        Event(
            "paused_pooler", "pgbouncer", lambda s: repeating(lambda stop: _pause(stop, scaled(s, 0.6, 4)))
        ),
    ]


def harmless() -> list[Event]:
    def report(seconds: float, stop: threading.Event) -> None:
        with psycopg.connect(_DIRECT) as connection:
            connection.execute("SELECT count(*) FROM stock, generate_series(1, 100)")
            stop.wait(seconds)  # with its transaction open

    def vacuum(stop: threading.Event) -> None:
        _execute("INSERT INTO orders (product) SELECT -1 FROM generate_series(1, 3000)")
        _execute("DELETE FROM orders WHERE product = -1")
        _execute("VACUUM ANALYZE orders")
        stop.wait(3)

    return [
        Event("batch_job", "postgres", lambda s: repeating(lambda stop: report(scaled(s, 2, 30), stop))),
        Event("vacuum", "postgres", lambda _: repeating(vacuum)),
    ]


def _execute(sql: str, url: str = _DIRECT) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(sql.encode())


def _lock(stop: threading.Event, seconds: float) -> None:
    with psycopg.connect(_DIRECT) as connection:
        connection.execute("LOCK TABLE stock")
        stop.wait(seconds)
    stop.wait(1.3)


def _pause(stop: threading.Event, seconds: float) -> None:
    _execute("PAUSE shop", _POOLER_CONSOLE)
    stop.wait(seconds)
    _execute("RESUME shop", _POOLER_CONSOLE)
    stop.wait(1.3)
