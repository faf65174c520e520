"""The chance that one signal's move accounts for another's: by the map, and in kind, size and timing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rca_agent.discovery.arrays import Floats
from rca_agent.ranking.evidence.kinds import (
    DOWN,
    ERRORS,
    FEWER,
    LATENCY,
    NAMES,
    STRAINS,
    TRAFFIC,
    UNKNOWN,
    playing,
)
from rca_agent.ranking.model.signals import Question, Signals
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.model.ties import Ties, ties
from rca_agent.ranking.parameters import Parameters

SYMPTOMS, RESOURCES, LOAD = playing("symptom"), playing("resource"), playing("load")
INSIDE = playing("resource", "other")
_FELT = (*SYMPTOMS, UNKNOWN)  # a series of unknown kind may be a symptom
_WAITING = (LATENCY, "saturation")  # a request that is stuck fills a gauge before it ends in a latency
_ON_THE_WAY = 4  # odds that of two, the one known to lead to the alert is the caller
_FARTHEST, _TINY = 1e3, 1e-9
_Flow = tuple[Sequence[str], Sequence[str], float]  # from these kinds to those, with this chance


@dataclass(frozen=True)
class Mechanisms:
    """The arrays are (onsets, cause, effect)."""

    between: Floats  # signals of two entities
    within: Floats  # signals of one
    unseen: float  # the chance that the alerting entity depends on something that the map lacks


def mechanisms(
    signals: Signals, structure: Structure, question: Question, measured: set[tuple[str, str]], p: Parameters
) -> Mechanisms:
    """`measured` holds the entity and kind of every series, since a symptom that stayed well counts."""
    related, flows = ties(signals, structure, question, measured, p), partial(_flows, signals)
    ratio = _ratios(signals)
    fit = _fit(signals, ratio, question, p)

    within = flows(
        ((*INSIDE, *LOAD, DOWN), _FELT, 1),
        ((LATENCY, TRAFFIC), [ERRORS], p.crossing),
        (LOAD, RESOURCES, 1),
        ([LATENCY], ["saturation", "memory"], 1),  # waiting requests hold connections, threads and memory
        *_alike(NAMES),
    )
    within[:, -1] = np.maximum(within[:, -1], 1 if question.kind == UNKNOWN else p.crossing)
    np.fill_diagonal(within, 0)
    within = fit * within * related.same
    as_strong = np.minimum(signals.surprise[:, :, None] / np.maximum(signals.surprise, p.noise)[:, None], 1)
    own_doing = within * as_strong
    by_strain = (own_doing * signals.of_kind(DOWN, *STRAINS)[:, None]).max(axis=1)

    shown = np.array([[(entity, kind) in measured for kind in NAMES] for entity in (*signals.entities, "")])
    shown[:, NAMES.index(UNKNOWN)] = shown[:, [*map(NAMES.index, SYMPTOMS)]].any(axis=1)
    passed_up = np.maximum(
        flows(
            (SYMPTOMS, _FELT, p.crossing),
            ((DOWN, FEWER), (*_FELT, *_WAITING), 1),
            (_WAITING, _WAITING, 1),
            *_alike(_FELT),
        ),
        flows(((*INSIDE, TRAFFIC), _FELT, 1)) * np.where(shown[:, signals.kinds], p.hidden, 1),
    )
    # Series of unknown kind are alike only if they are one metric, and nothing says that they amplify.
    unknown = signals.of_kind(UNKNOWN)[:, None]
    unlike = unknown & unknown.T & (signals.metric[:, :, None] != signals.metric[:, None])
    passed_up = passed_up * np.where(unknown, as_strong, 1)
    passed_up[unlike] *= p.crossing
    passed_down = np.maximum(
        related.serves.T * flows(([TRAFFIC], (TRAFFIC, LATENCY, *RESOURCES), 1)),
        related.runs_on * flows(*_alike((*RESOURCES, UNKNOWN))),
    )
    mapped = fit * np.maximum(related.serves * passed_up, passed_down) * ~related.same
    # A symptom that its entity's own CPU accounts for as well is only half another's doing.
    by_cpu = (own_doing * signals.of_kind("cpu")[:, None]).max(axis=1)
    mapped *= 1 - (by_cpu * signals.of_kind(*SYMPTOMS))[:, None] / 2
    unexplained = 1 - np.maximum(mapped.max(axis=1), by_strain)
    starved = fit * related.hosts * flows(((*INSIDE, DOWN), (*_FELT, DOWN), 1)) * unexplained[:, None]
    starved *= _suffering(signals, 1 - by_strain, structure, measured)[:, :, None]
    mapped = np.maximum(mapped, starved * ~related.same)

    # A tie that the map lacks or doubts is supposed only for what has no other explanation.
    unexplained = 1 - np.maximum(mapped.max(axis=1), by_strain)
    tie = np.maximum(related.unmapped * _onward(signals, related, ratio), related.believed) * ~related.same
    unseen = max(
        (
            1 - structure.map.completeness.get(one, 0) * (one in structure.watched)
            for one in question.entities
        ),
        default=1,
    )
    return Mechanisms(mapped + fit * tie * passed_up * unexplained[:, None] * (1 - mapped), within, unseen)


def _onward(signals: Signals, related: Ties, ratio: Floats) -> Floats:
    """If two are tied in a way that the map lacks, the chance that trouble runs from the first to the second.

    Between like symptoms it mostly runs from the one that moved more, to the one that is known to lead to the
    alert. It never runs from the alert, which is where users are.
    """
    leads = _ON_THE_WAY ** np.maximum(related.serves[:, -1], related.same[:, -1])
    odds = ratio * leads / leads[:, None]
    either_way = np.where(signals.of_kind(*SYMPTOMS, *_WAITING), np.float32(0.5), 1)[:, None]
    onward = np.where(_flows(signals, *_alike(_FELT)), odds / (1 + odds), either_way)
    onward *= np.minimum(signals.volume[:, :, None] / (signals.volume[:, None] + _TINY), 1)
    return np.asarray(np.where(related.same[-1], 1, onward) * ~related.same[:, -1:])


def _flows(signals: Signals, *rules: _Flow) -> Floats:
    """(cause, effect). A later rule overrides an earlier one."""
    table = np.zeros((len(NAMES),) * 2, np.float32)
    for causes, effects, chance in rules:
        table[np.array([*map(NAMES.index, causes)])[:, None], [*map(NAMES.index, effects)]] = chance
    return np.asarray(table[np.ix_(signals.kinds, signals.kinds)])


def _alike(names: Sequence[str]) -> list[_Flow]:
    return [([name], [name], 1) for name in names]


def _ratios(signals: Signals) -> Floats:
    """How much more a cause moved than an effect. Failures count only as shares, which no queue amplifies."""
    ratio = np.clip(signals.relative[:, :, None] / signals.relative[:, None], 1 / _FARTHEST, _FARTHEST)
    shares = signals.of_all[:, :, None] & signals.of_all[:, None]
    return np.where(signals.of_kind(ERRORS), np.where(shares, np.square(ratio * ratio), 1), ratio)


def _fit(signals: Signals, ratio: Floats, question: Question, p: Parameters) -> Floats:
    """How well a cause's move suits an effect's, whatever ties them.

    A part moves by a larger share than the whole that it moves, unless a queue amplifies it into symptoms.
    """
    sized = _flows(signals, *_alike((*SYMPTOMS, TRAFFIC, *RESOURCES)), (LOAD, RESOURCES, 1)) > 0
    sized[:, -1] &= question.row is not None
    tail = np.where(signals.of_kind(*SYMPTOMS), np.float32(p.amplification), 1)
    size = np.where(sized, np.minimum(ratio, 1) ** tail, 1)
    opposed = signals.of_kind(TRAFFIC)[:, None] & (signals.sign[:, :, None] != signals.sign[:, None, :])
    opposed &= ~signals.of_kind(ERRORS, UNKNOWN)
    return np.asarray(signals.abnormal[:, :, None] * signals.timing * signals.order * size * ~opposed)


def _suffering(
    signals: Signals, unexplained: Floats, structure: Structure, measured: set[tuple[str, str]]
) -> Floats:
    """(onsets, signals): how far the guests of each signal's entity bear out that it starves them.

    Half of those that could show it are enough, and one more of which nothing is known is counted in.
    """
    hurt = signals.abnormal * unexplained * signals.of_kind(*SYMPTOMS, DOWN)
    entities, borne_out = np.array([*signals.entities, ""]), np.ones_like(hurt)
    everyone = {entity for entity, _ in measured} - structure.machines
    for node in set(signals.entities) & (structure.machines | structure.guests.keys()):
        guests = structure.guests.get(node, everyone)
        watched = sum(any((guest, kind) in measured for kind in SYMPTOMS) for guest in guests)
        suffering = sum(hurt[:, entities == guest].max(axis=1) for guest in guests & set(signals.entities))
        borne_out[:, entities == node] = np.reshape(
            np.minimum((2 * suffering + 0.5) / (watched + 1), 1), (-1, 1)
        )
    return borne_out
