"""A second process for heavy work, which there cannot delay a webhook and can be killed.

Analyses and learning share it, since SciPy and Numba take 150 MB in each process that loads them. A pool such
as pebble's runs one call per process, and would need two.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TypeVar

from connectors.errors import RcaError
from rca_agent.daemon.errors import Crashed, Overloaded
from rca_agent.daemon.worker.channel import Channel

T = TypeVar("T")

_PRELOAD_SECONDS = 600
_PROGRAM = """import sys
from rca_agent.daemon.memory import save_memory
save_memory()
from rca_agent.daemon.worker.process import serve
serve(*map(int, sys.argv[1:]))"""


@dataclass(frozen=True)
class _Child:
    process: subprocess.Popen[bytes]
    requests: Channel
    background_results: Channel


class Worker:
    """Runs jobs in the caller's process until `start`, and afterwards in a process of its own.

    That process lives on between calls, with its kernels loaded, and is started again after any failure.
    A job must be picklable, such as a `partial` of a module's function.
    """

    def __init__(self) -> None:
        self.spawns = 0
        self._started = self._stopped = False
        self._child: _Child | None = None
        self._spawn_lock, self._request_lock, self._background_lock = (threading.Lock() for _ in range(3))

    def start(self) -> None:
        self._started = True

    def launch(self) -> None:
        """Starts the process now rather than at the first call, so that it loads its libraries meanwhile."""
        self.start()
        threading.Thread(target=self._preload, daemon=True).start()

    def _preload(self) -> None:
        with suppress(RcaError):  # the first real call will report it
            self.call(_import_libraries, _PRELOAD_SECONDS)

    def call(self, job: Callable[[], T], timeout: float) -> T:
        """Calls run one at a time, and background work pauses for them."""
        if not self._started:
            return job()
        with self._request_lock, self._supervised("the analysis", timeout) as child:
            child.requests.send((job, False))
            outcome: T | Exception = child.requests.receive()
        return _returned_or_raised(outcome)

    def call_in_background(self, job: Callable[[], T], timeout: float) -> T:
        if not self._started:
            return job()
        with self._background_lock, ExitStack() as supervision:
            with self._request_lock:
                child = supervision.enter_context(self._supervised("learning", timeout))
                child.requests.send((job, True))
            del job  # it holds a window, which the next refresh should free
            outcome: T | Exception = child.background_results.receive()
        return _returned_or_raised(outcome)

    def stop(self) -> None:
        with self._spawn_lock:
            self._stopped = True
            if self._child:
                _kill(self._child.process)

    @contextmanager
    def _supervised(self, work: str, timeout: float) -> Iterator[_Child]:
        """Kills the process if the block takes too long, and explains a broken channel."""
        child, deadline = self._running(), time.monotonic() + timeout
        alarm = threading.Timer(timeout, child.process.kill)  # this also ends a `send` that nobody reads
        alarm.daemon = True
        alarm.start()
        try:
            yield child
        except (EOFError, OSError):
            _kill(child.process)
            if time.monotonic() >= deadline:
                raise RcaError(
                    f"{work} took over {timeout:g} s and was stopped. "
                    "Raise daemon.work_timeout, or choose a quicker analysis.method."
                ) from None
            raise Crashed(
                f"the process for {work} ended (status {child.process.returncode}). "
                "If memory ran out, lower daemon.budget.memory."
            ) from None
        except BaseException:  # the two ends may no longer agree on what was sent
            _kill(child.process)
            raise
        finally:
            alarm.cancel()

    def _running(self) -> _Child:
        with self._spawn_lock:
            if self._stopped:
                raise Overloaded("the daemon is stopping.")
            if self._child is None or self._child.process.poll() is not None:  # it may have died while idle
                self._child = _spawn()
                self.spawns += 1
            return self._child


def _import_libraries() -> None:
    for module in ("rca_agent.daemon.worker.jobs", "rca_agent.analysis", "rca_agent.learning.around"):
        import_module(module)


def _returned_or_raised(outcome: T | Exception) -> T:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _spawn() -> _Child:
    ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
    descriptors = [one.fileno() for one in theirs]
    with theirs[0], theirs[1]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, descriptors)],
            stdin=subprocess.PIPE,  # the worker exits when this closes
            pass_fds=descriptors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C and a terminal's SIGHUP are meant for the daemon
        )
    return _Child(process, *map(Channel, ours))


def _kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
