"""Simple rankers to compare with. They cannot detect an onset, so they are given the true one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from connectors.protocol import Batch
from rca_agent.window.series import Series, describe

_SIGMAS = 3
_MIN_SPREAD = 0.002  # as a share of a series' magnitude, so that a constant one has a finite score
_CHURN_WEIGHT = 0.01  # series come and go with every rollout and job
# A series has vanished if it has all of its last 10 samples before the onset, and none of the newest 2.
_SEEN_ROWS, _GONE_ROWS = 10, 2
_EXTERNAL = ("latency", "errors", "success", "traffic", "alive")  # what a caller can see of an entity


def n_sigma(batch: Batch, onset: float | None) -> list[str]:
    """Rank the entities that deviate by more than three standard deviations, by their largest deviation."""
    highest: dict[str, float] = defaultdict(float)
    for series, deviation in _series_deviations(batch, onset):
        highest[series.entity] = max(highest[series.entity], deviation)
    return _ranked(highest, above=_SIGMAS)


def prism(batch: Batch, onset: float | None) -> list[str]:
    """Rank entities by the additive score of Pham, "Graph-Free Root Cause Analysis" (arXiv 2601.21359).

    A cause deviates both inside and at its interface, and a victim only at its interface. The paper's `s -
    log(1 + s)` rises with the sum `s` of the two, so the sum gives the same order.
    """
    highest: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])  # internal and external
    for series, deviation in _series_deviations(batch, onset):
        sides, side = highest[series.entity], series.kind in _EXTERNAL
        sides[side] = max(sides[side], deviation)
    return _ranked({entity: sum(sides) for entity, sides in highest.items()}, above=0)


BASELINES: dict[str, Callable[[Batch, float | None], list[str]]] = {"n-sigma": n_sigma, "prism": prism}


def _ranked(scores: Mapping[str, float], above: float) -> list[str]:
    return sorted((entity for entity in scores if scores[entity] > above), key=lambda entity: -scores[entity])


def _series_deviations(batch: Batch, onset: float | None) -> Iterator[tuple[Series, float]]:
    """Yield each series with its deviation. Without an onset, the last tenth of the rows is scored."""
    frame = batch.frame
    split = len(frame) * 9 // 10 if onset is None else int(np.sum(frame.index < onset))
    values = frame.to_numpy(float, copy=True)
    values[np.isinf(values)] = np.nan
    if not np.isnan(values[:split]).all() and not np.isnan(values[split:]).all():
        series = describe(frame.columns, batch.context.series)
        errors = np.array([one.kind == "errors" for one in series])
        yield from zip(series, _deviations(values[:split], values[split:], errors).tolist(), strict=True)


def _deviations(
    before: NDArray[np.float64], after: NDArray[np.float64], errors: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return each series' mean absolute z-score in `after`, against its baseline in `before`.

    Both have shape (rows, series). `errors` marks the series that count errors.
    """
    # Rows without any sample say nothing about one series.
    before, after = (rows[~np.isnan(rows).all(axis=1)] for rows in (before, after))
    appeared = np.isnan(before).all(axis=0)
    vanished = ~np.isnan(before[-_SEEN_ROWS:]).any(axis=0) & np.isnan(after[-_GONE_ROWS:]).all(axis=0)
    if len(after) >= _GONE_ROWS:
        after[np.isnan(after) & vanished] = 0
    before[:, appeared] = 0
    mean = np.nanmean(before, axis=0)
    distance = np.nan_to_num(abs(after - mean)).mean(axis=0)
    size = np.fmax(abs(mean), np.fmax.reduce(abs(after)))
    spread = np.maximum(np.nanstd(before, axis=0), _MIN_SPREAD * size)
    # A count of errors often has no sample until the first error.
    weight = np.where(vanished | (appeared & ~errors), _CHURN_WEIGHT, 1)
    return np.asarray(weight * distance / np.where(spread > 0, spread, np.inf))
