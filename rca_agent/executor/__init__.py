"""Where independent pieces of work run: in this process, or on a Dask cluster."""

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

# Items under way per thread: enough to keep it busy behind a slow one, without holding all in memory.
AHEAD = 4


class Executor(Protocol):
    def map(self, fn: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`fn` of each item, lazily and in order.

        `fn` may run elsewhere and more than once, so it must be picklable and depend on its item alone.
        """


@dataclass(frozen=True)
class LocalExecutor:
    """Threads, which help as far as `fn` releases the GIL, as NumPy and `nogil` Numba kernels do."""

    threads: int = 1

    def map(self, fn: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        if self.threads == 1:
            yield from map(fn, items)
            return
        under_way: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.threads)
        try:
            for item in items:
                under_way.append(pool.submit(fn, item))
                if len(under_way) >= AHEAD * self.threads:
                    yield under_way.popleft().result()
            yield from (future.result() for future in under_way)
        finally:
            pool.shutdown(cancel_futures=True)  # an error or Ctrl-C waits only for what has started


def make_executor(settings: ClusterSettings, threads: int = 1) -> Executor:
    """The configured cluster, or else this process with `threads` threads."""
    local = LocalExecutor(threads)
    if settings.scheduler is None:
        return local
    if find_spec("distributed") is None:
        raise InputError("cluster.scheduler is set, but Dask is missing. Install 'rca-agent[cluster]'.")
    from rca_agent.executor.cluster import DaskExecutor

    return DaskExecutor(settings.scheduler, settings.timeout_seconds, local)
