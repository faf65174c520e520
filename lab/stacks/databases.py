"""Faults that are the same in PostgreSQL and MariaDB. `execute` runs a statement in either."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lab.rig.events import repeating, scaled


@contextmanager
def slow_query(execute: Callable[[str], None], seconds: float) -> Iterator[None]:
    execute(f"UPDATE cost SET slow = {seconds}")
    yield
    execute("UPDATE cost SET slow = 0")


@contextmanager
def filling_disk(execute: Callable[[str], None], strength: float) -> Iterator[None]:
    def log(stop: threading.Event) -> None:
        execute(f"INSERT INTO audit VALUES (repeat('x', {round(scaled(strength, 2e6, 4.5e6))}))")
        stop.wait(1)

    with repeating(log):
        yield
    execute("TRUNCATE audit")
