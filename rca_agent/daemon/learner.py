"""Learns the scheduled graph in a process of its own, which cannot slow an alert down and can be killed."""

import math
import multiprocessing
import os
import signal
import threading
import time
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from threadpoolctl import threadpool_limits

import rca_agent
from connectors.errors import RcaError
from connectors.protocol import Batch
from rca_agent.analysis import quiet_history
from rca_agent.config import Config
from rca_agent.discovery.graph import Graph
from rca_agent.executor import make_executor
from rca_agent.window.series import forget_names

MIN_ROWS = 60


@dataclass(frozen=True)
class Fit:
    graph: Graph
    data_end: float
    cpu_seconds: float


def fit(batch: Batch, config: Config, previous: Graph | None) -> Fit | None:
    """None while there is too little quiet history."""
    started = time.process_time()
    quiet = quiet_history(batch.frame, batch.context)
    used = quiet.index[quiet.notna().any(axis="columns")]
    if len(used) < MIN_ROWS:
        return None
    threads = min(math.ceil(config.daemon.budget.cpus), os.cpu_count() or 1)
    with threadpool_limits(1):  # the executor's threads are the parallelism
        graph = rca_agent.discover(
            quiet,
            settings=config.analysis,
            topology=batch.context.calls or None,
            executor=make_executor(config.cluster, threads),
            previous=previous,
        )
    return Fit(graph, float(used[-1]), time.process_time() - started)


class Learner:
    """The process stays between fits, with its kernels loaded, and is started again after any mishap."""

    def __init__(self) -> None:
        self._worker: tuple[BaseProcess, Connection] | None = None

    def fit(self, batch: Batch, config: Config, previous: Graph | None = None) -> Fit | None:
        timeout = config.daemon.learn_timeout
        process, pipe = self._worker = self._worker or _spawn()
        deadline = time.monotonic() + timeout
        # A kill also ends a `send` to a process that has stopped reading.
        alarm = threading.Timer(timeout, process.kill)
        alarm.daemon = True
        alarm.start()
        try:
            pipe.send((batch, config, previous))
            result: Fit | Exception | None = pipe.recv()
        except (EOFError, OSError):
            if self._worker is None:  # the daemon is stopping
                return None
            self.stop()
            if time.monotonic() >= deadline:
                raise RcaError(
                    f"learning took over {timeout:g} s and was stopped. "
                    "Raise daemon.learn_timeout, or choose a quicker analysis.method."
                ) from None
            raise RcaError(
                f"the learning process ended (status {process.exitcode}). "
                "If memory ran out, lower daemon.budget.memory."
            ) from None
        finally:
            alarm.cancel()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker[0].kill()
            worker[0].join()


def _spawn() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(theirs,), name="rca-agent-learner", daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _work(pipe: Connection) -> None:
    for meant_for_the_daemon in (signal.SIGINT, signal.SIGHUP):
        signal.signal(meant_for_the_daemon, signal.SIG_IGN)
    os.nice(5)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            pipe.send(_outcome(*pipe.recv()))
        except (EOFError, OSError):
            return


def _outcome(batch: Batch, config: Config, previous: Graph | None) -> Fit | Exception | None:
    forget_names()
    try:
        return fit(batch, config, previous)
    except RcaError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())  # a traceback cannot be pickled


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(0)
