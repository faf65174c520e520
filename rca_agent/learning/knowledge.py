"""Prior knowledge about edges, from the kinds of the series, the calls and the user's rules."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Indices, Mask
from connectors.errors import InputError
from rca_agent.config.analysis import AnalysisSettings, EdgeRule
from rca_agent.discovery.priors import Prior, refuse_cycle
from rca_agent.window.series import Series

_FLOWS_TO_CALLEES = ("traffic",)
FLOWS_TO_CALLERS = ("latency", "errors", "success")
_MAX_REQUIRED = 100_000


def matches(pattern: str, names: Sequence[str]) -> Mask:
    """Mark the `names` that fit `pattern`. Only * is special, since names are full of braces and brackets."""
    first, *rest = map(re.escape, pattern.split("*"))
    # Atomic groups take the earliest match of each piece, so that no pattern backtracks.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    expression = re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)
    return np.array([bool(expression.fullmatch(name)) for name in names], bool)


@dataclass(frozen=True)
class PriorKnowledge:
    """What is known about a list of series, which are numbered by their position in it."""

    series: list[Series]
    callees: dict[str, set[str]]
    callers: dict[str, set[str]]
    required: dict[int, set[int]]  # causes by effect
    forbidden: list[tuple[Mask, Mask]]  # causes and effects of each rule

    @classmethod
    def of(
        cls, series: list[Series], settings: AnalysisSettings, calls: Iterable[tuple[str, str]], lagged: bool
    ) -> "PriorKnowledge":
        """The `calls` must name entities as the `series` do. `lagged` says whether the method uses lags."""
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
        """Return the prior for a fit of the series at the positions `members`."""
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
        """Mark the expected directions, shape (effect, cause).

        Load drives the other series of its service and the load of its callees. Latency and errors travel
        from callee to caller.
        """
        of_entity = defaultdict(list)
        for position, one in enumerate(members):
            of_entity[one.entity].append(position)
        expected = np.zeros((len(members), len(members)), bool)
        for cause, one in enumerate(members):
            if one.kind in _FLOWS_TO_CALLEES:
                for effect in of_entity[one.entity]:
                    expected[effect, cause] = members[effect].kind not in (one.kind, "network", "unknown")
            calls = self.callees if one.kind in _FLOWS_TO_CALLEES else self.callers
            if one.kind in _FLOWS_TO_CALLEES + FLOWS_TO_CALLERS:
                for other in calls.get(one.entity, set()) & of_entity.keys() - {one.entity}:
                    for effect in of_entity[other]:
                        expected[effect, cause] = members[effect].kind == one.kind
        return expected


def _pairs(rule: EdgeRule, names: Sequence[str]) -> Iterator[tuple[int, int]]:
    causes, effects = (np.flatnonzero(matches(end, names)).tolist() for end in (rule.cause, rule.effect))
    if len(causes) * len(effects) > _MAX_REQUIRED:
        raise InputError(
            f"{rule.cause} -> {rule.effect} requires {len(causes) * len(effects):,} edges. Narrow it."
        )
    return ((cause, effect) for cause in causes for effect in effects if cause != effect)
