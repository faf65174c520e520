"""HAProxy, replicas of a Flask shop, PostgreSQL behind PgBouncer, Redis, a payment service and a probe."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from lab.process import Server
from lab.rig import rules
from lab.rig.events import Event, Kind, Stack, at_once, killed, repeating, scaled, stalling, tuned
from lab.rig.link import Link
from lab.rig.sandbox import ip_of
from lab.rig.site import Site
from lab.rig.traffic import Traffic
from lab.stacks import common, postgresql
from lab.stacks.haproxy import HAProxy

FAULTS: dict[str, Kind] = {
    **common.SHOP_FAULTS,
    "bad_proxy_config": "change",
    "paused_pooler": "lock",
    "pool_leak": "limit",
}
CALLS = [
    ("haproxy", "shop"), ("shop", "pgbouncer"), ("pgbouncer", "postgres"), ("shop", "redis"),
    ("shop", "payments"),
]  # fmt: skip
_PRODUCTS = 100
_RESPONSES = 'haproxy_backend_http_responses_total{proxy="shop"%s}'
_RULES = [
    *rules.slow_front('flask_http_request_duration_seconds_bucket{job="shop"}', 0.25),
    *rules.burn_rate("shop", _RESPONSES % ',code="5xx"', _RESPONSES % ""),
    rules.alert("ProbeFailed", "probe_success == 0"),
    rules.alert("PaymentsAbsent", 'absent(up{job="payments"} == 1)', "16s"),
    rules.target_down("shop|postgres|pgbouncer|redis|haproxy"),
    rules.DISK_FILLING,
]


def build(site: Site, seed: int) -> Stack:
    postgresql.start(site)
    cache = _start_redis(site)
    payments = common.start_service(site, "payments", seconds=0.04, workers=2)
    to_cache, to_payments = Link(site, "shop", cache.address), Link(site, "shop", payments.address)

    def start_shop(number: int) -> Server:
        peers = {"redis": to_cache.address, "payments": to_payments.address, "database": postgresql.POOLED}
        return site.start_app(f"shop-{number}:8000", "shop", **peers)

    shops = [start_shop(1), start_shop(2)]
    site.scrape("shop", [shop.address for shop in shops])
    proxy = HAProxy(site)
    visitors = site.enter_context(Traffic(site, 10, _page))
    releases = common.Releases(shops, proxy.replace)

    @contextmanager
    def scaled_out(_: float) -> Iterator[None]:
        extra = start_shop(3)
        site.scrape("shop", [shop.address for shop in (*shops, extra)])
        proxy.admit(extra)
        yield
        proxy.drain(extra)
        site.scrape("shop", [shop.address for shop in shops])
        time.sleep(5)  # Prometheus takes that long to let go of a target
        extra.stop()

    faults = [
        *postgresql.faults(),
        *common.link_faults(to_payments, "payments", 0.2),
        *common.link_faults(to_cache, "redis", 0.2),
        Event("frozen_cache", "redis", lambda s: stalling(cache, scaled(s, 0.6, 20), 1.3)),
        Event(
            "cache_stampede", "redis", lambda s: repeating(lambda stop: _evict(stop, scaled(s, 0.01, 0.3)))
        ),
        Event("pool_leak", "shop", lambda s: tuned(shops, leak_connections=scaled(s, 0.08, 0.5))),
        Event("killed_replica", "shop", lambda _: killed(random.choice(shops))),
        Event("slow_replica", "shop", lambda s: tuned([random.choice(shops)], delay=scaled(s, 0.18, 1.5))),
        Event("bad_deploy", "shop", lambda s: releases.bad(failures=scaled(s, 0.08, 0.6))),
        Event("slow_leak", "shop", lambda s: tuned(shops, leak=3e6, leak_delay=scaled(s, 0.25, 1))),
        Event("bad_proxy_config", "haproxy", lambda s: proxy.impatient(scaled(s, 0.07, 0.02))),
        Event("killed_service", "payments", lambda _: killed(payments)),
        Event("slow_service", "payments", lambda s: tuned([payments], pause=scaled(s, 0.18, 2.5))),
        Event("failing_service", "payments", lambda s: tuned([payments], failures=scaled(s, 0.25, 0.9))),
        Event("surge", "payments", lambda s: Traffic(site, scaled(s, 50, 80), lambda: payments.url)),
    ]
    harmless = [
        *postgresql.harmless(),
        *common.bystander(site, "reports"),
        common.ramp(visitors, "haproxy"),
        Event("rollout", "shop", lambda _: at_once(releases.good)),
        Event("scaling", "shop", scaled_out),
        Event("config_reload", "haproxy", lambda _: at_once(proxy.reload)),
    ]
    return Stack(CALLS, _RULES, faults, harmless, probe="http://haproxy/product/1")


def _page() -> str:
    return (
        f"http://haproxy/{'checkout' if random.random() < 0.3 else 'product'}/{random.randrange(_PRODUCTS)}"
    )


def _start_redis(site: Site) -> Server:
    options = ("--bind", ip_of("redis"), "--save", "", "--protected-mode", "no")
    server = site.start("redis:6379", "redis-server", *options)
    site.start_exporter("redis", 9121, "prometheus-redis-exporter", "--redis.addr=redis:6379")
    with redis.Redis("redis") as cache:
        for id in range(_PRODUCTS):
            cache.set(f"product:{id}", "x" * 2000, ex=random.randint(30, 900))
    return server


def _evict(stop: threading.Event, share: float) -> None:
    with redis.Redis("redis") as cache:
        for id in random.sample(range(_PRODUCTS), round(share * _PRODUCTS)):
            cache.pexpire(f"product:{id}", 1)
    stop.wait(1)
