"""What each series is: whose, of which kind, in which unit. What nobody has stated is guessed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from connectors.context import Harmful, SeriesInfo, Unit
from connectors.names import format_series, parse_series
from rca_agent.window.entities import Entities
from rca_agent.window.ownership import Ownership, ownership
from rca_agent.window.plain_names import split_plain_names
from rca_agent.window.vocabulary import harmful_direction, kind_of, unit_of

__all__ = [
    "Entities", "Guess", "Series", "Stated", "catalogue", "describe", "forget_names", "guesses", "unmatched",
]  # fmt: skip

Stated = Mapping[str, SeriesInfo]  # `Context.series`
_REPEAT = re.compile(r"(.+)(?:\.[1-9]\d?| \(\d+\))")
_NOTHING = SeriesInfo()
_SIGNS: dict[Harmful, int] = {"up": 1, "down": -1, "both": 0}


@dataclass(frozen=True, slots=True)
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
    """One Series per column, and the entities that they belong to."""
    names = list(map(str, columns))
    originals = _originals(names)
    infos = _look_up(originals, stated) if stated else [_NOTHING] * len(names)
    if stated and originals != names:
        infos = [stated.get(name, _NOTHING).over(info) for name, info in zip(names, infos, strict=True)]
    owned = list(map(_ownership, originals, infos))
    plain = split_plain_names([one.metric for one in owned if one.owner is None])
    owners = [one.owner or ("", one.labels.get("namespace", ""), plain[one.metric][0]) for one in owned]
    entities = Entities(owners)
    series = []
    for name, original, info, one, owner in zip(names, originals, infos, owned, owners, strict=True):
        metric = one.metric if one.owner else plain[one.metric][1]
        if info.entity and not one.labels:  # a service called "queue" says nothing about its metrics
            metric = metric.removeprefix(f"{owner[2]}_") or metric
        kind, unit, harmful = _meaning(metric, info.kind, info.unit, info.harmful)
        series.append(
            Series(
                name, metric, one.labels, entities.name(owner), kind, unit, harmful,
                one.shared_name + name[len(original) :], one.instance,
                entities.name(one.client) if one.client else None, one.machine, one.probe,
                info.kind is None,
            )
        )  # fmt: skip
    return series, entities


def guesses(columns: Iterable[object], stated: Stated | None = None) -> list[Guess]:
    """The metrics whose kind nobody has stated, by name."""
    directions = {sign: word for word, sign in _SIGNS.items()}
    counts = Counter(
        (one.metric, one.kind, one.unit, directions[one.harmful])
        for one in describe(columns, stated)
        if one.guessed
    )
    return sorted(Guess(*meaning, count) for meaning, count in counts.items())


def unmatched(stated: Stated, columns: Collection[str]) -> list[str]:
    """Statements about metrics that no column has, as when a name is mistyped."""
    if not (others := stated.keys() - set(columns)):
        return []
    metrics = {_metric(name) for name in columns}
    return sorted(name for name in others if _metric(name) not in metrics)


def forget_names() -> None:
    """Let go of the names seen so far, most of which are dead after a while of pod churn."""
    ownership.cache_clear()


def _originals(names: list[str]) -> list[str]:
    """Without the number that pandas or a file reader gave to a repeated name: `cpu.1`, `cpu (2)`."""
    repeats = {name: found[1] for name in names if name[-1:] != "}" and (found := _REPEAT.fullmatch(name))}
    if not repeats:
        return names
    known = set(names)
    repeats = {name: first for name, first in repeats.items() if first in known or first.endswith("}")}
    return [repeats.get(name, name) for name in names]


def _look_up(names: Sequence[str], stated: Stated) -> list[SeriesInfo]:
    """What is stated of each series, over what is stated of its metric."""
    missing = {name for name in names if name not in stated}
    wanted = {_metric(name) for name in missing}
    # A series is also known by the name that it shares with its replicas, and with its labels in any order.
    aliases: dict[str, SeriesInfo] = {}
    for name in sorted(name for name in stated if "{" in name and _metric(name) in wanted) if wanted else ():
        one = _ownership(name, stated[name])
        for alias in (format_series(one.metric, one.labels), one.shared_name):
            aliases.setdefault(alias, stated[name])
    infos = []
    for name in names:
        info = stated.get(name)
        if info is None and aliases:
            info = aliases.get(name) or aliases.get(format_series(*parse_series(name)))
        of_metric = stated.get(_metric(name))
        infos.append(info.over(of_metric) if info else of_metric or _NOTHING)
    return infos


def _metric(name: str) -> str:
    return name.partition("{")[0]


def _ownership(name: str, info: SeriesInfo) -> Ownership:
    return ownership(name, info.entity, info.role, info.caller)


@lru_cache(maxsize=4096)
def _meaning(
    metric: str, kind: str | None, unit: Unit | None, harmful: Harmful | None
) -> tuple[str, Unit, int]:
    kind = kind or kind_of(metric)
    sign = _SIGNS[harmful] if harmful else harmful_direction(metric, kind)
    return kind, unit_of(metric) if unit is None else unit, sign
