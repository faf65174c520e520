"""The evidence: how far each series that may matter has moved, in each span that the incident may have."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.course import Span, fit_course
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.evidence.samples import means, quantiles, rows_per_sample
from rca_agent.ranking.evidence.screening import screen
from rca_agent.ranking.evidence.spans import change_point, distinct, excursions, grid
from rca_agent.ranking.evidence.strain import Strained, strain
from rca_agent.ranking.evidence.surprise import Floors, Move, move
from rca_agent.ranking.parameters import (
    DIGITS,
    LEVEL_POINTS,
    MOST_EPISODES,
    MOST_FITTED_SPANS,
    NEGLIGIBLE,
    PACE_SERIES,
    QUARTILES,
    Parameters,
)
from rca_agent.window.limits import used
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Moves:
    """The arrays are (spans, rows), with the latest onset first. Sizes are in units of `level`."""

    rows: Indices  # of the window
    spans: list[Span]
    hold: float  # rows per fresh sample
    level: Floats  # (rows,)
    floor: Floats  # (rows,): the share of its level that is no move
    counts: Mask  # (rows,): its move is not usual at this hour
    values: Floats  # (rows, times)
    surprise: Floats  # 0 for a move that is harmless, or usual at this hour
    either_way: Floats  # the surprise of any move
    sign: Floats
    size: Floats
    reference: Floats
    spread: Floats
    left: Floats
    record: Floats
    exhausted: Floats  # how near it came to its limit, from 0 to 1

    def position(self, row: int) -> int:
        return int(np.searchsorted(self.rows, row))

    @cached_property
    def starts(self) -> Indices:
        return np.array([span.start for span in self.spans])

    @cached_property
    def ends(self) -> Indices:
        return np.array([span.end for span in self.spans])


def measure(
    window: Window,
    history: History,
    wanted: list[int],
    p: Parameters,
    usual: Collection[str] = (),
    onsets: Sequence[int] = (),
) -> Moves:
    """The `wanted` rows, and spans from the rows `onsets`, are measured in any case.

    Other series that are named as `usual` are no surprise.
    """
    total, count = len(window.times), len(window.series)
    spans, hold = grid(total, p), rows_per_sample(history[:: 1 + count // PACE_SERIES])
    floor = np.empty(count, np.float32)
    for own in window.by_metric.values():
        floor[own] = kinds.least_move(window.series[own[0]], p)
    floor[wanted] = [kinds.least_move(window.series[row], p, asked=True) for row in wanted]
    harmful = np.fromiter(map(attrgetter("harmful"), window.series), np.float32, count)
    strained = Strained(window, history.excluded, p)
    rows = screen(strained, spans, floor, harmful, wanted, p)
    values = np.where(history.excluded, np.nan, strained[rows])
    scaled, level = _scaled(_with_replicas_alike(window, values, rows))
    floors = Floors(floor[rows], _trivial(window, rows, level, p) * ~np.isin(rows, wanted))
    counts = np.array([row in wanted or not _is_among(window, row, usual) for row in rows.tolist()])

    def measured(spans: list[Span]) -> dict[Span, Move]:
        # A job on a schedule is no news in itself, though it may be what sets off an alert.
        return {span: move(scaled, span, round(hold), floors, window.target is None, p) for span in spans}

    def stacked(found: dict[Span, Move]) -> Moves:
        spans = sorted(found, reverse=True)
        surprise, sign, *others = np.array([found[span] for span in spans], np.float32).transpose(1, 0, 2)
        telling = surprise * (sign * harmful[rows] >= 0) * counts
        others.append(_exhausted(window, rows, spans, p))
        return Moves(
            rows, spans, hold, level, floors.relative, counts, scaled, telling, surprise, sign, *others
        )

    found = measured(spans)
    fitted = distinct(_courses(window, stacked(found), wanted, p), spans, p)[:MOST_FITTED_SPANS]
    # The equations need the target's onset to the row.
    changed = [Span(change_point(scaled[np.searchsorted(rows, row)]), total) for row in wanted[:1]]
    known = distinct((Span(onset, total) for onset in onsets), spans + fitted + changed, p)[
        :MOST_FITTED_SPANS
    ]
    return stacked(found | measured([*{*fitted, *known, *distinct(changed, [], p)} - found.keys()]))


def _courses(window: Window, moves: Moves, wanted: list[int], p: Parameters) -> Iterator[Span]:
    """Of the series asked about, of the loudest at each onset of the grid, and of symptoms that strayed."""
    asked = [moves.position(row) for row in wanted]
    surprise = moves.surprise.round(DIGITS)
    surprise[:, asked] = moves.either_way[:, asked].round(DIGITS)
    loudest = sorted(set(surprise.argmax(axis=1).tolist()), key=lambda one: -surprise[:, one].max())
    near = {
        (position, moves.spans[span], moves.sign[span, position]): None
        for position in (*asked, *loudest)
        for span in (surprise[:, position].argmax(), *np.flatnonzero(surprise[:, position] > p.noise)[-1:])
        if surprise[span, position] > p.noise
    }
    felt = kinds.playing("symptom", "outage")
    watched = asked or [i for i, row in enumerate(moves.rows) if kinds.role(window.series[row]) in felt]
    harmful = np.array([0 if asked else window.series[row].harmful for row in moves.rows[watched]])
    strayed = excursions(moves.values[watched], moves.floor[watched], harmful, moves.hold, p)
    over = [(watched[i], span, sign) for i, span, sign in islice(strayed, MOST_EPISODES)]
    for position, span, sign in [*over, *near] if asked else [*near, *over]:
        values = moves.values[position]
        if course := fit_course(values, values, span, sign, 0, moves.hold, p):
            yield course.span


def _exhausted(window: Window, rows: Indices, spans: list[Span], p: Parameters) -> Floats:
    """It is 1 within `headroom` of the limit."""
    exhausted = np.zeros((len(spans), len(rows)), np.float32)
    if limited := [(at, row) for at, row in enumerate(rows.tolist()) if row in window.limits]:
        shares = np.nan_to_num([used(window.values[row], window.limits[row]) for _, row in limited])
        nearest = np.array([shares[:, span.start : span.end].max(axis=1) for span in spans])
        exhausted[:, [at for at, _ in limited]] = np.minimum(2 * p.headroom * strain(nearest, p), 1)
    return exhausted


def _scaled(values: Floats) -> tuple[Floats, Floats]:
    """Each series over its upper quartile, which no glitch moves; and that level."""
    (typical,) = quantiles(np.abs(values[:, :: 1 + values.shape[1] // LEVEL_POINTS]), QUARTILES[-1])
    level = np.nan_to_num(np.where(typical > 0, typical, means(np.abs(values))))
    with np.errstate(over="ignore"):
        scaled = np.clip(values / np.where(level > 0, level, 1)[:, None], -1 / NEGLIGIBLE, 1 / NEGLIGIBLE)
    return scaled.astype(np.float32), level


def _trivial(window: Window, rows: Indices, level: Floats, p: Parameters) -> Floats:
    """In levels: a small part of the metric's largest level or, with no target, of a share's whole.

    No symptom is too small to matter.
    """
    series, largest = [window.series[row] for row in rows.tolist()], dict[str, float]()
    for one, own in zip(series, level.tolist(), strict=True):
        largest[one.metric] = max(own * (one.kind not in kinds.EVENTS), largest.get(one.metric, 0))
    wholes, felt = (
        kinds.WHOLE if window.target is None else {},
        (*kinds.playing("symptom", "outage"), *kinds.EVENTS),
    )
    whole = np.array(
        [0 if kinds.role(one) in felt else wholes.get(one.unit, largest[one.metric]) for one in series]
    )
    return np.asarray(
        np.minimum(p.trivial * whole / np.where(level > 0, level, 1), 1 / NEGLIGIBLE), np.float32
    )


def _is_among(window: Window, row: int, names: Collection[str]) -> bool:
    return bool(names) and any(one.name in names for one in (window.series[row], *window.members(row)))


def _with_replicas_alike(window: Window, values: Floats, rows: Indices) -> Floats:
    """The worst replica is the one farthest from its own level, so that a busy one hides no other."""
    early = slice(0, max(1, int(values.shape[1] * QUARTILES[0])))
    for position, row in enumerate(rows.tolist()):
        is_share = window.series[row].kind == kinds.ERRORS or row in window.limits
        if row in window.worst and window.series[row].harmful > 0 and not is_share:
            each = window.replicas[row][1]
            levels = each[:, early].sum(axis=1)  # NaN for one that came later
            if (known := levels > 0).any():
                factors = np.where(known, levels[known].mean() / np.where(known, levels, 1), 1)
                values[position] = (
                    np.fmax.reduce(each * factors[:, None]) + 0 * values[position]
                )  # keeps holes
    return values
