"""Reads a bounded number of a period's lines, chosen so that its rare patterns are among them.

Pages follow each other in time. Where there are too many lines, each page leaves out the patterns that
earlier pages were full of, so the reader soon gets through the whole period. Lines that sound like errors
are read first, from an allowance of their own.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from connectors.logs.filters import Filter, Phrases, phrases_of
from connectors.logs.mining import Miner
from connectors.logs.model import Period
from connectors.logs.parsing import ERROR_WORDS
from connectors.logs.store import Store

_PAGE_LINES = 500
_FREQUENT_SHARE = 0.02  # of a page
_MAX_EXCLUDED_PATTERNS = 24  # patterns


@dataclass
class Reader:
    store: Store
    selector: str
    miner: Miner
    period: Period
    is_incident: bool
    total: int  # lines in the store
    reached_end: bool = True
    lines_read: int = 0
    _spare_bytes: float = 0
    _seen: Counter[tuple[float, int]] = field(default_factory=Counter)
    _excluded: dict[Phrases, str] = field(default_factory=dict)  # with an example of each

    @property
    def is_complete(self) -> bool:
        return self.lines_read >= self.total

    def read(self, max_lines: int, share: float) -> None:
        """Reads up to `max_lines`, and stops once it has used `share` of the remaining time or bytes."""
        budget = self.store.client.budget
        seconds = budget.seconds_left * share
        until, self._spare_bytes = budget.seconds_left - seconds, budget.bytes_left * (1 - share)
        if self.total <= max_lines:
            if self.total:
                self._scan((), max_lines, until, exclude_frequent=False)
            return
        self._scan(ERROR_WORDS, max_lines * 4 // 10, until + seconds / 2)
        # A rare error may have all the words of a frequent one, and then some of its own.
        frequent = " ".join(self._excluded.values()).lower()
        if frequent and (others := tuple(word for word in ERROR_WORDS if word not in frequent)):
            self._scan(others, max_lines // 10, until + seconds / 2, exclude_frequent=False)
        self._scan((), max_lines - self.lines_read, until)

    def _scan(
        self, any_word: tuple[str, ...], max_lines: int, until: float, exclude_frequent: bool = True
    ) -> None:
        page_lines = max(1, min(_PAGE_LINES, max_lines // 4)) if exclude_frequent else _PAGE_LINES
        start, enough, budget = self.period.start, self.lines_read + max_lines, self.store.client.budget
        while start < self.period.end:
            query = (
                self._query(any_word)
                if exclude_frequent
                else self.store.query(self.selector, Filter(any_word=any_word))
            )
            page = self.store.read(query, Period(start, self.period.end), page_lines)
            # Pages overlap, as lines may share a time. The same line may also truly be there twice.
            copies: Counter[tuple[float, int]] = Counter()
            for entry in page:
                copies[key := (entry.time, hash((entry.text[:1000], entry.reason)))] += 1
                if copies[key] > self._seen[key] and self.lines_read < enough:
                    self._seen[key] += 1
                    self.lines_read += 1
                    self.miner.add(entry, self.is_incident)
            if len(page) < page_lines and self.lines_read < enough:
                return
            narrowed = exclude_frequent and self._exclude_frequent(page_lines * _FREQUENT_SHARE)
            if (
                self.lines_read >= enough
                or budget.seconds_left <= until
                or budget.bytes_left <= self._spare_bytes
            ):
                self.reached_end = False
                return
            last = math.floor(page[-1].time * 1000 + 0.001) / 1000
            start = max(last, start) if last > start or narrowed else start + 0.001

    def _exclude_frequent(self, min_count: float) -> bool:
        """Excludes patterns with `min_count` lines from later pages, and returns whether any were new."""
        before = len(self._excluded)
        counts = [
            ((each.incident if self.is_incident else each.quiet).count, each)
            for each in self.miner.clusters()
        ]
        for count, cluster in sorted(counts, key=lambda pair: -pair[0])[:_MAX_EXCLUDED_PATTERNS]:
            if count < max(min_count, 3) or len(self._excluded) >= _MAX_EXCLUDED_PATTERNS:
                break
            phrases = phrases_of(cluster)
            # One word, such as ERROR, would take unknown patterns with it.
            if len(" ".join(phrases).split()) > 1 and phrases not in self._excluded:
                self._excluded[phrases] = cluster.searched
                if len(self._query(ERROR_WORDS)) > self.store.max_query_length:
                    del self._excluded[phrases]
        return len(self._excluded) > before

    def _query(self, any_word: tuple[str, ...]) -> str:
        return self.store.query(self.selector, Filter(any_word=any_word, without=tuple(self._excluded)))
