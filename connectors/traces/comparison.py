"""Compares a suspect's traces in the incident with those of the quiet time before it."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

from connectors.errors import SourceError
from connectors.redaction.names import redact_service
from connectors.traces.growth import MIN_TRACES, grown_operations
from connectors.traces.names import NameIndex, namespace_and_name
from connectors.traces.results import OperationComparison
from connectors.traces.sampling import Sampler, spread_searches
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Interval, Span
from connectors.traces.store import connect
from connectors.traces.usage import TraceUsage, usage_in

_EXPORT_SECONDS = 10  # SDKs send spans every 5 s, and collectors hold them a little longer
_MAX_CALLERS = 2


def compare_operations(
    settings: TraceSettings, entity: str, quiet: Interval, incident: Interval, callers: Sequence[str] = ()
) -> OperationComparison:
    """Finds the entity's operations that changed. Raises SourceError if a failure leaves too few traces.

    An entity without spans of its own, such as a database, is looked for in the traces of `callers`.
    """
    store, incident = connect(settings), _fully_exported(incident)
    known = NameIndex(store.services((quiet[0], incident[1])))

    def services_of(name: str) -> list[str]:
        written = settings.names.get(name) or settings.names.get(namespace_and_name(name)[1])
        return [written] if written else known.closest(name)

    own = services_of(entity)
    if len(own) > 1:
        fitting = " and ".join(repr(redact_service(name)) for name in own[:3])
        note = f"The services {fitting} in the traces fit {entity} equally. Choose one in traces.names."
        return OperationComparison(entity, note=note)
    searched = own or [found[0] for found in map(services_of, callers) if len(found) == 1][:_MAX_CALLERS]
    is_request = _served_by(own[0], entity) if own else _sent_to(entity)
    sampler = Sampler(store)
    before, during = _samples(sampler, searched, is_request, (quiet, incident), settings.max_traces)

    changes, note = [], sampler.problem and f"Not all traces could be read: {sampler.problem}"
    if min(len(before), len(during)) >= MIN_TRACES:
        changes = grown_operations(before, during, lambda id: store.link(id, incident))
    elif sampler.problem:
        raise SourceError(sampler.problem)
    elif own or before or during:
        note = (
            f"Too few traces of {entity} to compare: {len(before)} from the quiet time and "
            f"{len(during)} from the incident, where each needs {MIN_TRACES}."
        )
    else:
        note = f"The traces have no service {entity}. If it has another name there, set traces.names."
    service = own[0] if own else None
    return OperationComparison(entity, service, len(before), len(during), tuple(changes), note)


def _samples(
    sampler: Sampler,
    services: Sequence[str],
    is_request: Callable[[Span], bool],
    periods: Sequence[Interval],
    traces: int,
) -> list[list[TraceUsage]]:
    """Returns one sample of traces for each period."""
    searches = [
        spread_searches(service, period, traces // len(services))
        for service in services
        for period in periods
        if period[0] < period[1]
    ]
    samples: list[list[TraceUsage]] = [[] for _ in periods]
    for trace in sampler.read(list(chain(*zip(*searches, strict=True)))):
        requests = list(trace.outermost(is_request))
        for sample, (start, end) in zip(samples, periods, strict=True):
            if within := [one for one in requests if start <= one.start < end]:
                sample.append(usage_in(trace, within))
    return samples


def _fully_exported(period: Interval) -> Interval:
    """Drops the last seconds of a period, whose traces still lack spans and would inflate their parents."""
    start, end = period
    return start, min(end, max(time.time() - _EXPORT_SECONDS, (start + end) / 2))


def _served_by(service: str, entity: str) -> Callable[[Span], bool]:
    namespace = namespace_and_name(entity)[0]
    return lambda span: span.service == service and (not namespace or span.namespace in ("", namespace))


def _sent_to(entity: str) -> Callable[[Span], bool]:
    fits = cache(NameIndex([entity]).closest)
    return lambda span: bool(span.peer and fits(span.peer))
