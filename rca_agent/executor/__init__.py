"""Runs independent tasks, in this process or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol, TypeVar

from connectors.errors import InputError
from rca_agent.config.cluster import ClusterSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough pending tasks to keep a thread busy behind a slow one, without holding all items in memory.
TASKS_PER_THREAD = 4


class Executor(Protocol):
    def map(self, fn: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Apply `fn` to each item, and yield the results lazily and in order.

        `fn` may run elsewhere and more than once, so it must be picklable and depend on its item alone.
        """


@dataclass(frozen=True)
class LocalExecutor:
    """Runs tasks in threads. More than one helps only if they release the GIL, as NumPy and Numba do."""

    threads: int = 1

    def map(self, fn: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        if self.threads == 1:
            yield from map(fn, items)
            return
        pending: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.threads)
        try:
            for item in items:
                pending.append(pool.submit(fn, item))
                if len(pending) >= TASKS_PER_THREAD * self.threads:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        finally:
            pool.shutdown(cancel_futures=True)  # an error or Ctrl-C waits only for what has started


def make_executor(settings: ClusterSettings, threads: int = 1) -> Executor:
    """Return an executor for the configured cluster, or else a local one with `threads` threads."""
    local = LocalExecutor(threads)
    if settings.scheduler is None:
        return local
    if find_spec("distributed") is None:
        raise InputError("cluster.scheduler is set, but Dask is missing. Install 'rca-agent[cluster]'.")
    from rca_agent.executor.cluster import DaskExecutor

    return DaskExecutor(settings.scheduler, settings.timeout_seconds, local)
