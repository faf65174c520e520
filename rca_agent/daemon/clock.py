"""The time that timers run on."""

import time


class SteadyClock:
    """A monotonic clock that starts at the wall clock's time, so that stored timers outlive a restart."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def __call__(self) -> float:
        return time.monotonic() + self._offset
