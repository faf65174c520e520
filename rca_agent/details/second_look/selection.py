"""Selects which anomalous series join the window: a few for each entity, and none that is redundant."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from connectors.arrays import Floats
from connectors.leads import Candidate, Lead
from connectors.protocol import Batch
from rca_agent.window.series import Series, describe
from rca_agent.window.vocabulary import signs_of

_MAX_SELECTED, _MAX_PER_ENTITY, _MAX_PER_METRIC = 24, 6, 2

_REDUNDANT_CORRELATION = 0.9  # above this, a series adds nothing to one of its kind in the window
_DUPLICATE_CORRELATION = 0.9995  # above this, two series are one quantity under two names
_MIN_ROWS = 20
# Series of other kinds rise and fall with any load.
_PREFERRED_KINDS = ("alive", "restarts", "errors", "success", "saturation", "latency")
_RATE = re.compile(r"_per_|rate|ps$|_mean$")


@dataclass(frozen=True)
class _Move:
    candidate: Candidate
    series: Series
    shift: float


def select_leads(moved: Sequence[tuple[Candidate, float]], times: Floats, window: Batch) -> list[Lead]:
    """Takes series from the entities in turn, so that having many series gives no entity more evidence."""
    candidates = [_with_kind(one) for one, _ in moved]
    stated = window.context.series | {one.lead.name: one.lead.info for one in candidates}
    series = describe([*(one.lead.name for one in candidates), *window.frame.columns], stated)
    moves = [_Move(*each) for each in zip(candidates, series, (shift for _, shift in moved), strict=False)]
    moves.sort(key=lambda one: (one.series.kind not in _PREFERRED_KINDS, -abs(one.shift), one.series.name))
    known = defaultdict(list)  # a call is its caller's measurement
    for one in series[len(moves) :]:
        known[one.client or one.entity, one.kind].append(one.name)

    loads = [one.name for one in series[len(moves) :] if one.kind == "traffic" and not one.client]
    load = window.frame[loads].reindex(times).to_numpy().T

    def follows_load(move: _Move) -> bool:
        """A counter that only follows some service's requests says nothing of its own entity."""
        own = move.series
        is_work = own.kind in ("unknown", "network") and _RATE.search(own.metric) and not signs_of(own.metric)
        return bool(is_work) and any(
            _correlation(move.candidate.values, other) > _REDUNDANT_CORRELATION for other in load
        )

    def is_informative(move: _Move, taken: Sequence[_Move]) -> bool:
        """False for a series that the window has, in any form: a profile assigns its entity more reliably."""
        own, values = move.series, move.candidate.values
        existing = window.frame[known[own.entity, own.kind]].reindex(times).to_numpy().T
        selected = (one.candidate.values for one in taken if one.series.kind == own.kind)
        return not (
            own.name in window.frame.columns
            or any(_correlation(values, other) > _REDUNDANT_CORRELATION for other in existing)
            or any(_correlation(values, other) > _DUPLICATE_CORRELATION for other in selected)
        )

    by_entity, turns = defaultdict[str, list[_Move]](list), []
    for move in moves:
        taken = by_entity[move.series.entity]
        of_metric = sum(one.candidate.metric == move.candidate.metric for one in taken)
        has_room = len(taken) < _MAX_PER_ENTITY and of_metric < _MAX_PER_METRIC
        is_evidence = move.series.kind != "setting" and move.series.harmful * move.shift >= 0
        if has_room and is_evidence and is_informative(move, taken) and not follows_load(move):
            turns.append((len(taken), move.candidate.lead))
            taken.append(move)
    return [lead for _, lead in sorted(turns, key=lambda turn: turn[0])[:_MAX_SELECTED]]


def _with_kind(candidate: Candidate) -> Candidate:
    """A gauge of requests or messages counts those that wait or run, so it is saturation and not traffic."""
    lead = candidate.lead
    [one] = describe([lead.name], {lead.name: lead.info})
    if one.kind != "traffic" or _RATE.search(one.metric):
        return candidate
    return replace(candidate, lead=replace(lead, info=replace(lead.info, kind="saturation")))


def _correlation(one: Floats, other: Floats) -> float:
    both = np.isfinite(one) & np.isfinite(other)
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.corrcoef(one[both], other[both])[0, 1]) if both.sum() >= _MIN_ROWS else 0.0
