"""`python -m lab.apps.tickets SERVICE`. Each imports only its own clients, so that it starts quickly."""

import logging
import os
import random
import resource
import signal
import ssl
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from prometheus_client import Counter, disable_created_metrics

from lab.apps.tickets import flaws
from lab.apps.tickets.server import call, serve

if TYPE_CHECKING:
    from redis import Redis

    from lab.apps.tickets.database import Database

_MAX_OPEN_FILES = 256


def storefront() -> None:
    cache, catalog, checkout = _redis("CACHE_URL"), os.environ["CATALOG_URL"], os.environ["CHECKOUT_URL"]

    def browse(show: str) -> None:
        cache.set(f"session:{random.randrange(200)}", show, ex=300)
        call(f"{catalog}/shows/{show}")

    serve({"browse": browse, "buy": lambda show: call(f"{checkout}/orders/{show}")}, ready=cache.ping)


def catalog() -> None:
    cache, database = _redis("CACHE_URL"), _database()

    def show(id: str) -> None:
        if not cache.get(f"show:{id}"):
            database.execute("SELECT seat_map(%s)", int(id))
            cache.set(f"show:{id}", "x" * 2000, ex=random.randint(600, 2400))
        database.execute("SELECT seats_left(%s)", int(id))

    serve({"shows": show}, ready=cache.ping)


def checkout() -> None:
    queue, database, payments = _redis("QUEUE_URL"), _database(), os.environ["PAYMENTS_URL"]

    def order(show: str) -> None:
        call(f"{payments}/charges/{show}")
        database.execute("INSERT INTO orders (show, receipt) VALUES (%s, repeat('x', 1500))", int(show))
        queue.rpush("tickets", *[show] * (1 + round(flaws.flaw("duplicate_jobs"))))

    serve({"orders": order})


def payments() -> None:
    bank, trust = os.environ["BANK_URL"], ssl.create_default_context(cafile="/lab/tls/authority.pem")
    serve({"charges": lambda show: call(f"{bank}/transfers/{show}", trust)})


def bank() -> None:
    def tls() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("/lab/tls/bank.pem", "/lab/tls/bank.key")
        return context

    serve({"transfers": lambda _: time.sleep(random.uniform(0.01, 0.03))}, tls=tls)


def worker() -> None:
    """A job leaves the queue only when it is done, so one that crashes the worker comes back."""
    queue, database = _redis("QUEUE_URL"), _database()
    done = Counter("jobs_processed", "Tickets that were issued.")
    threading.Thread(target=serve, args=({},), daemon=True).start()
    while True:
        try:
            job = queue.lindex("tickets", 0)
            if job is not None:
                database.execute("SELECT seats_left(%s)", int(job))
                queue.lpop("tickets")
                done.inc()
        except ValueError:
            raise
        except Exception as error:
            logging.error("%s: %s", type(error).__name__, error)
        time.sleep(0.06)


def recommender() -> None:
    serve({"picks": lambda _: time.sleep(random.uniform(0.01, 0.03))})


def _redis(variable: str) -> "Redis":
    from redis import Redis

    return Redis.from_url(os.environ[variable], socket_timeout=2, socket_connect_timeout=2)


def _database() -> "Database":
    from lab.apps.tickets.database import Database

    return Database()


if __name__ == "__main__":
    service = sys.argv[1]
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MAX_OPEN_FILES, _MAX_OPEN_FILES))
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    disable_created_metrics()  # type: ignore[no-untyped-call]
    flaws.follow(Path("/lab/flaws") / service)
    services = storefront, catalog, checkout, payments, bank, worker, recommender
    {each.__name__: each for each in services}[service]()
