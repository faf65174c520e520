"""The faults and harmless events of the Kubernetes stack."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace

import psycopg

from lab.rig.events import BYSTANDER, Event, Kind, at_once, repeating, scaled
from lab.stacks.databases import slow_query
from lab.stacks.kubernetes import certificates, platform, stores
from lab.stacks.kubernetes.shop import Shop

# Whatever is done through the API server is a change.
FAULTS: dict[str, Kind] = {
    "cpu_throttling": "cpu", "noisy_neighbour": "cpu",
    "oom_loop": "memory", "slow_leak": "memory",
    "full_volume": "disk", "eviction": "disk",
    "descriptor_leak": "limit", "pool_leak": "limit",
    "bad_image": "change", "missing_image": "change", "bad_version": "change", "bad_configmap": "change",
    "bad_limit": "change", "bad_probe": "change", "bad_selector": "change", "scaled_to_zero": "change",
    "failing_dns": "change", "slow_dns": "change",
    "readiness_cascade": "down", "lost_node": "down",
    "lossy_zone": "network", "expired_certificate": "certificate", "table_lock": "lock",
    "creeping_query": "slow", "slow_shared_cache": "slow", "slow_silent_callee": "slow",
    "failing_silent_callee": "errors", "cache_flush": "cache", "retry_storm": "retries",
    "producer_flood": "load", "poison_message": "backlog",
}  # fmt: skip
_CONTAINER = "/spec/template/spec/containers/0"
_GRADUAL_SECONDS = 110  # the duration of a fault that builds up slowly
_SERVFAIL = "template IN ANY {}.shop.svc.cluster.local {{\n        rcode SERVFAIL\n    }}"

Injection = AbstractContextManager[object]


def of_resources(shop: Shop) -> list[Event]:
    def flawed(
        kind: str, name: str, flaw: str, weakest: float, strongest: float, seconds: float = 50
    ) -> Event:
        return Event(
            kind, name, lambda s: shop.flawed(name, **{flaw: scaled(s, weakest, strongest)}), seconds
        )

    on_node = "storefront", "catalog", "checkout", "payments", "worker", "indexer"

    def with_new_pods(event: Event) -> Event:
        return Event(
            event.kind,
            event.entity,
            lambda s: _then(event.happen(s), lambda: shop.delete_pods(event.entity)),
            60,
        )

    return [
        flawed("cpu_throttling", "catalog", "cpu_seconds", 0.07, 0.12),
        flawed("cpu_throttling", "checkout", "cpu_seconds", 0.09, 0.15),
        flawed("noisy_neighbour", "indexer", "busy", 1, 1),
        with_new_pods(flawed("oom_loop", "payments", "huge_request", 0.1, 0.6)),
        flawed("slow_leak", "checkout", "leaked_objects", 7000, 11_000, _GRADUAL_SECONDS),
        with_new_pods(flawed("eviction", "payments", "scratch_bytes", 4e6, 8e6)),
        flawed("descriptor_leak", "checkout", "leaked_files", 6, 12, 80),
        flawed("pool_leak", "catalog", "leaked_connections", 0.06, 0.2, 60),
        flawed("pool_leak", "checkout", "leaked_connections", 0.1, 0.3, 60),
        flawed("slow_silent_callee", "bank", "delay", 0.3, 2),
        flawed("failing_silent_callee", "bank", "failures", 0.35, 0.9),
        flawed("producer_flood", "checkout", "duplicate_jobs", 8, 12),
        Event(
            "retry_storm",
            "storefront",
            lambda s: shop.flawed("storefront", timeout=scaled(s, 0.025, 0.012), retries=6),
        ),
        Event("expired_certificate", "bank", lambda _: certificates.expired()),
        Event(
            "lossy_zone",
            "node-2",
            lambda s: shop.cluster.nodes[1].losing_packets(scaled(s, 0.04, 0.15)),
            hides=on_node,
        ),
        Event(
            "lost_node", "node-2", lambda _: shop.cluster.nodes[1].losing_packets(1), hides=(*on_node, "bank")
        ),
    ]


def of_changes(shop: Shop) -> list[Event]:
    def patched(kind: str, name: str, path: str, value: object, of: str = "deployment") -> Event:
        return Event(kind, name, lambda _: shop.patched(of, name, path, value), 60)

    liveness = patched("bad_probe", "checkout", f"{_CONTAINER}/livenessProbe/httpGet/path", "/health")
    return [
        Event(
            "bad_image", "catalog", lambda s: shop.bad_release("catalog", {"delay": scaled(s, 0.3, 1.5)}), 60
        ),
        Event(
            "bad_image",
            "checkout",
            lambda s: shop.bad_release("checkout", {"failures": scaled(s, 0.35, 0.9)}),
            60,
        ),
        Event("missing_image", "payments", lambda _: shop.bad_release("payments", None)),
        Event(
            "bad_version",
            "catalog",
            lambda s: shop.bad_release("catalog", {"failures": scaled(s, 0.5, 1)}, canary=True),
            60,
        ),
        Event(
            "bad_configmap",
            "checkout",
            lambda _: shop.configured("checkout", PAYMENTS_URL="http://payment:8080"),
            60,
        ),
        Event(
            "bad_configmap",
            "storefront",
            lambda _: shop.configured("storefront", CATALOG_URL="http://catalog:80"),
            60,
        ),
        patched(
            "bad_limit", "payments", f"{_CONTAINER}/resources", {"limits": {"cpu": "250m", "memory": "12Mi"}}
        ),
        patched("bad_probe", "payments", f"{_CONTAINER}/readinessProbe/httpGet/path", "/ready"),
        replace(liveness, seconds=_GRADUAL_SECONDS),  # the pauses between its restarts must grow first
        *(
            patched("bad_selector", name, "/spec/selector", {"app": name}, "service")
            for name in ("catalog", "payments")
        ),
        *(patched("scaled_to_zero", name, "/spec/replicas", 0) for name in ("checkout", "worker")),
        Event("failing_dns", "coredns", lambda _: _failing_dns(shop), 60),
        Event("slow_dns", "coredns", lambda _: _starved_dns(shop)),
    ]


def of_stores(shop: Shop) -> list[Event]:
    return [
        Event("full_volume", "postgres", _filling_volume, _GRADUAL_SECONDS),
        Event("creeping_query", "postgres", lambda s: _creeping_query(scaled(s, 0.5, 1.2)), _GRADUAL_SECONDS),
        Event("table_lock", "postgres", lambda s: repeating(lambda stop: _lock(stop, scaled(s, 0.8, 10)))),
        Event("cache_flush", "cache", lambda s: _repeating_command("cache", scaled(s, 40, 8), "FLUSHALL")),
        Event(
            "slow_shared_cache",
            "cache",
            lambda s: _repeating_command("cache", 0.5, "DEBUG", "SLEEP", scaled(s, 0.35, 0.9)),
        ),
        Event(
            "readiness_cascade",
            "cache",
            lambda _: at_once(lambda: _command("cache", "CLIENT", "PAUSE", 50_000)),
        ),
        Event("poison_message", "worker", lambda _: _poisoned(shop), 60),
    ]


def harmless(shop: Shop) -> list[Event]:
    def report(stop: threading.Event) -> None:
        stores.execute("SELECT count(*) FROM seats, generate_series(1, 5000)")
        stop.wait(1)

    def rollout(name: str) -> Event:
        return Event("rollout", name, lambda _: at_once(lambda: shop.release(name)))

    return [
        *map(rollout, ("storefront", "catalog", "worker")),
        Event("restart", "checkout", lambda _: at_once(lambda: shop.restart("checkout"))),
        Event("scaling", "catalog", lambda _: shop.patched("deployment", "catalog", "/spec/replicas", 3)),
        Event("config_change", "checkout", lambda _: shop.configured("checkout", TIMEOUT_SECONDS="4")),
        Event("batch_job", "postgres", lambda _: repeating(report)),
        Event(
            BYSTANDER,
            "recommender",
            lambda s: shop.flawed("recommender", delay=scaled(s, 0.5, 3), failures=0.3),
        ),
    ]


@contextmanager
def _then(injection: Injection, cleanup: Callable[[], object]) -> Iterator[None]:
    with injection:
        yield
    cleanup()


@contextmanager
def _failing_dns(shop: Shop) -> Iterator[None]:
    def roll_out(extra: str) -> None:
        shop.cluster.apply(platform.corefile(extra))
        shop.cluster.kubectl("-n", "kube-system", "rollout", "restart", "deployment/coredns")

    roll_out(_SERVFAIL.format("payments"))
    yield
    roll_out("")


@contextmanager
def _starved_dns(shop: Shop) -> Iterator[None]:
    """Shrink the CPU limit of CoreDNS's pod in place, as a vertical autoscaler would."""

    def resize(request: str, limit: str) -> None:
        resources = {"requests": {"cpu": request}, "limits": {"cpu": limit}}
        patch = json.dumps({"spec": {"containers": [{"name": "coredns", "resources": resources}]}})
        for pod in shop.cluster.kubectl("-n", "kube-system", "get", "pods", "--output=name").split():
            shop.cluster.kubectl(
                "-n", "kube-system", "patch", pod, "--subresource=resize", f"--patch={patch}"
            )

    resize("5m", "10m")
    yield
    resize("20m", "200m")


