"""What the comparison needs of a store of logs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from connectors.http.client import Budget, JsonClient
from connectors.http.errors import TooLarge
from connectors.logs.filters import Filter
from connectors.logs.model import LogEntry, Period, Subject
from connectors.logs.settings import LogSettings

PAGE_BYTES = 4 << 20
SHORT_LINE = 4000  # characters to which the store cuts lines, once those of a page were longer on average


class Store(ABC):
    """A `selector` is one entity's lines, in the store's query language."""

    longest_query: int  # in characters

    def __init__(self, settings: LogSettings, product: str, budget: Budget) -> None:
        self.settings, self.client = settings, JsonClient(settings, product, budget)
        self.warnings: set[str] = set()  # of answers that may be incomplete
        self._shortens = False

    def read(self, query: str, period: Period, limit: int) -> list[LogEntry]:
        """The period's first lines, oldest first."""
        try:
            entries = self._read(query, period, limit, self._shortens)
        except TooLarge:
            if self._shortens:
                raise
            self._shortens = True
            return self.read(query, period, limit)
        self._shortens |= sum(len(entry.text) for entry in entries) > limit * SHORT_LINE
        return sorted(entries, key=lambda entry: entry.time)[:limit]

    @abstractmethod
    def check(self, period: Period) -> str:
        """What it holds of that time, in a few words."""

    @abstractmethod
    def fields(self, subject: Subject) -> Sequence[str]:
        """Where its name is looked for, best first."""

    @abstractmethod
    def selector(self, subject: Subject, period: Period) -> str | None:
        """None if no line of that time has its name."""

    @abstractmethod
    def query(self, selector: str, lines: Filter) -> str: ...

    @abstractmethod
    def count(self, query: str, period: Period) -> int: ...

    @abstractmethod
    def link(self, query: str, period: Period) -> str: ...

    @abstractmethod
    def _read(self, query: str, period: Period, limit: int, shorten: bool) -> list[LogEntry]: ...


def milliseconds(period: Period) -> tuple[int, int]:
    return round(period.start * 1000), round(period.end * 1000)
