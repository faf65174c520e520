"""What is known of scrape targets, and the names that can be derived from their addresses and labels."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address

from connectors.entity_names import Address
from connectors.exporters import without_exporter
from connectors.prometheus.profiles.systems import SHARED, is_multi_service_job, system_named, without_roles

# gRPC writes `dns:///host`, with the name server, if any, between the slashes.
_HOST = re.compile(r"(?:dns://[^/]*/|(?:xds|passthrough):///|\w+://)?(?:[^/@]*@)?(\[.*\]|[^:/?]*)(?::(\d+))?")
NUMBER = re.compile(r"[-_]?\d+$")


@dataclass(frozen=True, slots=True)
class Observation:
    """What a series says about its owner. All pods of a workload give the same observation."""

    address: Address  # before exporters and aliases are resolved
    alias: str = ""
    instance: str = ""
    container: str | None = None  # its name on Docker; empty for a pod
    trusted: bool = False  # the name is a workload's, and not a job's or a Service's
    component: str = ""
    mentions: str = ""
    job: str = ""


@dataclass(frozen=True)
class TargetType:
    """What a scrape target is: one of `SYSTEMS` or unknown, and either the system itself or its exporter."""

    system: str
    exporter: bool
    subject_address: str = ""  # the address of what it reports on, if it says


TargetTypes = Mapping[Address, Mapping[str, TargetType]]  # by address and instance


def host_of(address: str) -> str:
    match = _HOST.match(address)
    return match[1] if match and match[1] else address


def port_of(address: str) -> str:
    match = _HOST.match(address)
    return (match and match[2]) or ""


def is_ip(host: str) -> bool:
    try:
        ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def names_of_targets(observations: list[Observation]) -> dict[tuple[Address, str], str]:
    """Map (job, instance) to a name, for the scrape targets that have a better one than their job's.

    `up` has only the job, while an application may put its own name on its other series.
    """
    reported: dict[Address, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for each in observations:
        if each.job and each.instance:
            reported[each.address[0], each.address[1], each.job][each.instance].add(each.address[2])
    jobs, names = {job[2] for job in reported}, {}
    for job, instances in reported.items():
        hosts = {each: NUMBER.sub("", host_of(each).partition(".")[0]) for each in instances}
        hosts = {each: host for each, host in hosts.items() if not is_ip(host_of(each))}
        # A replica that has been down all the time has only `up`.
        siblings = (
            set[str]() if is_multi_service_job(job[2]) else set[str]().union(*instances.values()) - {job[2]}
        )
        for instance, seen in instances.items():
            # Several names, or another job's, are those of what the target routes to or reports on.
            if len(own := seen - {job[2]} or siblings) == 1 and own.isdisjoint(jobs):
                names[job, instance] = min(own)
            elif instance in hosts and is_multi_service_job(job[2]) and len(set(hosts.values())) > 1:
                names[job, instance] = hosts[instance]
    return names


def names_of_stores(types: TargetTypes) -> dict[tuple[Address, str], str]:
    """Map (job, instance) to a name, where one job scrapes several stores, such as `carts-redis` and
    `sessions-redis`.
    """
    names: dict[tuple[Address, str], str] = {}
    for address, targets in types.items():
        hosts = {
            instance: without_exporter(host_of(target_type.subject_address or instance).partition(".")[0])
            for instance, target_type in targets.items()
            if target_type.exporter and target_type.system != SHARED
        }
        words = {instance: without_roles(host) for instance, host in hosts.items() if system_named(host)}
        if len({each[:-1] for each in words.values() if each[:-1]}) > 1:
            names |= {(address, instance): "-".join(each) for instance, each in words.items()}
    return names


def subject_by_host(instance: str) -> str:
    """Return `db` for the instance `db-exporter:9187`, and an empty string if the host is no exporter."""
    host = host_of(instance).partition(".")[0]
    return stem if (stem := without_exporter(host)) != host else ""
