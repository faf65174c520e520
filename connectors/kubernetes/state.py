"""What a cluster's objects, and the changes to them, add to a context. Threads may share it."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from connectors.context import Change, Context, Placement, ordered_union
from connectors.entity_names import format_entity
from connectors.kubernetes.differences import differences, title
from connectors.kubernetes.inventory import Entity, Inventory
from connectors.kubernetes.journal import Entry, Journal
from connectors.kubernetes.objects import WORKLOADS, Digest, Key

_CALL_MEMORY = 3600.0  # a bad ConfigMap hides the very call that it breaks
_SAME_CHANGE = 90.0  # seconds within which the metrics show what the API server has told
_SHAPE_CALLS = (*WORKLOADS, "services", "configmaps")


class ClusterState:
    def __init__(self, cluster: str = "") -> None:
        self._cluster, self._lock, self._objects = cluster, threading.Lock(), Inventory()
        self._journal = Journal()
        self._calls: set[tuple[Entity, Entity]] = set()
        self._lost_calls: dict[tuple[Entity, Entity], float] = {}
        self._reshaped: float | None = None  # when the calls were last outdated, if they are

    def watched(self, one: Digest, now: float, deleted: bool = False) -> None:
        with self._lock:
            if deleted:
                self._remove(one.key, now)
            else:
                self._put(one, now, now)

    def listed(self, plural: str, namespace: str, found: Collection[Digest], now: float) -> None:
        """All of them, at the start or after a break. What happened unseen is dated as the objects say."""
        with self._lock:
            if plural == "replicasets" and not self._objects.all(plural, namespace=namespace):
                for entry in _past_rollouts(found):
                    self._journal.add(entry)
            keys = {one.key for one in found}
            for old in self._objects.all(plural, namespace=namespace):
                if old.key not in keys:
                    self._remove(old.key, now)
            for one in found:
                is_new = plural in ("configmaps", "services") and self._objects.get(one.key) is None
                if is_new and one.edited and one.edited > one.created + 1:
                    detail = f"{title(one)} was edited, perhaps only in its labels"
                    self._journal.add(Entry(one.edited, one, "config", detail))
                self._put(one, min(one.edited or now, now), now)

    def added_to(self, context: Context, start: float, end: float) -> Context:
        """Only for the entities that have series, since a cluster may hold far more."""
        with self._lock:
            if self._objects.is_empty:
                return context
            named = {name for each in context.series.values() for name in (each.entity, each.caller) if name}
            homes = self._objects.namespaces_by_name()
            measured = self._entities_among(named, homes)
            calls = [call for call in self._calls_since(start) if call[0] in measured]
            seen = measured.union(callee for _, callee in calls)
            changes = {
                Change(time, self._written(entity), kind, detail)
                for time, one, kind, detail in self._journal.between(start, end)
                for entity in self._objects.entities_of(one)
                if entity in seen
            }
            placed = self._entities_among({each.entity for each in context.placement}, homes)
            placement = tuple(self._placement(measured - placed))
            zones = dict(self._zones(named.union(each.node for each in context.placement + placement)))
        return replace(
            context,
            calls=ordered_union(
                context.calls, tuple((self._written(one), self._written(other)) for one, other in calls)
            ),
            changes=tuple(sorted({*changes, *_not_among(context.changes, changes)})),
            placement=ordered_union(context.placement, placement),
            zones=context.zones | zones,
        )

    def _put(self, new: Digest, edited: float, now: float) -> None:
        plural, old = new.key[0], self._objects.get(new.key)
        if plural == "events" and not new.troubles:
            return
        for trouble in new.troubles:
            if not (old and trouble in old.troubles):
                self._journal.add_trouble(Entry(trouble.since or edited, new, trouble.kind, trouble.detail))
        if old and plural in _SHAPE_CALLS and old.settings != new.settings:
            # A Service's change bears on those that it did select, and on those that it now does.
            moved = plural == "services" and old.labels != new.labels
            for about in [old] * moved + [new] * (not moved or bool(self._objects.selected_by(new))):
                for kind, detail in differences(old, new):
                    self._journal.add(Entry(edited, about, kind, detail))
        if plural in _SHAPE_CALLS and (old is None or _wiring(old) != _wiring(new)):
            self._reshaped = now
        self._objects.put(new)
        if old and not new.serves:
            self._note_if_unserved(old, now)

    def _remove(self, key: Key, now: float) -> None:
        if (old := self._objects.get(key)) is None:
            return
        if key[0] in _SHAPE_CALLS:
            self._reshaped = now
            said = ("deletion", "") if key[0] in WORKLOADS else ("config", f"{title(old)} was deleted")
            self._journal.add(Entry(now, old, *said))
        self._objects.remove(key)
        self._note_if_unserved(old, now)

    def _note_if_unserved(self, old: Digest, now: float) -> None:
        """A slice has lost its last ready pod. That pod's workload suffers, whatever is selected now."""
        namespace = old.key[1]
        if old.serves and self._objects.get(("services", namespace, old.serves)):
            slices = self._objects.all("endpointslices", namespace=namespace)
            if all(each.serves != old.serves for each in slices):
                detail = f"Service {old.serves} has no ready pod"
                self._journal.add_trouble(Entry(now, old, "no_endpoints", detail))

    def _calls_since(self, start: float) -> list[tuple[Entity, Entity]]:
        if (now := self._reshaped) is not None:
            calls = set(self._objects.calls())
            lost = self._lost_calls | dict.fromkeys(self._calls - calls, now)
            self._lost_calls = {call: time for call, time in lost.items() if now - time < _CALL_MEMORY}
            self._calls, self._reshaped = calls, None
        return sorted(self._calls.union(call for call, time in self._lost_calls.items() if time >= start))

    def _entities_among(self, names: Collection[str], homes: Mapping[str, set[str]]) -> set[Entity]:
        """A name without a namespace is a node's, or that of the only workload which has it."""
        found = set()
        for each in names:
            cluster, namespace, name = ["", "", *each.split("/")][-3:]
            if not (cluster and self._cluster) or cluster == self._cluster:
                found.add((namespace or (min(homes[name]) if len(homes.get(name, ())) == 1 else ""), name))
        return found

    def _placement(self, entities: Collection[Entity]) -> Iterator[Placement]:
        for pod in self._objects.all("pods") if entities else ():
            [entity] = self._objects.entities_of(pod)
            if pod.node and entity in entities:
                yield Placement(self._written(entity), pod.key[2], self._written(("", pod.node)))

    def _zones(self, names: Collection[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            for entity in self._entities_among([name], {}):
                if (node := self._objects.get(("nodes", *entity))) and node.zone:
                    yield name, node.zone

    def _written(self, entity: Entity) -> str:
        return format_entity((self._cluster, *entity))


def _wiring(one: Digest) -> object:
    return one.addresses, one.reads, one.labels, one.ports


def _past_rollouts(replica_sets: Collection[Digest]) -> Iterator[Entry]:
    """A Deployment keeps its earlier ReplicaSets."""
    by_owner = defaultdict(list)
    for one in sorted(replica_sets, key=lambda one: one.created):
        by_owner[one.owner or one.key].append(one)
    for history in by_owner.values():
        for old, new in pairwise(history):
            yield from (
                Entry(new.created, replace(new, key=new.owner or new.key), *each)
                for each in differences(old, new)
            )


def _not_among(changes: Collection[Change], better: Collection[Change]) -> Iterator[Change]:
    """The metrics show many of the same changes, later and with less detail."""
    times = defaultdict(list)
    for change in sorted(better):
        times[tuple(change.entity.split("/")[-2:]), change.kind].append(change.time)
    for change in changes:
        told = times.get((tuple(change.entity.split("/")[-2:]), change.kind), [])
        at = bisect_left(told, change.time - _SAME_CHANGE)
        if at == len(told) or told[at] > change.time + 5:
            yield change
