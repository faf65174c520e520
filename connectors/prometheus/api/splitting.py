"""Splits a query by label values, when the server finds it too large even over a short period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from connectors.errors import SourceError
from connectors.http.errors import TooLarge
from connectors.prometheus import promql

T = TypeVar("T")
SeriesFilter = Callable[[Mapping[str, str]], bool]  # whether a series belongs to a part
Values = dict[str, list[str]]  # by label

_MAX_DEPTH = 6  # 64 parts
_MAX_REMEMBERED = 1000


@dataclass(frozen=True)
class _Split:
    """Two halves of a query: the series whose `label` is in `first`, and all others, including new values."""

    label: str
    first: frozenset[str]
    values: Values


class QuerySplitter:
    def __init__(self, label_values: Callable[[str, str, float, float], list[str]]) -> None:
        self._label_values = label_values
        self._splits: dict[str, _Split] = {}  # remembered, so that later refreshes are not refused again

    def answers(
        self, query: str, ask: Callable[[str], T], start: float, end: float
    ) -> list[tuple[SeriesFilter | None, T]]:
        """Return the result of `ask` for each part of the query, with a filter for the series that belong to
        that part.

        If the server accepts the whole query, there is one part and its filter is None.
        """

        def gather(
            query: str, values: Values | None, path: list[tuple[_Split, bool]]
        ) -> list[tuple[SeriesFilter | None, T]]:
            if (split := self._splits.get(query)) is None or len(path) == _MAX_DEPTH:
                try:
                    return [(_filter_of(path), ask(query))]
                except TooLarge:
                    split = _halve(self._list(query, start, end) if values is None else values)
                    if split is None or len(path) == _MAX_DEPTH:
                        raise
                if len(self._splits) >= _MAX_REMEMBERED:
                    self._splits.clear()
                self._splits[query] = split
            parts = []
            for first, matcher in ((True, promql.one_of), (False, promql.none_of)):
                half = promql.narrow(query, [matcher(split.label, split.first)])
                left = [value for value in split.values[split.label] if (value in split.first) == first]
                parts += gather(half, split.values | {split.label: left}, [*path, (split, first)])
            return parts

        return gather(query, None, [])

    def _list(self, query: str, start: float, end: float) -> Values:
        """Return the values of each label by which the query can be split."""
        expression = promql.parse(query)
        if expression is None or not (selectors := promql.selectors(expression)):
            return {}
        metric = promql.metric_of(selectors[0])
        try:
            listed = {
                label: self._label_values(label, metric, start, end)
                for label in promql.result_labels(expression)
            }
        except SourceError:  # Azure lists no values; the caller then reports that the query is too large
            return {}
        return {label: [*sorted(values), ""] for label, values in listed.items() if len(values) > 1}


def _halve(values: Values) -> _Split | None:
    """Split by the label with the fewest values, which keeps the queries short."""
    label = min(
        (label for label in values if len(values[label]) > 1),
        key=lambda label: len(values[label]),
        default=None,
    )
    return None if label is None else _Split(label, frozenset(values[label][::2]), values)


def _filter_of(path: list[tuple[_Split, bool]]) -> SeriesFilter | None:
    def owns(labels: Mapping[str, str]) -> bool:
        return all((labels.get(split.label, "") in split.first) == first for split, first in path)

    return owns if path else None
