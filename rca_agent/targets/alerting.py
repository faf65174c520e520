"""What in the data the firing alerts are about."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from connectors.context import Alerting
from connectors.names import format_series, parse_series
from connectors.protocol import Batch
from rca_agent.config.daemon import IncidentSettings
from rca_agent.window.entities import Entities
from rca_agent.window.ownership import ownership
from rca_agent.window.series import catalogue, describe

if TYPE_CHECKING:  # files are analysed without importing an HTTP client
    from connectors.sources import Sources

Labels = Mapping[str, str]

_MOST_RULES = 5  # that are evaluated to see whom their alerts are about; each costs a few queries
_RULE_ROWS = 4


@dataclass(frozen=True)
class ActiveAlert:
    """An alert that fires at the time asked about."""

    labels: Labels
    since: float
    owners: Callable[[], Iterable[str]]  # the entities of its series; asked only if the labels name none


def with_alerting(
    batch: Batch, target: str | None, alerts: Collection[ActiveAlert], scope_of: Callable[[Labels], Labels]
) -> Batch:
    """An alert about nothing in the data is left out."""
    if not alerts:
        return batch
    series, entities = catalogue(batch.frame.columns, batch.context.series)
    measured, asked = {one.entity for one in series}, parse_series(target or "")[1]

    def subjects(alert: ActiveAlert) -> Iterator[tuple[str, str]]:
        if (named := entity_named(scope_of(alert.labels), entities)) in measured:
            yield named, ""
            return
        yield from ((one, "") for one in map(entities.find, alert.owners()) if one in measured)
        if target and "alertname" in asked and asked["alertname"] == alert.labels.get("alertname"):
            yield "", target

    found = {Alerting(alert.since, *subject) for alert in alerts for subject in subjects(alert)}
    alerting = tuple(sorted({*batch.context.alerting, *found}))
    return Batch(batch.frame, replace(batch.context, alerting=alerting))


def entity_named(scope: Labels, entities: Entities) -> str:
    """Empty if the labels name nobody."""
    owner = ownership(format_series("ALERTS", scope), None, None, None)[1].owner
    return entities.name(owner) if owner else ""


def with_server_alerts(
    batch: Batch, target: str | None, sources: "Sources", at: float, step: float, settings: IncidentSettings
) -> Batch:
    """Without a daemon, the server's own record of alerts tells what fires."""
    alerts = [
        alert
        for alert in sources.firing_alerts(at)
        if alert.labels.get("alertname") not in settings.ignore_alerts
    ]
    starts = {}
    if any(alert.active_since is None for alert in alerts):  # not every evaluator writes ALERTS_FOR_STATE
        firings = sources.firings(float(batch.frame.index[0]), float(batch.frame.index[-1]), step)
        starts = {format_series("", one.labels): one.start for one in firings}  # the last of each
    rules_left = _MOST_RULES

    def owners_of(labels: Labels) -> list[str]:
        nonlocal rules_left
        rules_left -= 1
        found = rules_left >= 0 and sources.alerting_series(labels, None, at - _RULE_ROWS * step, at, step)
        return [one.entity for one in describe(found.frame.columns, found.context.series)] if found else []

    active = [
        ActiveAlert(
            alert.labels,
            alert.active_since or starts.get(format_series("", alert.labels), at),
            partial(owners_of, alert.labels),
        )
        for alert in alerts
    ]
    return with_alerting(batch, target, active, sources.scope)
