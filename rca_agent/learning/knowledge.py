"""What names, the topology and the user's rules say about edges."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Indices, Mask
from connectors.errors import InputError
from rca_agent.config.analysis import AnalysisSettings, EdgeRule
from rca_agent.discovery.priors import Prior, refuse_cycle
from rca_agent.window.series import Series, Stated, catalogue

_WITH_THE_CALL = ("traffic",)
AGAINST_THE_CALL = ("latency", "errors", "success")
_MOST_REQUIRED = 100_000


def matches(pattern: str, names: Sequence[str]) -> Mask:
    """Only * is special, since names are full of braces and brackets."""
    first, *rest = map(re.escape, pattern.split("*"))
    # Atomic groups take the earliest match of each piece, so that no pattern backtracks.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    expression = re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)
    return np.array([bool(expression.fullmatch(name)) for name in names], bool)


@dataclass(frozen=True)
class Knowledge:
    """Series are numbered by their position."""

    series: list[Series]
    callees: dict[str, set[str]]
    callers: dict[str, set[str]]
    required: dict[int, set[int]]  # causes by effect
    forbidden: list[tuple[Mask, Mask]]  # causes and effects of each rule

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        settings: AnalysisSettings,
        calls: Iterable[tuple[str, str]],
        lagged: bool,
        stated: Stated | None = None,
    ) -> "Knowledge":
        series, entities = catalogue(names, stated)
        found = [(entities.find(caller), entities.find(callee)) for caller, callee in calls]
        return cls.about(series, settings, found, lagged)

    @classmethod
    def about(
        cls, series: list[Series], settings: AnalysisSettings, calls: Iterable[tuple[str, str]], lagged: bool
    ) -> "Knowledge":
        """The `calls` name entities as the series do."""
        names, callees, callers = [one.name for one in series], defaultdict(set), defaultdict(set)
        for caller, callee in calls:
            callees[caller].add(callee)
            callers[callee].add(caller)
        forbidden = [(matches(rule.cause, names), matches(rule.effect, names)) for rule in settings.forbidden]
        pairs = [pair for rule in settings.required for pair in _pairs(rule, names)]
        required = defaultdict(set)
        for cause, effect in pairs:
            if any(causes[cause] and effects[effect] for causes, effects in forbidden):
                raise InputError(
                    f"{names[cause]} -> {names[effect]} is both required and forbidden. "
                    "Narrow analysis.required or analysis.forbidden."
                )
            required[effect].add(cause)
        if not lagged:
            refuse_cycle([(names[cause], names[effect]) for cause, effect in pairs])
        return cls(series, dict(callees), dict(callers), dict(required), forbidden)

    def allows(self, cause: int, effect: int) -> bool:
        return not any(causes[cause] and effects[effect] for causes, effects in self.forbidden)

    def prior(self, members: Indices) -> Prior:
        forbidden, required = np.zeros((2, len(members), len(members)), bool)
        for causes, effects in self.forbidden:
            forbidden |= np.outer(effects[members], causes[members])
        np.fill_diagonal(forbidden, False)
        for position, effect in enumerate(members.tolist()):
            if effect in self.required:
                required[position] = np.isin(members, list(self.required[effect]))
        described = [self.series[i] for i in members]
        expected, entities = self._expected(described), np.array([one.entity for one in described])
        return Prior(forbidden, required, expected, expected | expected.T | (entities == entities[:, None]))

    def _expected(self, members: list[Series]) -> Mask:
        """Load drives the rest of a service and its callees' load; latency and errors travel back."""
        of_entity = defaultdict(list)
        for position, one in enumerate(members):
            of_entity[one.entity].append(position)
        expected = np.zeros((len(members), len(members)), bool)
        for cause, one in enumerate(members):
            if one.kind in _WITH_THE_CALL:
                for effect in of_entity[one.entity]:
                    expected[effect, cause] = members[effect].kind not in (one.kind, "network", "unknown")
            calls = self.callees if one.kind in _WITH_THE_CALL else self.callers
            if one.kind in _WITH_THE_CALL + AGAINST_THE_CALL:
                for other in calls.get(one.entity, set()) & of_entity.keys() - {one.entity}:
                    for effect in of_entity[other]:
                        expected[effect, cause] = members[effect].kind == one.kind
        return expected


def _pairs(rule: EdgeRule, names: Sequence[str]) -> Iterator[tuple[int, int]]:
    causes, effects = (np.flatnonzero(matches(end, names)).tolist() for end in (rule.cause, rule.effect))
    if len(causes) * len(effects) > _MOST_REQUIRED:
        raise InputError(
            f"{rule.cause} -> {rule.effect} requires {len(causes) * len(effects):,} edges. Narrow it."
        )
    return ((cause, effect) for cause in causes for effect in effects if cause != effect)
