"""Translates between the profiles' names, which have underscores, and OpenTelemetry's dotted names.

Prometheus 3 and VictoriaMetrics can store the dotted names.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from connectors.names import quote

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.])([A-Za-z_][\w:]*)(\s*\{)?')
_ADDED_SUFFIX = re.compile(r"(_(?:milli)?seconds|_bytes)?(?:_total|(_count|_sum|_bucket))?$")


@dataclass(frozen=True, eq=False)
class Spelling:
    """The metrics and labels that a server has in one spelling. They are looked up with underscores."""

    metrics: frozenset[str]
    labels: frozenset[str]
    dotted_metrics: dict[str, str] = field(default_factory=dict)
    dotted_labels: dict[str, str] = field(default_factory=dict)  # as a query writes them

    def has(self, metric: str) -> bool:
        return metric in self.metrics or bool(self.dotted_metrics and self._dotted(metric))

    def has_label(self, label: str) -> bool:
        return label in self.labels or label in self.dotted_labels

    def spell(self, query: str) -> str:
        """Rewrite a query that is written with underscores in this spelling."""
        return _TOKEN.sub(self._respelled, query) if self.dotted_metrics else query

    def _respelled(self, token: re.Match[str]) -> str:
        if token[1] and (metric := self._dotted(token[1])):
            return f"{{__name__={quote(metric)}{', ' if token[2] else '}'}"
        return self.dotted_labels.get(token[0], token[0])

    def _dotted(self, metric: str) -> str | None:
        """Return a metric's dotted name, which may also lack the unit and `_total`."""
        bare = _ADDED_SUFFIX.sub(r"\2", metric, count=1)
        return self.dotted_metrics.get(metric) or self.dotted_metrics.get(bare)


def spellings(metrics: frozenset[str], labels: frozenset[str], victoria: bool) -> Iterator[Spelling]:
    """Yield the plain spelling and, if it occurs, the dotted one. Jobs on one server may differ."""
    yield Spelling(metrics, labels)
    if dotted := _by_plain_name(metrics):
        written = {plain: name if victoria else quote(name) for plain, name in _by_plain_name(labels).items()}
        yield Spelling(frozenset(dotted), labels, dotted, written)


def undotted(labels: dict[str, str]) -> dict[str, str]:
    return {name.replace(".", "_"): value for name, value in labels.items()}


def _by_plain_name(names: Iterable[str]) -> dict[str, str]:
    plain = {name.replace(".", "_"): name for name in sorted(name for name in names if "." in name)}
    return {key: name for key, name in plain.items() if key.isascii() and key.isidentifier()}
