"""The cluster is a real `dask scheduler` with two `dask worker`s on loopback."""

import operator
import os
import socket
import sys
import time
from contextlib import ExitStack
from functools import partial
from itertools import count, islice

import pytest
from pydantic import ValidationError

from benchmarks.simulator import simulate
from connectors.errors import InputError
from connectors.protocol import Batch
from lab.process import Server, free_address, wait_for
from rca_agent import discover
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.cluster import ClusterSettings
from rca_agent.evaluation.cases import write_case
from rca_agent.evaluation.run import evaluate
from rca_agent.executor import LocalExecutor, make_executor

distributed = pytest.importorskip("distributed")


def executor_at(address, timeout=10):
    return make_executor(ClusterSettings(scheduler=f"tcp://{address}", timeout_seconds=timeout))


def slow_square():
    """A local function is sent by value, so the workers need not import this file."""

    def square(number):
        time.sleep(0.05)
        return number * number, os.getpid()

    return square


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("dask"), free_address()
    with ExitStack() as running:

        def dask(name, *arguments):
            http = free_address()
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--no-dashboard",
                "--dashboard-address",
                http,
            ]
            server = Server(command, http, "/health", folder / f"{name}.log", directory=folder)
            server.launch()
            running.callback(server.stop)
            return server

        host, port = address.split(":")
        scheduler = dask("scheduler", "scheduler", "--host", host, "--port", port)
        worker = ("worker", address, "--host", host, "--nthreads", "1", "--no-nanny")
        workers = [dask(name, *worker) for name in ("first", "second")]
        scheduler.wait_until_ready()
        with distributed.Client(address, set_as_default=False) as client:
            wait_for(lambda: len(client.nthreads()) == 2, "two workers")
        yield address, scheduler, workers


@pytest.mark.parametrize("threads", [1, 3])
def test_local_results_come_in_order_without_reading_all_items(threads):
    assert list(islice(LocalExecutor(threads).map(operator.neg, count()), 30)) == list(range(0, -30, -1))
    assert list(LocalExecutor(threads).map(operator.neg, [1, 2])) == [-1, -2]


def test_an_interruption_drops_the_work_that_has_not_started():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.5)

    def items():
        yield from range(6)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(LocalExecutor(2).map(work, items()))
    assert 5 not in started


def test_without_a_scheduler_work_stays_local():
    assert make_executor(ClusterSettings(), threads=2) == LocalExecutor(2)


@pytest.mark.parametrize("address", ["", "scheduler", "http://scheduler:8787", "tcp://user:pw@host:8786"])
def test_a_wrong_address_is_refused(address):
    with pytest.raises(ValidationError, match="tcp://HOST:PORT"):
        ClusterSettings(scheduler=address)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"rca-agent\[cluster\]"):
        executor_at(free_address())


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_cluster_leaves_the_work_here(listening, caplog):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        executor = executor_at(f"127.0.0.1:{port.getsockname()[1]}", timeout=0.3)
        assert list(executor.map(operator.neg, [1, 2])) == [-1, -2]
    assert "working locally" in caplog.text


def test_graphs_and_evaluations_are_the_same_on_a_cluster(cluster, tmp_path, caplog):
    executor, case = executor_at(cluster[0]), simulate("cpu", services=10, rows=150)
    learn = partial(discover, case.frame.iloc[:120], bootstrap=3)
    assert learn(executor=executor) == learn()
    batch = Batch(case.frame, case.context)
    cases = [
        write_case(tmp_path, batch, id="cpu", target=case.target, cause=case.causes[0], onset=case.onset)
    ]
    score = partial(evaluate, cases, AnalysisSettings())
    assert score(executor) == score(LocalExecutor())
    assert "working locally" not in caplog.text


def test_an_error_of_the_work_is_raised_and_not_blamed_on_the_cluster(cluster, caplog):
    with pytest.raises(ZeroDivisionError):
        list(executor_at(cluster[0]).map(partial(operator.truediv, 1), [1, 0]))
    assert "working locally" not in caplog.text


def test_workers_of_another_version_are_not_trusted(cluster, monkeypatch, caplog):
    monkeypatch.setattr("rca_agent.executor.cluster.version", lambda name: "0.0.0")
    assert list(executor_at(cluster[0]).map(slow_square(), [3])) == [(9, os.getpid())]
    assert "not 0.0.0" in caplog.text


def test_no_result_is_lost_as_the_cluster_dies_piece_by_piece(cluster):
    """It comes last, since it leaves no cluster."""
    address, scheduler, workers = cluster
    first, second = (worker.process.pid for worker in workers)

    def places(victim=None):
        """The processes that did the work, with `victim` killed during it."""
        results = executor_at(address, timeout=2).map(slow_square(), range(24))
        early = list(islice(results, 6))
        if victim:
            victim.process.kill()
        squares, processes = zip(*early, *results, strict=True)
        assert squares == tuple(number * number for number in range(24))
        return set(processes)

    assert places(victim=workers[0]) == {first, second}
    assert places(victim=workers[1]) == {second, os.getpid()}
    assert places() == {os.getpid()}
    workers[1].launch()
    wait_for(
        lambda: next(executor_at(address).map(slow_square(), [0]))[1] != os.getpid(), "the worker's return"
    )
    assert places(victim=scheduler) == {workers[1].process.pid, os.getpid()}
