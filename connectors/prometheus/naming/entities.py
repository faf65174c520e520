"""Works out the entities from all observations at once, so that their order does not matter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from connectors.entity_names import Address
from connectors.exporters import SHARED_EXPORTER, without_exporter
from connectors.prometheus.naming.targets import (
    NUMBER,
    Observation,
    TargetType,
    TargetTypes,
    host_of,
    names_of_stores,
    names_of_targets,
    subject_by_host,
)
from connectors.prometheus.profiles.systems import SHARED, category_of, system_named, words_of

# Words that configurations add to a name without meaning another thing.
_FILLER_WORDS = frozenset(
    words_of(
        "svc service services backend backends back be bk pool servers server srv upstream cluster nodes "
        "http https grpc tcp group consumer consumers cg"
    )
)


@lru_cache(maxsize=256)  # an entity's name is asked for several times in a row
def keywords(name: str) -> frozenset[str]:
    """Return the words that `PaymentService`, `payments-svc` and `be_payments` have in common."""
    words = frozenset(words_of(name))
    return frozenset(word.removesuffix("s") for word in words - _FILLER_WORDS or words)


class EntityIndex:
    """The entities, indexed by name, alias, keywords, host and system."""

    def __init__(
        self, observations: Iterable[Observation], types: TargetTypes, services: Mapping[Address, str]
    ) -> None:
        self._target_types, self._services = types, services
        self._by_name: dict[str, set[Address]] = defaultdict(set)
        self._aliases: dict[str, set[Address]] = defaultdict(set)
        self._by_keywords: dict[frozenset[str], set[Address]] = defaultdict(set)
        self._containers: dict[str, set[Address]] = defaultdict(set)  # by the names that reach them
        self._components: dict[Address, set[str]] = defaultdict(set)
        self.hosts: dict[str, set[Address]] = defaultdict(set)
        self.by_metric: dict[str, set[Address]] = defaultdict(set)  # by the metric that they have
        self.systems: dict[Address, str] = {}

        seen = [each for each in observations if not self.is_shared_exporter(each.address, each.instance)]
        for each in seen:
            if each.container is not None and not self.target_type(each.address, ""):
                for name in filter(None, (each.address[2], each.container)):
                    self._containers[name].add(each.address)
        self._targets = names_of_targets(
            [each for each in seen if not self.target_type(each.address, each.instance)]
        )
        self._stores = names_of_stores(types)
        # A name that comes only from a job or a Service may be an alias of a workload, so those are added
        # last.
        ambiguous = [
            each for each in seen if not (each.trusted or each.instance or each.container is not None)
        ]
        for each in set(seen).difference(ambiguous):
            self._add(each, self.entity(each.address, each.instance))
        for (cluster, namespace, name), workload in services.items():
            self._alias(name, (cluster, namespace, workload))
        for each, address in [(each, self.resolve(self.entity(each.address, ""))) for each in ambiguous]:
            if address[1] or address[2] not in self._by_name or self.knows(address):
                self._add(each, address)
        parts = [
            self.of_component(address, name)
            for address, names in self._components.items()
            for name in sorted(names)
        ]
        for address in filter(None, parts):
            self._add(Observation(address), address)

    def target_type(self, address: Address, instance: str) -> TargetType | None:
        """Return what a scrape target is, by its metrics or else by a name such as `redis-exporter`."""
        types, name = self._target_types.get(address, {}), address[2]
        if instance and instance in types:
            return types[instance]
        if SHARED_EXPORTER.fullmatch(name):
            return TargetType(SHARED, exporter=True)
        if (stem := without_exporter(name)) == name:
            return None
        if types:
            return types[min(types)]
        system = system_named(name.removesuffix("exporter")) if stem else ""
        return TargetType(system, exporter=True) if system else None

    def is_shared_exporter(self, address: Address, instance: str) -> bool:
        target_type = self.target_type(address, instance)
        return target_type is not None and target_type.system == SHARED

    def entity(self, address: Address, instance: str) -> Address:
        """Return the entity behind a scrape target: what an exporter reports on, or the scraped container."""
        cluster, namespace, name = address
        if address in self._containers.get(name, ()):
            return address
        if address in self._services:
            return cluster, namespace, self._services[address]
        target_type = self.target_type(address, instance)
        if target_type is None or target_type.system == SHARED:
            named = (cluster, namespace, self._targets.get((address, instance), name))
            return self._container(host_of(instance), address) or named
        stem = without_exporter(name)
        subject = host_of(target_type.subject_address if target_type.exporter else instance).partition(".")[0]
        for guess in (subject, stem, subject_by_host(instance)):
            if found := self._container(guess, address):
                return found
        if own := self._stores.get((address, instance)):
            return cluster, namespace, own
        # The name gives only the kind of system.
        if len(words_of(stem)) < 2 and (not stem or system_named(stem)):
            alike = {
                known
                for same in self._containers.values()
                for known in same
                if known[0] == cluster and system_named(known[2]) == target_type.system
            }
            if len(alike) == 1:
                return alike.pop()
        return cluster, namespace, stem or target_type.system or name

    def of_component(self, address: Address, component: str) -> Address | None:
        """Return the entity of one component of a program that contains several services.

        Return None if that service also runs on its own, since the copy in this program is then idle.
        """
        own = (address[0], address[1], component)
        if component in words_of(address[2]):
            return address
        if any(component in words_of(other[2]) for other in self._components if other[:2] == own[:2]):
            return None
        return own if len(self._components.get(address, ())) > 1 else address

    def knows(self, address: Address) -> bool:
        return address in self._by_name.get(address[2], ())

    def clusters(self) -> set[str]:
        return {address[0] for same in self._by_name.values() for address in same}

    def resolve(self, address: Address) -> Address:
        """Return the one workload that a bare name, a Service or a job stands for, or else the address
        itself.
        """
        for table in (self._by_name, self._aliases):
            if fitting := _fitting(table.get(address[2], ()), address):
                return fitting[0] if len(fitting) == 1 else address
        return address

    def with_keywords(self, words: frozenset[str]) -> set[Address]:
        return self._by_keywords.get(words, set())

    def of_system(self, system: str, cluster: str) -> set[Address]:
        """Return the entities of a system or category.

        If there are none, return those known only by its category.
        """
        alike = {address: known for address, known in self.systems.items() if address[0] == cluster}
        exact = {address for address, known in alike.items() if system in (known, category_of(known))}
        return exact or {address for address, known in alike.items() if known == category_of(system)}

    def _add(self, observation: Observation, address: Address) -> None:
        target_type = self.target_type(observation.address, observation.instance)
        if (
            target_type
            and not observation.instance
            and observation.container is not None
            and not observation.alias
        ):
            return  # an exporter's container shows nothing of what it reports on
        self._by_name[address[2]].add(address)
        unnumbered = NUMBER.sub("", observation.container or "")  # Traefik's `service-project` has its words
        for name in (
            address[2],
            observation.address[2],
            observation.alias,
            observation.container,
            unnumbered,
        ):
            if name:
                self._alias(name, address)
        for place in filter(None, (observation.instance, target_type.subject_address if target_type else "")):
            self._aliases[place].add(address)
            self.hosts[host_of(place)].add(address)
        # An exporter in a sidecar gives its type to the whole pod, so the types of all instances count.
        types = [target_type] if target_type else self._target_types.get(observation.address, {}).values()
        if system := min(filter(None, (each.system for each in types if each.system != SHARED)), default=""):
            self.systems[address] = system
        elif system := system_named(address[2]):
            self.systems.setdefault(address, system)
        if observation.component:
            self._components[address].add(observation.component)
        if observation.mentions:
            self.by_metric[observation.mentions].add(address)

    def _alias(self, name: str, address: Address) -> None:
        self._aliases[name].add(address)
        words = keywords(name)
        for key in (words, words | keywords(address[1])):
            self._by_keywords[key].add(address)

    def _container(self, name: str, near: Address) -> Address | None:
        fitting = _fitting(self._containers.get(name, ()), near)
        return fitting[0] if len(fitting) == 1 else None


def _fitting(candidates: Iterable[Address], address: Address) -> list[Address]:
    """Return the candidates in the address's cluster and namespace, where an empty one matches any."""
    cluster, namespace, _ = address
    fitting = [known for known in candidates if cluster in ("", known[0]) and namespace in ("", known[1])]
    return [known for known in fitting if known[1]] if len(fitting) > 1 and not namespace else fitting
