"""Links the firing alerts to the entities and series of a batch."""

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

_MAX_RULES = 5  # rules evaluated to find their alerts' entities; each costs a few queries
_RULE_ROWS = 4  # time steps over which such a rule is evaluated


@dataclass(frozen=True)
class ActiveAlert:
    """An alert that is firing at the time of the request."""

    labels: Labels
    scope: Labels  # the labels that name its entity, spelled as in the series
    since: float
    owners: Callable[[], Iterable[str]]  # the entities of its series; called only if the labels name none


def with_alerting(batch: Batch, target: str | None, alerts: Collection[ActiveAlert]) -> Batch:
    """Record in the batch's context which entities are alerting, and since when.

    An alert that matches neither an entity of the batch nor the target is left out.
    """
    if not alerts:
        return batch
    series, entities = catalogue(batch.frame.columns, batch.context.series)
    measured, asked = {one.entity for one in series}, parse_series(target or "")[1]

    def subjects(alert: ActiveAlert) -> Iterator[tuple[str, str]]:
        if (named := _entity_named(alert.scope, entities)) in measured:
            yield named, ""
            return
        yield from ((one, "") for one in map(entities.find, alert.owners()) if one in measured)
        if target and "alertname" in asked and asked["alertname"] == alert.labels.get("alertname"):
            yield "", target

    found = {Alerting(alert.since, *subject) for alert in alerts for subject in subjects(alert)}
    alerting = tuple(sorted({*batch.context.alerting, *found}))
    return Batch(batch.frame, replace(batch.context, alerting=alerting))


def _entity_named(scope: Labels, entities: Entities) -> str:
    """Return the entity that an alert's labels name, or an empty string."""
    owner = ownership(format_series("ALERTS", scope), None, None, None)[1].owner
    return entities.name(owner) if owner else ""


def with_server_alerts(
    batch: Batch, target: str | None, sources: "Sources", at: float, step: float, settings: IncidentSettings
) -> Batch:
    """Apply `with_alerting` to the alerts that the server recorded as firing, for use without a daemon."""
    alerts = [
        alert
        for alert in sources.firing_alerts(at)
        if alert.labels.get("alertname") not in settings.ignore_alerts
    ]
    starts = {}
    if any(alert.active_since is None for alert in alerts):  # not every evaluator writes ALERTS_FOR_STATE
        firings = sources.firings(float(batch.frame.index[0]), float(batch.frame.index[-1]), step)
        starts = {format_series("", one.labels): one.start for one in firings}  # the latest wins
    rules_left = _MAX_RULES

    def owners_of(labels: Labels) -> list[str]:
        nonlocal rules_left
        rules_left -= 1
        found = rules_left >= 0 and sources.alerting_series(labels, None, at - _RULE_ROWS * step, at, step)
        return [one.entity for one in describe(found.frame.columns, found.context.series)] if found else []

    active = [
        ActiveAlert(
            alert.labels,
            sources.scope(alert.labels),
            alert.active_since or starts.get(format_series("", alert.labels), at),
            partial(owners_of, alert.labels),
        )
        for alert in alerts
    ]
    return with_alerting(batch, target, active)
