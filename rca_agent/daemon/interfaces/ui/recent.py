"""Keeps the outcome of a POST for the page that it redirects to."""

import threading
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_KEPT = 200


class Recent(Generic[K, V]):
    def __init__(self) -> None:
        self._values: dict[K, V] = {}
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        return self._values.get(key)

    def __setitem__(self, key: K, value: V) -> None:
        with self._lock:
            self._values[key] = value
            if len(self._values) > _KEPT:
                del self._values[next(iter(self._values))]
