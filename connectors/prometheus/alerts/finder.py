"""Queries a server for the series that made an alert fire, or for those of a user's query."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.http.errors import Refused
from connectors.prometheus import promql
from connectors.prometheus.alerts.conditions import Condition, WatchedQuery, conditions_of
from connectors.prometheus.alerts.rules import RuleLookup
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, labels_of

_RECENT_SECONDS = 600
MAX_SERIES = 2000
_MAX_CONDITIONS = 8  # each costs a query while someone waits
_ALWAYS = 0.9  # a condition that holds in this share of the rows only guards another
_GRAFANA_RANGE = re.compile(r"\$\{?__(rate_interval|interval|range)\}?")
_DROPPED_FROM_ALERTS = {"__name__", "prometheus_replica", "replica"}


@dataclass(frozen=True)
class FoundSeries:
    watched: WatchedQuery
    labels: dict[str, str]
    values: Floats

    @property
    def query(self) -> str:
        """The query for this series alone."""
        return promql.narrow(
            self.watched.query, [promql.one_of(name, [value]) for name, value in self.labels.items()]
        )


@dataclass(frozen=True)
class Finder:
    client: Client
    rules: RuleLookup
    grid: Grid

    def of_alert(self, alert: Mapping[str, str], expression: str | None) -> FoundSeries | None:
        """Return the series that fired. Without `expression`, the rule is looked up by the alert's name."""
        if expression and (found := self._search(alert, expression)):
            return found
        rules = self.rules.alerting(alert)
        # Rules of one name that differ only in their thresholds lead to the same series.
        watched = {each.sides[0].query for rule in rules for each in self.conditions(rule.query)[:1]}
        if not rules or (expression and not rules[0].labels) or (not expression and len(watched) > 1):
            return None
        # A rule's own labels may have overwritten those of the series.
        own = {name: value for name, value in alert.items() if name not in (rules[0].labels or ())}
        return self._search(own, expression or rules[0].query)

    def of_query(self, text: str) -> list[FoundSeries]:
        """Return the series of a query, of a whole rule, or of the rule with this name."""
        conditions = self.conditions(text)
        if not conditions and "(" in text and promql.is_within_limits(text) and promql.parse(text) is None:
            conditions = [
                Condition(text, (WatchedQuery(text),))
            ]  # the server may accept it, or will say what is wrong
        return self._all_of(conditions) or self._all_of(
            [
                each
                for rule in self.rules.alerting({"alertname": text})
                for each in self.conditions(rule.query)
            ]
        )

    def _all_of(self, conditions: list[Condition]) -> list[FoundSeries]:
        for condition in conditions:
            watched = condition.sides[0]
            if (size := self.client.count(watched.query, self.grid.end)) > MAX_SERIES:
                raise InputError(f"the query gives {size:,} series. Narrow it with labels, or sum them.")
            try:
                if found := self._matching(watched, {}):
                    return found
            except Refused as error:
                raise InputError(str(error).removesuffix(", or exclude its signal.") + ".") from error
        return []

    def conditions(self, rule: str) -> list[Condition]:
        window = f"{math.ceil(max(4 * self.grid.step, 60))}s"
        return conditions_of(_GRAFANA_RANGE.sub(window, rule))[:_MAX_CONDITIONS]

    def _search(self, alert: Mapping[str, str], rule: str) -> FoundSeries | None:
        labels = {name: value for name, value in alert.items() if name != "alertname"}
        conditions, later = self.conditions(rule), []
        for condition in conditions:
            rank = self._rank(condition, labels) if len(conditions) > 1 else 0
            if rank:
                later.append((rank, condition))
            elif found := self._moving_side(condition, labels):
                return found
        in_turn = (self._moving_side(each, labels) for _, each in sorted(later, key=lambda each: each[0]))
        return next(filter(None, in_turn), None)

    def _rank(self, condition: Condition, labels: dict[str, str]) -> int:
        """Return 0 for a condition that has recently begun to hold, 1 if it always held, and 2 if it does not
        hold.
        """
        held = np.zeros(self.grid.size, bool)
        for found in self._matching(WatchedQuery(condition.query), labels):
            held |= ~np.isnan(found.values)
        if not held[-max(1, int(_RECENT_SECONDS / self.grid.step)) :].any():
            return 2
        return int(held.mean() > _ALWAYS)

    def _moving_side(self, condition: Condition, labels: dict[str, str]) -> FoundSeries | None:
        """Return the side of a comparison that changed.

        The left is preferred, unless the right moved much more.
        """
        sides = [
            found
            for side in condition.sides[:_MAX_CONDITIONS]
            if (found := _only(self._matching(side, labels), labels))
        ]
        if len(sides) > 1 and _shift(other := max(sides[1:], key=_shift)) > 2 * _shift(sides[0]):
            return other
        return next(iter(sides), None)

    def _matching(self, watched: WatchedQuery, labels: dict[str, str]) -> list[FoundSeries]:
        """Return the series that agree with an alert's labels.

        They may lack some, such as external labels.
        """
        narrowed = promql.narrow(
            watched.query, [promql.one_of(name, (value, "")) for name, value in labels.items()]
        )
        size = self.client.count(narrowed, self.grid.end)
        if size > MAX_SERIES:
            return []
        matrix = self.client.range(narrowed, self.grid, size)
        return [
            FoundSeries(watched, series, row)
            for series, row in zip(map(labels_of, matrix.keys), matrix.values, strict=True)
            if all(
                labels.get(name, value).lower() == value.lower() for name, value in series.items()
            )  # Azure changes the case of values
            and not np.isnan(row).all()
        ]


def _only(matching: Sequence[FoundSeries], alert: Mapping[str, str]) -> FoundSeries | None:
    """Return the one series that an alert is about.

    Among several, it must have no label that the alert lacks.
    """
    exact = [each for each in matching if each.labels.keys() - _DROPPED_FROM_ALERTS <= alert.keys()]
    if exact:
        closest = max(exact, key=lambda each: len(each.labels))  # `or vector(0)` adds one that fits any alert
        return closest if len({each.labels.get("__name__") for each in exact if each.labels}) < 2 else None
    return matching[0] if len(matching) == 1 else None


def _shift(found: FoundSeries) -> float:
    """Return how far the newest samples lie from the older half, relative to their size."""
    values = found.values[~np.isnan(found.values)].clip(-1e300, 1e300)  # infinity is the furthest
    before, now = np.median(values[: len(values) // 2 + 1]), np.median(values[-3:])
    return float(abs(now - before) / (abs(now) + abs(before) or 1))
