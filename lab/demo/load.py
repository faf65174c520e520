"""Visitors of the shop."""

import math
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from lab.demo.client import call

VISITS_PER_SECOND = 18
MOST_AT_ONCE = 24


def visit(service: str, address: str, stop: threading.Event) -> None:
    """Random arrivals at a rate that wanders. Visitors who find the shop full go away."""
    room = threading.Semaphore(MOST_AT_ONCE)
    level, changed = 0.0, time.monotonic()
    with ThreadPoolExecutor(MOST_AT_ONCE) as visitors:
        while not stop.wait(random.expovariate(VISITS_PER_SECOND * math.exp(level))):
            if time.monotonic() > changed + 1:
                level, changed = 0.8 * level + random.uniform(-0.2, 0.2), time.monotonic()
            if room.acquire(blocking=False):
                visitors.submit(call, service, address).add_done_callback(lambda _: room.release())
