"""The question of an analysis: the target, its entities, and whether it is alerting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from connectors.context import Alerting, Context
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.scope import entities_in_scope
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.series import Series
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Question:
    row: int | None = None  # the alert's series
    kind: str = kinds.UNKNOWN
    entities: frozenset[str] = frozenset()  # none where the question is "what broke?"
    symptoms: dict[str, int] = field(
        default_factory=dict
    )  # the rows of the incident's further alerts, by name
    alerting: bool = False  # an alert or a known fault says that something is wrong with it


def question_of(
    window: Window,
    context: Context,
    deviations: Deviations,
    asked: list[int],
    symptoms: dict[str, int],
    p: Parameters,
) -> Question:
    """Build the question. `asked` has the target's row and, if it has stopped, the row that says so."""
    if not asked:
        entities = frozenset(entities_in_scope(window, context.scope))
        return Question(None, kinds.UNKNOWN, entities, symptoms, _is_alerting(window, context, entities))
    # That the target has stopped stands for the alert, unless it had moved before.
    target, moved = (
        window.series[asked[0]],
        deviations.score[:, deviations.position(asked[0])].max() > p.noise,
    )
    entities = _entities_of(target, window, context)
    alerting = _is_alerting(window, context, entities)
    return Question(asked[0 if moved else -1], kinds.role(target), entities, symptoms, alerting)


def symptom_rows(window: Window, names: Sequence[str]) -> dict[str, int]:
    """Return the row of each name that the window has. A replica's series stands for its workload's."""
    if not names:
        return {}
    wanted = set(names)
    series = chain(window.replicas.columns, window.series)
    entities = {one.name: one.entity for one in series if one.name in wanted}
    if wanted - entities.keys():
        entities = {one.shared_name: one.entity for one in window.series} | entities
    rows = {name: window.find(name, entities[name]) for name in names if name in entities}
    return {name: row for name, row in rows.items() if row is not None}


def _entities_of(target: Series, window: Window, context: Context) -> frozenset[str]:
    """Return the target's entities. A rule's sum of a resource belongs to all that its labels fit."""
    if "alertname" in target.labels and kinds.role(target) in kinds.with_part("resource"):
        others = {one.entity for one in window.series if one.name != target.name}
        if target.entity not in others:
            return frozenset(entities_in_scope(window, context.scope) or others)
    return frozenset([target.entity])


def _is_alerting(window: Window, context: Context, entities: frozenset[str]) -> bool:
    """Return whether an alert or a known fault is about the entities. With no entities, any counts."""

    def is_about(alert: Alerting) -> bool:
        if not (alert.entity or alert.series) or window.entities.find(alert.entity) in entities:
            return True
        return alert.series in names

    if not entities:
        return bool(context.alerting or context.faults)
    rows = window.rows_of(entities) if context.alerting else []
    series = [one for row in rows for one in (window.series[row], *window.members(row))]
    names = {name for one in series for name in (one.name, one.shared_name)}
    return any(map(is_about, context.alerting)) or any(
        window.entities.find(one.entity) in entities for one in context.faults
    )
