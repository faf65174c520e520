"""Shows the newest rows to alerts while the rest of a window is still being read."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from connectors.errors import SourceError
from connectors.protocol import Batch

WAIT_SECONDS = 10  # for another thread's fetch
STILL_READING = "the metrics are still being read; the source is slow or hangs."
# A smaller or quicker rest is waited for, which spares people a second message.
_MANY_SAMPLES, _LONG_SECONDS = 2_000_000, 3.0
_MOST_ROWS = 96  # what is shown is one more copy in memory


class Filling:
    def __init__(self) -> None:
        self.begun = threading.Event()
        self._since: float | None = None  # None unless a window is being filled
        self._so_far: Batch | None = None
        self._changed, self._in_use = threading.Condition(), threading.Lock()

    @property
    def is_under_way(self) -> bool:
        return self._since is not None

    @contextmanager
    def under_way(self) -> Iterator[None]:
        self._since = time.monotonic()
        self.begun.set()
        try:
            yield
        finally:
            with self._changed:
                self._since = self._so_far = None
                self._changed.notify_all()

    def show(self, so_far: Batch, rows_left: float) -> None:
        """Returns once the alert that waits for these rows has its answer, for which it needs the cores."""
        if self._since is None or so_far.frame.empty:
            return
        if (
            rows_left * so_far.frame.shape[1] > _MANY_SAMPLES
            or self._since + _LONG_SECONDS < time.monotonic()
        ):
            with self._changed:
                if self._so_far is None or len(self._so_far.frame) < _MOST_ROWS:
                    self._so_far = Batch(so_far.frame.iloc[-_MOST_ROWS:].copy(), so_far.context)
                self._changed.notify_all()
            if self._in_use.acquire(timeout=WAIT_SECONDS):
                self._in_use.release()

    @contextmanager
    def newest_rows(self) -> Iterator[Batch | None]:
        """None if no window is being filled, or if it was full before there was anything to show."""
        with self._in_use:
            with self._changed:
                if not self._changed.wait_for(lambda: self._so_far or self._since is None, WAIT_SECONDS):
                    raise SourceError(STILL_READING)
                so_far = self._so_far
            yield so_far
