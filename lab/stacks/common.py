"""Parts and events that several stacks have."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from lab.process import Server
from lab.rig.events import BYSTANDER, Event, Kind, at_once, restart, scaled, tuned
from lab.rig.link import Link
from lab.rig.site import Site
from lab.rig.traffic import Traffic

FAULTS: dict[str, Kind] = {
    "bad_deploy": "change",
    "killed_service": "down",
    "link_delay": "network",
    "link_loss": "network",
    "surge": "load",
}
SERVICE_FAULTS: dict[str, Kind] = {"failing_service": "errors", "slow_leak": "memory", "slow_service": "slow"}
SHOP_FAULTS: dict[str, Kind] = {
    **FAULTS,
    **SERVICE_FAULTS,
    "cache_stampede": "cache",
    "filling_disk": "disk",
    "frozen_cache": "slow",
    "slow_query": "slow",
    "table_lock": "lock",
    "killed_replica": "down",
    "slow_replica": "slow",
}


def start_service(site: Site, name: str, seconds: float, workers: int, **settings: object) -> Server:
    """Start `lab.apps.service`, which takes about `seconds` per request and serves `workers` at once."""
    site.scrape(name, [f"{name}:8080"])
    return site.start_app(f"{name}:8080", "service", name=name, seconds=seconds, workers=workers, **settings)


def bystander(site: Site, name: str) -> list[Event]:
    """Start a service that nothing calls and no rule watches, and return its harmless events."""
    server = start_service(site, name, seconds=0.02, workers=8)
    site.enter_context(Traffic(site, 3, lambda: server.url))
    return [
        Event(BYSTANDER, name, lambda s: tuned([server], pause=scaled(s, 0.5, 3), failures=0.3, leak=3e6)),
        Event("restart", name, lambda _: at_once(lambda: restart(server))),
    ]


def ramp(traffic: Traffic, front: str) -> Event:
    return Event("ramp", front, lambda s: traffic.ramped(scaled(s, 1.3, 1.7)))


def link_faults(link: Link, callee: str, weakest_delay: float) -> list[Event]:
    return [
        Event("link_delay", callee, lambda s: link.delayed(weakest_delay * scaled(s, 1, 5))),
        Event("link_loss", callee, lambda s: link.losing(scaled(s, 0.15, 0.5))),
    ]


class Releases:
    """Rolls out new versions of an application, calling `replace` on one replica after another."""

    def __init__(self, replicas: Sequence[Server], replace: Callable[..., None] = restart) -> None:
        self._replicas, self._replace = replicas, replace
        self._numbers, self._good = itertools.count(1), "1.0.0"

    def good(self) -> None:
        self._good = self._next()
        self._roll_out(self._good, {})

    @contextmanager
    def bad(self, **flaws: object) -> Iterator[None]:
        self._roll_out(self._next(), flaws)
        yield
        self._roll_out(self._good, {})

    def _next(self) -> str:
        return f"1.{next(self._numbers)}.0"

    def _roll_out(self, version: str, flaws: dict[str, object]) -> None:
        for replica in self._replicas:
            self._replace(replica, version=version, flaws=flaws)
