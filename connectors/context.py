"""What is known about a system besides its samples.

Times are Unix seconds. An entity is written `name`, `namespace/name` or `cluster/namespace/name`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Literal, TypeVar, get_args

import msgspec

from connectors.errors import InputError

T = TypeVar("T")

Kind = Literal[
    "latency", "errors", "success", "traffic", "alive", "restarts", "cpu", "memory", "disk", "network",
    "saturation", "kernel", "setting", "unknown",
]  # fmt: skip
Unit = Literal[
    "seconds", "milliseconds", "bytes", "bytes_per_second", "per_second", "ratio", "percent", "cores", ""
]
Harmful = Literal["up", "down", "both"]
Role = Literal["own", "call", "probe"]

_CHOICES = {
    "kind": get_args(Kind),
    "unit": get_args(Unit),
    "harmful": get_args(Harmful),
    "role": get_args(Role),
}


@dataclass(frozen=True, order=True, slots=True)
class Placement:
    """A pod of `entity` ran on `node`. The pod's name may be empty."""

    entity: str
    pod: str
    node: str

    def __reduce__(self) -> tuple[Any, ...]:  # the default for slots is three times as slow
        return Placement, (self.entity, self.pod, self.node)


@dataclass(frozen=True, order=True)
class Change:
    """Something happened to an entity: a `rollout`, `restart`, `oom_kill`, `scaling` or any other kind."""

    time: float
    entity: str
    kind: str
    detail: str = ""


@dataclass(frozen=True, order=True)
class Gap:
    """A period that could not be read. Samples that are missing in it say nothing about the system."""

    start: float
    end: float
    reason: str
    metrics: tuple[str, ...] = ()  # empty: any metric may be affected


@dataclass(frozen=True, order=True)
class Edit:
    """A user's statement that a dependency exists, or that it does not."""

    caller: str
    callee: str
    exists: bool


@dataclass(frozen=True, order=True)
class Intervention:
    """A past incident, in which a fault of `cause` raised an alert about `victim`."""

    time: float
    cause: str
    victim: str
    confirmed: bool = False  # a person confirmed the cause
    suffering: tuple[str, ...] = ()  # other entities that were slow or failing
    overload: bool = False  # the victim's load rose


@dataclass(frozen=True, order=True)
class Alerting:
    """An alert that is firing at the time of the analysis.

    If it has neither entity nor series, it is the alert that is being analysed.
    """

    since: float
    entity: str = ""
    series: str = ""


@dataclass(frozen=True, order=True)
class Fault:
    """A fault that is known already, such as the cause of an open incident."""

    onset: float
    entity: str


@dataclass(frozen=True, slots=True)
class Origin:
    """The query and the server with which a person can look at a series."""

    query: str
    url: str = ""  # base address of the server, without credentials


class TemplatedOrigin(Origin):
    """An `Origin` that writes its query on demand, since a fleet's queries would take 600 bytes a series.

    `template` is a format string, which many series share. `values` has a line for each of its fields.
    """

    __slots__ = ("template", "values")
    template: str
    values: str

    def __init__(self, template: str, values: str, url: str) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "url", url)

    @property
    def query(self) -> str:
        return self.template.format(*self.values.split("\n"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origin) and (self.url, self.query) == (other.url, other.query)

    __hash__ = Origin.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.query, self.url)


@dataclass(frozen=True, slots=True)
class SeriesInfo:
    """What a series measures, and whose it is. A field left at None is guessed from its name and labels."""

    entity: str | None = None  # for a call, the callee; for a probe, what it probes
    kind: Kind | None = None
    unit: Unit | None = None
    harmful: Harmful | None = None
    role: Role | None = None
    caller: str | None = None  # only for a call; by default taken from the labels
    percentile: bool | None = None  # a quantile, median, maximum or minimum: it does not add up like a mean

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise InputError(f"{value!r} is no {name}. Choose among: {', '.join(map(repr, allowed))}.")
        for name in ("entity", "caller"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value):
                raise InputError(f"{name} must be a name, not {value!r}.")
        if not isinstance(self.percentile, bool | None):
            raise InputError(f"percentile must be true or false, not {self.percentile!r}.")
        if self.caller and self.role not in (None, "call"):
            raise InputError(f"only a call has a caller. Remove it, or change the role {self.role!r}.")

    def __reduce__(self) -> tuple[Any, ...]:  # the default for slots is three times as slow
        return SeriesInfo, (
            self.entity,
            self.kind,
            self.unit,
            self.harmful,
            self.role,
            self.caller,
            self.percentile,
        )

    def stated(self) -> dict[str, Any]:
        """Return the fields that are not None."""
        return {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}

    def over(self, other: "SeriesInfo | None") -> "SeriesInfo":
        """Return a copy in which the fields that are None are filled from `other`."""
        if other is None:
            return self
        stated = self.stated()
        if self.role or self.caller:  # role and caller are replaced together, so that they stay consistent
            stated |= {
                "role": self.role,
                "caller": self.caller or (other.caller if self.role == "call" else None),
            }
        return replace(other, **stated)


