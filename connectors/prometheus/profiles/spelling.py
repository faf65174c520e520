"""Prometheus 3 and VictoriaMetrics can keep OpenTelemetry's dots. Profiles are written with underscores."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from connectors.names import quote

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.])([A-Za-z_][\w:]*)(\s*\{)?')
_ADDED_SUFFIX = re.compile(r"(_(?:milli)?seconds|_bytes)?(?:_total|(_count|_sum|_bucket))?$")


@dataclass(frozen=True, eq=False)
class Spelling:
    """The names that exist in one spelling, asked for with underscores."""

    metrics: frozenset[str]
    labels: frozenset[str]
    dotted_metrics: dict[str, str] = field(default_factory=dict)
    dotted_labels: dict[str, str] = field(default_factory=dict)  # as a query writes them

    def has(self, metric: str) -> bool:
        return metric in self.metrics or bool(self.dotted_metrics and self._dotted(metric))

    def has_label(self, label: str) -> bool:
        return label in self.labels or label in self.dotted_labels

    def spell(self, query: str) -> str:
        return _TOKEN.sub(self._respelled, query) if self.dotted_metrics else query

    def _respelled(self, token: re.Match[str]) -> str:
        if token[1] and (metric := self._dotted(token[1])):
            return f"{{__name__={quote(metric)}{', ' if token[2] else '}'}"
        return self.dotted_labels.get(token[0], token[0])

    def _dotted(self, metric: str) -> str | None:
        """One way of storing them also leaves out the unit and `_total`."""
        bare = _ADDED_SUFFIX.sub(r"\2", metric, count=1)
        return self.dotted_metrics.get(metric) or self.dotted_metrics.get(bare)


def spellings(metrics: frozenset[str], labels: frozenset[str], victoria: bool) -> Iterator[Spelling]:
    """Jobs on one server may differ, so each spelling is read."""
    yield Spelling(metrics, labels)
    if dotted := _by_plain_name(metrics):
        written = {plain: name if victoria else quote(name) for plain, name in _by_plain_name(labels).items()}
        yield Spelling(frozenset(dotted), labels, dotted, written)


def undotted(labels: dict[str, str]) -> dict[str, str]:
    return {name.replace(".", "_"): value for name, value in labels.items()}


def _by_plain_name(names: Iterable[str]) -> dict[str, str]:
    plain = {name.replace(".", "_"): name for name in sorted(name for name in names if "." in name)}
    return {key: name for key, name in plain.items() if key.isascii() and key.isidentifier()}
