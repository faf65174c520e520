"""Measure how far each series that may matter deviates from its baseline, in each candidate span."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.anomaly import Span, fit_anomaly
from rca_agent.ranking.evidence.anomaly_score import Deviation, NoiseFloors, deviation
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.evidence.screening import screen
from rca_agent.ranking.evidence.spans import change_point, distinct, excursions, grid
from rca_agent.ranking.evidence.statistics import means, quantiles, rows_per_sample
from rca_agent.ranking.evidence.strain import Strained, strain
from rca_agent.ranking.parameters import (
    DIGITS,
    LEVEL_POINTS,
    MAX_EPISODES,
    MAX_FITTED_SPANS,
    NEGLIGIBLE,
    PACE_SERIES,
    QUARTILES,
    Parameters,
)
from rca_agent.window.limits import used
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Deviations:
    """The deviations of the measured series.

    Arrays are (spans, rows) unless noted, with the latest onset first. Sizes are in units of `level`.
    """

    rows: Indices  # of the window
    spans: list[Span]
    oversampling: float  # rows per fresh sample
    level: Floats  # (rows,)
    floor: Floats  # (rows,): the noise floor, as a share of the level
    is_unexpected: Mask  # (rows,): False for a series that moves like this every day
    values: Floats  # (rows, times)
    score: Floats  # the anomaly score; 0 for a deviation that is harmless or recurs daily
    two_sided_score: Floats  # the anomaly score, whatever the direction
    sign: Floats
    size: Floats
    reference: Floats
    spread: Floats
    left: Floats
    novelty: Floats
    exhausted: Floats  # how near it came to its limit, from 0 to 1

    def position(self, row: int) -> int:
        """Return the position of a window's row among the measured ones."""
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
    recurring: Collection[str] = (),
    onsets: Sequence[int] = (),
) -> Deviations:
    """Screen the window, choose the candidate spans, and score each series in each span.

    The `wanted` rows are always measured, and a span starts at each of the rows `onsets`. The series named
    in `recurring` score 0 unless they are wanted, since they move like this every day.
    """
    total, count = len(window.times), len(window.series)
    spans, oversampling = grid(total, p), rows_per_sample(history[:: 1 + count // PACE_SERIES])
    floor = np.empty(count, np.float32)
    for own in window.by_metric.values():
        floor[own] = kinds.noise_floor(window.series[own[0]], p)
    floor[wanted] = [kinds.noise_floor(window.series[row], p, asked=True) for row in wanted]
    harmful = np.fromiter(map(attrgetter("harmful"), window.series), np.float32, count)
    strained = Strained(window, history.excluded, p)
    rows = screen(strained, spans, floor, harmful, wanted, p)
    values = np.where(history.excluded, np.nan, strained[rows])
    scaled, level = _scaled(_with_replicas_alike(window, values, rows))
    floors = NoiseFloors(floor[rows], _trivial(window, rows, level, p) * ~np.isin(rows, wanted))
    is_unexpected = np.array(
        [row in wanted or not _is_among(window, row, recurring) for row in rows.tolist()]
    )

    def measured(spans: list[Span]) -> dict[Span, Deviation]:
        # A scheduled job is no anomaly in itself, though it may be what sets off an alert.
        return {
            span: deviation(scaled, span, round(oversampling), floors, window.target is None, p)
            for span in spans
        }

    def stacked(found: dict[Span, Deviation]) -> Deviations:
        spans = sorted(found, reverse=True)
        score, sign, *others = np.array([found[span] for span in spans], np.float32).transpose(1, 0, 2)
        harmful_score = score * (sign * harmful[rows] >= 0) * is_unexpected
        others.append(_exhausted(window, rows, spans, p))
        return Deviations(
            rows,
            spans,
            oversampling,
            level,
            floors.relative,
            is_unexpected,
            scaled,
            harmful_score,
            score,
            sign,
            *others,
        )

    found = measured(spans)
    fitted = distinct(_fitted_spans(window, stacked(found), wanted, p), spans, p)[:MAX_FITTED_SPANS]
    # The equations need the target's onset to the row.
    changed = [Span(change_point(scaled[np.searchsorted(rows, row)]), total) for row in wanted[:1]]
    known = distinct((Span(onset, total) for onset in onsets), spans + fitted + changed, p)[:MAX_FITTED_SPANS]
    return stacked(found | measured([*{*fitted, *known, *distinct(changed, [], p)} - found.keys()]))


def _fitted_spans(window: Window, deviations: Deviations, wanted: list[int], p: Parameters) -> Iterator[Span]:
    """Yield the spans that fit the wanted series, the loudest series at each onset, and past episodes."""
    asked = [deviations.position(row) for row in wanted]
    score = deviations.score.round(DIGITS)
    score[:, asked] = deviations.two_sided_score[:, asked].round(DIGITS)
    loudest = sorted(set(score.argmax(axis=1).tolist()), key=lambda one: -score[:, one].max())
    near = {
        (position, deviations.spans[span], deviations.sign[span, position]): None
        for position in (*asked, *loudest)
        for span in (score[:, position].argmax(), *np.flatnonzero(score[:, position] > p.noise)[-1:])
        if score[span, position] > p.noise
    }
    symptom_kinds = kinds.with_part("symptom", "outage")
    watched = asked or [
        i for i, row in enumerate(deviations.rows) if kinds.role(window.series[row]) in symptom_kinds
    ]
    harmful = np.array([0 if asked else window.series[row].harmful for row in deviations.rows[watched]])
    strayed = excursions(
        deviations.values[watched], deviations.floor[watched], harmful, deviations.oversampling, p
    )
    over = [(watched[i], span, sign) for i, span, sign in islice(strayed, MAX_EPISODES)]
    for position, span, sign in [*over, *near] if asked else [*near, *over]:
        values = deviations.values[position]
        if anomaly := fit_anomaly(values, values, span, sign, 0, deviations.oversampling, p):
            yield anomaly.span


def _exhausted(window: Window, rows: Indices, spans: list[Span], p: Parameters) -> Floats:
    """Return (spans, rows): how near each series came to its limit. It is 1 within `headroom` of it."""
    exhausted = np.zeros((len(spans), len(rows)), np.float32)
    if limited := [(at, row) for at, row in enumerate(rows.tolist()) if row in window.limits]:
        shares = np.nan_to_num([used(window.values[row], window.limits[row]) for _, row in limited])
        nearest = np.array([shares[:, span.start : span.end].max(axis=1) for span in spans])
        exhausted[:, [at for at, _ in limited]] = np.minimum(2 * p.headroom * strain(nearest, p), 1)
    return exhausted


def _scaled(values: Floats) -> tuple[Floats, Floats]:
    """Divide each series by its upper quartile, which no glitch moves. Return the series and those levels."""
    (typical,) = quantiles(np.abs(values[:, :: 1 + values.shape[1] // LEVEL_POINTS]), QUARTILES[-1])
    level = np.nan_to_num(np.where(typical > 0, typical, means(np.abs(values))))
    with np.errstate(over="ignore"):
        scaled = np.clip(values / np.where(level > 0, level, 1)[:, None], -1 / NEGLIGIBLE, 1 / NEGLIGIBLE)
    # Scoring reads short stretches of all series, so each time's values lie side by side.
    return scaled.astype(np.float32, "F"), level


def _trivial(window: Window, rows: Indices, level: Floats, p: Parameters) -> Floats:
    """Return each row's absolute noise floor, in units of its level.

    It is a small part of the metric's largest level or, with no target, of a share's whole. Symptoms have
    none, since no symptom is too small to matter.
    """
    series, largest = [window.series[row] for row in rows.tolist()], dict[str, float]()
    for one, own in zip(series, level.tolist(), strict=True):
        largest[one.metric] = max(own * (one.kind not in kinds.EVENTS), largest.get(one.metric, 0))
    wholes, symptom_kinds = (
        kinds.WHOLE if window.target is None else {},
        (*kinds.with_part("symptom", "outage"), *kinds.EVENTS),
    )
    whole = np.array(
        [
            0 if kinds.role(one) in symptom_kinds else wholes.get(one.unit, largest[one.metric])
            for one in series
        ]
    )
    return np.asarray(
        np.minimum(p.trivial * whole / np.where(level > 0, level, 1), 1 / NEGLIGIBLE), np.float32
    )


def _is_among(window: Window, row: int, names: Collection[str]) -> bool:
    return bool(names) and any(one.name in names for one in (window.series[row], *window.members(row)))


def _with_replicas_alike(window: Window, values: Floats, rows: Indices) -> Floats:
    """Rebuild the worst-replica rows with each replica scaled by its own level, so a busy one hides no
    other.
    """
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
