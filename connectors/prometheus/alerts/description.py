"""Turns the series that were found into a batch, with a name, an owner and a kind for each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import promql_parser as ast

from connectors.arrays import Floats
from connectors.context import Context, Origin, SeriesInfo
from connectors.errors import SourceError
from connectors.names import format_series
from connectors.prometheus import promql
from connectors.prometheus.alerts.finder import Finder, FoundSeries
from connectors.prometheus.alerts.meaning import meaning
from connectors.prometheus.alerts.quantity import Quantity
from connectors.prometheus.alerts.scope import OWNER_LABELS, ResolvedOwner
from connectors.prometheus.fetching.batches import to_frame
from connectors.protocol import Batch

FindOwner = Callable[[str, Mapping[str, str]], ResolvedOwner]  # by a metric and its labels

_MAX_DEFINITIONS = 6  # rules may record each other in a circle
_MAX_CONTRIBUTORS = 200
_REFUSED_WITHIN = 0.5  # seconds, as in the profile `exporters-up`


def to_batch(
    found: Sequence[FoundSeries],
    alert: Mapping[str, str] | None,
    finder: Finder,
    find_owner: FindOwner,
    url: str,
) -> Batch:
    """The label `alertname`, or `origin` for a query, keeps these series apart from those of the profiles."""
    apart = {"origin": "query"} if alert is None else {"alertname": alert.get("alertname", "")}
    differing = {
        name for each in found for name, value in each.labels.items() if found[0].labels.get(name) != value
    }
    rows, context = {}, Context()
    for each in found:
        metric, labels, info = _describe(each, alert or {}, finder, find_owner, alone=len(found) == 1)
        own = {name.strip("_"): value for name, value in each.labels.items() if name in differing}
        name = format_series(
            metric, {**{k: v for k, v in own.items() if k not in OWNER_LABELS}, **labels, **apart}
        )
        if name in rows:
            name = format_series(metric, {**labels, **own, **apart})
        rows[name], context.series[name], context.origins[name] = (
            _filled(each, info),
            info,
            Origin(each.query, url),
        )
    return Batch(to_frame(rows, finder.grid), context)


def _describe(
    found: FoundSeries, alert: Mapping[str, str], finder: Finder, find_owner: FindOwner, alone: bool
) -> tuple[str, dict[str, str], SeriesInfo]:
    expression = promql.parse(found.watched.query)
    if expression is None or not promql.selectors(expression):
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", alert.get("alertname", "query"))
        quantity, selectors = Quantity("_".join([*words, "value"]).lower()), []
    else:
        definitions = _Definitions(finder, {**alert, **found.labels})
        quantity, selectors = meaning(expression, definitions), list(definitions.trail(expression))
    if found.watched.presence:
        quantity = Quantity(_presence_name(selectors[0]), kind="alive")
    owner = _owner(found, alert, selectors, finder if alone else None, find_owner)
    info = replace(
        owner.info,
        kind=quantity.result_kind,
        unit=quantity.result_unit,
        harmful=found.watched.harmful,
        percentile=quantity.percentile,
    )
    return quantity.name, owner.labels, info


class _Definitions:
    """Looks up the queries of the recording rules that a query reads."""

    def __init__(self, finder: Finder, labels: Mapping[str, str]) -> None:
        self._rules, self._labels, self._left = finder.rules, labels, _MAX_DEFINITIONS

    def __call__(self, selector: ast.VectorSelector) -> ast.Expr | None:
        metric, self._left = promql.metric_of(selector), self._left - (":" in promql.metric_of(selector))
        if ":" not in metric or self._left < 0:
            return None
        query = self._rules.definition(metric, {**self._labels, **promql.equalities(selector)})
        expression = promql.parse(query) if query and promql.is_within_limits(query) else None
        return expression if expression and promql.selectors(expression) else None

    def trail(self, expression: ast.Expr | None) -> Iterator[ast.VectorSelector]:
        """Yield the first selector, then that of the rule that records it, and so on down to a scraped
        metric.
        """
        self._left = _MAX_DEFINITIONS
        while expression:
            yield (selector := promql.selectors(expression)[0])
            expression = self(selector)


def _owner(
    found: FoundSeries,
    alert: Mapping[str, str],
    selectors: Sequence[ast.VectorSelector],
    finder: Finder | None,
    find_owner: FindOwner,
) -> ResolvedOwner:
    """Return the owner of a series.

    Its own labels outrank the alert's, which may be there only for routing.
    """
    metric = promql.metric_of(selectors[-1]) if selectors else ""
    pinned = {name: value for each in selectors[::-1] for name, value in promql.equalities(each).items()}
    place = {name: alert[name] for name in ("cluster", "namespace") if name in alert}
    if metric == "up" and finder and (down := _who_is_down(selectors[-1], found, finder, find_owner)):
        return down
    own = find_owner(metric, place | pinned | found.labels)
    if own.known:
        return own
    if (
        finder
        and selectors
        and not own.names_an_entity
        and (only := _contributor(selectors[-1], found, finder, find_owner))
    ):
        return only
    alerted = find_owner(metric, {**pinned, **alert, **found.labels})
    return alerted if alerted.known or not own.names_an_entity else own


def _contributor(
    selector: ast.VectorSelector, found: FoundSeries, finder: Finder, find_owner: FindOwner
) -> ResolvedOwner | None:
    """Return the owner of a sum over all series, if only one entity has the metric."""
    metric, series = promql.metric_of(selector), _series_behind(selector, found)
    with suppress(SourceError):
        query = f"topk({_MAX_CONTRIBUTORS}, count by({', '.join(OWNER_LABELS)})({series}))"
        owners = [
            find_owner(metric, each.metric).whole for each in finder.client.instant(query, finder.grid.end)
        ]
        if 0 < len(owners) < _MAX_CONTRIBUTORS and all(owner == owners[0] for owner in owners):
            return owners[0] if owners[0].names_an_entity else None
    return None


def _who_is_down(
    selector: ast.VectorSelector, found: FoundSeries, finder: Finder, find_owner: FindOwner
) -> ResolvedOwner | None:
    """Return the owner of an alert on `up` whose targets are exporters.

    It is the exporter itself, unless all scrapes hang and they report on the same entity.
    """
    harm = np.nan_to_num(found.values * (1 if found.watched.harmful == "up" else -1), nan=-np.inf)
    worst = float(finder.grid.times()[np.flatnonzero(harm == harm.max())[-1]])  # it may have recovered since
    down = f"scrape_duration_seconds and {_series_behind(selector, found)} == 0"
    with suppress(SourceError):
        targets = finder.client.instant(f"topk({_MAX_CONTRIBUTORS}, {down})", worst)
        owners = [find_owner("up", each.metric) for each in targets]
        if not owners or not all(owner.exporter == owners[0].exporter is not None for owner in owners):
            return None
        hung = all(float(each.value[1]) >= _REFUSED_WITHIN for each in targets)
        alike = owners[0].names_an_entity and all(owner.whole == owners[0].whole for owner in owners)
        if hung and alike:
            return owners[0] if len(owners) == 1 else owners[0].whole
        return owners[0].exporter
    return None


def _series_behind(selector: ast.VectorSelector, found: FoundSeries) -> str:
    same = [promql.one_of(name, (value, "")) for name, value in found.labels.items()]
    return promql.narrow(promql.to_text(selector), same)


def _presence_name(selector: ast.VectorSelector) -> str:
    metric = re.sub(r"\W", "_", promql.metric_of(selector)) or "series"
    return metric if re.search("(^|_)up$", metric) else f"{metric}_present"


def _filled(found: FoundSeries, info: SeriesInfo) -> Floats:
    """Fill in missing samples that have a meaning.

    A counter of errors, for example, is 0 before it appears.
    """
    missing = np.isnan(found.values)
    before_first = np.minimum.accumulate(missing)
    if found.watched.presence:
        return np.where(before_first, np.nan, ~missing)
    if found.watched.harmful == "up" and (found.watched.flag or info.kind in ("errors", "restarts")):
        return np.where(
            before_first & (info.kind != "latency") & (info.unit not in ("bytes", "seconds")), 0, found.values
        )
    return found.values