@contextmanager
def _filling_volume(strength: float) -> Iterator[None]:
    def log(stop: threading.Event) -> None:
        size = scaled(strength, 1.8e6, 2.6e6)
        while size > 2000:  # smaller entries take what room is left
            with suppress(psycopg.OperationalError):
                stores.execute(f"INSERT INTO audit VALUES (repeat('x', {size:.0f}))")
                break
            size /= 8
        stop.wait(1)

    ballast = stores.VOLUME / "ballast"  # emptying a table takes a little room
    ballast.write_bytes(bytes(2**20))
    with repeating(log):
        yield
    ballast.unlink()
    stores.execute("TRUNCATE audit")


@contextmanager
def _creeping_query(slowest: float) -> Iterator[None]:
    started = time.monotonic()

    def slow_down(stop: threading.Event) -> None:
        stores.execute(f"UPDATE cost SET slow = {slowest * (time.monotonic() - started) / _GRADUAL_SECONDS}")
        stop.wait(2)

    with slow_query(stores.execute, 0), repeating(slow_down):
        yield


@contextmanager
def _poisoned(shop: Shop) -> Iterator[None]:
    _command("queue", "RPUSH", "tickets", "undefined")
    yield
    _command("queue", "LREM", "tickets", 0, "undefined")
    shop.delete_pods("worker")


def _lock(stop: threading.Event, seconds: float) -> None:
    with stores.connect() as connection, connection.transaction():
        connection.execute("LOCK TABLE seats")
        stop.wait(seconds)
    stop.wait(1.3)


def _repeating_command(store: str, pause: float, *command: object) -> Injection:
    return repeating(lambda stop: (_command(store, *command), stop.wait(pause)))


def _command(store: str, *command: object) -> object:
    with stores.client(store) as client:
        return client.execute_command(*command)
