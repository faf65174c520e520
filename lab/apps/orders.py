"""The queue stack's application: an API that takes orders, or a consumer of one queue, by its `name`."""

import random
import threading
import time
from contextlib import suppress
from queue import LifoQueue
from typing import Any

import pika
import pymysql
from flask import abort
from prometheus_client import Counter, Histogram
from pymemcache.client.base import PooledClient

from lab.apps.knobs import KNOBS, SETTINGS
from lab.apps.web import cached, create_app, serve, timed_query

_AGE_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)

app = create_app(SETTINGS["name"])
cache = PooledClient(SETTINGS["memcached"], timeout=1, connect_timeout=1, no_delay=True)


def broker_channel() -> Any:
    options = pika.ConnectionParameters("rabbitmq", heartbeat=0, blocked_connection_timeout=2)
    channel = pika.BlockingConnection(options).channel()
    channel.confirm_delivery()
    return channel


def database() -> Any:
    host, port = SETTINGS["mariadb"].split(":")
    return pymysql.connect(
        host=host, port=int(port), user="app", database="shop", autocommit=True, read_timeout=5
    )


idle: dict[object, LifoQueue[Any]] = {broker_channel: LifoQueue(), database: LifoQueue()}


def borrow(connect: Any) -> Any:
    """Take an idle connection, or open one. A connection that fails is never returned to the pool."""
    return connect() if idle[connect].empty() else idle[connect].get()


def query(name: str, sql: str, *values: object) -> None:
    with timed_query(name):
        connection = borrow(database)
        connection.cursor().execute(sql, values)
    idle[database].put(connection)


def publish(queue: str, placed_at: float) -> None:
    channel = borrow(broker_channel)
    channel.basic_publish("", queue, str(placed_at))
    idle[broker_channel].put(channel)


def look_up_price() -> None:
    key = f"price:{random.randrange(60)}"
    cached(
        look_up=lambda: cache.get(key),
        compute=lambda: query("price", "SELECT price(%s)", key),
        store=lambda: cache.set(key, "x" * 500, expire=random.randint(300, 900)),
    )


@app.get("/order")
def order() -> str:
    time.sleep(KNOBS.work(SETTINGS["seconds"]))
    if KNOBS.fails():
        abort(500)
    look_up_price()
    publish("orders", time.time())
    return ""


class Consumer:
    def __init__(self, queue: str) -> None:
        self.queue = queue
        self.jobs = Counter("jobs_processed", "Jobs taken from the queue.", ["queue", "status"])
        self.duration = Histogram("job_duration_seconds", "Time to do a job.", ["queue"])
        self.age = Histogram("job_age_seconds", "From the order to the job's end.", buckets=_AGE_BUCKETS)

    def run(self) -> None:
        while True:
            with suppress(pika.exceptions.AMQPError):
                channel = broker_channel()
                channel.basic_qos(prefetch_count=2)
                channel.basic_consume(self.queue, self._take)
                channel.start_consuming()
            time.sleep(1)

    def _take(self, channel: Any, delivery: Any, _: object, body: bytes) -> None:
        while KNOBS.get("stuck"):
            time.sleep(0.2)
        try:
            with self.duration.labels(self.queue).time():
                self._do(float(body))
        except Exception:  # whatever went wrong, the job is tried again
            self.jobs.labels(self.queue, "failed").inc()
            time.sleep(0.1)
            channel.basic_nack(delivery.delivery_tag)
        else:
            self.jobs.labels(self.queue, "done").inc()
            self.age.observe(time.time() - float(body))
            channel.basic_ack(delivery.delivery_tag)

    def _do(self, placed_at: float) -> None:
        time.sleep(KNOBS.work(SETTINGS["seconds"]))
        if KNOBS.fails():
            raise ValueError("the job cannot be done")
        if self.queue == "orders":
            look_up_price()
            query("order", "INSERT INTO orders (total) VALUES (total())")
            publish("emails", placed_at)


if __name__ == "__main__":
    if queue := SETTINGS.get("consumes"):
        threading.Thread(target=Consumer(queue).run, daemon=True).start()
    serve(app)
