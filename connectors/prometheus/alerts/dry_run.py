"""Checks a rule before it fires, by simulating its alert and looking for the series as the daemon will."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import promql_parser as ast

from connectors.names import parse_series
from connectors.prometheus import promql
from connectors.prometheus.alerts.conditions import Condition
from connectors.prometheus.alerts.description import FindOwner, to_batch
from connectors.prometheus.alerts.finder import MAX_SERIES, Finder, FoundSeries
from connectors.prometheus.alerts.rules import FixedRules
from connectors.prometheus.api.client import Client, Rule
from connectors.prometheus.api.matrix import Grid
from connectors.survey import RuleCheck

_SAMPLES = 5
_COPIED_LABEL = re.compile(r"\{\{-?\s*(?:\$labels|\.Labels)\.(\w+)\s*-?\}\}")


@dataclass(frozen=True)
class DryRun:
    """Its methods raise SourceError if the server does not answer."""

    client: Client
    find_owner: FindOwner
    metrics: frozenset[str]
    recording: Sequence[Rule]
    recent: Grid  # a few rows, which are enough for a series that is there now
    window: Grid

    def of(self, rule: Rule, linked: bool) -> RuleCheck:
        """Check one rule. `linked` says that its alerts have the rule's query in their generatorURL."""
        if rule.health == "err":
            reason = "Its server fails to evaluate it, so it cannot fire."
            return _fails(rule, reason, "See the error on that server's page of rules.")
        conditions = self._finder(rule, self.recent).conditions(rule.query)
        if not conditions:
            return _unreadable(rule)
        for alert in (rule.alerts or [])[:1]:
            found = self._find(rule, alert.labels, linked, self.window)
            # One of the rule's own labels may have led to another series than the one that fired.
            if found and found.labels.keys().isdisjoint(rule.labels or ()):
                return self._found(rule, found, alert.labels, self.window)
        # What follows `and` only guards the first condition, and may be the only one that holds in good
        # times.
        for condition in conditions if _has_alternatives(rule.query) else conditions[:1]:
            if series := self._sample(rule, condition):
                return self._simulated(rule, condition, series[0], linked)
        return self._without_series(rule, conditions[0])

    def _sample(self, rule: Rule, condition: Condition) -> list[dict[str, str]]:
        """Return the labels of a few series, first those with a label that the rule would overwrite."""
        samples = self.client.instant(f"topk({_SAMPLES}, {condition.sides[0].query}\n)", self.recent.end)
        series = [_unnamed(each.metric) for each in samples if not math.isnan(float(each.value[1]))]
        return sorted(series, key=lambda labels: not _overwritten(rule, labels))

    def _simulated(self, rule: Rule, condition: Condition, series: dict[str, str], linked: bool) -> RuleCheck:
        alert, side = _alert_of(rule, series), condition.sides[0]
        alone = msgspec.structs.replace(rule, query=condition.query)
        found, lost = self._find(alone, alert, linked, self.recent), _overwritten(rule, series)
        if found and not (lost and found.watched == side and _unnamed(found.labels) != series):
            return self._found(rule, found, alert, self.recent)
        if lost:
            reason = f"It overwrites the label {', '.join(lost)}, which tells its series apart."
            return _fails(rule, reason, "Give the rule's own label another name.")
        if self.client.count(side.query, self.recent.end) > MAX_SERIES:
            reason = f"Its query gives over {MAX_SERIES:,} series, and an alert's labels cannot narrow it."
            return _fails(rule, reason, "Alert on a recording rule of that query.")
        reason = "No single series of its query fits an alert's labels."
        return _fails(rule, reason, "Let it read one metric, and keep the labels that tell its series apart.")

    def _without_series(self, rule: Rule, condition: Condition) -> RuleCheck:
        expression = promql.parse(condition.sides[0].query)
        read = map(promql.metric_of, promql.selectors(expression) if expression else ())
        unknown = tuple(dict.fromkeys(name for name in read if name and name not in self.metrics))
        if rule.alerts and condition.sides[0].presence:
            reason = "It fires for a series that has no sample in the whole window."
            remedy = "Scrape what it waits for, or correct the rule."
            return replace(_fails(rule, reason, remedy), unknown_metrics=unknown)
        if unknown:
            reason = f"There is no metric {', '.join(unknown)} now."
            remedy = "Unless it appears only in a fault, correct the name or scrape its exporter."
            return RuleCheck(rule.name, "no_series_now", "", reason, remedy, unknown)
        return RuleCheck(rule.name, "no_series_now", reason="Its query gives no value now.")

    def _finder(self, rule: Rule, grid: Grid) -> Finder:
        """Return a finder that knows only this alerting rule, as a firing rule can be told from its
        namesakes.
        """
        return Finder(self.client, FixedRules([rule, *self.recording]), grid)

    def _find(self, rule: Rule, alert: dict[str, str], linked: bool, grid: Grid) -> FoundSeries | None:
        return self._finder(rule, grid).of_alert(alert, rule.query if linked else None)

    def _found(self, rule: Rule, found: FoundSeries, alert: dict[str, str], grid: Grid) -> RuleCheck:
        [name] = to_batch([found], alert, self._finder(rule, grid), self.find_owner, "").context.series
        return RuleCheck(rule.name, "found", parse_series(name)[0])


def _fails(rule: Rule, reason: str, remedy: str) -> RuleCheck:
    return RuleCheck(rule.name, "not_found", reason=reason, remedy=remedy)


def _unreadable(rule: Rule) -> RuleCheck:
    if not promql.is_within_limits(rule.query):
        return _fails(rule, "It is too long or too deeply nested.", "Move parts of it to recording rules.")
    if promql.parse(rule.query) is None:
        reason = "It is neither PromQL, nor a query whose only comparison is a threshold at its end."
        return _fails(rule, reason, "Rewrite it as either, or alert on a recording rule.")
    return _fails(
        rule, "It reads no metric.", "If it is a heartbeat, list it under daemon.incidents.ignore_alerts."
    )


def _has_alternatives(query: str) -> bool:
    expression = promql.parse(query)
    top = promql.bare(expression) if expression else None
    return isinstance(top, ast.BinaryExpr) and str(top.op) == "or"


def _alert_of(rule: Rule, series: dict[str, str]) -> dict[str, str]:
    """Return the labels of a series' alert. Only templates that copy a label are expanded."""
    own = {
        name: _COPIED_LABEL.sub(lambda copied: series.get(copied[1], ""), value)
        for name, value in (rule.labels or {}).items()
    }
    return {name: value for name, value in (series | own | {"alertname": rule.name}).items() if value}


def _overwritten(rule: Rule, series: dict[str, str]) -> list[str]:
    alert = _alert_of(rule, series)
    return [name for name in rule.labels or () if name in series and alert.get(name) != series[name]]


def _unnamed(labels: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if name != "__name__"}
