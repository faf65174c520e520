"""Finds the calls between services in traces."""

import random
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from connectors.errors import SourceError
from connectors.redaction.names import redact_service
from connectors.traces.names import NameIndex, namespace_and_name
from connectors.traces.sampling import Sampler, Search
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Trace
from connectors.traces.store import RECENT_SECONDS, connect

MAX_CALLS = 20_000
LOOK_BACK_SECONDS = 86_400  # Jaeger's batch job lists the calls by the day
_TRACES_PER_SERVICE = 5
_MAX_NAME_LENGTH = 300


class Call(NamedTuple):
    """A call, with the services named as in the traces."""

    caller: str
    callee: str
    to_peer: bool = False  # the callee records no spans, and is known by what its caller says of it


def read_calls(settings: TraceSettings, now: float) -> set[Call]:
    """Returns the store's own list of dependencies, and the calls in a sample of recent traces.

    Services are sampled at random, so several runs together cover a system that is too large for one.
    """
    store, recent = connect(settings), (now - RECENT_SECONDS, now)
    services, sampler = store.services(recent), Sampler(store)
    calls = {Call(*pair) for pair in store.dependencies((now - LOOK_BACK_SECONDS, now))}
    for service in random.sample(services, min(len(services), settings.max_traces // _TRACES_PER_SERVICE)):
        for trace in sampler.read([Search(service, recent, _TRACES_PER_SERVICE)]):
            calls.update(_calls_in(trace))
        if sampler.problem:
            break
    calls = {
        one for one in calls if all(0 < len(name) <= _MAX_NAME_LENGTH for name in (one.caller, one.callee))
    }
    if sampler.problem and not calls:
        raise SourceError(sampler.problem)
    if len(calls) > MAX_CALLS:
        raise SourceError(
            f"{settings.address} shows more than {MAX_CALLS:,} calls. Check that service names hold no IDs."
        )
    return calls


def _calls_in(trace: Trace) -> Iterator[Call]:
    for span in trace.spans.values():
        children = trace.children(span)
        yield from (Call(span.service, child.service) for child in children if child.service != span.service)
        if span.peer and not children:
            yield Call(span.service, span.peer, to_peer=True)


def between_entities(
    calls: Collection[Call], entities: Collection[str], settings: TraceSettings
) -> list[tuple[str, str]]:
    """Translates calls to entity names. A service without series is kept, as faults pass through it."""
    services = NameIndex(name for one in calls for name in (one[:1] if one.to_peer else one[:2]))
    known, stated = NameIndex(entities), {service: entity for entity, service in settings.names.items()}

    @cache
    def entity_of(name: str, is_peer: bool) -> str:
        if name in stated:
            return stated[name]
        # Of `cart.prod` and `cart.staging`, neither may be taken for the one `cart` that has series.
        fitting = [one for one in known.closest(name) if is_peer or services.closest(one) == [name]]
        shared = set(fitting) if len(fitting) == 1 else {namespace_and_name(one)[1] for one in fitting}
        if len(shared) == 1:
            return shared.pop()
        return "" if is_peer else redact_service(name)  # most other peers lie outside the system

    named = {(entity_of(one.caller, False), entity_of(one.callee, one.to_peer)) for one in calls}
    return sorted((caller, callee) for caller, callee in named if caller and callee and caller != callee)
