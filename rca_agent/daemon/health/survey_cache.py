"""Surveys the sources in the background for the status page, and caches the result."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

from rca_agent.daemon.health.jobs import explain
from rca_agent.daemon.health.logs import log

T = TypeVar("T")

WAIT_SECONDS = 0.03  # a slower survey appears when the open page next updates itself
_KEEP_FAILURE_SECONDS = 2


@dataclass(frozen=True)
class _Survey(Generic[T]):
    key: object
    started: float
    future: Future[T]
    previous: T | None  # shown until this one is done


class SurveyCache(Generic[T]):
    def __init__(self, failed: Callable[[T], bool], failure: Callable[[str], T], keep_seconds: float) -> None:
        """`failure` makes the result of a survey that raised an error, from the error's explanation."""
        self._failed, self._failure, self._keep_seconds = failed, failure, keep_seconds
        self._thread = ThreadPoolExecutor(1)
        self._last: _Survey[T] | None = None

    def get(self, survey: Callable[[], T], key: object) -> T | None:
        """The newest result, or None if there is none for this `key` yet.

        The key is the sources' known state, so that an old result never contradicts the rest of the page.
        """
        last = self._last
        if last is None or (last.future.done() and (last.key != key or self._has_expired(last))):
            previous = last.future.result() if last and last.key == key else None
            last = self._last = _Survey(
                key, time.monotonic(), self._thread.submit(self._run, survey), previous
            )
        wait([last.future], last.started + WAIT_SECONDS - time.monotonic())
        if last.key != key:
            return None
        return last.future.result() if last.future.done() else last.previous

    def _run(self, survey: Callable[[], T]) -> T:
        try:
            return survey()
        except Exception as error:  # the status page is needed most when something is broken
            log("a survey failed", logging.ERROR, error)
            return self._failure(explain(error))

    def _has_expired(self, survey: _Survey[T]) -> bool:
        failed = self._failed(survey.future.result())
        return time.monotonic() - survey.started > (_KEEP_FAILURE_SECONDS if failed else self._keep_seconds)
