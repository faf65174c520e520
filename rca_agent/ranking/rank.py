"""From a window to the posterior over its causes: the stages of the model, in order."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import ceil

import numpy as np

from connectors.arrays import Mask
from connectors.context import Context
from rca_agent.config.analysis import AnalysisSettings, EdgeRule
from rca_agent.discovery.dependency import DependencyMap, Pair
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.changes import timeliest
from rca_agent.ranking.evidence.course import fit_course
from rca_agent.ranking.evidence.equations import Learner, equations
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.evidence.moves import Moves, measure
from rca_agent.ranking.evidence.presence import Presence
from rca_agent.ranking.model import priors
from rca_agent.ranking.model.disturbances import Disturbances, disturbances
from rca_agent.ranking.model.hypotheses import Hypotheses, hypotheses
from rca_agent.ranking.model.inferred import with_inferred
from rca_agent.ranking.model.inventory import Inventory
from rca_agent.ranking.model.mechanisms import mechanisms
from rca_agent.ranking.model.observed import Observed
from rca_agent.ranking.model.posterior import Posterior, posterior
from rca_agent.ranking.model.question import question_of, symptom_rows
from rca_agent.ranking.model.reversed_calls import contradicted, without
from rca_agent.ranking.model.shares import apportioned
from rca_agent.ranking.model.signals import Signals, collapse
from rca_agent.ranking.model.structure import placed
from rca_agent.ranking.model.volume import volumes
from rca_agent.ranking.parameters import DIGITS, MAPPED, MOST_SIGNALS, Parameters
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Graphs:
    """Where the map and the equations come from."""

    map: Callable[[History, set[str]], DependencyMap]  # from the window's quiet values, around these entities
    learner: Callable[[list[Pair], Collection[Pair]], Learner] | None  # given the calls, and the absent ones


@dataclass(frozen=True)
class Ranking:
    observed: Observed
    signals: Signals
    hypotheses: Hypotheses
    disturbances: Disturbances | None
    posterior: Posterior
    required: Mask  # (cause, effect): the signals that the settings tie together


def observe(presence: Presence, context: Context, graphs: Graphs | None, p: Parameters) -> Observed:
    window = presence.window
    history = History.of(window, context.past_incidents)
    asked = [row for row in (window.target, presence.stopped) if row is not None]
    symptoms = symptom_rows(window, context.symptoms)
    wanted = [*dict.fromkeys([*asked, *list(symptoms.values())[:MOST_SIGNALS]])]
    faults = {
        window.entities.find(one.entity): int(np.searchsorted(window.times, one.onset))
        for one in context.faults
    }
    moves = measure(window, history, wanted, p, context.usual, list(faults.values()))
    changes = defaultdict(list)
    for change in sorted(context.changes):
        changes[window.entities.find(change.entity)].append(change)
    # The last sample before the incident may have been touched by it.
    quiet = max(0, ceil(loudest_onset(moves, p) - moves.hold))
    structure = found = None
    if graphs:
        loudest = moves.rows[np.argsort(-moves.surprise.max(axis=0).round(DIGITS), kind="stable")].tolist()
        around = set(list(dict.fromkeys(window.series[row].entity for row in (*asked, *loudest)))[:MAPPED])
        before = History(history.values[:, :quiet], history.excluded[:quiet])
        doubted = contradicted(calls := graphs.map(before, around), window, before, around, p)
        structure = replace(placed(window, context, without(calls, doubted)), contradicted=tuple(doubted))
        if graphs.learner:
            guiding = [
                one.pair for one in structure.map.dependencies if one.directed and one.confidence >= p.guiding
            ]
            learn = graphs.learner(guiding, structure.map.absent)
            found = equations(window, moves, asked[:1] or _first_measured(window, loudest), learn, p)
    return Observed(
        window,
        history,
        Inventory(window),
        moves,
        question_of(window, context, moves, asked, symptoms, p),
        dict(changes),
        timeliest(changes, window.times[moves.starts], window, p),
        faults,
        structure,
        found,
        volumes(window, moves) if graphs else {},
        round(quiet / moves.hold),
    )


def rank(observed: Observed, settings: AnalysisSettings, p: Parameters) -> Ranking:
    window, moves, question = observed.window, observed.moves, observed.question
    signals = collapse(
        window, moves, question, observed.volumes, observed.changed, observed.structure is not None, p
    )
    return weigh(observed, with_inferred(signals, observed, p), settings, p)


def weigh(observed: Observed, signals: Signals, settings: AnalysisSettings, p: Parameters) -> Ranking:
    """The stages that the map bears on."""
    window, question = observed.window, observed.question
    links = mechanisms(signals, observed, p)
    # The edges that the settings require or forbid hold here, as they do for the learned graph.
    rules = (settings.required, settings.forbidden) if observed.structure else ((), ())
    required, forbidden = (_ruled(some, signals, observed) for some in rules)
    tied = required * signals.abnormal[:, :, None] * signals.timing
    links = replace(links, between=np.maximum(links.between * ~forbidden, tied))
    spans = priors.of_spans(observed.moves, window.step, question, p)
    found = hypotheses(observed, signals, links, spans, p)
    linear = (
        disturbances(window, observed.moves, observed.equations, spans, p) if observed.equations else None
    )
    weighed = apportioned(posterior(found, linear, question, p), found, signals, observed, p)
    return Ranking(observed, signals, found, linear, weighed, required)


def loudest_span(moves: Moves, p: Parameters) -> int:
    """Going by the evidence alone, of those that last to the end."""
    loudness = (np.maximum(moves.surprise - p.noise, 0) ** 2).sum(axis=1).round(DIGITS)
    return int(np.where(moves.ends == moves.values.shape[1], loudness, -1).argmax())


def loudest_onset(moves: Moves, p: Parameters) -> int:
    """The row at which the loudest series of that span began to move."""
    span = loudest_span(moves, p)
    values = moves.values[position := int(moves.surprise[span].round(DIGITS).argmax())]
    course = fit_course(values, values, moves.spans[span], moves.sign[span, position], 0, moves.hold, p)
    return (course.span if course else moves.spans[span]).start


def _first_measured(window: Window, rows: Iterable[int]) -> list[int]:
    return next(([row] for row in rows if window.is_measurement(row)), [])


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
