"""A process for heavy work, where it cannot keep the interpreter from the webhook and can be killed.

Analyses and learning share it, since SciPy and Numba take 150 MB in each process that loads them. A pool such
as pebble's runs one call to a process, and would need two.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from connectors.errors import RcaError
from rca_agent.daemon.errors import Crashed, Overloaded
from rca_agent.daemon.worker.channel import receive, send

T = TypeVar("T")

_FOREGROUND, _BACKGROUND = 0, 1
_PROGRAM = """import sys
from rca_agent.daemon.memory import save_memory
save_memory()
from rca_agent.daemon.worker.process import serve
serve(*map(int, sys.argv[1:]))"""


@dataclass(frozen=True)
class _Child:
    process: subprocess.Popen[bytes]
    channels: tuple[socket.socket, ...]


class Worker:
    """Runs calls in the caller's process until `start`, and then in one of its own.

    That process stays between calls, with its kernels loaded, and is started again after any mishap.
    A job must be picklable, as is a `partial` of a module's function.
    """

    def __init__(self) -> None:
        self.spawns = 0
        self._started = self._stopped = False
        self._child: _Child | None = None
        self._spawning = threading.Lock()
        self._turns = threading.Lock(), threading.Lock()

    def start(self) -> None:
        self._started = True

    def call(self, job: Callable[[], T], timeout: float) -> T:
        """One at a time. Work in the background pauses for it."""
        return self._run([job], timeout, _FOREGROUND, "the analysis")

    def call_in_background(self, job: Callable[[], T], timeout: float) -> T:
        jobs = [job]
        del job  # it holds a window, which would outlive its refresh
        return self._run(jobs, timeout, _BACKGROUND, "learning")

    def stop(self) -> None:
        with self._spawning:
            self._stopped = True
            if self._child:
                _kill(self._child.process)

    def _run(self, jobs: list[Callable[[], T]], timeout: float, lane: int, work: str) -> T:
        if not self._started:
            return jobs.pop()()
        with self._turns[lane]:
            child, deadline = self._running(), time.monotonic() + timeout
            alarm = threading.Timer(timeout, child.process.kill)  # this also ends a `send` that nobody reads
            alarm.daemon = True
            alarm.start()
            try:
                send(child.channels[lane], jobs.pop())
                result: T | Exception = receive(child.channels[lane])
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
            finally:
                alarm.cancel()
        if isinstance(result, Exception):
            raise result
        return result

    def _running(self) -> _Child:
        with self._spawning:
            if self._stopped:
                raise Overloaded("the daemon is stopping.")
            if self._child is None or self._child.process.poll() is not None:  # it may have died idle
                self._child = _spawn()
                self.spawns += 1
            return self._child


def _spawn() -> _Child:
    ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
    descriptors = [one.fileno() for one in theirs]
    with theirs[0], theirs[1]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, descriptors)],
            stdin=subprocess.PIPE,  # it ends when this closes
            pass_fds=descriptors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C and a terminal's SIGHUP are meant for the daemon
        )
    return _Child(process, ours)


def _kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
