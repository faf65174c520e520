"""Gives one series its name, its owner and its meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from string import Template

import msgspec

from connectors.context import Origin, Placement, Role, SeriesInfo, TemplatedOrigin
from connectors.entity_names import format_entity
from connectors.names import format_series, quote
from connectors.prometheus import promql
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming.directory import Directory, call_labels
from connectors.prometheus.profiles import roles
from connectors.prometheus.profiles.expansion import REPLICA_LABELS
from connectors.prometheus.profiles.roles import Attributes
from connectors.prometheus.profiles.spelling import undotted
from connectors.prometheus.profiles.templates import selectors_of

Call = tuple[str, str]

# An entity may have several of each of these, so a label in the series' name says which.
_EXTRA_LABELS: dict[roles.Role, str] = {
    "probe": "target",
    "site": "certificate",
    "endpoints": "endpoints",
}


class Owner(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The entity or call that a label set belongs to. The signals of one profile mostly share it."""

    subject: tuple[str, ...]  # the entity, or caller and callee
    placement: tuple[Placement, ...]
    calls: tuple[Call, ...]  # the calls that the series shows to exist
    part: tuple[str, ...]  # tells apart the series that together make one call


@dataclass(slots=True)
class Identity:
    """A label set's owner, with what is needed only while its series are named."""

    owner: Owner
    raw: dict[str, str]
    labels: dict[str, str]  # for the series' name
    identifying: tuple[str, ...]  # the raw labels that select just this series
    values: str  # of those labels, each quoted and on its own line
    probe: bool


class Column(msgspec.Struct, frozen=True, gc=False):
    """A series under the name that it has in a batch."""

    name: str
    owner: Owner
    info: SeriesInfo
    origin: Origin


def attributes_of(directory: Directory, signal: Signal, raw: dict[str, str]) -> Attributes:
    return {**signal.profile.constants, **directory.attributes(raw, signal.profile.roles)}


def has_no_owner(directory: Directory, signal: Signal, attrs: Attributes) -> bool:
    """Return whether a series is to be dropped, such as the CPU time of an exporter's own process."""
    if "probe" in attrs or "*" in signal.profile.keep:
        return False
    if signal.profile.process:
        return directory.is_exporter(attrs)
    if signal.profile.exporters and not directory.is_exporter(attrs):
        return True
    return directory.is_shared_exporter(attrs) and not directory.machine_scraped(attrs)


def _labels_and_calls(
    directory: Directory, signal: Signal, raw: dict[str, str], attrs: Attributes
) -> tuple[dict[str, str], tuple[Call, ...]]:
    """Return the labels for the series' name, and the calls that it shows.

    No labels means that it is dropped.
    """
    profile = signal.profile
    if "*" in profile.keep:
        kept = {name: value for name, value in raw.items() if not _is_replica_label(name, signal)}
        return _labels_of_any_query(directory, kept, attrs), ()
    if has_no_owner(directory, signal, attrs) or (profile.only_calls and "server" not in attrs):
        return {}, ()
    kept = {name: raw.get(name, "") for name in profile.keep}
    own = directory.labels({role: value for role, value in attrs.items() if role != "server"})
    for role, label in _EXTRA_LABELS.items():
        if role in attrs:
            return own and {**kept, **own, label: attrs[role]}, ()
    callee = directory.callee(attrs) if profile.may_call and "node" not in own else None
    if callee is None or (client := directory.address(attrs)) is None:
        return own and {**kept, **own}, ()
    calls = [(format_entity(client), format_entity(callee))]
    if "queue" in attrs or "consumes" in attrs:  # the broker hands out work, and its consumer needs it
        calls.append(calls[0][::-1])
    labels = own if signal.meaning.role == "own" else call_labels(client, callee)
    return {**kept, **labels}, tuple(calls)


def identify(directory: Directory, signal: Signal, raw: dict[str, str]) -> Identity | None:
    attrs, profile = attributes_of(directory, signal, raw), signal.profile
    labels, calls = _labels_and_calls(directory, signal, raw, attrs)
    if not labels:
        return None
    part: tuple[str, ...] = ()
    identifying = {name: value for name, value in raw.items() if name not in profile.apart}
    if "server" in labels and "*" not in profile.keep:
        replica = [attrs.get("pod", ""), attrs.get("instance", "")]
        part = (
            *replica,
            attrs.get("server", ""),
            attrs.get("server_port", ""),
            attrs.get("server_hint", ""),
        )
        identifying = {name: value for name, value in identifying.items() if value not in replica}
    elif "pod" in attrs and not profile.keep:
        identifying = {
            name: value
            for name, value in identifying.items()
            if value in (attrs["pod"], attrs.get("namespace"))
        }
    placement = directory.placement(attrs) if "service" in labels else ()
    owner = Owner(subject_of(labels), placement, calls, part)
    values = "\n".join(map(quote, identifying.values()))
    return Identity(owner, raw, labels, tuple(identifying), values, bool(directory.probed(attrs)))


