"""12 to 20 services with OpenTelemetry's metrics. Odd seeds also measure each call."""

import random
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from lab.process import Server
from lab.rig import rules
from lab.rig.events import Event, Kind, Stack, at_once, killed, scaled, stalling, tuned
from lab.rig.link import Link
from lab.rig.site import Site
from lab.rig.traffic import Traffic
from lab.stacks import common

FAULTS: dict[str, Kind] = {
    **common.FAULTS,
    **common.SERVICE_FAULTS,
    "retry_storm": "retries",
    "throttled_service": "cpu",
}
FRONT = "gateway"
_NAMES = (
    "accounts", "ads", "auth", "basket", "billing", "catalog", "coupons", "currency", "fraud", "geo",
    "images", "inventory", "ledger", "loyalty", "notify", "orders", "pricing", "profile", "ratings",
    "recommend", "search", "sessions", "shipping", "tax",
)  # fmt: skip
_VISITS_PER_SECOND = 8
_MIN_REACH = 0.3  # a fault in a service that fewer requests reach would seldom alert


@dataclass
class Design:
    """One service. Its calls are as `lab.apps.service.Call`."""

    seconds: float
    parallel: bool
    depth: int
    reach: float = 0.0  # its requests per request to the front end
    calls: list[dict[str, Any]] = field(default_factory=list)


def design(seed: int) -> dict[str, Design]:
    """Draw a call graph. Callers precede their callees, and a quarter of services have a second caller."""
    draw = random.Random(seed)
    services = {FRONT: Design(0.005, parallel=True, depth=0, reach=1)}
    for name in draw.sample(_NAMES, draw.randint(12, 20) - 1):
        free = [other for other, each in services.items() if len(each.calls) < 3 and each.depth < 4]
        callers = [services[other] for other in draw.sample(free, min(len(free), 1 + (draw.random() < 0.25)))]
        depth = 1 + max(caller.depth for caller in callers)
        services[name] = service = Design(
            draw.choice((0.004, 0.008, 0.015, 0.03)), draw.random() < 0.5, depth
        )
        for caller in callers:
            share, times = draw.choice((0.4, 0.7, 0.9, 1)), 1 + (draw.random() < 0.12)
            service.reach += caller.reach * share * times
            caller.calls.append(
                {
                    "callee": name,
                    "share": share,
                    "times": times,
                    "timeout": draw.choice((3, 4, 6)) / depth,
                    "retries": draw.choice((0, 0, 1, 2)),
                    "optional": draw.random() < 0.12,
                }
            )
    return services


def build(site: Site, seed: int) -> Stack:
    designs = design(seed)
    servers = {
        name: common.start_service(
            site, name, each.seconds, _workers(each), parallel=each.parallel, calls=each.calls,
            per_call_metrics=seed % 2 == 1,
        )
        for name, each in reversed(designs.items())
    }  # fmt: skip
    visitors = site.enter_context(Traffic(site, _VISITS_PER_SECOND, lambda: servers[FRONT].url))
    time.sleep(20)
    limit = 2 * statistics.quantiles(visitors.latencies, n=20)[-1]  # an objective is set from experience
    calls = [(name, call["callee"]) for name, each in designs.items() for call in each.calls]
    releases = {name: common.Releases([server]) for name, server in servers.items()}
    faults, harmless = [], [*common.bystander(site, "reports"), common.ramp(visitors, FRONT)]
    for name, each in designs.items():
        if each.reach >= _MIN_REACH:
            faults += _service_faults(site, name, servers[name], each, releases[name], limit)
        else:  # a restart drops a few requests, which only here is too few to matter
            harmless.append(_rollout(name, releases[name]))
    for caller, callee in calls:
        if designs[callee].reach >= _MIN_REACH:
            faults += _call_faults(site, caller, callee, servers, designs[callee], limit)
    harmless += [_batch_job(name, server) for name, server in servers.items()]
    served = f'http_server_request_duration_seconds_%s{{job="{FRONT}"%s}}'
    alerts = [
        *rules.slow_front(served % ("bucket", ""), limit),
        *rules.burn_rate(
            FRONT, served % ("count", ',http_response_status_code=~"5.."'), served % ("count", "")
        ),
        rules.target_down(),
    ]
    return Stack(calls, alerts, faults, harmless)


def _workers(service: Design) -> int:
    return 1 + round(3 * service.seconds * service.reach * _VISITS_PER_SECOND)


def _service_faults(
    site: Site, name: str, server: Server, service: Design, releases: common.Releases, limit: float
) -> list[Event]:
    def slow(strength: float) -> float:
        return limit * scaled(strength, 0.7, 4)

    faults = [
        Event("slow_service", name, lambda s: tuned([server], pause=slow(s))),
        Event("failing_service", name, lambda s: tuned([server], failures=scaled(s, 0.4, 1))),
        Event("killed_service", name, lambda _: killed(server)),
        Event("throttled_service", name, lambda s: stalling(server, 1.5 * slow(s), 0.3)),
        Event("bad_deploy", name, lambda s: releases.bad(pause=slow(s))),
        Event("slow_leak", name, lambda s: tuned([server], leak=3e6, leak_delay=slow(s) / 2)),
    ]
    capacity = _workers(service) / service.seconds
    if capacity < 140 and not service.calls:  # more requests than that would burn the machine's cores
        faults.append(
            Event("surge", name, lambda s: Traffic(site, capacity * scaled(s, 0.9, 1.5), lambda: server.url))
        )
    return faults


def _call_faults(
    site: Site, caller: str, callee: str, servers: Mapping[str, Server], service: Design, limit: float
) -> list[Event]:
    link = Link(site, caller, servers[callee].address)

    def over_link(event: Event) -> Event:
        """Route calls through the relay only while the fault lasts, which saves CPU."""

        @contextmanager
        def happen(strength: float) -> Iterator[None]:
            with tuned([servers[caller]], **{callee: {"via": link.address}}), event.happen(strength):
                yield

        return Event(event.kind, event.entity, happen)

    def storm(strength: float) -> AbstractContextManager[None]:
        """Set the caller's timeout below what the callee needs, with many retries."""
        policy = {"timeout": service.seconds * scaled(strength, 0.9, 0.5), "retries": 4}
        return tuned([servers[caller]], **{callee: policy})

    faults = list(map(over_link, common.link_faults(link, callee, 0.7 * limit)))
    return faults if service.calls else [*faults, Event("retry_storm", caller, storm)]


def _rollout(name: str, releases: common.Releases) -> Event:
    return Event("rollout", name, lambda _: at_once(releases.good))


def _batch_job(name: str, server: Server) -> Event:
    """A harmless job that takes memory and a little CPU, but hardly delays requests."""
    return Event("batch_job", name, lambda s: tuned([server], leak=scaled(s, 1e6, 4e6), burn=0.002))
