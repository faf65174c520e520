"""Who calls whom, as traces show it, in the names of the entities."""

import random
from collections.abc import Callable, Collection, Iterator
from functools import cache

from connectors.errors import SourceError
from connectors.traces.names import NameIndex, namespace_and_name
from connectors.traces.operations import printable
from connectors.traces.sampling import Sampler, Search
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Interval, Trace
from connectors.traces.store import RECENT_SECONDS, connect

MAX_CALLS = 20_000
MEMORY_SECONDS = 86_400  # how long a call stays on the map. Jaeger's batch job lists them by the day
_TRACES_PER_SERVICE = 5

Call = tuple[str, str]  # caller, callee


def read_calls(settings: TraceSettings, entities: Collection[str], now: float) -> set[Call]:
    """The store's own list, and the calls in a sample of recent traces, which differs from run to run.

    A service that is no entity keeps its name, since trouble passes through it all the same.
    """
    store, recent = connect(settings), (now - RECENT_SECONDS, now)
    services, calls = store.services(recent), set(store.dependencies((now - MEMORY_SECONDS, now)))
    peers: set[Call] = set()
    sampler = Sampler(store)
    for trace in _sample(sampler, services, recent, settings.max_traces):
        calls.update(_calls_in(trace))
        peers.update(_peers_in(trace))
    if sampler.problem and not calls:
        raise SourceError(sampler.problem)
    if len(calls) + len(peers) > MAX_CALLS:
        raise SourceError(
            f"{settings.address} shows more than {MAX_CALLS:,} calls. Check that service names hold no IDs."
        )
    index = NameIndex(entities)
    entity_of = _renaming(settings, NameIndex({*services, *(end for call in calls for end in call)}), index)
    named = {(entity_of(caller), entity_of(callee)) for caller, callee in calls}
    # Most peers are addresses outside the system, so only those that are entities count.
    named |= {
        (entity_of(caller), found[0]) for caller, peer in peers if len(found := index.closest(peer)) == 1
    }
    return {(caller, callee) for caller, callee in named if caller and callee and caller != callee}


def _sample(sampler: Sampler, services: list[str], period: Interval, traces: int) -> Iterator[Trace]:
    """In random order, so that a system with more services than one run covers is covered in several."""
    for service in random.sample(services, min(len(services), traces // _TRACES_PER_SERVICE)):
        if not sampler.problem:
            yield from sampler.read([Search(service, period, _TRACES_PER_SERVICE)])


def _calls_in(trace: Trace) -> Iterator[Call]:
    for span in trace.spans.values():
        yield from ((span.service, child.service) for child in trace.children(span))


def _peers_in(trace: Trace) -> Iterator[Call]:
    """Calls of what records no spans itself, such as a database."""
    return ((one.service, one.peer) for one in trace.spans.values() if one.peer and not trace.children(one))


def _renaming(settings: TraceSettings, services: NameIndex, entities: NameIndex) -> Callable[[str], str]:
    stated = {service: entity for entity, service in settings.names.items()}

    @cache
    def entity_of(service: str) -> str:
        if service in stated:
            return stated[service]
        # Of `cart.prod` and `cart.staging`, neither may be taken for the one `cart` that has series.
        fitting = [one for one in entities.closest(service) if services.closest(one) == [service]]
        names = set(fitting) if len(fitting) == 1 else {namespace_and_name(one)[1] for one in fitting}
        return names.pop() if len(names) == 1 else printable(service)

    return entity_of
