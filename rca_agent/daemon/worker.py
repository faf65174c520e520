"""A process for heavy work, where it cannot keep the interpreter from the webhook and can be killed."""

import multiprocessing
import os
import pickle
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import numpy as np

from connectors.errors import RcaError
from rca_agent.daemon.errors import Crashed, Overloaded

T = TypeVar("T")


class Worker:
    """Runs one call at a time: in the caller's process until `start`, and then in one of its own.

    That process stays between calls, with its kernels loaded, and is started again after any mishap.
    """

    def __init__(self, work: str, niceness: int) -> None:
        self.spawns = 0
        self._work, self._niceness = work, niceness
        self._started = self._stopped = False
        self._child: tuple[BaseProcess, socket.socket] | None = None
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
            process, channel = self._running()
            deadline = time.monotonic() + timeout
            alarm = threading.Timer(timeout, process.kill)  # this also ends a `_send` that nobody reads
            alarm.daemon = True
            alarm.start()
            try:
                _send(channel, job)
                result: T | Exception = _receive(channel)
            except (EOFError, OSError):
                self._kill()
                if time.monotonic() >= deadline:
                    raise RcaError(
                        f"{self._work} took over {timeout:g} s and was stopped. "
                        "Raise daemon.work_timeout, or choose a quicker analysis.method."
                    ) from None
                raise Crashed(
                    f"the process for {self._work} ended (status {process.exitcode}). "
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

    def _running(self) -> tuple[BaseProcess, socket.socket]:
        if self._child is None or not self._child[0].is_alive():  # dying idle must not cost the next call
            self._kill()
            self._child = _spawn(self._niceness)
            self.spawns += 1
        return self._child

    def _kill(self) -> None:
        child, self._child = self._child, None
        if child:
            child[0].kill()
            child[0].join()


def _spawn(niceness: int) -> tuple[BaseProcess, socket.socket]:
    ours, theirs = socket.socketpair()
    process = multiprocessing.get_context("spawn").Process(
        target=_serve, args=(theirs, niceness), daemon=True
    )
    process.start()
    theirs.close()
    return process, ours


def _serve(channel: socket.socket, niceness: int) -> None:
    for meant_for_the_daemon in (signal.SIGINT, signal.SIGHUP):
        signal.signal(meant_for_the_daemon, signal.SIG_IGN)
    os.nice(niceness)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            _send(channel, _outcome(_receive(channel)))
        except (EOFError, OSError):
            return


def _send(channel: socket.socket, value: object) -> None:
    """Arrays follow the pickle as they lie in memory. A Pipe would copy a window four times."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    parts = [memoryview(rest), *(array.raw() for array in arrays)]
    channel.sendall(np.array([len(parts), *map(len, parts)], np.int64).data)
    for part in parts:
        channel.sendall(part)


def _receive(channel: socket.socket) -> Any:
    def read(size: int) -> memoryview:
        whole = missing = np.empty(size, np.uint8).data
        while missing:
            if not (count := channel.recv_into(missing, flags=socket.MSG_WAITALL)):
                raise EOFError
            missing = missing[count:]
        return whole

    [count] = read(8).cast("q")
    rest, *arrays = map(read, read(8 * count).cast("q"))
    return pickle.loads(rest, buffers=arrays)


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
