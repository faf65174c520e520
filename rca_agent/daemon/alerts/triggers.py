"""Alerts that the daemon finds by itself, for those without Alertmanager."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import rca_agent
from connectors.errors import InputError
from connectors.names import parse_series
from connectors.protocol import Batch
from connectors.sources import Sources
from rca_agent.daemon.incident import Alert, Delivery, fingerprint_of, utc
from rca_agent.window.series import describe

WATCHED_SERIES = "watched_series"  # the annotation that names the series behind a watch's alert
MAX_WATCHED = 500


def poll(sources: Sources, now: float) -> Delivery:
    alerts = [
        Alert(fingerprint_of(alert.labels), "firing", dict(alert.labels), utc(alert.active_since or now))
        for alert in sources.firing_alerts()
    ]
    return Delivery(alerts, finder="poll")


def select_watched(
    selectors: Sequence[str], columns: Iterable[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The replicas of each chosen signal, by their shared name, and the selectors that match nothing."""
    wanted = {selector: parse_series(selector) for selector in selectors}
    prefixes = tuple(metric for metric, _ in wanted.values())
    signals, matched = defaultdict(list), set()
    for one in describe(column for column in columns if column.startswith(prefixes)):
        metric = parse_series(one.name)[0]
        fitting = [
            key
            for key, (name, labels) in wanted.items()
            if name == metric and labels.items() <= one.labels.items()
        ]
        if fitting:
            signals[one.shared_name].append(one.name)
            matched.update(fitting)
    if len(signals) > MAX_WATCHED:
        raise InputError(f"daemon.triggers.watch matches {len(signals)} signals. Narrow it to {MAX_WATCHED}.")
    return dict(signals), [selector for selector in selectors if selector not in matched]


def watch(batch: Batch, signals: dict[str, list[str]], now: float) -> Delivery:
    """Raises an alert for each signal that is anomalous, tested alone and as in any analysis."""
    alerts = []
    for shared_name, replicas in signals.items():
        report = rca_agent.analyze(batch.frame[replicas], use_graph=False, context=batch.context)
        if report.top_cause:
            metric, labels = parse_series(shared_name)
            labels["alertname"] = f"Abnormal {metric}"
            found = {WATCHED_SERIES: report.top_cause.series}
            alerts.append(Alert(fingerprint_of(labels), "firing", labels, utc(now), annotations=found))
    return Delivery(alerts, finder="watch")
