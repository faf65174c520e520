"""An open-loop load generator: requests arrive at random, whether or not earlier ones were served."""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import aiohttp

from lab.rig.site import Site

_MAX_CONCURRENT = 150
_TIMEOUT = aiohttp.ClientTimeout(total=8)
_CYCLE_SECONDS = 2880  # a day, once a replay is stretched 30 times
_RAMP_SECONDS = 25


class Traffic:
    """Sends about `rate` requests a second for a `with` block, with random drift and a daily cycle."""

    def __init__(self, site: Site, rate: float, url: Callable[[], str]) -> None:
        self.latencies: deque[float] = deque(maxlen=1000)
        self._site, self._rate, self._url = site, rate, url
        self._factor = self._wanted_factor = 1.0

    def __enter__(self) -> "Traffic":
        self._running = asyncio.run_coroutine_threadsafe(self._arrive(), self._site.loop)
        return self

    def __exit__(self, *_: object) -> None:
        self._running.cancel()

    @contextmanager
    def ramped(self, factor: float) -> Iterator[None]:
        self._wanted_factor = factor
        yield
        self._wanted_factor = 1.0

    async def _arrive(self) -> None:
        visits: set[asyncio.Task[None]] = set()
        phase, level = random.uniform(0, math.tau), 0.0
        connector = aiohttp.TCPConnector(limit=_MAX_CONCURRENT)
        async with aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT) as session:
            while True:
                cycle = 0.25 * math.sin(phase + math.tau * time.monotonic() / _CYCLE_SECONDS)
                pause = random.expovariate(self._rate * self._factor * math.exp(level + cycle))
                await asyncio.sleep(pause)
                level += -level * pause / 20 + random.gauss(0, 0.05 * math.sqrt(pause))
                self._factor += (self._wanted_factor - self._factor) * min(1, 2 * pause / _RAMP_SECONDS)
                if len(visits) < _MAX_CONCURRENT:
                    visits.add(visit := asyncio.create_task(self._visit(session)))
                    visit.add_done_callback(visits.discard)

    async def _visit(self, session: aiohttp.ClientSession) -> None:
        started = time.monotonic()
        with suppress(aiohttp.ClientError, TimeoutError, RuntimeError):  # RuntimeError: session closed
            async with session.get(self._url()) as response:
                await response.read()
            self.latencies.append(time.monotonic() - started)
