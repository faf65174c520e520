"""Find when the incident began, and how abnormal each series has been since."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rca_agent.ranking import kinds
from rca_agent.ranking.shifts import Scorer, Shifts, quantiles, row_surprise
from rca_agent.window.window import Floats, Window

MIN_BASELINE, MIN_INCIDENT = 10, 2
# Alerts follow their faults within minutes, so a step this many seconds old is half as likely to be the one.
STALE = 3600.0
_SCANNED = 300  # series that take part in the search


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
        values, shifts, one = self.scorer.values, self.shifts, [row]
        total = values.shape[1]
        first = max(1, 3 * int(self.splits[row]) - 2 * total)
        rows = row_surprise(values[one], shifts.reference[one], shifts.scale[one], shifts.sign[one])[
            0, first:
        ]
        level = np.nansum(rows[self.splits[row] - first :]) / (total - self.splits[row])
        gain = np.cumsum(np.nan_to_num(rows - level / 2)[::-1])
        return total - 1 - int(np.argmax(gain))


def find_anomalies(window: Window, values: Floats, scope: set[str]) -> Anomalies:
    """Try incidents of many lengths, and keep the one with the strongest sustained evidence."""
    total, scorer = len(window.times), Scorer.of(window, values)
    weights = np.array([kinds.weight(kinds.role(one)) for one in window.series])
    if window.target is not None:
        weights[window.target] = 1.0
    votes = weights * [1.0 if not scope or one.entity in scope else 0.5 for one in window.series]
    splits = _candidate_splits(total)
    scanned = _most_moved(scorer, splits, votes, window.target)
    few = scorer.only(scanned)
    tried = {split: few.shifts(split) for split in splits}
    signals = _Tally(window, scanned)

    def freshness(split: int) -> float:
        return 1 / (1 + (total - split) * window.step / STALE)

    def support(split: int) -> float:
        return signals.support(tried[split].settled * votes[scanned]) * freshness(split)

    split = max(splits, key=support)
    for near in {split - 1, split + 1, split - (total - split) // 5, split + (total - split) // 5} - set(
        tried
    ):
        if splits[-1] <= near <= splits[0]:
            tried[near] = few.shifts(near)
    split = max(sorted(tried), key=support)

    shifts, own_split = scorer.shifts(split), np.full(len(weights), split)
    strength = shifts.surprise.copy()
    for earlier in (other for other in splits if other < split):
        found = _still_counts(few, tried[earlier], earlier, split)
        better = found > strength[scanned]
        rows = scanned[better]
        strength[rows], own_split[rows] = found[better], earlier
        for name, column in vars(shifts).items():
            column[rows] = getattr(tried[earlier], name)[better]
    settled = np.minimum(strength, shifts.settled) * weights
    return Anomalies(
        split, strength, strength * weights, settled, shifts, own_split, scorer, freshness(split)
    )


def _candidate_splits(total: int) -> list[int]:
    lengths = [MIN_INCIDENT]
    while lengths[-1] < total - MIN_BASELINE:
        lengths.append(min(int(lengths[-1] * 1.5), total - MIN_BASELINE))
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
    first = np.maximum(2 * last - values.shape[1] - 3, 0)
    (noise,) = quantiles(np.abs(np.diff(values[:, :: max(1, values.shape[1] // 64)], axis=1)), 0.75)
    with np.errstate(invalid="ignore", divide="ignore"):
        during = (total[:, -1:] - total[:, last]) / (count[:, -1:] - count[:, last])
        before = (total[:, last] - total[:, first]) / (count[:, last] - count[:, first])
        moved = np.where(
            scorer.harmful[:, None], (during - before) * scorer.harmful[:, None], abs(during - before)
        )
        sigmas = moved / (np.hypot(noise[:, None], scorer.floor[:, None] * before) + abs(moved) / 1000)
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
        return float(_halving_sum(_halving_sum(table)) + strength[self._target].sum())


def _halving_sum(values: Floats) -> Floats:
    strongest = -np.sort(-values, axis=-1)[..., :3]
    return np.asarray(strongest @ 0.5 ** np.arange(strongest.shape[-1]))
