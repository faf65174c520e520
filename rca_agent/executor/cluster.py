"""The executor for a Dask cluster."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import chain
from typing import Any
from uuid import uuid4

from anyio.from_thread import BlockingPortal, start_blocking_portal
from distributed import Client

from rca_agent.executor import TASKS_PER_THREAD, Executor, Item, Result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DaskExecutor:
    """Runs tasks on a cluster, connecting for each `map`. If the cluster fails, `fallback` runs the rest."""

    scheduler: str
    timeout_seconds: float
    fallback: Executor

    def map(self, fn: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        remaining, unfinished = iter(items), deque[tuple[Item, Future[Any]]]()
        with start_blocking_portal() as portal:
            session = _Session(portal, self.timeout_seconds)
            try:
                session.connect(self.scheduler)
                max_pending = TASKS_PER_THREAD * session.threads()
                for item in remaining:
                    unfinished.append((item, session.submit(partial(fn, item))))
                    if len(unfinished) >= max_pending:
                        yield session.result(unfinished[0][1])
                        unfinished.popleft()
                while unfinished:
                    yield session.result(unfinished[0][1])
                    unfinished.popleft()
            except _ClusterFailed as failure:
                log.warning("The Dask cluster at %s failed (%s); working locally.", self.scheduler, failure)
            finally:
                session.close()
        yield from self.fallback.map(fn, chain((item for item, _ in unfinished), remaining))


class _ClusterFailed(Exception):
    pass


class _Session:
    """Wraps Dask's asynchronous client in time-outs. The blocking one hangs on a frozen scheduler."""

    def __init__(self, portal: BlockingPortal, timeout: float) -> None:
        self._portal, self._timeout = portal, timeout
        self._version = version("rca-agent")
        self._client: Any = None

    def connect(self, address: str) -> None:
        create = partial(Client, address, timeout=self._timeout, asynchronous=True, set_as_default=False)

        async def started() -> None:
            self._client = create()
            await self._client

        self._with_timeout(started)

    def threads(self) -> int:
        """Count the workers' threads, which also checks that the scheduler still answers."""
        by_worker = self._with_timeout(lambda: self._client.nthreads())
        if not by_worker:
            raise _ClusterFailed("it has no workers")
        return int(sum(by_worker.values()))

    def submit(self, work: Callable[[], object]) -> Future[Any]:
        async def remotely() -> Any:
            # Inside a partial, Dask leaves the data alone instead of searching it for its own objects.
            return await self._client.submit(partial(_run, self._version, work), key=f"rca-{uuid4()}")

        return self._portal.start_task_soon(remotely)

    def result(self, future: Future[Any]) -> Any:
        """Wait for as long as there are workers. The scheduler reruns the tasks of a worker that dies."""
        while not wait([future], self._timeout).done:
            self.threads()
        value, error = _result_or_failure(future)
        if error:
            raise error
        return value

    def close(self) -> None:
        with suppress(_ClusterFailed):
            self._with_timeout(lambda: self._client.close())
        self._portal.call(self._portal.stop, True)

    def _with_timeout(self, request: Callable[[], Awaitable[Any]]) -> Any:
        async def limited() -> Any:
            return await asyncio.wait_for(request(), self._timeout)

        return _result_or_failure(self._portal.start_task_soon(limited))


def _result_or_failure(future: Future[Any]) -> Any:
    try:
        return future.result()
    except Exception as error:
        raise _ClusterFailed(str(error) or "it does not answer") from error


def _run(expected: str, work: Callable[[], object]) -> tuple[object, Exception | None]:
    """Run on a worker. An error of `work` is returned, to distinguish it from a failure of the cluster."""
    if (installed := version("rca-agent")) != expected:
        raise RuntimeError(f"a worker runs rca-agent {installed}, not {expected}")
    try:
        return work(), None
    except Exception as error:
        return None, error
