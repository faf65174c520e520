"""Describe each series: its entity, kind and unit. What nobody has stated is guessed from its name."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from operator import attrgetter, not_
from sys import intern
from typing import cast

import pandas as pd

from connectors.context import Harmful, SeriesInfo, Unit
from connectors.entity_names import Address
from connectors.names import format_series, parse_series
from rca_agent.window.entities import Entities
from rca_agent.window.ownership import forget_labels, ownership
from rca_agent.window.plain_names import split_plain_names
from rca_agent.window.vocabulary import harmful_direction, is_percentile, kind_of, unit_of

__all__ = [
    "Entities", "Guess", "Series", "Stated", "catalogue", "describe", "forget_names", "guesses", "unmatched",
]  # fmt: skip

Stated = Mapping[str, SeriesInfo]  # `Context.series`
_REPEAT = re.compile(r"(.+)(?:\.[1-9]\d?| \(\d+\))")
_NOTHING = SeriesInfo()
_SIGNS: dict[Harmful, int] = {"up": 1, "down": -1, "both": 0}


@dataclass(slots=True)  # never changed, but a frozen one takes five times as long to make
class Series:
    name: str
    metric: str
    labels: Mapping[str, str]
    entity: str
    kind: str
    unit: Unit
    harmful: int  # 1 if more is worse, -1 if less is, 0 if either can be
    shared_name: str  # the name that all replicas have in common
    instance: str | None = None
    client: str | None = None  # the calling entity, if the series describes one call
    machine: bool = False
    probe: bool = False  # measured from outside its entity
    guessed: bool = False  # its kind comes from its name
    percentile: bool = False  # a quantile, median, maximum or minimum: it does not add up like a mean

    def pooled(self) -> "Series":
        """Return the series that stands for this one and its fellow replicas."""
        return Series(
            self.shared_name, self.metric, self.labels, self.entity, self.kind, self.unit, self.harmful,
            self.shared_name, None, self.client, self.machine, self.probe, self.guessed, self.percentile,
        )  # fmt: skip


class _Parsed:
    """A series with the bare names of its entity and client, and their addresses in case those clash."""

    __slots__ = ("client", "info", "owner", "renamed", "series")

    def __init__(self, info: SeriesInfo, owner: Address, client: Address | None, series: Series) -> None:
        self.info, self.owner, self.client = info, owner, client
        self.series = self.renamed = series

    def adopts(self, info: SeriesInfo) -> bool:
        """Keep `info` if it equals the known one, since telling the same object again is far quicker."""
        if is_equal := self.info == info:
            self.info = info
        return is_equal


# A daemon sees nearly the same names at every alert, so each is parsed once.
_PARSED: dict[str, _Parsed] = {}
_MAX_PARSED = 1 << 18


@dataclass(frozen=True, order=True)
class Guess:
    """What the series of one metric are taken for. The kind `setting` is not ranked."""

    metric: str
    kind: str
    unit: Unit
    harmful: Harmful
    series: int  # how many


def describe(columns: Iterable[object], stated: Stated | None = None) -> list[Series]:
    return catalogue(columns, stated)[0]


def catalogue(columns: Iterable[object], stated: Stated | None = None) -> tuple[list[Series], Entities]:
    """Return one Series per column, and the entities that they belong to."""
    names = list(map(str, columns.tolist() if isinstance(columns, pd.Index) else columns))  # far quicker
    originals = _originals(names)
    infos = _look_up(originals, stated) if stated else [_NOTHING] * len(names)
    if stated and originals != names:
        infos = [stated.get(name, _NOTHING).over(info) for name, info in zip(names, infos, strict=True)]
    parsed = _parse_all(names, originals, infos)
    entities = _entities(frozenset(map(attrgetter("owner"), parsed)))
    series = list(map(attrgetter("series"), parsed))
    clients = filter(None, set(map(attrgetter("client"), parsed)))
    if clashing := entities.ambiguous.union(one[2] for one in clients if entities.name(one) != one[2]):
        for position, one in enumerate(series):
            if one.entity in clashing or one.client in clashing:
                series[position] = _with_full_names(parsed[position], entities)
    return series, entities


def forget_names() -> None:
    """Empty the caches of names, most of which are dead after a while of pod churn."""
    _PARSED.clear()
    _entities.cache_clear()
    forget_labels()


def guesses(columns: Iterable[object], stated: Stated | None = None) -> list[Guess]:
    """Return what was guessed for each metric whose kind nobody has stated."""
    directions = {sign: word for word, sign in _SIGNS.items()}
    counts = Counter(
        (one.metric, one.kind, one.unit, directions[one.harmful])
        for one in describe(columns, stated)
        if one.guessed
    )
    return sorted(Guess(*meaning, count) for meaning, count in counts.items())


def unmatched(stated: Stated, columns: Collection[str]) -> list[str]:
    """Return the stated names whose metric no column has, as when a name is mistyped."""
    if not stated or not (others := stated.keys() - columns):
        return []
    metrics = {_metric(name) for name in columns}
    return sorted(name for name in others if _metric(name) not in metrics)


def _parse_all(names: list[str], originals: list[str], infos: list[SeriesInfo]) -> list[_Parsed]:
    parsed = list(map(_PARSED.get, names))
    new = [
        position
        for position, (one, info) in enumerate(zip(parsed, infos, strict=True))
        if one is None or (one.info is not info and not one.adopts(info))
    ]
    owned = [ownership(originals[i], infos[i].entity, infos[i].role, infos[i].caller) for i in new]
    plain = split_plain_names([metric for metric, one in owned if one.owner is None])
    if len(_PARSED) + len(new) > _MAX_PARSED:
        _PARSED.clear()
    for position, (metric, one) in zip(new, owned, strict=True):
        name, original, info = names[position], originals[position], infos[position]
        labels, owner, client, instance, shared, machine, probe = one
        shared_name = name if shared is None else metric + shared + name[len(original) :]
        if owner is None:
            entity, metric = plain[metric]
            owner = "", labels.get("namespace", ""), entity
        if info.entity and not labels:  # a service called "queue" says nothing about its metrics
            metric = metric.removeprefix(f"{owner[2]}_") or metric
        metric, kind, unit, harmful = _meaning(metric, info.kind, info.unit, info.harmful)
        percentile = is_percentile(metric, labels) if info.percentile is None else info.percentile
        series = Series(
            name, metric, labels, owner[2], kind, unit, harmful, shared_name, instance,
            client and client[2], machine, probe, info.kind is None, percentile,
        )  # fmt: skip
        parsed[position] = result = _Parsed(info, owner, client, series)
        if one.owner and name.endswith("}"):  # how any other name is read depends on the names beside it
            _PARSED[name] = result
    return cast(list[_Parsed], parsed)


@lru_cache(maxsize=4)
def _entities(addresses: frozenset[Address]) -> Entities:
    return Entities(addresses)


def _with_full_names(parsed: _Parsed, entities: Entities) -> Series:
    names = entities.name(parsed.owner), parsed.client and entities.name(parsed.client)
    if ((renamed := parsed.renamed).entity, renamed.client) != names:
        parsed.renamed = renamed = replace(parsed.series, entity=names[0], client=names[1])
    return renamed


def _originals(names: list[str]) -> list[str]:
    """Remove the number that pandas or a file reader adds to a repeated name, as in `cpu.1` and `cpu (2)`."""
    repeats = {name: found[1] for name in names if name[-1:] != "}" and (found := _REPEAT.fullmatch(name))}
    if not repeats:
        return names
    known = set(names)
    repeats = {name: first for name, first in repeats.items() if first in known or first.endswith("}")}
    return [repeats.get(name, name) for name in names]


def _look_up(names: Sequence[str], stated: Stated) -> list[SeriesInfo]:
    """Return what is stated of each series, filled in with what is stated of its metric."""
    found = list(map(stated.get, names))
    wanted = set(map(_metric, compress(names, map(not_, found))))
    of_metrics = {name for name in stated if "{" not in name}
    # A series is also known by the name that it shares with its replicas, and with its labels in any order.
    aliases: dict[str, SeriesInfo] = {}
    for name in sorted(name for name in stated if "{" in name and _metric(name) in wanted) if wanted else ():
        of_series = stated[name]
        metric, one = ownership(name, of_series.entity, of_series.role, of_series.caller)
        for alias in (format_series(metric, one.labels), name if one.shared is None else metric + one.shared):
            aliases.setdefault(alias, of_series)
    if not aliases and not of_metrics:  # as from Prometheus
        return [info or _NOTHING for info in found]
    infos = []
    for name, info in zip(names, found, strict=True):
        if info is None and aliases:
            info = aliases.get(name) or aliases.get(format_series(*parse_series(name)))
        of_metric = stated.get(_metric(name))
        infos.append(info.over(of_metric) if info else of_metric or _NOTHING)
    return infos


def _metric(name: str) -> str:
    return name.partition("{")[0]


@lru_cache(maxsize=4096)
def _meaning(
    metric: str, kind: str | None, unit: Unit | None, harmful: Harmful | None
) -> tuple[str, str, Unit, int]:
    kind = kind or kind_of(metric)
    sign = _SIGNS[harmful] if harmful else harmful_direction(metric, kind)
    return intern(metric), kind, unit_of(metric) if unit is None else unit, sign
