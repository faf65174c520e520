"""The interface to a store of logs."""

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
    """A store of logs. A selector is the query for all lines of one entity, in the store's own language."""

    max_query_length: int  # in characters

    def __init__(self, settings: LogSettings, product: str, budget: Budget) -> None:
        self.settings, self.client = settings, JsonClient(settings, product, budget)
        self.warnings: set[str] = set()  # of answers that may be incomplete
        self._shortens = False

    def read(self, query: str, period: Period, limit: int) -> list[LogEntry]:
        """Returns the period's first `limit` lines, oldest first."""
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
        """Describes in a few words what the store holds for the period."""

    @abstractmethod
    def fields(self, subject: Subject) -> Sequence[str]:
        """Returns the labels or fields in which to look for the subject's name, best first."""

    @abstractmethod
    def selector(self, subject: Subject, period: Period) -> str | None:
        """Returns the subject's selector, or None if no line of the period has its name."""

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
