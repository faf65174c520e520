"""What the sources hold, for the status page. A survey costs a few refreshes, so it is kept."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

PATIENCE = 2.0  # seconds: the status page is needed most when a source hangs
_KEEP_FAILURE_SECONDS = 2


@dataclass(frozen=True)
class _Taken(Generic[T]):
    condition: object
    at: float
    survey: Future[T]


class SurveyCache(Generic[T]):
    def __init__(self, failed: Callable[[T], bool], keep_seconds: float) -> None:
        self._failed, self._keep_seconds = failed, keep_seconds
        self._thread = ThreadPoolExecutor(1)
        self._last: _Taken[T] | None = None

    def get(self, take: Callable[[], T], condition: object) -> T | None:
        """None until there is one from the sources' present `condition`, so that none contradicts it."""
        last = self._last
        if last is None or (last.survey.done() and (last.condition != condition or self._is_old(last))):
            last = self._last = _Taken(condition, time.monotonic(), self._thread.submit(take))
        wait([last.survey], last.at + PATIENCE - time.monotonic())
        return last.survey.result() if last.survey.done() and last.condition == condition else None

    def _is_old(self, taken: _Taken[T]) -> bool:
        failed = self._failed(taken.survey.result())
        return time.monotonic() - taken.at > (_KEEP_FAILURE_SECONDS if failed else self._keep_seconds)
