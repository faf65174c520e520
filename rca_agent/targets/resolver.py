"""Resolves the text that a person wrote to a target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from connectors.alerts import Firing
from connectors.context import Alerting
from connectors.errors import InputError, SourceError
from connectors.names import format_series, parse_series
from connectors.protocol import Batch
from rca_agent.targets.search import Index, describe_batch
from rca_agent.targets.target import AmbiguousTarget, Target, shortened, with_scope, with_series
from rca_agent.window.series import Series
from rca_agent.window.vocabulary import kind_of

if TYPE_CHECKING:  # files are analysed without importing an HTTP client
    from connectors.sources import Sources

_MAX_LENGTH = 20_000


def resolve(text: str | None, batch: Batch, sources: "Sources | None" = None) -> Target:
    """Find the target that `text` names in `batch`, which is the history up to the time of the request.

    The text is tried as a series or an entity of the batch, then as an alert or a query on `sources`, and
    last as a phrase to search for. Without `sources`, no server is queried.
    """
    if text in batch.frame.columns:
        return Target(text, batch, text or "")
    text = (text or "").strip()
    if not text:
        return Target(None, batch, "")
    if len(text) > _MAX_LENGTH:
        raise InputError(f"the target has more than {_MAX_LENGTH:,} characters. Write a shorter one.")
    series = describe_batch(batch)
    if target := _by_selector(text, batch, series) or _by_entity(text, batch, series):
        return target
    index, failure = Index(series), None
    if sources and len(batch.frame):
        try:
            if target := _by_alert(text, batch, sources) or _by_query(text, batch, sources):
                return target
        except SourceError as error:
            failure = error
    # One word or a selector that fits nothing is a mistake, not a description. A guess would hide it.
    is_phrase = len(text.split()) > 1 and "{" not in text
    if is_phrase and (best := index.best_match(text)):
        return resolve(best, batch)
    if matches := index.search(text):
        problem = "fits several series" if is_phrase else "is not among the series"
        raise AmbiguousTarget(text, problem, matches)
    if failure := failure or _read_failure(text, batch):
        raise failure
    if is_phrase and (matches := index.targets_of_entity(text)):
        raise AmbiguousTarget(text, "fits no series exactly", matches)
    kinds = "a series, service or alert, nor a query with samples" if sources else "a series or service"
    advice = f"Name one, such as: {', '.join(index.similar_names(text)) or 'none has data'}"
    raise InputError(f"the target {shortened(text)} is not among the series: it is not {kinds}. {advice}")


def _read_failure(text: str, batch: Batch) -> SourceError | None:
    """Return the error for a metric that the text mentions, if the source failed to read it."""
    for gap in batch.context.gaps:
        for metric in gap.metrics:
            if metric in text or kind_of(metric) == kind_of(text) != "unknown":
                return SourceError(f"{metric} could not be read: {gap.reason}")
    return None


def _by_selector(text: str, batch: Batch, series: Sequence[Series]) -> Target | None:
    """Match a series' name, or a selector of a metric and some of its labels."""
    metric, labels = parse_series(text)
    matching = [one for one in series if one.name == text or one.shared_name == text] or [
        one
        for one in series
        if metric in (one.metric, one.labels.get("alertname")) and labels.items() <= one.labels.items()
    ]
    if not matching:
        return None
    names = sorted({one.shared_name for one in matching})
    if len(names) > 1:
        raise AmbiguousTarget(text, f"matches {len(names)} series", names)
    name = matching[0].name if len(matching) == 1 else names[0]
    return Target(name, batch, name)


def _by_entity(text: str, batch: Batch, series: Sequence[Series]) -> Target | None:
    """Match an entity's name, with or without its namespace and cluster."""

    def spellings(one: Series) -> set[str]:
        name, labels = one.entity.rpartition("/")[2], one.labels
        namespace = labels.get("server_namespace", labels.get("namespace", ""))
        parts = [part for part in (labels.get("cluster"), namespace, name) if part]
        return {one.entity, *("/".join(parts[first:]) for first in range(len(parts)))}

    named = [one for one in series if text.casefold() in map(str.casefold, spellings(one))]
    named = [one for one in named if one.entity == text] or named
    entities = sorted({one.entity for one in named})
    if len(entities) > 1:
        raise AmbiguousTarget(text, f"matches {len(entities)} services", entities)
    if not entities:
        return None
    role = "node" if named[0].machine else "service"
    return Target(None, with_scope(batch, {role: entities[0]}), entities[0])


def _by_alert(text: str, batch: Batch, sources: "Sources") -> Target | None:
    """Match an alert's name, or the name that a report gave to the alert's series."""
    metric, wanted = parse_series(text)
    wanted.setdefault("alertname", metric)
    time_range = _time_range(batch, sources)
    firings = [
        firing
        for firing in sources.firings(*time_range, name=wanted["alertname"])
        if any(wanted.items() <= labels.items() for labels in _label_sets(firing, sources))
    ]
    firing = _latest_firing(text, firings) if firings else None
    labels = firing.labels if firing else wanted
    found = sources.alerting_series(labels, None, *time_range)
    if firing:
        earlier = tuple(span for span in batch.context.past_incidents if span[1] < firing.start)
        alerting = (
            *batch.context.alerting,
            *([Alerting(firing.start)] if firing.end >= time_range[1] else []),
        )
        batch = Batch(batch.frame, replace(batch.context, past_incidents=earlier, alerting=alerting))
    batch = with_scope(batch, sources.scope(labels))
    if found:
        return Target(found.frame.columns[0], with_series(batch, found), text)
    return Target(None, batch, text) if firing else None


def _label_sets(firing: Firing, sources: "Sources") -> tuple[dict[str, str], dict[str, str]]:
    """Return the alert's labels as they are, and with those of its scope added."""
    return firing.labels, firing.labels | sources.scope(firing.labels)


def _latest_firing(text: str, firings: Sequence[Firing]) -> Firing:
    """Return the alert that fired last. Alerts that differ only in severity count as one."""
    last = max(firing.end for firing in firings)
    distinct: dict[str, Firing] = {}
    for firing in sorted(firings, key=lambda each: each.start):
        if firing.end == last:
            labels = firing.labels | {"alertname": "", "severity": ""}
            distinct.setdefault(format_series(firing.labels["alertname"], labels), firing)
    if len(distinct) > 1:
        raise AmbiguousTarget(text, f"fired for {len(distinct)} series", list(distinct))
    return next(iter(distinct.values()))


def _by_query(text: str, batch: Batch, sources: "Sources") -> Target | None:
    found = sources.evaluate(text, *_time_range(batch, sources))
    if found is None:
        return None
    series = describe_batch(found)
    if len({one.shared_name for one in series}) > 1:
        queries = [found.context.origins[one.name].query for one in series]
        raise AmbiguousTarget(text, f"gives {len(series)} series", list(dict.fromkeys(queries)))
    name = series[0].name if len(series) == 1 else series[0].shared_name
    return Target(name, with_series(batch, found), text)


def _time_range(batch: Batch, sources: "Sources") -> tuple[float, float, float]:
    """Return the batch's start, end and step, in seconds."""
    times = batch.frame.index
    step = round(float(times.to_series().diff().min()), 3) if len(times) > 1 else sources.step()
    return float(times[0]), float(times[-1]), step
