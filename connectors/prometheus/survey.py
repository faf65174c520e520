"""Describes what a server holds, what reading it costs, and what would improve the answers."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from connectors.context import Gap
from connectors.errors import SourceError
from connectors.names import parse_series
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, Matrix
from connectors.prometheus.discovery.planner import OWN_QUERIES, QueryPlan
from connectors.prometheus.discovery.sampling import LOOK_BACK
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.discovery.unread import unread_metrics
from connectors.prometheus.naming.series import subject_of
from connectors.prometheus.profiles.templates import first_metric
from connectors.prometheus.promql import select
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.survey import CALLS, Family, Missing, SourceSurvey

Fetch = Callable[[float, float, float], tuple[Batch, dict[Signal, Matrix]]]

_RECOMMENDED = {
    "requests": Missing(
        "Requests, errors and latency", "Export http_request_duration_seconds, or use OpenTelemetry."
    ),
    "calls": CALLS,
    "containers": Missing("CPU and memory of services", "Scrape cAdvisor, or export process_* metrics."),
    "machines": Missing("CPU, memory and disks of machines", "Run node_exporter on each machine."),
    "changes": Missing("Owners of pods, restarts, OOM kills and scaling", "Scrape kube-state-metrics."),
}
_RULES = Missing(
    "vmalert's rules, which lead from an alert to its series",
    "List vmalert under rule_servers, or start VictoriaMetrics with -vmalert.proxyURL.",
)
_DAY = 86_400
_COARSE_STEP = 300.0
_ENOUGH_ROWS = 60


def describe(settings: PrometheusSettings, client: Client, plan: QueryPlan, fetch: Fetch) -> SourceSurvey:
    now, step = time.time(), plan.step
    batch, results = fetch(now - max(600, 4 * step), now, step)
    if batch.frame.empty:
        batch, results = fetch(now - LOOK_BACK, now, max(step, 60))
    newest = float(batch.frame.index[-1]) if len(batch.frame) else None
    session, started, end = client.session, time.perf_counter(), newest or now
    queries, received = session.requests, session.received_bytes
    fetch(end - 2 * step, end, step)
    cost = session.requests - queries, session.received_bytes - received, time.perf_counter() - started

    found = [signal for signal, matrix in results.items() if matrix.keys or signal.event]
    labels = [parse_series(str(name))[1] for name in batch.frame.columns]
    history = _history(client, found, batch, now)
    given = {item for signal in found for item in signal.profile.gives} - {"calls"}
    given |= {"calls"} if batch.context.calls else set()
    # A signal that exists but could not be read must not be reported as missing.
    unread = {name for gap in batch.context.gaps for name in gap.metrics}
    failed = [signal for signal in plan.signals if signal not in results and signal.name in unread]
    given |= {item for signal in failed for item in signal.profile.gives}
    given |= set() if any("pod" in each for each in labels) else {"changes"}
    past = tuple(gap for gap in batch.context.gaps if newest and gap.end < newest)
    without_signal, passed_over = unread_metrics(plan)
    return SourceSurvey(
        settings.address,
        step=step,
        series=len(labels),
        families=_families(found, results),
        services=tuple(
            sorted(
                {name for each in labels if {"service", "server"} & set(each) for name in subject_of(each)}
            )
        ),
        nodes=tuple(
            sorted({subject_of(each)[0] for each in labels if "node" in each and "service" not in each})
        ),
        calls=len(batch.context.calls),
        history=history,
        data_age=None if newest is None else now - newest,
        refresh_queries=cost[0],
        refresh_bytes=cost[1],
        refresh_seconds=cost[2],
        missing=(*_missing(given, step, history), *_missing_rules(settings, client)),
        left_out=plan.left_out,
        unread=without_signal,
        passed_over=passed_over,
        problems=_problems(plan, results, [gap for gap in batch.context.gaps if gap not in past]),
        past_gaps=past,
    )


def _families(found: list[Signal], results: dict[Signal, Matrix]) -> tuple[Family, ...]:
    groups = defaultdict(list)
    for signal in found:
        groups[signal.family].append(signal)
    return tuple(
        Family(
            name,
            signals[0].profile.title or name,
            tuple(dict.fromkeys(signal.event.kind if signal.event else signal.name for signal in signals)),
            sum(len(results[signal].keys) for signal in signals if not signal.event),
            max(signal.interval for signal in signals),
        )
        for name, signals in groups.items()
    )


def _history(client: Client, found: list[Signal], batch: Batch, now: float) -> float | None:
    """Return the seconds of history that the server has, up to a day.

    It looks at up to three families, since one may be much younger than the rest.
    """
    if batch.frame.empty:
        return None
    oldest = float(batch.frame.dropna(how="all").index[0])
    grid = Grid.within(now - _DAY - _COARSE_STEP, now, _COARSE_STEP)
    metrics = {signal.family: first_metric(signal.template) for signal in found}
    for metric in list(filter(None, metrics.values()))[:3]:
        try:
            present = ~np.isnan(client.range(f"count({select(metric)})", grid).values).all(axis=0)
        except SourceError:
            continue
        oldest = min([oldest, *grid.times()[present]])
    return min(float(batch.frame.index[-1] - oldest), _DAY)


def _missing_rules(settings: PrometheusSettings, client: Client) -> list[Missing]:
    with suppress(SourceError):
        if not settings.rule_servers and client.is_victoria_metrics() and not client.alert_rules():
            return [_RULES]
    return []


def _missing(given: set[str], step: float, history: float | None) -> tuple[Missing, ...]:
    missing = [item for name, item in _RECOMMENDED.items() if name not in given]
    if history is not None and history < _ENOUGH_ROWS * step:
        minutes = _ENOUGH_ROWS * step / 60
        missing.append(
            Missing("Enough history for a baseline", f"Wait until there are {minutes:g} min of it.")
        )
    if step > 60:
        missing.append(
            Missing("Samples close enough to tell what came first", "Scrape every 30 s or faster.")
        )
    return tuple(missing)


def _problems(plan: QueryPlan, results: dict[Signal, Matrix], gaps: list[Gap]) -> tuple[str, ...]:
    problems = [f"{', '.join(gap.metrics)}: {gap.reason}" if gap.metrics else gap.reason for gap in gaps]
    # Prometheus reports no error for a misspelled metric.
    for signal, matrix in results.items():
        if signal.family == OWN_QUERIES and np.isnan(matrix.values).all():
            metric = first_metric(signal.template)
            why = (
                f"there is no metric {metric}"
                if metric and metric not in plan.metrics
                else "it gives no numbers"
            )
            problems.append(f"Your query {signal.name} is empty: {why}. Correct it under queries.")
    if plan.left_out:
        problems.append(
            f"{len(plan.left_out)} metrics of applications are not read, being too many or too large. "
            "`rca-agent check --all` names them; add those that matter under queries."
        )
    return tuple(dict.fromkeys(problems))
