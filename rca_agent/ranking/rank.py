"""From a window to the posterior over its causes: the stages of the model, in order."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import ceil

import numpy as np

from connectors.arrays import Floats, Mask
from connectors.context import Change, Context
from rca_agent.config.analysis import AnalysisSettings, EdgeRule
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.changes import timeliest
from rca_agent.ranking.evidence.moves import MIN_BASELINE, MIN_INCIDENT, Moves, measure
from rca_agent.ranking.evidence.presence import Presence
from rca_agent.ranking.evidence.scope import entities_in_scope
from rca_agent.ranking.model.hypotheses import Hypotheses, hypotheses
from rca_agent.ranking.model.mechanisms import mechanisms
from rca_agent.ranking.model.posterior import Posterior, posterior
from rca_agent.ranking.model.reversed_calls import contradicted, without
from rca_agent.ranking.model.signals import Question, Signals, collapse
from rca_agent.ranking.model.structure import Structure, placed
from rca_agent.ranking.model.volume import volumes
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.series import Series
from rca_agent.window.window import Window

_MAPPED = 8  # entities that the map of a large system is learned around
Mapper = Callable[[Floats, set[str]], DependencyMap]  # from the window's quiet values, around these entities


@dataclass(frozen=True)
class Observed:
    """All that the hypotheses are judged on."""

    window: Window
    values: Floats  # the window's, without past incidents
    moves: Moves
    question: Question
    changes: dict[str, list[Change]]  # by entity
    changed: dict[str, Floats]  # and how well the timeliest of them fits each onset
    structure: Structure | None  # None where no graph is to be used
    volumes: dict[str, Floats]
    quiet_samples: int


@dataclass(frozen=True)
class Ranking:
    observed: Observed
    signals: Signals
    hypotheses: Hypotheses
    posterior: Posterior
    required: Mask  # (cause, effect): the signals that the settings tie together


def observe(presence: Presence, context: Context, mapper: Mapper | None, p: Parameters) -> Observed:
    window = presence.window
    values = without_incidents(window, context.past_incidents)
    wanted = [row for row in (window.target, presence.stopped) if row is not None]
    moves = measure(window, values, wanted, p, context.usual)
    if wanted:
        # That the target has stopped stands for the alert, unless it had moved before.
        target, moved = window.series[wanted[0]], moves.surprise[:, moves.position(wanted[0])].max() > p.noise
        question = Question(
            wanted[0 if moved else -1], kinds.role(target), _alerting(target, window, context)
        )
    else:
        question = Question(entities=frozenset(entities_in_scope(window, context.scope)))
    changes = defaultdict(list)
    for change in sorted(context.changes):
        changes[window.entities.find(change.entity)].append(change)
    # The last sample before the incident may have been touched by it.
    quiet = max(0, ceil(moves.split(loudest_onset(moves, p)) - moves.hold))
    structure = None
    if mapper:
        loudest = np.argsort(-moves.surprise.max(axis=0).round(4), kind="stable")
        entities = dict.fromkeys(window.series[row].entity for row in (*wanted, *moves.rows[loudest]))
        around = set(list(entities)[:_MAPPED])
        history = values[:, :quiet]
        doubted = contradicted(found := mapper(history, around), window, history, around)
        structure = replace(placed(window, context, without(found, doubted)), contradicted=tuple(doubted))
    return Observed(
        window,
        values,
        moves,
        question,
        dict(changes),
        timeliest(changes, window.times[-moves.lengths], window),
        structure,
        volumes(window, moves) if mapper else {},
        round(quiet / moves.hold),
    )


def rank(observed: Observed, settings: AnalysisSettings, p: Parameters) -> Ranking:
    window, moves, question = observed.window, observed.moves, observed.question
    signals = collapse(
        window, moves, question, observed.volumes, observed.changed, observed.structure is not None, p
    )
    return weigh(observed, signals, settings, p)


def weigh(observed: Observed, signals: Signals, settings: AnalysisSettings, p: Parameters) -> Ranking:
    """The stages that the map bears on."""
    window, moves, question = observed.window, observed.moves, observed.question
    measured = {(one.entity, kinds.role(one)) for one in window.series}
    links = mechanisms(signals, observed.structure or Structure(), question, measured, p)
    # The edges that the settings require or forbid hold here, as they do for the learned graph.
    rules = (settings.required, settings.forbidden) if observed.structure else ((), ())
    required, forbidden = (_ruled(some, signals, observed) for some in rules)
    tied = required * signals.abnormal[:, :, None] * signals.timing
    links = replace(links, between=np.maximum(links.between * ~forbidden, tied))
    found = hypotheses(window, moves, signals, links, question, observed.changed, p)
    return Ranking(observed, signals, found, posterior(found, p), required)


def _alerting(target: Series, window: Window, context: Context) -> frozenset[str]:
    """A rule's sum of a resource has no entity of its own: it is made up of all that its labels fit."""
    if "alertname" in target.labels and kinds.role(target) in kinds.playing("resource"):
        others = {one.entity for one in window.series if one.name != target.name}
        if target.entity not in others:
            return frozenset(entities_in_scope(window, context.scope) or others)
    return frozenset([target.entity])


def loudest_onset(moves: Moves, p: Parameters) -> int:
    """Going by the evidence alone."""
    return int((np.maximum(moves.surprise - p.noise, 0) ** 2).sum(axis=1).round(3).argmax())


def without_incidents(window: Window, incidents: Sequence[tuple[float, float]]) -> Floats:
    """Earlier incidents stay out of the baseline, as long as enough of it is left."""
    hidden = np.zeros(len(window.times), dtype=bool)
    for start, end in incidents:
        if end < window.times[-1 - MIN_INCIDENT]:
            hidden |= (window.times >= start) & (window.times <= end)
    if not hidden.any() or np.count_nonzero(~hidden) < 3 * MIN_BASELINE:
        return window.values
    return np.where(hidden, np.nan, window.values)


def _ruled(rules: Sequence[EdgeRule], signals: Signals, observed: Observed) -> Mask:
    pairs = np.zeros(signals.timing.shape[1:], dtype=bool)
    for rule in rules:
        pairs |= np.outer(_named(rule.cause, signals, observed), _named(rule.effect, signals, observed))
    np.fill_diagonal(pairs, False)
    return pairs


def _named(pattern: str, signals: Signals, observed: Observed) -> list[bool]:
    """The signals that have a series of that name."""
    from rca_agent.learning.knowledge import matches  # slow to import, and most settings have no rules

    series = observed.window.series
    own, shared = [one.name for one in series], [one.shared_name for one in series]
    fitting = compress(series, matches(pattern, own) | matches(pattern, shared))
    keys = {(one.entity, kinds.NAMES.index(kinds.role(one))) for one in fitting}
    entities = [*signals.entities, min(observed.question.entities, default="")]
    return [key in keys for key in zip(entities, signals.kinds.tolist(), strict=True)]
