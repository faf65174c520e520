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
from rca_agent.ranking.evidence.anomaly import fit_anomaly
from rca_agent.ranking.evidence.changes import best_timeliness
from rca_agent.ranking.evidence.deviations import Deviations, measure
from rca_agent.ranking.evidence.equations import Learner, equations
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.evidence.presence import Presence
from rca_agent.ranking.model import priors
from rca_agent.ranking.model.disturbances import Disturbances, disturbances
from rca_agent.ranking.model.hypotheses import Hypotheses, hypotheses
from rca_agent.ranking.model.inferred import with_inferred
from rca_agent.ranking.model.inventory import Inventory
from rca_agent.ranking.model.mechanisms import mechanisms
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.posterior import Posterior, posterior
from rca_agent.ranking.model.question import question_of, symptom_rows
from rca_agent.ranking.model.reversed_calls import contradicted, without
from rca_agent.ranking.model.shares import with_shares
from rca_agent.ranking.model.signals import Signals, build_signals
from rca_agent.ranking.model.structure import build_structure
from rca_agent.ranking.model.volume import volumes
from rca_agent.ranking.parameters import DIGITS, MAPPED, MAX_SIGNALS, Parameters
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Graphs:
    """The functions that supply the dependency map and the equations."""

    map: Callable[
        [History, set[str]], DependencyMap
    ]  # given the history before the onset, and the entities to map around
    learner: Callable[[list[Pair], Collection[Pair]], Learner] | None  # given the calls, and the absent ones


@dataclass(frozen=True)
class Ranking:
    observations: Observations
    signals: Signals
    hypotheses: Hypotheses
    disturbances: Disturbances | None
    posterior: Posterior
    required: Mask  # (cause, effect): the signals that the settings tie together


def observe(presence: Presence, context: Context, graphs: Graphs | None, p: Parameters) -> Observations:
    """Gather everything that the hypotheses are judged on."""
    window = presence.window
    history = History.of(window, context.past_incidents)
    asked = [row for row in (window.target, presence.stopped) if row is not None]
    symptoms = symptom_rows(window, context.symptoms)
    wanted = [*dict.fromkeys([*asked, *list(symptoms.values())[:MAX_SIGNALS]])]
    faults = {
        window.entities.find(one.entity): int(np.searchsorted(window.times, one.onset))
        for one in context.faults
    }
    deviations = measure(window, history, wanted, p, context.usual, list(faults.values()))
    changes = defaultdict(list)
    for change in sorted(context.changes):
        changes[window.entities.find(change.entity)].append(change)
    # The last sample before the incident may have been touched by it.
    quiet = max(0, ceil(loudest_onset(deviations, p) - deviations.oversampling))
    structure = found = None
    if graphs:
        loudest = deviations.rows[
            np.argsort(-deviations.score.max(axis=0).round(DIGITS), kind="stable")
        ].tolist()
        around = set(list(dict.fromkeys(window.series[row].entity for row in (*asked, *loudest)))[:MAPPED])
        before = history.until(quiet)
        doubted = contradicted(calls := graphs.map(before, around), window, before, around, p)
        structure = build_structure(
            window.replicas.columns, window.entities, context, without(calls, doubted), doubted
        )
        if graphs.learner:
            guiding = [
                one.pair
                for one in structure.map.dependencies
                if one.directed and one.confidence >= p.prior_call_confidence
            ]
            learn = graphs.learner(guiding, structure.map.absent)
            found = equations(window, deviations, asked[:1] or _first_measured(window, loudest), learn, p)
    return Observations(
        window,
        history,
        Inventory(window),
        deviations,
        question_of(window, context, deviations, asked, symptoms, p),
        dict(changes),
        best_timeliness(changes, window.times[deviations.starts], window, p),
        faults,
        structure,
        found,
        volumes(window, deviations) if graphs else {},
        round(quiet / deviations.oversampling),
    )


def rank(observations: Observations, settings: AnalysisSettings, p: Parameters) -> Ranking:
    """Group the anomalous series into signals, and weigh the suspects."""
    window, deviations, question = observations.window, observations.deviations, observations.question
    signals = build_signals(
        window,
        deviations,
        question,
        observations.volumes,
        observations.changed,
        observations.structure is not None,
        p,
    )
    return weigh(observations, with_inferred(signals, observations, p), settings, p)


def weigh(observations: Observations, signals: Signals, settings: AnalysisSettings, p: Parameters) -> Ranking:
    """Run the stages that depend on the map. They are run again to test a supposed call."""
    window, question = observations.window, observations.question
    links = mechanisms(signals, observations, p)
    # The edges that the settings require or forbid hold here, as they do for the learned graph.
    rules = (settings.required, settings.forbidden) if observations.structure else ((), ())
    required, forbidden = (_ruled(some, signals, observations) for some in rules)
    tied = required * signals.abnormal[:, :, None] * signals.timing
    links = replace(links, between=np.maximum(links.between * ~forbidden, tied))
    spans = priors.of_spans(observations.deviations, window.step, question, p)
    found = hypotheses(observations, signals, links, spans, p)
    linear = (
        disturbances(window, observations.deviations, observations.equations, spans, p)
        if observations.equations
        else None
    )
    weighed = with_shares(posterior(found, linear, question, p), found, signals, observations, p)
    return Ranking(observations, signals, found, linear, weighed, required)


def loudest_span(deviations: Deviations, p: Parameters) -> int:
    """Return the span with the most evidence, among those that last to the end of the window."""
    loudness = (np.maximum(deviations.score - p.noise, 0) ** 2).sum(axis=1).round(DIGITS)
    return int(np.where(deviations.ends == deviations.values.shape[1], loudness, -1).argmax())


def loudest_onset(deviations: Deviations, p: Parameters) -> int:
    """Return the row at which the most anomalous series of the loudest span began to move."""
    span = loudest_span(deviations, p)
    values = deviations.values[position := int(deviations.score[span].round(DIGITS).argmax())]
    anomaly = fit_anomaly(
        values, values, deviations.spans[span], deviations.sign[span, position], 0, deviations.oversampling, p
    )
    return (anomaly.span if anomaly else deviations.spans[span]).start


def _first_measured(window: Window, rows: Iterable[int]) -> list[int]:
    return next(([row] for row in rows if window.is_measurement(row)), [])


def _ruled(rules: Sequence[EdgeRule], signals: Signals, observations: Observations) -> Mask:
    pairs = np.zeros(signals.timing.shape[1:], dtype=bool)
    for rule in rules:
        pairs |= np.outer(
            _named(rule.cause, signals, observations), _named(rule.effect, signals, observations)
        )
    np.fill_diagonal(pairs, False)
    return pairs


def _named(pattern: str, signals: Signals, observations: Observations) -> list[bool]:
    """Return whether each signal has a series that matches the pattern."""
    from rca_agent.learning.knowledge import matches  # slow to import, and most settings have no rules

    series = observations.window.series
    own, shared = [one.name for one in series], [one.shared_name for one in series]
    fitting = compress(series, matches(pattern, own) | matches(pattern, shared))
    keys = {(one.entity, kinds.NAMES.index(kinds.role(one))) for one in fitting}
    entities = [*signals.entities, min(observations.question.entities, default="")]
    return [key in keys for key in zip(entities, signals.kinds.tolist(), strict=True)]
