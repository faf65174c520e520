"""Finds the entity that a call or a probe goes to.

A missing call does less harm than a false one, so an ambiguous name gives no entity.
"""

import re
from collections.abc import Iterable, Mapping

from connectors.entity_names import Address
from connectors.prometheus.naming.entities import EntityIndex, keywords
from connectors.prometheus.naming.targets import host_of, is_ip, port_of
from connectors.prometheus.profiles.roles import Attributes
from connectors.prometheus.profiles.systems import (
    POOLER,
    SYSTEM_OF_PORT,
    SYSTEM_OF_WORD,
    SYSTEMS,
    category_of,
    words_of,
)

_CLUSTER_DNS = re.compile(r"(?:[^.]+\.)?([^.]+)\.([^.]+)\.svc(?:\..*)?")
_PRIVATE_DNS = re.compile(r"([^.]+)\.(?:.*\.)?(?:local|localdomain|internal|lan|consul)")
_PROTOBUF_SERVICE = re.compile(r"(?:\w+\.)+([A-Z]\w*)")
# Istio's `outbound|80||name`, and Traefik's `name@provider`, `name-hash@provider` or `name-port@kubernetes`.
_ROUTED = re.compile(r"^outbound\|\d+\|[^|]*\||(?:-[0-9a-f]{20})?@[a-z]+$|-\w+@kubernetes$")
_CERTIFICATE = re.compile(r"([-_](tls|ssl|cert|certs|certificate|secret))+$|,.*")  # or further hosts
_GATEWAY_ROUTE = re.compile(r"[a-z]+route/([^/]+)/([^/]+)/rule/-?\d+")  # Envoy Gateway's, with its namespace
_LOOPBACK = ("localhost", "127.0.0.1")
# As a metric's prefix, these rarely mean the workload that happens to have the name.
_GENERIC_WORDS = keywords(
    "api app web http server service worker job task backend client request db cache queue"
)
_ACCOUNT_WORDS = keywords("user app rw ro")


class CalleeResolver:
    def __init__(
        self,
        index: EntityIndex,
        members: Mapping[tuple[str, str], set[str]],
        consumers: Mapping[tuple[str, str], set[Address]],
    ) -> None:
        self._index, self._members, self._consumers = index, members, consumers

    def callee(self, attrs: Attributes, client: Address) -> Address | None:
        """Try each kind of evidence for the callee, from the most reliable to the least."""
        server, port = attrs.get("server", ""), attrs.get("server_port") or port_of(attrs.get("server", ""))
        if server and (namespace := attrs.get("server_namespace")):
            return self._index.resolve((client[0], namespace, server))
        if route := _GATEWAY_ROUTE.fullmatch(server):
            named = self._index.with_keywords(keywords(route[2]) - {"route"} | keywords(route[1]))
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
            or (_unmonitored(server, port, client[0]) if server else None)
        )

    def probed(self, target: str, prober: Address) -> Address:
        host, port, near = host_of(target), port_of(target), (prober[0], prober[1], "")
        system = SYSTEM_OF_PORT.get(port, "proxy")
        # People probe their own sites, so a public host name may also be the name of a workload.
        site = "" if is_ip(host) else host.removeprefix("www.").partition(".")[0]
        prober_words = frozenset(keywords(prober[2]) - keywords("blackbox probe exporter"))
        return (
            self._named(target, port, near)
            or self._on_host(host, system, near)
            or self._on_host(host, "", near)
            or _nearest(self._index.with_keywords(keywords(site)), near)
            or _nearest(self._index.with_keywords(prober_words), near)
            or _unmonitored(target, port, prober[0])
        )

    def connected(self, name: str, store: Address) -> Address | None:
        """Return the workload named like a store's client or user.

        Behind a pooler, such names show no direct call.
        """
        words = keywords(name) - _ACCOUNT_WORDS
        if words <= _GENERIC_WORDS or self._index.of_system(POOLER, store[0]):
            return None
        return _nearest(self._index.with_keywords(words) - self._index.systems.keys(), store)

    def certified(self, site: Address) -> Address:
        """Return the entity that a certificate is for, by its host or its name, as a probe of that host
        would.
        """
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
        return (
            None
            if "." in host
            else _nearest(index.with_keywords(words) or index.with_keywords(numberless), client)
        )

    def _hinted(self, hint: str, client: Address) -> Address | None:
        found = self._named(hint, "", client)
        return None if found == client else found

    def _by_members(self, backend: str, client: Address) -> Address | None:
        """Resolve a proxy's back end, which may have any name, by the host names of its servers."""
        members = self._members.get((client[0], backend), ())
        found = {
            self._named(each, port_of(each), client) or self._on_host(host_of(each), "", client)
            for each in members
        }
        return _nearest(filter(None, found), client)

    def _on_host(self, host: str, system: str, client: Address) -> Address | None:
        """Match by host alone, since metrics are often served on another port than requests."""
        there = self._index.hosts.get(host, set())
        return _nearest(there & self._index.of_system(system, client[0]) if system else there, client)

    def _consumer(self, queue: str, broker: Address) -> Address | None:
        """Return a queue's consumer.

        A workload that only has the queue's name is not taken, as it may be the producer.
        """
        known = {self._index.resolve(each) for each in self._consumers.get((broker[0], queue), ())}
        return _nearest(known or self._index.with_keywords(keywords(queue) - {"queue"} | {"worker"}), broker)

    def _mentioned(self, metric: str, client: Address) -> Address | None:
        """Return the entity that a metric is named after, unless that entity has the metric too."""
        words = words_of(metric)
        for length in range(len(words) - 1, 0, -1):
            for start in range(len(words) - length + 1):
                run = keywords("_".join(words[start : start + length]))
                if not run <= _GENERIC_WORDS:
                    named = self._index.with_keywords(run) - self._index.by_metric.get(metric, set())
                    if found := _nearest(named, client):
                        return found
        return None

    def _store(self, system: str, hint: str, port: str, client: Address) -> Address | None:
        """Return the only database, cache or broker that fits.

        For PostgreSQL behind a pooler, return the pooler.
        """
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
    """Return whether this is a proxy's name for a back end."""
    return bool(_ROUTED.search(name))


def _poolers(index: EntityIndex, system: str, cluster: str) -> set[Address]:
    return index.of_system(POOLER, cluster) if system in ("postgresql", "database") else set()


def _system(reported: str) -> str:
    return SYSTEM_OF_WORD.get(reported.lower(), reported)


def _nearest(candidates: Iterable[Address], client: Address) -> Address | None:
    """Return the only candidate in the client's namespace, or else in its cluster. Return None for a tie."""
    others = {each for each in candidates if each != client and each[0] == client[0]}
    others = {each for each in others if each[1] == client[1]} or others
    return others.pop() if len(others) == 1 else None


def _unmonitored(address: str, port: str, cluster: str) -> Address:
    """Return an address for a callee that has no metrics.

    An IP address keeps its port, as it may serve many.
    """
    host = host_of(_ROUTED.sub("", address))
    return cluster, "", f"{host}:{port}" if port and (is_ip(host) or host == "localhost") else host
