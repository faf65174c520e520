"""Gets the text of a rule from an alert's link, or from the servers' lists of rules."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import msgspec

from connectors.errors import SourceError

if TYPE_CHECKING:
    from connectors.prometheus.api.client import Client, Rule

# Grafana's Explore, to which vmalert and Mimir can link, and Google's Metrics Explorer.
_IN_JSON = re.compile(r'"(?:expr|prometheusQuery)"\s*:\s*("(?:[^"\\]|\\.)*")')
_ALERTS_AGE = 1.0  # seconds, so that the alerts of one analysis share a list
_DEFINITIONS_AGE = 600.0


def expression_of(generator_url: str) -> str | None:
    """Return the query in an alert's generatorURL.

    The URL is never fetched, as its host may be unreachable.
    """
    for name, value in parse_qsl(generator_url.partition("?")[2]):
        if name == "g0.expr":
            return value
        if quoted := _IN_JSON.search(value):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(quoted[1], type=str) or None
    return None


class RuleLookup:
    """The rules of a source and of its `rule_servers`. It is thread-safe."""

    def __init__(self, clients: "Sequence[Client]", clock: Callable[[], float]) -> None:
        self._clients, self._clock = clients, clock
        self._listed: tuple[float, list[Rule]] | None = None

    def alerting(self, labels: Mapping[str, str]) -> "list[Rule]":
        """Return the rules that may have raised an alert. Rules often share a name, one for each severity."""
        if "alertname" not in labels:
            return []
        named = [
            rule
            for rule in self._recent(_ALERTS_AGE)
            if rule.type == "alerting" and rule.name == labels["alertname"]
        ]
        firing = [
            rule for rule in named if any(each.labels.items() <= labels.items() for each in rule.alerts or ())
        ]
        return firing[:1] or [rule for rule in named if _fits(rule, labels)]

    def definition(self, metric: str, labels: Mapping[str, str]) -> str | None:
        """Return the query that records a series, if it is unique. Sloth and Pyrra use one name for many."""
        rules = self._recent(_DEFINITIONS_AGE)
        recording = [rule for rule in rules if rule.type == "recording" and rule.name == metric]
        queries = {rule.query for rule in recording if _fits(rule, labels)}
        return queries.pop() if len(queries) == 1 else None

    def _recent(self, max_age: float) -> "list[Rule]":
        listed = self._listed
        return listed[1] if listed and abs(self._clock() - listed[0]) < max_age else self._list()

    def _list(self) -> "list[Rule]":
        """List all rules.

        A server that fails is skipped, since an alert can still be resolved by its labels.
        """
        rules = []
        for client in self._clients:
            with suppress(SourceError):
                rules += client.rules()
        self._listed = self._clock(), rules
        return rules


class FixedRules(RuleLookup):
    """A lookup in a given list of rules, which contacts no server."""

    def __init__(self, rules: "list[Rule]") -> None:
        super().__init__([], lambda: 0.0)
        self._rules = rules

    def _list(self) -> "list[Rule]":
        return self._rules


def _fits(rule: "Rule", labels: Mapping[str, str]) -> bool:
    return all(
        "{{" in value or labels.get(name, value) == value for name, value in (rule.labels or {}).items()
    )
