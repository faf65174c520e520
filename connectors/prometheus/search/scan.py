"""Fetches the raw series that some matchers select, within limits on series, bytes and time."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from connectors.arrays import Floats
from connectors.prometheus.alerts.scope import OWNER_LABELS
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, labels_of
from connectors.prometheus.promql import any_of, matcher, with_label
from connectors.prometheus.search.metric_types import STATUS_LABELS, family_of

MAX_SERIES = 10_000  # that are fetched
MAX_SUMMED = 100_000  # that the server adds up
MAX_BYTES = 64_000_000
MAX_SECONDS = 20.0  # after which no further query is sent
MAX_UNSUMMED = 500  # the server sums a metric that has more series than this

_AT_ONCE = 1500  # series in one answer
_SUMMED_BY = ", ".join(("__name__", *OWNER_LABELS, *STATUS_LABELS))

LabelledSamples = tuple[dict[str, str], Floats]


@dataclass(frozen=True)
class Chunk:
    """The series of one metric under one set of matchers. A histogram's sum and count are one chunk."""

    group: int
    matchers: str
    metrics: tuple[str, ...]
    series: int
    fetched: int  # fewer than `series` if the server sums them

    @property
    def is_summed(self) -> bool:
        return self.fetched < self.series


@dataclass
class Scan:
    client: Client
    grid: Grid
    wanted: frozenset[str]  # metrics
    series: int = 0
    left_out: int = 0

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + MAX_SECONDS
        self._last_byte = self.client.session.received_bytes + MAX_BYTES

    def read(self, groups: Sequence[Sequence[str]]) -> list[LabelledSamples]:
        """Fetch the series of each group of matchers in turn.

        Within a group, the smallest metrics come first.
        """
        chunks = [chunk for at, selectors in enumerate(groups) for chunk in self._list_chunks(at, selectors)]
        chunks.sort(key=lambda chunk: (chunk.group, chunk.fetched, chunk.metrics))
        found: list[LabelledSamples] = []
        for batch in _batches(_within_budget(chunks)):
            if self._may_ask():
                found += self._fetch(batch)
                self.series += sum(chunk.series for chunk in batch)
        self.left_out = sum(chunk.series for chunk in chunks) - self.series
        return found

    def _may_ask(self) -> bool:
        return time.monotonic() < self._deadline and self.client.session.received_bytes < self._last_byte

    def _fetch(self, batch: Sequence[Chunk]) -> Iterator[LabelledSamples]:
        query = f"{{{_named([name for chunk in batch for name in chunk.metrics], batch[0].matchers)}}}"
        matrix = self.client.range(
            f"sum by({_SUMMED_BY})({query})" if batch[0].is_summed else query, self.grid
        )
        return zip(map(labels_of, matrix.keys), matrix.values, strict=True)

    def _list_chunks(self, group: int, selectors: Sequence[str]) -> Iterator[Chunk]:
        # Buckets are most of an application's series, and a mean shows what they would.
        counted = self._count(
            {at: f'__name__!~".+_bucket", {matchers}' for at, matchers in enumerate(selectors)}
        )
        sizes = {at: {name: own[name] for name in own if name in self.wanted} for at, own in counted.items()}
        wide = {at: [name for name, size in own.items() if size > MAX_UNSUMMED] for at, own in sizes.items()}
        sums = self._count(
            {at: _named(names, selectors[at]) for at, names in wide.items() if names}, sums=True
        )
        for at, own in sizes.items():
            yield from chunks_of(group, selectors[at], own, sums[at])

    def _count(self, selectors: Mapping[int, str], sums: bool = False) -> dict[int, Counter[str]]:
        """Count the series by matchers and metric.

        With `sums`, count the series that summing them would give.
        """
        parts, counts = [], defaultdict[int, Counter[str]](Counter)
        for at, matchers in selectors.items():
            series = f"last_over_time({{{matchers}}}[{self.grid.span}s])"
            counted = f"count by({_SUMMED_BY})({series})" if sums else series
            parts.append(with_label(f"count by(__name__)({counted})", "place", at))
        for one in (
            self.client.instant(" or ".join(parts), self.grid.end) if parts and self._may_ask() else ()
        ):
            counts[int(one.metric["place"])][one.metric["__name__"]] = int(float(one.value[1]))
        return counts


def chunks_of(group: int, matchers: str, sizes: Mapping[str, int], sums: Counter[str]) -> Iterator[Chunk]:
    """Yield the chunks, given each metric's number of series and, if it is to be summed, of sums."""
    families = defaultdict(list)
    for name in sorted(sizes):
        families[family_of(name)].append(name)
    for names in families.values():
        series, fetched = sum(sizes[name] for name in names), sum(sums[name] or sizes[name] for name in names)
        yield Chunk(group, matchers, tuple(names), series, fetched)


def _named(metrics: Sequence[str], matchers: str) -> str:
    return f"{matcher('__name__', any_of(metrics))}, {matchers}"


def _within_budget(chunks: Sequence[Chunk]) -> Iterator[Chunk]:
    fetched = summed = 0
    for chunk in chunks:
        adding = chunk.series * chunk.is_summed
        if chunk.fetched <= min(_AT_ONCE, MAX_SERIES - fetched) and summed + adding <= MAX_SUMMED:
            fetched, summed = fetched + chunk.fetched, summed + adding
            yield chunk


def _batches(chunks: Iterator[Chunk]) -> list[list[Chunk]]:
    """Group the chunks that one query can fetch, in the order of each group's first chunk."""
    batches: list[list[Chunk]] = []
    filling: dict[tuple[str, bool], list[Chunk]] = {}
    for chunk in chunks:
        batch = filling.get(key := (chunk.matchers, chunk.is_summed))
        if batch is None or sum(one.fetched for one in batch) + chunk.fetched > _AT_ONCE:
            batches.append(batch := [])
            filling[key] = batch
        batch.append(chunk)
    return batches
