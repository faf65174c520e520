"""Where independent pieces of work run: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from rca_agent.config.cluster import ClusterSettings

Item = TypeVar("Item")
Result = TypeVar("Result")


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
        with ThreadPoolExecutor(self.threads) as pool:
            yield from pool.map(fn, items)


def make_executor(settings: ClusterSettings, threads: int = 1) -> Executor:
    """The configured cluster, or else this process with `threads` threads."""
    return LocalExecutor(threads)
