"""The classic stack's web application: products from Redis or PostgreSQL, and orders that are paid for."""

import random
import time
from typing import Any, LiteralString

import redis
import urllib3
from flask import abort
from prometheus_client import Gauge, Histogram
from psycopg import Connection
from psycopg_pool import ConnectionPool
from redis.backoff import NoBackoff
from redis.retry import Retry

from lab.apps.knobs import KNOBS, SETTINGS
from lab.apps.web import cached, create_app, serve, timed_query

_POOL_SIZE = 6

app = create_app("shop")
cache = redis.Redis.from_url(f"redis://{SETTINGS['redis']}", socket_timeout=1, retry=Retry(NoBackoff(), 0))
payments = urllib3.PoolManager(maxsize=16, retries=False, timeout=2)
pool: ConnectionPool[Connection[Any]] = ConnectionPool(
    SETTINGS["database"],
    min_size=_POOL_SIZE,
    timeout=2,
    open=True,
    kwargs={"autocommit": True, "prepare_threshold": None},
)
leaked: list[Connection[Any]] = []

PAYMENTS = Histogram("payments_request_duration_seconds", "Time of a call to payments.", ["status"])
Gauge("db_pool_connections_max", "Size of the pool.").set(_POOL_SIZE)
Gauge("db_pool_connections_in_use", "Connections that are lent out.").set_function(
    lambda: pool.get_stats()["pool_size"] - pool.get_stats()["pool_available"]
)
Gauge("db_pool_requests_waiting", "Requests that wait for a connection.").set_function(
    lambda: pool.get_stats()["requests_waiting"]
)


def query(name: str, sql: LiteralString, *values: object) -> None:
    with pool.connection() as connection, timed_query(name):
        connection.execute(sql, values)


def work() -> None:
    if random.random() < KNOBS.get("leak_connections"):
        leaked.append(pool.getconn())
    time.sleep(KNOBS.work(0.008))
    if KNOBS.fails():
        abort(500)


@app.before_request
def return_leaked_connections() -> None:
    while leaked and not KNOBS.get("leak_connections"):
        pool.putconn(leaked.pop())


@app.get("/product/<int:id>")
def product(id: int) -> str:
    work()
    cached(
        look_up=lambda: cache.get(f"product:{id}"),
        compute=lambda: query("recommendations", "SELECT recommend(%s)", id),
        store=lambda: cache.set(f"product:{id}", "x" * 2000, ex=random.randint(300, 900)),
    )
    query("stock", "SELECT in_stock(%s)", id)
    return ""


@app.get("/checkout/<int:id>")
def checkout(id: int) -> str:
    work()
    started, status = time.perf_counter(), "error"
    try:
        status = str(payments.request("GET", f"http://{SETTINGS['payments']}/").status)
    finally:
        PAYMENTS.labels(status).observe(time.perf_counter() - started)
    if status != "200":
        abort(502)
    query("order", "INSERT INTO orders (product) VALUES (%s)", id)
    return ""


if __name__ == "__main__":
    serve(app)
