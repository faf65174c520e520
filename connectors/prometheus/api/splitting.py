"""Ask for half of the series at a time, where a query is too large for its server even over a short time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from connectors.errors import SourceError
from connectors.http.errors import TooLarge
from connectors.prometheus import promql

T = TypeVar("T")
Owns = Callable[[Mapping[str, str]], bool]  # whether a series of a part's answer is that part's to give
Values = dict[str, list[str]]  # of each label that a query can be split by

_MAX_DEPTH = 6  # 64 parts
_REMEMBERED = 1000


@dataclass(frozen=True)
class _Split:
    """The second half is all that the first is not, so a value that is new or unlisted is never lost."""

    label: str
    first: frozenset[str]
    values: Values


class QuerySplitter:
    def __init__(self, label_values: Callable[[str, str, float, float], list[str]]) -> None:
        self._label_values = label_values
        self._splits: dict[str, _Split] = {}  # or each refresh would be refused all over again

    def answers(
        self, query: str, ask: Callable[[str], T], start: float, end: float
    ) -> list[tuple[Owns | None, T]]:
        """One answer, which owns all of its series, unless the server refuses that."""

        def gather(
            query: str, values: Values | None, path: list[tuple[_Split, bool]]
        ) -> list[tuple[Owns | None, T]]:
            if (split := self._splits.get(query)) is None or len(path) == _MAX_DEPTH:
                try:
                    return [(_owner(path), ask(query))]
                except TooLarge:
                    split = _halve(self._list(query, start, end) if values is None else values)
                    if split is None or len(path) == _MAX_DEPTH:
                        raise
                if len(self._splits) >= _REMEMBERED:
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
        expression = promql.parse(query)
        if expression is None or not (selectors := promql.selectors(expression)):
            return {}
        metric = promql.metric_of(selectors[0])
        try:
            listed = {
                label: self._label_values(label, metric, start, end)
                for label in promql.result_labels(expression)
            }
        except SourceError:  # Azure lists no values, and the query's size is the better explanation
            return {}
        return {label: [*sorted(values), ""] for label, values in listed.items() if len(values) > 1}


def _halve(values: Values) -> _Split | None:
    """By the label with the fewest values, which keeps the queries short."""
    label = min(
        (label for label in values if len(values[label]) > 1),
        key=lambda label: len(values[label]),
        default=None,
    )
    return None if label is None else _Split(label, frozenset(values[label][::2]), values)


def _owner(path: list[tuple[_Split, bool]]) -> Owns | None:
    def owns(labels: Mapping[str, str]) -> bool:
        return all((labels.get(split.label, "") in split.first) == first for split, first in path)

    return owns if path else None