def identify_raw(
    directory: Directory, metric: str, raw: Mapping[str, str], signals: Sequence[Signal]
) -> tuple[dict[str, str], SeriesInfo] | None:
    """Return the owner's labels for a raw series, by the first profile that reads its metric and can tell."""
    stem, plain = _stem(metric), undotted(dict(raw))
    if stem == "up":  # nearly every target has it, so it belongs to no one profile
        return None
    for signal in signals:
        if "*" in signal.profile.keep or stem not in map(_stem, selectors_of(signal.template).values()):
            continue
        if identity := identify(directory, signal, plain):
            labels = {name: value for name, value in identity.labels.items() if value}
            return labels, describe(SeriesInfo(), identity)
    return None


def _stem(metric: str) -> str:
    return metric.replace(".", "_").removesuffix("_bucket").removesuffix("_sum").removesuffix("_count")


def name_column(signal: Signal, identity: Identity, query: str, url: str) -> Column | None:
    owner = identity.owner
    if owner.part and signal.name.endswith("_p95_seconds") and signal.name not in signal.profile.signals:
        return None  # the percentiles of a caller's replicas cannot be joined
    template = _as_format(signal.spelling.spell(_narrowed(query, identity.identifying)))
    origin = TemplatedOrigin(template, identity.values, url)
    return Column(
        format_series(signal.name, identity.labels), owner, describe(signal.meaning, identity), origin
    )


def describe(meaning: SeriesInfo, identity: Identity) -> SeriesInfo:
    """Complete what a signal states with the entity, role and caller that the labels give."""
    *caller, entity = identity.owner.subject
    named, probe = not identity.labels.keys().isdisjoint(("service", "server", "node")), identity.probe
    if not (meaning.entity or meaning.caller or meaning.role):
        return _completed(meaning, entity if named else None, "".join(caller), probe)
    stated_entity, stated_caller = (
        Template(text or "").safe_substitute(identity.raw) for text in (meaning.entity, meaning.caller)
    )
    # A series that lacks the label keeps the owner that its other labels name.
    stated_entity, stated_caller = ("" if "$" in text else text for text in (stated_entity, stated_caller))
    reporter = "".join(caller) or (entity if named else "")
    role = meaning.role or ("call" if stated_caller or caller else "probe" if probe else "own")
    return replace(
        meaning,
        entity=stated_entity or (entity if named and role != "own" else reporter) or None,
        caller=(stated_caller or reporter or None) if role == "call" else None,
        role=role,
    )


@lru_cache(maxsize=1 << 15)  # the replicas of a workload share one
def _completed(meaning: SeriesInfo, entity: str | None, caller: str, probe: bool) -> SeriesInfo:
    if entity is None:
        return meaning
    role: Role = "call" if caller else "probe" if probe else "own"
    return replace(meaning, entity=entity, role=role, caller=caller or None)


def _labels_of_any_query(directory: Directory, raw: dict[str, str], attrs: Attributes) -> dict[str, str]:
    """For a user's query, keep all labels and add those that name the entity."""
    kept = {("metric" if name == "__name__" else name): value for name, value in raw.items()}
    if "client" in raw and "server" in raw:
        call = directory.labels(
            {"cluster": attrs["cluster"], "service": raw["client"], "server": raw["server"]}
        )
        return {**call, **kept}
    node = directory.machines.get((attrs["cluster"], attrs.get("instance", "")))
    if "pod" not in attrs and "workload" not in attrs and (node or attrs.keys() == {"cluster", "runs_on"}):
        kept = {name: value for name, value in kept.items() if name not in ("instance", "service", "app")}
        return {**kept, "cluster": attrs["cluster"], "node": node or attrs["runs_on"]}
    if "pod" not in attrs:
        kept.pop("pod", None)
    return {**kept, "cluster": attrs["cluster"], **directory.labels(attrs)}


def subject_of(labels: dict[str, str]) -> tuple[str, ...]:
    """Return the entity that a column's labels name, or the caller and the callee."""
    cluster = labels.get("cluster", "")
    if "client" in labels and "server" in labels:
        return tuple(
            format_entity((cluster, labels.get(f"{end}_namespace", ""), labels[end]))
            for end in ("client", "server")
        )
    if "service" in labels:
        return (format_entity((cluster, labels.get("namespace", ""), labels["service"])),)
    return (format_entity((cluster, "", labels.get("node", ""))),)


def _is_replica_label(name: str, signal: Signal) -> bool:
    return name in REPLICA_LABELS and name in signal.grouping


@lru_cache(maxsize=1024)
def _narrowed(query: str, names: tuple[str, ...]) -> str:
    """Narrow a signal's query to one series, with a numbered placeholder for the value of each label."""
    return promql.narrow(query, [promql.one_of(name, [f"\0{at}\0"]) for at, name in enumerate(names)])


@lru_cache(maxsize=1024)
def _as_format(narrowed: str) -> str:
    """Return the query as a format string, with a field in place of each placeholder and its quotes."""
    return narrowed.replace("{", "{{").replace("}", "}}").replace('"\0', "{").replace('\0"', "}")
