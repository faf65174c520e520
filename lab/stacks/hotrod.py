"""Jaeger's HotROD, a ride-hailing application that we did not write, with Jaeger beside it.

It serves metrics only when one process runs all four services. So four such processes run, each used for one
service, and the kernel sends the frontend's calls to the others.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from lab.process import Server
from lab.rig import rules
from lab.rig.events import Event, Kind, Stack, killed, scaled, stalling
from lab.rig.link import Link
from lab.rig.sandbox import run
from lab.rig.site import Site
from lab.rig.traffic import Traffic
from lab.stacks import common

FAULTS: dict[str, Kind] = {**common.FAULTS, "slow_query": "slow", "throttled_service": "cpu"}
# In the order of their ports. The last one's also serves the metrics.
_SERVICES = ("frontend", "customer", "driver", "route")
_FIRST_PORT = 8180
_CUSTOMERS = (123, 392, 731, 567)
_QUERY_SECONDS = 0.06
_REQUESTS = 'hotrod_frontend_http_requests_total{job="frontend"%s}'
_RULES = [
    *rules.slow_front('hotrod_frontend_request_latency_bucket{job="frontend"}', 1.2),
    *rules.burn_rate("frontend", _REQUESTS % ',status_code="5xx"', _REQUESTS % ""),
    rules.alert("ProbeFailed", "probe_success == 0", "10s"),
    rules.target_down("|".join(_SERVICES)),
]


def build(site: Site, seed: int) -> Stack:
    jaeger = site.start("jaeger:14269", "jaeger-all-in-one", "--memory.max-traces=2000")
    site.scrape("jaeger", [jaeger.address])
    servers = {name: _start(site, name) for name in _SERVICES}
    frontend, customer, driver, route = servers.values()
    links = {name: Link(site, "frontend", servers[name].address) for name in _SERVICES[1:]}
    diversions = "; ".join(
        f"ip daddr 127.0.0.1 tcp dport {_FIRST_PORT + _SERVICES.index(name)} dnat to {link.address}"
        for name, link in links.items()
    )
    run("nft", f"table ip calls {{ chain output {{ type nat hook output priority -100; {diversions}; }}; }}")
    visitors = site.enter_context(Traffic(site, 2, lambda: _page(frontend, "dispatch")))
    faults = [
        *common.link_faults(links["customer"], "customer", 0.6),
        *common.link_faults(links["driver"], "driver", 0.6),
        *common.link_faults(links["route"], "route", 0.15),
        Event(
            "slow_query", "customer", lambda s: _restarted_with(customer, f"-D={scaled(s, 0.3, 0.6):.3f}s")
        ),
        Event(
            "surge",
            "customer",
            lambda s: Traffic(site, scaled(s, 14, 22), lambda: _page(customer, "customer")),
        ),
        Event("bad_deploy", "frontend", lambda _: _restarted_with(frontend, "-W=1")),
        *(_killed(name, servers[name]) for name in _SERVICES),
        *(
            _throttled(name, server)
            for name, server in (("customer", customer), ("driver", driver), ("route", route))
        ),
    ]
    harmless = [
        *common.bystander(site, "reports"),
        common.ramp(visitors, "frontend"),
        Event("tracing_outage", "jaeger", lambda _: killed(jaeger)),
        Event(
            "batch_job",
            "route",
            lambda s: Traffic(site, scaled(s, 10, 30), lambda: f"{route.url}/route?pickup=1&dropoff=2"),
        ),
    ]
    calls = [("frontend", name) for name in _SERVICES[1:]]
    return Stack(calls, _RULES, faults, harmless, probe=f"{frontend.url}/dispatch?customer=123")


def _start(site: Site, name: str) -> Server:
    index = _SERVICES.index(name)
    first = _FIRST_PORT + 10 * index
    ports = [f"--{service}-service-port={first + offset}" for offset, service in enumerate(_SERVICES)]
    site.scrape(name, [f"{name}:{first + 3}"])
    options = ("--metrics=prometheus", f"-D={_QUERY_SECONDS}s", "-W=8", *ports)
    return site.start(f"{name}:{first + index}", "example-hotrod", "all", *options)


def _page(server: Server, path: str) -> str:
    return f"{server.url}/{path}?customer={random.choice(_CUSTOMERS)}"


def _killed(name: str, server: Server) -> Event:
    return Event("killed_service", name, lambda _: killed(server))


def _throttled(name: str, server: Server) -> Event:
    return Event("throttled_service", name, lambda s: stalling(server, scaled(s, 0.7, 2.5), 0.4))


@contextmanager
def _restarted_with(server: Server, flag: str) -> Iterator[None]:
    """Restart with one of HotROD's own flags that causes a fault, and afterwards without it."""
    original = server.command
    server.stop()
    server.command = [*original, flag]
    server.start()
    yield
    server.stop()
    server.command = original
    server.start()
