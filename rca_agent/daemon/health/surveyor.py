"""What the sources hold, for the status page. A survey costs a few refreshes, so it is kept."""

import time
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from connectors.sources import Sources
from connectors.survey import Survey

PATIENCE = 2.0  # seconds: the status page is needed most when a source hangs
_KEEP_SECONDS = 300
_KEEP_FAILURE_SECONDS = 2


@dataclass(frozen=True)
class _Taken:
    of: tuple[Sources, Hashable]
    at: float
    survey: Future[Survey]


class Surveyor:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._last: _Taken | None = None

    def survey(self, sources: Sources, condition: Hashable) -> Survey | None:
        """None until there is one from the sources' present `condition`, so that none contradicts it."""
        last, of = self._last, (sources, condition)
        if last is None or (last.survey.done() and (last.of != of or _is_old(last))):
            last = self._last = _Taken(of, time.monotonic(), self._thread.submit(sources.survey))
        wait([last.survey], last.at + PATIENCE - time.monotonic())
        return last.survey.result() if last.survey.done() and last.of == of else None


def _is_old(taken: _Taken) -> bool:
    failed = any(source.error for source in taken.survey.result().sources)
    return time.monotonic() - taken.at > (_KEEP_FAILURE_SECONDS if failed else _KEEP_SECONDS)
