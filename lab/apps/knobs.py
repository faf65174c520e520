"""An application's settings, and the knobs by which a fault changes its behaviour."""

import json
import os
import random
import time
from typing import Any

SETTINGS: dict[str, Any] = json.loads(os.environ.get("SETTINGS", "{}"))
VERSION: str = SETTINGS.get("version", "1.0.0")
_BASE_FAILURE_RATE = 0.001
_MAX_LEAKED_BYTES = 400e6


class Knobs:
    """The current knobs. Those under `flaws` in the settings are built into a bad version."""

    def __init__(self) -> None:
        self.turn({})

    def turn(self, values: dict[str, Any]) -> None:
        self._values = SETTINGS.get("flaws", {}) | values
        self._leaked: list[bytes] = []
        self._turned_at = time.monotonic()

    def get(self, name: str, default: Any = 0) -> Any:
        return self._values.get(name, default)

    def fails(self) -> bool:
        return bool(random.random() < self.get("failures", _BASE_FAILURE_RATE))

    def work(self, base_seconds: float) -> float:
        """Burn a request's CPU time, and return the seconds that it must then wait."""
        until = time.thread_time() + self.get("burn")
        while time.thread_time() < until:
            pass
        # The pace of its storage changes every few seconds.
        pace = random.Random(f"{SETTINGS['ip']} {time.time() // 5}").lognormvariate(0, 0.2)
        seconds = base_seconds * pace + self.get("delay") + self._leak()
        return float(seconds * random.lognormvariate(0, 0.25))

    def _leak(self) -> float:
        """Grow memory by `leak` bytes a second. Returns the added delay, which is `leak_delay` per 100 MB."""
        due = min(self.get("leak") * (time.monotonic() - self._turned_at), _MAX_LEAKED_BYTES)
        while len(self._leaked) < due // 1e6:
            self._leaked.append(b"x" * 1_000_000)
        return float(len(self._leaked) / 100 * self.get("leak_delay"))


KNOBS = Knobs()
