"""Keeps the recent changes of each object. A busy object evicts only its own entries."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import NamedTuple

from connectors.kubernetes.objects import Digest, Key

_MAX_OBJECTS, _MAX_ENTRIES_PER_OBJECT = 5000, 20
_BUSY_SECONDS = 3600.0
_SAME_PROBLEM_SECONDS = 600.0


class Entry(NamedTuple):
    time: float
    about: Digest  # its workloads are looked up later, since lists arrive in any order
    kind: str
    detail: str


class Journal:
    def __init__(self) -> None:
        self._entries: OrderedDict[Key, deque[Entry]] = OrderedDict()

    def add(self, entry: Entry) -> None:
        self._entries.setdefault(entry.about.key, deque(maxlen=_MAX_ENTRIES_PER_OBJECT)).append(entry)
        self._entries.move_to_end(entry.about.key)
        if len(self._entries) > _MAX_OBJECTS:
            self._entries.popitem(last=False)

    def add_problem(self, new: Entry) -> None:
        """Adds a problem, unless the same one was recorded within ten minutes of it."""
        recorded = self._entries.get(new.about.key, ())
        if not any(
            old[2:] == new[2:] and abs(new.time - old.time) < _SAME_PROBLEM_SECONDS for old in recorded
        ):
            self.add(new)

    def between(self, start: float, end: float) -> Iterator[Entry]:
        for key, entries in self._entries.items():
            # A ConfigMap that changes all the time holds a program's state, and would explain any fault.
            busy = (
                len(entries) == _MAX_ENTRIES_PER_OBJECT and entries[-1].time - entries[0].time < _BUSY_SECONDS
            )
            if not (busy and key[0] == "configmaps"):
                yield from (entry for entry in entries if start <= entry.time <= end)
