"""What is abnormal beside the first cause: its victims, and the anomalies that are set aside."""

from collections.abc import Iterator
from itertools import islice

from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.arrows.arrow import PLAUSIBLE
from rca_agent.ranking.blame.explain import ancestors
from rca_agent.ranking.blame.walk import Suspect
from rca_agent.ranking.evidence.shifts import CLEAR
from rca_agent.ranking.evidence.signals import Key
from rca_agent.ranking.rank import Ranking
from rca_agent.report.model import Cause, Evidence, Unrelated

MAX_AFFECTED, MAX_UNRELATED = 12, 5
_EXAMINED = 100  # abnormal entities, to fill those lists from
_RIVAL = 0.1  # a suspect this likely is not set aside


def bystanders(
    suspects: list[Suspect], causes: list[Cause], ranking: Ranking, exhibits: Exhibits
) -> tuple[list[Evidence], list[Unrelated]]:
    first = causes[0]
    independent = {cause.entity for cause in causes if cause.independent}
    rivals = {cause.entity for cause in causes if cause.confidence >= _RIVAL}
    on_paths = {
        series for cause in causes if cause is first or cause.entity in rivals for series in cause.path
    }
    affected: list[Evidence] = []
    unrelated: list[Unrelated] = []
    for key in _strongest(suspects[1:], ranking):
        row = ranking.signals[key].row
        victim = any(one.entity == first.entity for one in ancestors(key, ranking.parents, 1 - PLAUSIBLE))
        reason = None if victim else _why_unrelated(key, ranking)
        wanted = len(affected) < MAX_AFFECTED if victim else reason and len(unrelated) < MAX_UNRELATED
        if key.entity in independent or not wanted or not (evidence := exhibits.if_moved(row, key.entity)):
            continue
        if victim and evidence.onset >= first.evidence[0].onset:
            affected.append(evidence)
        elif key.entity not in rivals and evidence.series not in on_paths:
            if reason:
                unrelated.append(Unrelated(evidence, reason))
            elif all(cause.entity != key.entity for cause in causes):
                unrelated.append(Unrelated(evidence, "it began before the cause did"))
    return affected, unrelated[:MAX_UNRELATED]


def beside_flat_target(suspects: list[Suspect], ranking: Ranking, exhibits: Exhibits) -> list[Unrelated]:
    """The likeliest origin first."""
    keys = [*_strongest(suspects[:1], ranking), *_strongest(suspects[1:], ranking)]
    moved = filter(None, (exhibits.if_moved(ranking.signals[key].row, key.entity) for key in keys))
    reason = "the series asked about did not move with it"
    return [Unrelated(evidence, reason) for evidence in islice(moved, MAX_UNRELATED)]


def _strongest(suspects: list[Suspect], ranking: Ranking) -> Iterator[Key]:
    """The strongest signal of each suspect that has a clear one, strongest first."""

    def strength(key: Key) -> float:
        return ranking.signals[key].strength

    keys = sorted((max(one.signals, key=strength) for one in suspects), key=strength, reverse=True)
    return (key for key in keys[:_EXAMINED] if strength(key) >= CLEAR)


def _why_unrelated(key: Key, ranking: Ranking) -> str | None:
    if ranking.unreached == 1:
        return None
    if key not in ranking.routes:
        return "no known or learned path leads from it to the alert"
    return (
        "its trouble does not show on the way to the alert" if ranking.routes[key].reach < PLAUSIBLE else None
    )
