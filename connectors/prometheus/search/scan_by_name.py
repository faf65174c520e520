"""The scan for stores that require an exact metric name in each selector, as Google's and Azure's do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from connectors.prometheus.api.matrix import labels_of
from connectors.prometheus.discovery.unread import FAILURE_WORD
from connectors.prometheus.promql import select, with_label
from connectors.prometheus.search.scan import Chunk, LabelledSamples, Scan, chunks_of

MAX_METRICS = 400
_AT_ONCE = 40
_NUMBER = "rca_agent_metric"  # a label, since `or` treats series that differ only in name as the same


@dataclass
class ScanByName(Scan):
    """Each set of matchers costs a selector for every metric, so only the first set of a group is read."""

    def _list_chunks(self, group: int, selectors: Sequence[str]) -> Iterator[Chunk]:
        names = sorted(self.wanted, key=lambda name: (not FAILURE_WORD.search(name), name))[:MAX_METRICS]
        sizes = Counter[str]()
        for some, query in _queries(names, selectors[0], f"count(last_over_time({{}}[{self.grid.span}s]))"):
            for one in self.client.instant(query, self.grid.end) if self._may_ask() else ():
                sizes[some[int(one.metric[_NUMBER])]] = int(float(one.value[1]))
        return chunks_of(group, selectors[0], sizes, Counter())

    def _fetch(self, batch: Sequence[Chunk]) -> Iterator[LabelledSamples]:
        for some, query in _queries([name for one in batch for name in one.metrics], batch[0].matchers, "{}"):
            matrix = self.client.range(query, self.grid)
            for labels, values in zip(map(labels_of, matrix.keys), matrix.values, strict=True):
                labels["__name__"] = some[int(labels.pop(_NUMBER))]
                yield labels, values


def _queries(names: Sequence[str], matchers: str, form: str) -> Iterator[tuple[Sequence[str], str]]:
    for first in range(0, len(names), _AT_ONCE):
        some = names[first : first + _AT_ONCE]
        parts = (with_label(form.format(select(name, matchers)), _NUMBER, at) for at, name in enumerate(some))
        yield some, " or ".join(parts)
