"""Whom a call or a probe goes to. A missing call does less harm than a false one, so a tie names nobody."""

import re
from collections.abc import Iterable, Mapping

from connectors.prometheus.naming.entities import EntityIndex, keywords
from connectors.prometheus.naming.targets import Address, host_of, is_ip, port_of
from connectors.prometheus.profiles.loading import Role
from connectors.prometheus.profiles.systems import (
    POOLER,
    SYSTEM_OF_PORT,
    SYSTEM_OF_WORD,
    SYSTEMS,
    category_of,
    words_of,
)

Attributes = dict[Role, str]  # what one series' labels say about its owner

_CLUSTER_DNS = re.compile(r"(?:[^.]+\.)?([^.]+)\.([^.]+)\.svc(?:\..*)?")
_PRIVATE_DNS = re.compile(r"([^.]+)\.(?:.*\.)?(?:local|localdomain|internal|lan|consul)")
_PROTOBUF_SERVICE = re.compile(r"(?:\w+\.)+([A-Z]\w*)")
# Istio's `outbound|80||name`, and Traefik's `name@provider`, `name-hash@provider` or `name-port@kubernetes`.
_ROUTED = re.compile(r"^outbound\|\d+\|[^|]*\||(?:-[0-9a-f]{20})?@[a-z]+$|-\w+@kubernetes$")
_CERTIFICATE = re.compile(r"([-_](tls|ssl|cert|certs|certificate|secret))+$|,.*")  # or further hosts
_GATEWAY_ROUTE = re.compile(r"[a-z]+route/([^/]+)/([^/]+)/rule/-?\d+")  # Envoy Gateway's, with its namespace
_LOOPBACK = ("localhost", "127.0.0.1")
# As a metric's prefix, these rarely mean the workload that happens to have the name.
_COMMONPLACE = keywords(
    "api app web http server service worker job task backend client request db cache queue"
)
_ACCOUNT = keywords("user app rw ro")


