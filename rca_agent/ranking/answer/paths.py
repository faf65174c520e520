"""The path from a cause to the alert, as a person would retell it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from rca_agent.discovery.graph import Edge
from rca_agent.ranking.arrows.arrow import POSSIBLE, Arrow
from rca_agent.ranking.blame.walk import Suspect
from rca_agent.ranking.evidence.kinds import TRAFFIC
from rca_agent.ranking.evidence.shifts import CLEAR
from rca_agent.ranking.evidence.signals import Key
from rca_agent.ranking.rank import Ranking
from rca_agent.report.model import Basis

_SUREST_FIRST = ("same_entity", "known", "learned", "assumed")
_WITHIN, _ACROSS = 1.0, 1.5  # what a step that adds nothing to the story costs, in an entity and between two


@dataclass(frozen=True)
class Stop:
    row: int
    basis: Basis  # of the step that leads here
    edge: Edge | None = None


def origin(suspect: Suspect, ranking: Ranking) -> Key:
    """Where the suspect's trouble starts: its CPU, say, rather than the latency that follows from that."""
    key = suspect.signals[0]
    while True:
        signals, shares = ranking.signals, ranking.parents.get(key, {})
        own = [
            cause
            for cause, share in shares.items()
            if cause.entity == key.entity
            and share > POSSIBLE
            and signals[cause].force > CLEAR
            and (cause.kind != TRAFFIC or ranking.focus is None or key.entity == ranking.focus.entity)
        ]
        if not own:
            return key
        key = max(own, key=lambda cause: (cause.kind == "cpu", shares[cause] * signals[cause].force))


def path_finder(ranking: Ranking, target: int, target_key: Key) -> Callable[[Key], list[Stop]]:
    """The stops after a signal, the last of which is the target's series."""
    onward: dict[Key, dict[Key, Arrow]] = {}
    for arrow in sorted(ranking.arrows, key=lambda arrow: _SUREST_FIRST.index(arrow.basis)):
        if arrow.explains and ranking.parents.get(arrow.effect, {}).get(arrow.cause, 0.0) > POSSIBLE:
            onward.setdefault(arrow.cause, {}).setdefault(arrow.effect, arrow)

    @cache
    def fullest(key: Key) -> tuple[float, list[Arrow]] | None:
        """Through as many well-explained victims as lie between, since a shortcut would hide them."""
        if key == target_key:
            return 0.0, []
        options = [
            (rest[0] + _worth(arrow, ranking), [arrow, *rest[1]])
            for effect, arrow in onward.get(key, {}).items()
            if (rest := fullest(effect))
        ]
        return max(options, key=lambda option: option[0], default=None)

    def stops(key: Key) -> list[Stop]:
        start, arrows = key, []
        while not (rest := fullest(key)) and key in ranking.routes and (step := ranking.routes[key].first):
            arrows.append(step)
            key = step.effect
        if not rest:
            return [Stop(target, "same_entity" if start.entity == target_key.entity else "assumed")]
        found, passed = [], []
        for arrow in (*arrows, *rest[1]):
            # A signal that no series measures is passed over; the least certain arrow speaks for the stretch.
            passed.append(arrow)
            if arrow.effect in ranking.signals:
                least = max(passed, key=lambda one: _SUREST_FIRST.index(one.basis))
                row = target if arrow.effect == target_key else ranking.signals[arrow.effect].row
                found.append(Stop(row, least.basis, least.edge))
                passed = []
        return found or [Stop(target, "same_entity")]

    return stops


def _worth(arrow: Arrow, ranking: Ranking) -> float:
    """Each further entity makes the story fuller; each change of kind only makes it longer."""
    if arrow.cause.kind != arrow.effect.kind or arrow.basis == "assumed" or arrow.cause.kind == TRAFFIC:
        return -_WITHIN if arrow.basis == "same_entity" else -_ACROSS
    return ranking.parents[arrow.effect][arrow.cause] - POSSIBLE
