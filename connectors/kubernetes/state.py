"""A cluster's objects and their changes, and what they add to a context. It is thread-safe."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from connectors.context import Change, Context, Placement, ordered_union
from connectors.entity_names import address_of, format_entity
from connectors.kubernetes.differences import differences, title
from connectors.kubernetes.inventory import Entity, Inventory
from connectors.kubernetes.journal import Entry, Journal
from connectors.kubernetes.objects import WORKLOADS, Digest, Key

_LOST_CALL_SECONDS = 3600.0  # a removed call is kept, since a bad ConfigMap removes the call it breaks
_SAME_CHANGE_SECONDS = 90.0  # how much later than the API server the metrics may show a change
_AFFECT_CALLS = (*WORKLOADS, "services", "configmaps")


class ClusterState:
    def __init__(self, cluster: str = "") -> None:
        self._cluster, self._lock, self._objects = cluster, threading.Lock(), Inventory()
        self._journal = Journal()
        self._calls: set[tuple[Entity, Entity]] = set()
        self._lost_calls: dict[tuple[Entity, Entity], float] = {}
        self._calls_outdated_at: float | None = None  # None while `_calls` is up to date

    def watched(self, item: Digest, now: float, deleted: bool = False) -> None:
        with self._lock:
            if deleted:
                self._remove(item.key, now)
            else:
                self._put(item, now, now)

    def listed(self, plural: str, namespace: str, found: Collection[Digest], now: float) -> None:
        """Replaces all objects of one kind, at the start or after a watch broke.

        Changes that were missed meanwhile are dated by the objects' own timestamps.
        """
        with self._lock:
            if plural == "replicasets" and not self._objects.all(plural, namespace=namespace):
                for entry in _past_rollouts(found):
                    self._journal.add(entry)
            keys = {item.key for item in found}
            for old in self._objects.all(plural, namespace=namespace):
                if old.key not in keys:
                    self._remove(old.key, now)
            for item in found:
                is_new = plural in ("configmaps", "services") and self._objects.get(item.key) is None
                if is_new and item.edited and item.edited > item.created + 1:
                    detail = f"{title(item)} was edited, perhaps only in its labels"
                    self._journal.add(Entry(item.edited, item, "config", detail))
                self._put(item, min(item.edited or now, now), now)

    def added_to(self, context: Context, start: float, end: float) -> Context:
        """Adds calls, changes, placement and zones, but only for entities with series and their callees."""
        with self._lock:
            if self._objects.is_empty:
                return context
            named = {name for each in context.series.values() for name in (each.entity, each.caller) if name}
            namespaces = self._objects.namespaces_by_name()
            measured = self._entities_among(named, namespaces)
            calls = [call for call in self._calls_since(start) if call[0] in measured]
            seen = measured.union(callee for _, callee in calls)
            changes = {
                Change(time, self._entity_name(entity), kind, detail)
                for time, item, kind, detail in self._journal.between(start, end)
                for entity in self._objects.entities_of(item)
                if entity in seen
            }
            placed = self._entities_among({each.entity for each in context.placement}, namespaces)
            placement = tuple(self._placement(measured - placed))
            zones = dict(self._zones(named.union(each.node for each in context.placement + placement)))
        return replace(
            context,
            calls=ordered_union(
                context.calls,
                tuple((self._entity_name(item), self._entity_name(other)) for item, other in calls),
            ),
            changes=tuple(sorted({*changes, *_without_duplicates(context.changes, changes)})),
            placement=ordered_union(context.placement, placement),
            zones=context.zones | zones,
        )

    def _put(self, new: Digest, edited: float, now: float) -> None:
        plural, old = new.key[0], self._objects.get(new.key)
        if plural == "events" and not new.problems:
            return
        for problem in new.problems:
            if not (old and problem in old.problems):
                self._journal.add_problem(Entry(problem.since or edited, new, problem.kind, problem.detail))
        if old and plural in _AFFECT_CALLS and old.settings != new.settings:
            # A Service's change affects the workloads that it selected before, and those that it selects now.
            moved = plural == "services" and old.labels != new.labels
            for about in [old] * moved + [new] * (not moved or bool(self._objects.selected_by(new))):
                for kind, detail in differences(old, new):
                    self._journal.add(Entry(edited, about, kind, detail))
        if plural in _AFFECT_CALLS and (old is None or _call_inputs(old) != _call_inputs(new)):
            self._calls_outdated_at = now
        self._objects.put(new)
        if old and not new.serves:
            self._record_if_no_endpoints(old, now)

    def _remove(self, key: Key, now: float) -> None:
        if (old := self._objects.get(key)) is None:
            return
        if key[0] in _AFFECT_CALLS:
            self._calls_outdated_at = now
            details = ("deletion", "") if key[0] in WORKLOADS else ("config", f"{title(old)} was deleted")
            self._journal.add(Entry(now, old, *details))
        self._objects.remove(key)
        self._record_if_no_endpoints(old, now)

    def _record_if_no_endpoints(self, old: Digest, now: float) -> None:
        """Records that a Service lost its last ready pod, as a problem of that pod's workload."""
        namespace = old.key[1]
        if old.serves and self._objects.get(("services", namespace, old.serves)):
            slices = self._objects.all("endpointslices", namespace=namespace)
            if all(each.serves != old.serves for each in slices):
                detail = f"Service {old.serves} has no ready pod"
                self._journal.add_problem(Entry(now, old, "no_endpoints", detail))

    def _calls_since(self, start: float) -> list[tuple[Entity, Entity]]:
        if (now := self._calls_outdated_at) is not None:
            calls = set(self._objects.calls())
            lost = self._lost_calls | dict.fromkeys(self._calls - calls, now)
            self._lost_calls = {call: time for call, time in lost.items() if now - time < _LOST_CALL_SECONDS}
            self._calls, self._calls_outdated_at = calls, None
        return sorted(self._calls.union(call for call, time in self._lost_calls.items() if time >= start))

    def _entities_among(self, names: Collection[str], namespaces: Mapping[str, set[str]]) -> set[Entity]:
        """Resolves names. One without a namespace is a node's, or that of the only workload so named."""
        found = set()
        for each in names:
            cluster, namespace, name = address_of(each)
            if not (cluster and self._cluster) or cluster == self._cluster:
                found.add(
                    (namespace or (min(namespaces[name]) if len(namespaces.get(name, ())) == 1 else ""), name)
                )
        return found

    def _placement(self, entities: Collection[Entity]) -> Iterator[Placement]:
        for pod in self._objects.all("pods") if entities else ():
            [entity] = self._objects.entities_of(pod)
            if pod.node and entity in entities:
                yield Placement(self._entity_name(entity), pod.key[2], self._entity_name(("", pod.node)))

    def _zones(self, names: Collection[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            for entity in self._entities_among([name], {}):
                if (node := self._objects.get(("nodes", *entity))) and node.zone:
                    yield name, node.zone

    def _entity_name(self, entity: Entity) -> str:
        return format_entity((self._cluster, *entity))


def _call_inputs(item: Digest) -> object:
    return item.addresses, item.reads, item.labels, item.ports


def _past_rollouts(replica_sets: Collection[Digest]) -> Iterator[Entry]:
    """Reconstructs rollouts from the earlier ReplicaSets that a Deployment keeps."""
    by_owner = defaultdict(list)
    for item in sorted(replica_sets, key=lambda item: item.created):
        by_owner[item.owner or item.key].append(item)
    for history in by_owner.values():
        for old, new in pairwise(history):
            yield from (
                Entry(new.created, replace(new, key=new.owner or new.key), *each)
                for each in differences(old, new)
            )


def _without_duplicates(changes: Collection[Change], better: Collection[Change]) -> Iterator[Change]:
    """Yields the `changes` that are not in `better`. Metrics show many again, later and with less detail."""
    times = defaultdict(list)
    for change in sorted(better):
        times[tuple(change.entity.split("/")[-2:]), change.kind].append(change.time)
    for change in changes:
        recorded = times.get((tuple(change.entity.split("/")[-2:]), change.kind), [])
        at = bisect_left(recorded, change.time - _SAME_CHANGE_SECONDS)
        if at == len(recorded) or recorded[at] > change.time + 5:
            yield change