class CalleeResolver:
    def __init__(
        self,
        index: EntityIndex,
        members: Mapping[tuple[str, str], set[str]],
        consumers: Mapping[tuple[str, str], set[Address]],
    ) -> None:
        self._index, self._members, self._consumers = index, members, consumers

    def callee(self, attrs: Attributes, client: Address) -> Address | None:
        server, port = attrs.get("server", ""), attrs.get("server_port") or port_of(attrs.get("server", ""))
        if server and (namespace := attrs.get("server_namespace")):
            return self._index.resolve((client[0], namespace, server))
        if route := _GATEWAY_ROUTE.fullmatch(server):
            named = self._index.like(keywords(route[2]) - {"route"} | keywords(route[1]))
            return _nearest(named, client) or (client[0], route[1], route[2])
        system = _system(attrs.get("server_system", "")) or SYSTEM_OF_PORT.get(port, "")
        hint = attrs.get("server_hint", "")
        return (
            (self._named(server, port, client) or self._by_members(server, client) if server else None)
            or (self._on_host(host_of(server), system, client) if server else None)
            or (self._hinted(hint, client) if hint and not system else None)
            or (self._consumer(attrs["queue"], client) if "queue" in attrs else None)
            or (self._mentioned(attrs["mentions"], client) if "mentions" in attrs else None)
            or (self._store(system, hint, port, client) if "server_system" in attrs else None)
            or (_stranger(server, port, client[0]) if server else None)
        )

    def probed(self, target: str, prober: Address) -> Address:
        host, port, near = host_of(target), port_of(target), (prober[0], prober[1], "")
        system = SYSTEM_OF_PORT.get(port, "proxy")
        # One's own sites are what is probed, so a public name may be a workload's too.
        site = "" if is_ip(host) else host.removeprefix("www.").partition(".")[0]
        told = frozenset(keywords(prober[2]) - keywords("blackbox probe exporter"))
        return (
            self._named(target, port, near)
            or self._on_host(host, system, near)
            or self._on_host(host, "", near)
            or _nearest(self._index.like(keywords(site)), near)
            or _nearest(self._index.like(told), near)
            or _stranger(target, port, prober[0])
        )

    def connected(self, name: str, store: Address) -> Address | None:
        """The workload that has the name of a store's client or user. A pooler passes such names on."""
        words = keywords(name) - _ACCOUNT
        if words <= _COMMONPLACE or self._index.of_system(POOLER, store[0]):
            return None
        return _nearest(self._index.like(words) - self._index.systems.keys(), store)

    def certified(self, site: Address) -> Address:
        """Whom a certificate is for, by its host or its own name. A probe of that host agrees."""
        return self.probed(_CERTIFICATE.sub("", site[2]), (site[0], site[1], ""))

    def _named(self, name: str, port: str, client: Address) -> Address | None:
        cluster, index = client[0], self._index
        name = _ROUTED.sub("", name)
        host = host_of(name)
        if dns := _CLUSTER_DNS.fullmatch(host):
            return index.resolve((cluster, dns[2], dns[1]))
        first, _, suffix = host.partition(".")
        guesses = [(suffix or client[1], first), ("", name), ("", host)]
        targets = [("", f"{each}:{port}") for each in (_LOOPBACK if host in _LOOPBACK else (host,)) if port]
        for namespace, guess in (*targets, *guesses):
            if index.knows(found := index.resolve((cluster, namespace, guess))):
                return found
        if short := _PRIVATE_DNS.fullmatch(host) or _PROTOBUF_SERVICE.fullmatch(host):
            host = short[1]
        words = keywords(host)
        numberless = frozenset(word for word in words if not word.isdigit())
        return None if "." in host else _nearest(index.like(words) or index.like(numberless), client)

    def _hinted(self, hint: str, client: Address) -> Address | None:
        found = self._named(hint, "", client)
        return None if found == client else found

    def _by_members(self, backend: str, client: Address) -> Address | None:
        """A back end may have any name, while its servers have those of their hosts."""
        members = self._members.get((client[0], backend), ())
        found = {
            self._named(each, port_of(each), client) or self._on_host(host_of(each), "", client)
            for each in members
        }
        return _nearest(filter(None, found), client)

    def _on_host(self, host: str, system: str, client: Address) -> Address | None:
        """Metrics are often served on another port than requests."""
        there = self._index.hosts.get(host, set())
        return _nearest(there & self._index.of_system(system, client[0]) if system else there, client)

    def _consumer(self, queue: str, broker: Address) -> Address | None:
        """A workload that merely has the queue's name may as well be its producer."""
        known = {self._index.resolve(each) for each in self._consumers.get((broker[0], queue), ())}
        return _nearest(known or self._index.like(keywords(queue) - {"queue"} | {"worker"}), broker)

    def _mentioned(self, metric: str, client: Address) -> Address | None:
        """The entity for which a metric is named. If that has the metric too, the name is a mere prefix."""
        words = words_of(metric)
        for length in range(len(words) - 1, 0, -1):
            for start in range(len(words) - length + 1):
                run = keywords("_".join(words[start : start + length]))
                if not run <= _COMMONPLACE:
                    named = self._index.like(run) - self._index.by_metric.get(metric, set())
                    if found := _nearest(named, client):
                        return found
        return None

    def _store(self, system: str, hint: str, port: str, client: Address) -> Address | None:
        """The one database, cache or broker that fits; in front of PostgreSQL, its pooler."""
        index, own = self._index, self._index.systems.get(client, "")
        if not system or category_of(own) == category_of(system):
            return None
        stores = index.of_system(system, client[0])
        store = _nearest(stores, client)
        for name in filter(None, (host_of(hint).partition(".")[0], client[2])):
            store = store or _nearest(
                (each for each in stores if keywords(name) <= keywords(each[2])), client
            )
        direct = own == POOLER or port == str(SYSTEMS["postgresql"].port)
        postgres = index.of_system("postgresql", client[0])
        if store and not direct and postgres == {store}:
            return _nearest(index.of_system(POOLER, client[0]), client) or store
        return store if stores or direct else _nearest(_poolers(index, system, client[0]), client)


def is_routed(name: str) -> bool:
    """Whether it is a proxy's name for a back end."""
    return bool(_ROUTED.search(name))


def _poolers(index: EntityIndex, system: str, cluster: str) -> set[Address]:
    return index.of_system(POOLER, cluster) if system in ("postgresql", "database") else set()


def _system(said: str) -> str:
    return SYSTEM_OF_WORD.get(said.lower(), said)


def _nearest(candidates: Iterable[Address], client: Address) -> Address | None:
    others = {each for each in candidates if each != client and each[0] == client[0]}
    others = {each for each in others if each[1] == client[1]} or others
    return others.pop() if len(others) == 1 else None


def _stranger(address: str, port: str, cluster: str) -> Address:
    """Something without metrics of its own. A bare IP address may serve many things."""
    host = host_of(_ROUTED.sub("", address))
    return cluster, "", f"{host}:{port}" if port and (is_ip(host) or host == "localhost") else host
