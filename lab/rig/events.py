"""Faults and harmless events, and the ways to inject them that all stacks share."""

import json
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal

import requests

from lab.process import Server
from lab.rig.rules import Rule

# What went wrong, as people on call say it.
Kind = Literal[
    "cpu", "memory", "disk", "limit", "lock", "network", "down", "slow", "errors", "change", "load",
    "retries", "backlog", "cache", "certificate",
]  # fmt: skip


@dataclass(frozen=True)
class Event:
    """A fault, or something harmless. It lasts as long as the block of `happen(strength)` runs."""

    kind: str
    entity: str  # where it is injected; of a link, the callee
    happen: Callable[[float], AbstractContextManager[object]]  # strength is from 0 to 1
    seconds: float = 50  # how long it lasts as a fault
    hides: Sequence[str] = ()  # entities whose own faults this one would mask


@dataclass(frozen=True)
class Stack:
    calls: Sequence[tuple[str, str]]  # the true (caller, callee) pairs
    rules: Sequence[Rule]
    faults: Sequence[Event]
    harmless: Sequence[Event]
    probe: str | None = None  # the URL that the blackbox exporter looks at
    components: Sequence[str] = ()  # where they are not the jobs of the site


BYSTANDER = "bystander_fault"  # the kind of a loud fault that cannot reach any alert


def scaled(strength: float, weakest: float, strongest: float) -> float:
    """Interpolate geometrically from `weakest`, at strength 0, to `strongest`, at strength 1."""
    return float(weakest * (strongest / weakest) ** strength)


@contextmanager
def tuned(apps: Sequence[Server], **knobs: object) -> Iterator[None]:
    """Set knobs of running `lab.apps` for the `with` block."""
    for app in apps:
        requests.put(f"{app.url}/knobs", json=knobs, timeout=60).raise_for_status()
    yield
    for app in apps:
        requests.put(f"{app.url}/knobs", json={}, timeout=60).raise_for_status()


def restart(app: Server, **settings: object) -> None:
    """Restart one of `lab.apps` with these settings changed."""
    app.stop()
    environment = dict(app.environment or {})
    app.environment = environment | {"SETTINGS": json.dumps(json.loads(environment["SETTINGS"]) | settings)}
    app.start()


@contextmanager
def at_once(action: Callable[[], object]) -> Iterator[None]:
    """Run an action as an event that needs no undoing."""
    action()
    yield


@contextmanager
def killed(server: Server) -> Iterator[None]:
    server.process.kill()
    server.process.wait()
    yield
    server.start()


@contextmanager
def repeating(step: Callable[[threading.Event], object]) -> Iterator[None]:
    """Call `step` in a loop in the background. To pause, it waits on the stop event that it is passed."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            step(stop)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    yield
    stop.set()
    thread.join()


def stalling(server: Server, stopped: float, running: float) -> AbstractContextManager[None]:
    """Stop and continue a process by turns, as a CPU quota or long garbage collections would."""

    def stall(stop: threading.Event) -> None:
        server.process.send_signal(signal.SIGSTOP)
        stop.wait(stopped)
        server.process.send_signal(signal.SIGCONT)
        stop.wait(running)

    return repeating(stall)
