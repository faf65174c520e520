"""Give one series its name, its owner and its meaning."""

from dataclasses import dataclass, replace
from functools import lru_cache
from string import Template

from connectors.context import Origin, Placement, Role, SeriesInfo
from connectors.entity_names import format_entity
from connectors.names import format_series, quote
from connectors.prometheus import promql
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming.directory import Clues, Directory, call_labels
from connectors.prometheus.profiles import loading as profiles
from connectors.prometheus.profiles.expansion import REPLICA_LABELS

Call = tuple[str, str]

# An entity may have several of each, so the series' names say which.
_TOLD_APART_BY: dict[profiles.Role, str] = {
    "probe": "target",
    "site": "certificate",
    "endpoints": "endpoints",
}


@dataclass(frozen=True, slots=True)
class Owner:
    """Whose a series is. The signals of one profile mostly share it."""

    raw: dict[str, str]
    labels: dict[str, str]  # for the series' name
    subject: tuple[str, ...]  # the entity, or caller and callee
    probe: bool
    placement: tuple[Placement, ...]
    calls: tuple[Call, ...]  # those that it shows to exist
    share: tuple[str, ...]  # tells apart the series that together make one call
    telling: dict[str, str]  # the raw labels that single it out


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    owner: Owner
    info: SeriesInfo
    origin: Origin


def clues_of(directory: Directory, signal: Signal, raw: dict[str, str]) -> Clues:
    return {**signal.profile.constants, **directory.clues(raw, signal.profile.roles)}


def is_nobodys(directory: Directory, signal: Signal, clues: Clues) -> bool:
    """An exporter's own process is not that of what it reports on."""
    if "probe" in clues or "*" in signal.profile.keep:
        return False
    if signal.profile.process:
        return directory.is_exporter(clues)
    if signal.profile.exporters and not directory.is_exporter(clues):
        return True
    return directory.is_reporter(clues) and not directory.machine_scraped(clues)


def _identify(
    directory: Directory, signal: Signal, raw: dict[str, str], clues: Clues
) -> tuple[dict[str, str], tuple[Call, ...]]:
    """The labels of the series' name, none if it is not to be read, and the calls that it shows."""
    profile = signal.profile
    if "*" in profile.keep:
        kept = {name: value for name, value in raw.items() if not _is_twin_label(name, signal)}
        return label_anything(directory, kept, clues), ()
    if is_nobodys(directory, signal, clues) or (profile.only_calls and "server" not in clues):
        return {}, ()
    kept = {name: raw.get(name, "") for name in profile.keep}
    own = directory.labels({role: value for role, value in clues.items() if role != "server"})
    for role, label in _TOLD_APART_BY.items():
        if role in clues:
            return own and {**kept, **own, label: clues[role]}, ()
    callee = directory.callee(clues) if profile.may_call and "node" not in own else None
    if callee is None or (client := directory.address(clues)) is None:
        return own and {**kept, **own}, ()
    calls = [(format_entity(client), format_entity(callee))]
    if "queue" in clues or "consumes" in clues:  # the broker hands out work, and its consumer needs it
        calls.append(calls[0][::-1])
    labels = own if signal.meaning.role == "own" else call_labels(client, callee)
    return {**kept, **labels}, tuple(calls)


def owner_of(directory: Directory, signal: Signal, raw: dict[str, str]) -> Owner | None:
    clues, profile = clues_of(directory, signal, raw), signal.profile
    labels, calls = _identify(directory, signal, raw, clues)
    if not labels:
        return None
    share: tuple[str, ...] = ()
    telling = {name: value for name, value in raw.items() if name not in profile.apart}
    if "server" in labels and "*" not in profile.keep:
        replica = [clues.get("pod", ""), clues.get("instance", "")]
        share = (
            *replica,
            clues.get("server", ""),
            clues.get("server_port", ""),
            clues.get("server_hint", ""),
        )
        telling = {name: value for name, value in telling.items() if value not in replica}
    elif "pod" in clues and not profile.keep:
        telling = {
            name: value for name, value in telling.items() if value in (clues["pod"], clues.get("namespace"))
        }
    placement = directory.placement(clues) if "service" in labels else ()
    probe = bool(directory.probed(clues))
    return Owner(raw, labels, subject_of(labels), probe, placement, calls, share, telling)


def name_column(signal: Signal, owner: Owner, query: str, url: str) -> Column | None:
    if owner.share and signal.name.endswith("_p95_seconds") and signal.name not in signal.profile.signals:
        return None  # the percentiles of a caller's replicas cannot be joined
    origin = Origin(signal.spelling.spell(_query_for(query, owner.telling)), url)
    return Column(format_series(signal.name, owner.labels), owner, describe(signal.meaning, owner), origin)


def describe(meaning: SeriesInfo, owner: Owner) -> SeriesInfo:
    """What was stated, completed by what the labels say."""
    *caller, entity = owner.subject
    named, probe = not owner.labels.keys().isdisjoint(("service", "server", "node")), owner.probe
    if not (meaning.entity or meaning.caller or meaning.role):
        return _completed(meaning, entity if named else None, "".join(caller), probe)
    stated_entity, stated_caller = (
        Template(text or "").safe_substitute(owner.raw) for text in (meaning.entity, meaning.caller)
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


def label_anything(directory: Directory, raw: dict[str, str], clues: Clues) -> dict[str, str]:
    """For a query that no profile wrote: its labels all stay, and those that name the entity are added."""
    kept = {("metric" if name == "__name__" else name): value for name, value in raw.items()}
    if "client" in raw and "server" in raw:
        call = directory.labels(
            {"cluster": clues["cluster"], "service": raw["client"], "server": raw["server"]}
        )
        return {**call, **kept}
    node = directory.machines.get((clues["cluster"], clues.get("instance", "")))
    if "pod" not in clues and "workload" not in clues and (node or clues.keys() == {"cluster", "runs_on"}):
        kept = {name: value for name, value in kept.items() if name not in ("instance", "service", "app")}
        return {**kept, "cluster": clues["cluster"], "node": node or clues["runs_on"]}
    if "pod" not in clues:
        kept.pop("pod", None)
    return {**kept, "cluster": clues["cluster"], **directory.labels(clues)}


def subject_of(labels: dict[str, str]) -> tuple[str, ...]:
    cluster = labels.get("cluster", "")
    if "client" in labels and "server" in labels:
        return tuple(
            format_entity((cluster, labels.get(f"{end}_namespace", ""), labels[end]))
            for end in ("client", "server")
        )
    if "service" in labels:
        return (format_entity((cluster, labels.get("namespace", ""), labels["service"])),)
    return (format_entity((cluster, "", labels.get("node", ""))),)


def _is_twin_label(name: str, signal: Signal) -> bool:
    return name in REPLICA_LABELS and name in signal.grouping


def _query_for(query: str, labels: dict[str, str]) -> str:
    """The query of one series. Parsing once per signal, not per series, keeps thousands of them cheap."""
    values = [quote(value) for value in labels.values()]
    return "".join(
        values[int(part)] if odd % 2 else part for odd, part in enumerate(_blanked(query, tuple(labels)))
    )


@lru_cache(maxsize=1024)
def _blanked(query: str, names: tuple[str, ...]) -> list[str]:
    """Text and the numbers of labels, in turn."""
    narrowed = promql.narrow(
        query, [promql.one_of(name, [f"\0{number}\0"]) for number, name in enumerate(names)]
    )
    return narrowed.replace('"\0', "\0").replace('\0"', "\0").split("\0")
