"""Splits many series into overlapping parts that are small enough to fit."""

from collections.abc import Mapping

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.discovery.neighbourhoods import Part, grow_parts
from rca_agent.discovery.screening import most_correlated, prewhitened, select_neighbours, unit_length
from rca_agent.executor import Executor
from rca_agent.learning.fleet import Fleet

_WIDEST_PART = 32  # wider parts take longer and are no more accurate
_CORRELATED, _RELATIVES = 24, 16  # candidates per series
_NEIGHBOURS = 10  # the most candidates that are kept
_EVERY_LAG_UP_TO = 4096  # series; more are compared once, with their rows added up in groups
_REACH = 32_768  # series that each is compared with, so that the cost grows linearly beyond
_BLOCK = 4096  # series screened in one task
_SUMMED = 512  # series at once, so that only the result takes much memory


def partition(
    series: Floats,
    wanted: Indices,
    fleet: Fleet,
    required: Mapping[int, set[int]],
    width: int,
    lags: int,
    executor: Executor,
) -> list[Part]:
    """Split `series` (series, times) so that each `wanted` one is in the core of one part.

    A part also holds the neighbours of its core. It has at most `width` series, unless the `required` causes
    of one series need more.
    """
    if len(series) <= width:
        return [Part(np.arange(len(series)), frozenset(wanted.tolist()))]
    width = min(width, _WIDEST_PART)
    candidates = np.hstack(
        [_screen(series, wanted, fleet, lags, executor), fleet.relatives(wanted, _RELATIVES)]
    )
    candidates[fleet.unrelated(wanted[:, None], candidates)] = -1
    penalty = np.log(series.shape[1] * len(series))
    found = select_neighbours(series, wanted, candidates, lags, min(_NEIGHBOURS, width - 1), penalty)
    del candidates
    neighbours = {
        target: ({target, *row} - {-1}) | required.get(target, set())
        for target, row in zip(wanted.tolist(), found.tolist(), strict=True)
    }
    return list(grow_parts(neighbours, width))


def _screen(series: Floats, wanted: Indices, fleet: Fleet, lags: int, executor: Executor) -> Indices:
    """Return the series that correlate most with each wanted one, shape (wanted, candidates), padded by -1.

    The internal resources of a service need no search of their own, and only machines search among them.
    """
    order, result = fleet.locality_order(), np.full((len(series), _CORRELATED), -1)
    is_wanted, exposed = np.isin(np.arange(len(series)), wanted), ~fleet.internal
    for searching, pool in ((exposed & ~fleet.machine, order[exposed[order]]), (fleet.machine, order)):
        if len(places := np.flatnonzero((searching & is_wanted)[pool])):
            result[pool[places]] = pool[_search(series, pool, places, lags, executor)]
    return result[wanted]


def _search(series: Floats, pool: Indices, places: Indices, lags: int, executor: Executor) -> Indices:
    """Return the places in `pool` of the series that correlate most with those at `places`."""
    if len(series) <= _EVERY_LAG_UP_TO:
        compared = prewhitened(series, pool)
    else:
        compared, lags = _coarse(series, pool, lags), 0
    blocks = [one for one in np.split(places, places.searchsorted(range(0, len(pool), _BLOCK))) if len(one)]
    starts = [max(0, min(int(block.mean()) - _REACH // 2, len(pool) - _REACH)) for block in blocks]
    tasks = (
        (compared[block], compared[start : start + _REACH], lags)
        for block, start in zip(blocks, starts, strict=True)
    )
    return np.vstack(
        [found + start for start, found in zip(starts, executor.map(_compare, tasks), strict=True)]
    )


def _coarse(series: Floats, order: Indices, lags: int) -> Floats:
    """Sum overlapping groups of rows, so that a lagged effect shows as a plain correlation.

    The result has a unit vector for each series in `order`.
    """
    length = series.shape[1] - 1 - lags
    step = 2 if lags else 1
    coarse = np.empty((len(order), len(range(0, length, step))), series.dtype)
    for start in range(0, len(order), _SUMMED):
        block = prewhitened(series, order[start : start + _SUMMED])
        sums = np.add.reduce([block[:, lag : lag + length : step] for lag in range(lags + 1)])
        coarse[start : start + _SUMMED] = unit_length(sums)
    return coarse


def _compare(task: tuple[Floats, Floats, int]) -> Indices:
    return most_correlated(*task, _CORRELATED)
