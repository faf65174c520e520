"""Split many series into parts that the rows can support, each with the neighbours of its members."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.discovery.neighbourhoods import Part, grow_parts
from rca_agent.discovery.screening import explainers, innovations, most_correlated, unit_length
from rca_agent.executor import Executor
from rca_agent.learning.knowledge import Knowledge

_WIDEST_PART = 32  # wider parts take longer and are no more accurate
_CORRELATED, _RELATIVES = 24, 16  # candidates per series
_NEIGHBOURS = 10  # kept of them, at most
_EVERY_LAG_UP_TO = 4096  # series; more are compared once, with their rows added up in groups
_REACH = 32_768  # series that each is compared with, so that the cost grows linearly beyond
_BLOCK = 4096  # series screened in one task
_SUMMED = 512  # series at once, so that only the result takes much memory


def partition(
    series: Floats, wanted: Indices, knowledge: Knowledge, width: int, lags: int, executor: Executor
) -> list[Part]:
    """Parts of at most `width` series, or as many as required edges need, whose cores cover `wanted`."""
    if len(series) <= width:
        return [Part(np.arange(len(series)), frozenset(wanted.tolist()))]
    width = min(width, _WIDEST_PART)
    vectors = innovations(series)
    candidates = np.hstack(
        [_screen(vectors, wanted, knowledge, lags, executor), knowledge.relatives(wanted, _RELATIVES)]
    )
    price = np.log(series.shape[1] * len(series))
    found = explainers(vectors, wanted, candidates, lags, min(_NEIGHBOURS, width - 1), price)
    neighbours = {
        target: ({target, *row} - {-1}) | knowledge.required.get(target, set())
        for target, row in zip(wanted.tolist(), found.tolist(), strict=True)
    }
    return list(grow_parts(neighbours, width))


def _screen(vectors: Floats, wanted: Indices, knowledge: Knowledge, lags: int, executor: Executor) -> Indices:
    """For each wanted series, the most correlated ones."""
    if len(vectors) <= _EVERY_LAG_UP_TO:
        return most_correlated(vectors[wanted], vectors, lags, _CORRELATED)
    order = knowledge.neighbourly_order()
    coarse = _coarse(vectors, order, lags)
    places = np.sort(np.argsort(order)[wanted])
    blocks = [
        block
        for block in np.split(places, np.searchsorted(places, range(0, len(order), _BLOCK)))
        if len(block)
    ]
    starts = [max(0, min(int(block.mean()) - _REACH // 2, len(order) - _REACH)) for block in blocks]
    tasks = (
        (coarse[block], coarse[start : start + _REACH]) for block, start in zip(blocks, starts, strict=True)
    )
    result = np.zeros((len(order), _CORRELATED), np.int64)
    for block, start, found in zip(blocks, starts, executor.map(_compare, tasks), strict=True):
        result[order[block]] = order[found + start]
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


def _compare(task: tuple[Floats, Floats]) -> Indices:
    return most_correlated(*task, 0, _CORRELATED)
