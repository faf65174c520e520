"""Split many series into parts that the rows can support, each with the neighbours of its members."""

from collections.abc import Mapping

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.discovery.neighbourhoods import Part, grow_parts
from rca_agent.discovery.screening import explainers, innovations, most_correlated, unit_length
from rca_agent.executor import Executor
from rca_agent.learning.fleet import Fleet

_WIDEST_PART = 32  # wider parts take longer and are no more accurate
_CORRELATED, _RELATIVES = 24, 16  # candidates per series
_NEIGHBOURS = 10  # kept of them, at most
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
    """Parts of at most `width` series, or as many as required edges need, whose cores cover `wanted`."""
    if len(series) <= width:
        return [Part(np.arange(len(series)), frozenset(wanted.tolist()))]
    width = min(width, _WIDEST_PART)
    vectors = innovations(series)
    candidates = np.hstack(
        [_screen(vectors, wanted, fleet, lags, executor), fleet.relatives(wanted, _RELATIVES)]
    )
    candidates[fleet.unrelated(wanted[:, None], candidates)] = -1
    price = np.log(series.shape[1] * len(series))
    found = explainers(vectors, wanted, candidates, lags, min(_NEIGHBOURS, width - 1), price)
    del vectors, candidates
    neighbours = {
        target: ({target, *row} - {-1}) | required.get(target, set())
        for target, row in zip(wanted.tolist(), found.tolist(), strict=True)
    }
    return list(grow_parts(neighbours, width))


def _screen(vectors: Floats, wanted: Indices, fleet: Fleet, lags: int, executor: Executor) -> Indices:
    """Return the series that correlate most with each wanted one, shape (wanted, candidates), padded by -1.

    The resources of a service need no search of their own, and only machines search among them.
    """
    order, result = fleet.locality_order(), np.full((len(vectors), _CORRELATED), -1)
    is_wanted, exposed = np.isin(np.arange(len(vectors)), wanted), ~fleet.internal
    for asking, pool in ((exposed & ~fleet.machine, order[exposed[order]]), (fleet.machine, order)):
        places = np.flatnonzero((asking & is_wanted)[pool])
        blocks = [
            one for one in np.split(places, places.searchsorted(range(0, len(pool), _BLOCK))) if len(one)
        ]
        starts = [max(0, min(int(block.mean()) - _REACH // 2, len(pool) - _REACH)) for block in blocks]
        if not blocks:
            continue
        ordered, compared_lags = (
            (vectors[pool], lags) if len(vectors) <= _EVERY_LAG_UP_TO else (_coarse(vectors, pool, lags), 0)
        )
        tasks = (
            (ordered[block], ordered[start : start + _REACH], compared_lags)
            for block, start in zip(blocks, starts, strict=True)
        )
        for block, start, found in zip(blocks, starts, executor.map(_compare, tasks), strict=True):
            result[pool[block]] = pool[found + start]
        del ordered
    return result[wanted]


def _coarse(vectors: Floats, order: Indices, lags: int) -> Floats:
    """Overlapping sums of rows, in which a lagged effect shows without a lag."""
    length = vectors.shape[1] - lags
    step = 2 if lags else 1
    coarse = np.empty((len(order), len(range(0, length, step))), vectors.dtype)
    for start in range(0, len(order), _SUMMED):
        block = vectors[order[start : start + _SUMMED]]
        sums = np.add.reduce([block[:, lag : lag + length : step] for lag in range(lags + 1)])
        coarse[start : start + _SUMMED] = unit_length(sums)
    return coarse


def _compare(task: tuple[Floats, Floats, int]) -> Indices:
    return most_correlated(*task, _CORRELATED)
