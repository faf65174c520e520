"""Which kinds of signal cause which: within an entity, in its callers and callees, and to and from nodes.

Each function returns a probability for every (cause, effect) pair of signals, from their kinds alone.
"""

from collections.abc import Sequence

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.kinds import (
    BACKLOG,
    CALLING,
    DOWN,
    ERRORS,
    FEWER,
    LATENCY,
    LOCK,
    LOSS,
    MISSES,
    NAMES,
    TRAFFIC,
    UNKNOWN,
    UNREADY,
    with_part,
)
from rca_agent.ranking.model.inventory import Inventory
from rca_agent.ranking.model.signals import ALERT, Signals
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.parameters import Parameters

SYMPTOMS, RESOURCES, LOAD = with_part("symptom"), with_part("resource"), with_part("load")
OUTAGES = with_part("outage")
INTERNAL = with_part("resource", "other")
MAYBE_SYMPTOMS = (*SYMPTOMS, UNKNOWN)
WAITING = (LATENCY, "saturation", LOCK)  # a request that is stuck fills a gauge before it ends in a latency
_Rule = tuple[Sequence[str], Sequence[str], float]  # from these kinds to those, with this chance


def within_entity(signals: Signals, p: Parameters) -> Floats:
    chances = _table(
        signals,
        ((*INTERNAL, *LOAD, *OUTAGES), MAYBE_SYMPTOMS, 1),
        ((*INTERNAL, DOWN), [UNREADY], 1),
        ([LOCK], ["saturation"], 1),
        ((*SYMPTOMS, *OUTAGES), [BACKLOG], 1),
        ((LATENCY, TRAFFIC), [ERRORS], p.crossing),
        (LOAD, RESOURCES, 1),
        ([LATENCY], ["saturation", "memory"], 1),  # waiting requests hold connections, threads and memory
        *_each_to_itself(NAMES),
    )
    chances[:, ALERT] = np.maximum(chances[:, ALERT], 1 if signals.of_kind(UNKNOWN)[ALERT] else p.crossing)
    np.fill_diagonal(chances, 0)
    return chances


def to_callers(signals: Signals, measured: Inventory, p: Parameters) -> Floats:
    """An internal fault that callers feel should show in the callee's symptoms too, if those are measured."""
    shown = np.array([[(entity, kind) in measured for kind in NAMES] for entity in (*signals.entities, "")])
    shown[:, NAMES.index(UNKNOWN)] = shown[:, [*map(NAMES.index, SYMPTOMS)]].any(axis=1)
    internal = _table(signals, ((*INTERNAL, TRAFFIC), MAYBE_SYMPTOMS, 1))
    symptoms = _table(
        signals,
        (SYMPTOMS, MAYBE_SYMPTOMS, p.crossing),
        ((*OUTAGES, FEWER), (*MAYBE_SYMPTOMS, *WAITING), 1),
        (WAITING, WAITING, 1),
        ((*WAITING, ERRORS, *OUTAGES), [UNREADY], 1),  # a readiness probe often asks the callees
        ((ERRORS, MISSES, *OUTAGES), [CALLING], 1),  # callers try again, or turn to the store behind a cache
        ([MISSES], WAITING, 1),
        ((*SYMPTOMS, *OUTAGES, BACKLOG, TRAFFIC), [BACKLOG], 1),
        *_each_to_itself(MAYBE_SYMPTOMS),
    )
    internal *= np.where(shown[:, signals.kinds], np.float32(p.hidden_fault), 1)
    return np.asarray(np.maximum(symptoms, internal))


def to_callees(signals: Signals) -> Floats:
    """Producers and consumers both call their queue, which fills when a consumer is slow or gone."""
    chances = _table(
        signals,
        ([TRAFFIC], (TRAFFIC, LATENCY, *RESOURCES), 1),
        ([CALLING], (TRAFFIC, BACKLOG), 1),
        ((*SYMPTOMS, *OUTAGES, FEWER, TRAFFIC), [BACKLOG], 1),
    )
    # A caller that fails makes fewer calls.
    fewer_calls = _table(signals, ((ERRORS, *OUTAGES), [TRAFFIC], 1)) * (signals.sign < 0)[:, None]
    return np.asarray(np.maximum(chances, fewer_calls))


def to_node(signals: Signals) -> Floats:
    return _table(signals, *_each_to_itself((*RESOURCES, UNKNOWN)))


def from_node(signals: Signals, p: Parameters) -> Floats:
    """A starved node slows what runs on it far more often than it stops it.

    A series of unknown kind is seldom of a resource. Most only count what the workloads do, such as exit.
    """
    chances = _table(
        signals,
        ((*INTERNAL, *OUTAGES), (*MAYBE_SYMPTOMS, *OUTAGES), 1),
        (with_part("other"), MAYBE_SYMPTOMS, p.crossing),
        (INTERNAL, OUTAGES, p.stray_call),
        (SYMPTOMS, SYMPTOMS, p.crossing),
        *_each_to_itself(MAYBE_SYMPTOMS),
    )
    # A node that has run out of memory or disk evicts its pods.
    return np.asarray(
        np.maximum(chances, signals.exhausted[:, :, None] * _table(signals, (("memory", "disk"), OUTAGES, 1)))
    )


def between_machines(signals: Signals, structure: Structure, p: Parameters) -> Floats:
    """A zone's trouble is that of its nodes, and a packet that is lost is missed at both ends."""
    entities = [*signals.entities, ""]
    is_machine = np.array([one in structure.machines for one in entities])
    contains = np.zeros((len(entities),) * 2, bool)
    for zone, nodes in structure.zones.items():
        contains |= np.outer(np.equal(entities, zone), np.isin(entities, [*nodes]))
    lost = is_machine & signals.of_kind(LOSS)
    is_node = lost & ~contains.any(axis=1)
    larger = signals.relative[:, :, None] > p.worse_end * signals.relative[:, None]
    return np.asarray(
        contains * _table(signals, *_each_to_itself(NAMES)) + np.outer(lost, is_node) * larger * ~contains
    )


def same_symptom(signals: Signals) -> Mask:
    return _table(signals, *_each_to_itself(MAYBE_SYMPTOMS)) > 0


def comparable_in_size(signals: Signals) -> Mask:
    """A backlog adds up a gap between two rates, so a small cause makes a large one."""
    return (
        _table(
            signals,
            *_each_to_itself((*SYMPTOMS, TRAFFIC, *RESOURCES)),
            (LOAD, RESOURCES, 1),
            (NAMES, [BACKLOG], 0),
        )
        > 0
    )


def _table(signals: Signals, *rules: _Rule) -> Floats:
    """Expand rules on kinds to all pairs of signals. A later rule overrides an earlier one."""
    table = np.zeros((len(NAMES),) * 2, np.float32)
    for causes, effects, chance in rules:
        table[np.array([*map(NAMES.index, causes)])[:, None], [*map(NAMES.index, effects)]] = chance
    return np.asarray(table[np.ix_(signals.kinds, signals.kinds)])


def _each_to_itself(names: Sequence[str]) -> list[_Rule]:
    return [([name], [name], 1) for name in names]
