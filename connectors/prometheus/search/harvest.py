"""Fetches the raw series of some places, within bounds on series, bytes and time."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from connectors.arrays import Floats
from connectors.prometheus.alerts.scope import OWNER_LABELS
from connectors.prometheus.client import Client
from connectors.prometheus.matrix import Grid, labels_of
from connectors.prometheus.search.metric_types import STATUS_LABELS, family_of
from connectors.prometheus.search.places import any_of, matcher

MOST_SERIES = 10_000  # that are fetched
MOST_SUMMED = 100_000  # that the server adds up
MOST_BYTES = 64_000_000
MOST_SECONDS = 20.0  # after which no further query is sent
WIDE = 500  # series of one metric in one place, beyond which the server adds them up

_AT_ONCE = 1500  # series in one answer
_SUMMED_BY = ", ".join(("__name__", *OWNER_LABELS, *STATUS_LABELS))

Raw = tuple[dict[str, str], Floats]  # labels and samples


@dataclass(frozen=True)
class _Share:
    """A metric's series in one place. A histogram's sum and count are one share."""

    group: int
    place: str
    metrics: tuple[str, ...]
    series: int
    fetched: int  # fewer, if they are added up

    @property
    def is_summed(self) -> bool:
        return self.fetched < self.series


@dataclass
class Harvest:
    client: Client
    grid: Grid
    is_wanted: Callable[[str], bool]  # of a metric
    series: int = 0
    left_out: int = 0
    deadline: float = field(default_factory=lambda: time.monotonic() + MOST_SECONDS)

    def read(self, groups: Sequence[Sequence[str]]) -> Iterator[Raw]:
        """`groups` hold the matchers of places. Within each, the metrics with the fewest series go first."""
        last_byte = self.client.session.received_bytes + MOST_BYTES
        shares = [share for at, places in enumerate(groups) for share in self._census(at, places)]
        shares.sort(key=lambda share: (share.group, share.fetched, share.metrics))
        for batch in _batches(_affordable(shares)):
            if time.monotonic() > self.deadline or self.client.session.received_bytes > last_byte:
                break
            query = f"{{{_named([name for share in batch for name in share.metrics], batch[0].place)}}}"
            if batch[0].is_summed:
                query = f"sum by({_SUMMED_BY})({query})"
            matrix = self.client.range(query, self.grid)
            self.series += sum(share.series for share in batch)
            yield from zip(map(labels_of, matrix.keys), matrix.values, strict=True)
        self.left_out = sum(share.series for share in shares) - self.series

    def _count(self, places: Mapping[int, str], sums: bool = False) -> Counter[tuple[int, str]]:
        """By place and metric, the series that have a sample, or the `sums` that they would give."""
        parts = []
        for at, place in places.items():
            series = f"last_over_time({{{place}}}[{self.grid.span}s])"
            counted = f"count by({_SUMMED_BY})({series})" if sums else series
            parts.append(f'label_replace(count by(__name__)({counted}), "place", "{at}", "", "")')
        answer = self.client.instant(" or ".join(parts), self.grid.end) if parts else []
        return Counter(
            {(int(one.metric["place"]), one.metric["__name__"]): int(float(one.value[1])) for one in answer}
        )

    def _census(self, group: int, places: Sequence[str]) -> Iterator[_Share]:
        # Buckets are most of an application's series, and a mean shows what they would.
        sizes = self._count({at: f'__name__!~".+_bucket", {place}' for at, place in enumerate(places)})
        wanted, wide = [key for key in sizes if self.is_wanted(key[1])], defaultdict(list)
        for at, name in wanted:
            if sizes[at, name] > WIDE:
                wide[at].append(name)
        sums = self._count({at: _named(names, places[at]) for at, names in wide.items()}, sums=True)
        families: dict[tuple[int, str], list[str]] = {}
        for at, name in wanted:
            families.setdefault((at, family_of(name)), []).append(name)
        for (at, _), names in families.items():
            series = sum(sizes[at, name] for name in names)
            fetched = sum(sums[at, name] or sizes[at, name] for name in names)
            yield _Share(group, places[at], tuple(sorted(names)), series, fetched)


def _named(metrics: Sequence[str], place: str) -> str:
    return f"{matcher('__name__', any_of(metrics))}, {place}"


def _affordable(shares: Sequence[_Share]) -> Iterator[_Share]:
    fetched = summed = 0
    for share in shares:
        adding = share.series * share.is_summed
        if share.fetched <= min(_AT_ONCE, MOST_SERIES - fetched) and summed + adding <= MOST_SUMMED:
            fetched, summed = fetched + share.fetched, summed + adding
            yield share


def _batches(shares: Iterator[_Share]) -> list[list[_Share]]:
    """Those that one query can ask for, in the order of their first."""
    batches: list[list[_Share]] = []
    filling: dict[tuple[str, bool], list[_Share]] = {}
    for share in shares:
        batch = filling.get(key := (share.place, share.is_summed))
        if batch is None or sum(one.fetched for one in batch) + share.fetched > _AT_ONCE:
            batches.append(batch := [])
            filling[key] = batch
        batch.append(share)
    return batches