@dataclass(frozen=True)
class Context:
    calls: tuple[tuple[str, str], ...] = ()  # (caller, callee)
    placement: tuple[Placement, ...] = ()
    changes: tuple[Change, ...] = ()
    gaps: tuple[Gap, ...] = ()
    origins: dict[str, Origin] = field(default_factory=dict)  # by series name
    scope: dict[str, str] = field(default_factory=dict)  # the alert's labels
    past_incidents: tuple[tuple[float, float], ...] = ()  # (start, end), kept out of baseline and learning
    series: dict[str, SeriesInfo] = field(default_factory=dict)  # by the name of a series, or of its metric
    edits: tuple[Edit, ...] = ()
    interventions: tuple[Intervention, ...] = ()
    traced_calls: tuple[tuple[str, str], ...] = ()  # (caller, callee), seen in traces
    usual: tuple[str, ...] = ()  # series that moved like this at the same hour of earlier days, harmlessly
    symptoms: tuple[str, ...] = ()  # further series that alert in the same incident as the target
    alerting: tuple[Alerting, ...] = ()
    faults: tuple[Fault, ...] = ()
    zones: dict[str, str] = field(default_factory=dict)  # by node
    stores: tuple[str, ...] = ()  # databases and caches, which call nobody unless a call is known

    def over(self, other: "Context") -> "Context":
        """Merge two contexts. Where they disagree, as a user's file may with a connector, this one wins."""
        series = dict(other.series)
        if any("{" not in name for name in self.series):
            for name, info in other.series.items():
                if of_metric := self.series.get(name.partition("{")[0]):
                    series[name] = of_metric.over(info)
        series |= {name: info.over(series.get(name)) for name, info in self.series.items()}
        return Context(
            ordered_union(other.calls, self.calls),
            ordered_union(other.placement, self.placement),
            tuple(sorted({*other.changes, *self.changes})),
            tuple(sorted({*other.gaps, *self.gaps})),
            other.origins | self.origins,
            other.scope | self.scope,
            tuple(sorted({*other.past_incidents, *self.past_incidents})),
            series,
            tuple({(edit.caller, edit.callee): edit for edit in other.edits + self.edits}.values()),
            tuple(sorted({*other.interventions, *self.interventions})),
            ordered_union(other.traced_calls, self.traced_calls),
            tuple(sorted({*other.usual, *self.usual})),
            ordered_union(other.symptoms, self.symptoms),
            tuple(sorted({*other.alerting, *self.alerting})),
            tuple(sorted({*other.faults, *self.faults})),
            other.zones | self.zones,
            ordered_union(other.stores, self.stores),
        )


def ordered_union(first: tuple[T, ...], second: tuple[T, ...]) -> tuple[T, ...]:
    """Return the items of both in their order, each once. If one is empty, return the other itself."""
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def as_context(given: Context | Mapping[str, Any] | None) -> Context:
    """Build a `Context` from a mapping of its fields, as a user writes it."""
    if isinstance(given, Context):
        return given
    try:
        content = msgspec.convert(given or {}, dict[str, Any])
        _refuse_unknown("a context", content, Context)
        stated = msgspec.convert(content.get("series") or {}, dict[Any, Any])
        rest = {key: value for key, value in content.items() if value is not None and key != "series"}
        known = msgspec.convert(_with_plain_numbers(rest), Context, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"context must be a Context or a mapping of its fields: {error}") from error
    return replace(known, series={str(name): _series_info(name, info) for name, info in stated.items()})


def _with_plain_numbers(value: object) -> object:
    """Replace NumPy's numbers, which msgspec refuses, with floats."""
    if isinstance(value, Mapping):
        return {key: _with_plain_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_plain_numbers(inner) for inner in value]
    return float(value) if isinstance(value, Real) and not isinstance(value, int) else value


def _series_info(name: str, given: object) -> SeriesInfo:
    if isinstance(given, SeriesInfo):
        return given
    try:
        if not isinstance(given, Mapping):
            raise InputError('write a mapping such as {"kind": "latency", "unit": "seconds"}.')
        _refuse_unknown("it", given, SeriesInfo)
        return SeriesInfo(**given)
    except InputError as error:
        raise InputError(f"series {name!r}: {error}") from error


def _refuse_unknown(what: str, given: Mapping[str, Any], model: type[Context | SeriesInfo]) -> None:
    """Raise for an unknown key, since ignoring a misspelled one would silently drop evidence."""
    names = [one.name for one in fields(model)]
    if unknown := [key for key in given if key not in names]:
        raise InputError(f"{what} has no field {unknown[0]!r}. Choose among: {', '.join(names)}.")
