"""A process for heavy work, where it cannot keep the interpreter from the webhook and can be killed."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

from connectors.errors import RcaError
from rca_agent.daemon.errors import Overloaded

T = TypeVar("T")


class Worker:
    """Runs one call at a time: in the caller's process until `start`, and then in one of its own.

    That process stays between calls, with its kernels loaded, and is started again after any mishap.
    """

    def __init__(self, work: str, niceness: int) -> None:
        self._work, self._niceness = work, niceness
        self._started = self._stopped = False
        self._child: tuple[BaseProcess, Connection] | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        self._started = True

    def call(self, job: Callable[[], T], timeout: float) -> T:
        """`job` must be picklable, as is a `partial` of a module's function."""
        if not self._started:
            return job()
        with self._lock:
            if self._stopped:
                raise Overloaded("the daemon is stopping.")
            if self._child and not self._child[0].is_alive():  # it died idle, which must not cost this call
                self._kill()
            process, pipe = self._child = self._child or _spawn(self._niceness)
            deadline = time.monotonic() + timeout
            alarm = threading.Timer(timeout, process.kill)  # this also ends a `send` that nobody reads
            alarm.daemon = True
            alarm.start()
            try:
                pipe.send(job)
                result: T | Exception = pipe.recv()
            except (EOFError, OSError):
                self._kill()
                raise RcaError(
                    f"{self._work} took over {timeout:g} s and was stopped. "
                    "Raise daemon.work_timeout, or choose a quicker analysis.method."
                    if time.monotonic() >= deadline
                    else f"the process for {self._work} ended (status {process.exitcode}). "
                    "If memory ran out, lower daemon.budget.memory."
                ) from None
            finally:
                alarm.cancel()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        self._stopped = True
        self._kill()

    def _kill(self) -> None:
        child, self._child = self._child, None
        if child:
            child[0].kill()
            child[0].join()


def _spawn(niceness: int) -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, niceness), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection, niceness: int) -> None:
    for meant_for_the_daemon in (signal.SIGINT, signal.SIGHUP):
        signal.signal(meant_for_the_daemon, signal.SIG_IGN)
    os.nice(niceness)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            pipe.send(_outcome(pipe.recv()))
        except (EOFError, OSError):
            return


def _outcome(job: Callable[[], object]) -> object:
    try:
        return job()
    except RcaError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())  # a traceback cannot be pickled


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(0)
