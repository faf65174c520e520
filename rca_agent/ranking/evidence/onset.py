"""Find when the incident began, and how abnormal each series has been since."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.shifts import CLEAR, MOST_SIGMAS, Scorer, Shifts, quantiles, row_surprise
from rca_agent.window.window import Floats, Window

MIN_BASELINE, MIN_INCIDENT = 10, 2
# Alerts follow their faults within minutes, so a step this many seconds old is half as likely to be the one.
STALE = 3600.0
OUT_OF_SCOPE = 0.5  # what a series outside the alert's scope counts in the search
_SCANNED = 300  # series that take part in the search
_GROWTH = 1.5  # of each length of incident that is tried over the one before
_NOISE_SAMPLES = 64  # enough for a rough measure of noise
_SIGNS = 3  # beyond the strongest few, more signs add nothing
_CROWD = 20  # but among more abnormal entities than this, the strongest few are a matter of luck
_PER_CROWD = 2.0  # so their number counts too, on a logarithmic scale


@dataclass(frozen=True)
class Anomalies:
    split: int  # first row of the incident
    surprise: Floats  # per series
    strength: Floats  # the same, weighted by the kind of series
    settled: Floats  # the same, as far as the history can vouch for it
    shifts: Shifts  # per series, at its own split
    splits: NDArray[np.intp]
    scorer: Scorer
    freshness: float

    @cached_property
    def quiet(self) -> Floats:
        """Each fresh sample before the incident, but for the last, which the fault may have touched."""
        hold = round(self.scorer.hold)
        return self.scorer.values[:, (self.split - 1) % hold : max(self.split - hold, 0) : hold]

    @cached_property
    def quiet_samples(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.quiet).all(axis=0)))

    def began(self, row: int) -> int:
        """The row at which one series left its usual range: where a step fits it best."""
        shifts, one, split = self.shifts, [row], self.splits[row]
        values = self.scorer.values[one]
        total = values.shape[1]
        (rows,) = row_surprise(values, shifts.reference[one], shifts.scale[one], shifts.sign[one])
        level = np.nansum(rows[split:]) / (total - split)
        earliest = max(1, split - 2 * (total - split))
        gain = np.cumsum(np.nan_to_num(rows[earliest:] - level / 2)[::-1])
        return total - 1 - int(np.argmax(gain))


def find_anomalies(window: Window, values: Floats, scope: set[str]) -> Anomalies:
    """Try incidents of many lengths, and keep the one with the strongest sustained evidence."""
    scorer = Scorer.of(window, values)
    weights = np.array([kinds.weight(kinds.role(one)) for one in window.series])
    if window.target is not None:
        weights[window.target] = 1.0
    votes = weights * [1.0 if not scope or one.entity in scope else OUT_OF_SCOPE for one in window.series]
    splits = _candidate_splits(len(window.times))
    scanned = _most_moved(scorer, splits, votes, window.target)
    few, tally = scorer.only(scanned), _Tally(window, scanned)
    shifts_at = cache(few.shifts)

    def support(split: int) -> float:
        return tally.support(shifts_at(split).settled * votes[scanned]) * _freshness(window, split)

    split = max(_refined(splits, max(splits, key=support), len(window.times)), key=support)

    # A series that moved before the rest keeps its own split.
    shifts, own_split = scorer.shifts(split), np.full(len(weights), split)
    surprise = shifts.surprise.copy()
    for earlier in (other for other in splits if other < split):
        found = _still_counts(few, shifts_at(earlier), earlier, split)
        better = found > surprise[scanned]
        rows = scanned[better]
        surprise[rows], own_split[rows] = found[better], earlier
        for name, column in vars(shifts).items():
            column[rows] = getattr(shifts_at(earlier), name)[better]
    settled = np.minimum(surprise, shifts.settled) * weights
    return Anomalies(
        split, surprise, surprise * weights, settled, shifts, own_split, scorer, _freshness(window, split)
    )


def _freshness(window: Window, split: int) -> float:
    return 1 / (1 + (len(window.times) - split) * window.step / STALE)


def _refined(splits: list[int], best: int, total: int) -> list[int]:
    """The splits, and those a row or a fifth of the incident to either side of the best."""
    near = (best + side * rows for side in (-1, 1) for rows in (1, (total - best) // 5))
    return sorted({*splits, *(split for split in near if min(splits) <= split <= max(splits))})


def _candidate_splits(total: int) -> list[int]:
    lengths = [MIN_INCIDENT]
    while lengths[-1] < total - MIN_BASELINE:
        lengths.append(min(int(lengths[-1] * _GROWTH), total - MIN_BASELINE))
    return [total - length for length in lengths]


def _still_counts(scorer: Scorer, shifts: Shifts, earlier: int, split: int) -> Floats:
    """A leak that still grows counts in full; a step that the system has lived with counts less."""
    total = scorer.values.shape[1]
    length = max(total - split, (total - earlier) // 3)
    (now,) = quantiles(scorer.values[:, total - length :], 0.5)
    (before,) = quantiles(scorer.values[:, max(earlier, total - 2 * length) : total - length], 0.5)
    steady_pace = np.abs(now - shifts.reference) * length / (total - earlier)
    growing = (now - before) * shifts.sign > np.maximum(steady_pace / 2, shifts.scale)
    lasting = np.minimum(
        shifts.surprise, row_surprise(now[:, None], shifts.reference, shifts.scale, shifts.sign)[:, 0]
    )
    return np.asarray(lasting * np.where(growing, 1.0, np.sqrt((total - split) / (total - earlier))))


def _most_moved(scorer: Scorer, splits: list[int], weights: Floats, target: int | None) -> NDArray[np.intp]:
    """The series worth scanning, by a rough contrast of means that takes one pass."""
    values = scorer.values
    if len(values) <= _SCANNED:
        return np.arange(len(values))
    seen = ~np.isnan(values)
    total, count = np.cumsum(np.where(seen, values, 0), axis=1), np.cumsum(seen, axis=1, dtype=np.int32)
    last = np.array(splits) - 1
    first = np.maximum(2 * last - values.shape[1] - 3, 0)  # a little longer than the incident
    (noise,) = quantiles(
        np.abs(np.diff(values[:, :: max(1, values.shape[1] // _NOISE_SAMPLES)], axis=1)), 0.75
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        during = (total[:, -1:] - total[:, last]) / (count[:, -1:] - count[:, last])
        before = (total[:, last] - total[:, first]) / (count[:, last] - count[:, first])
        moved = np.where(
            scorer.harmful[:, None], (during - before) * scorer.harmful[:, None], abs(during - before)
        )
        sigmas = moved / (np.hypot(noise[:, None], scorer.floor[:, None] * before) + abs(moved) / MOST_SIGMAS)
    rough = np.arcsinh(np.nan_to_num(sigmas).max(axis=1)) * weights
    if target is not None:
        rough[target] = np.inf
    return np.sort(np.argsort(-rough.round(6), kind="stable")[:_SCANNED])


class _Tally:
    """Adds up evidence so that twenty series of one kind, or twenty victims, do not outvote the rest."""

    def __init__(self, window: Window, rows: NDArray[np.intp]) -> None:
        series = [window.series[row] for row in rows]
        self._entity = np.unique([one.entity for one in series], return_inverse=True)[1]
        self._kind = np.unique([kinds.role(one) for one in series], return_inverse=True)[1]
        self._target = np.flatnonzero(rows == window.target)

    def support(self, strength: Floats) -> float:
        table = np.zeros((self._entity.max() + 1, self._kind.max() + 1))
        np.maximum.at(table, (self._entity, self._kind), strength)
        crowd = _PER_CROWD * np.log(max(1.0, np.count_nonzero(table.max(axis=1) > CLEAR) / _CROWD))
        return float(halving_sum(halving_sum(table)) + crowd + strength[self._target].sum())


def halving_sum(values: Floats) -> Floats:
    """The strongest few along the last axis, each counting half as much as the one before."""
    strongest = -np.sort(-values, axis=-1)[..., :_SIGNS]
    return np.asarray(strongest @ 0.5 ** np.arange(strongest.shape[-1]))
