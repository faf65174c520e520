"""Make a frame fit to learn from: no gaps, trends, level shifts, units or copies."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.outliers import winsorised
from rca_agent.window.compaction import compacted
from rca_agent.window.lazy import LazyGrid, chunks
from rca_agent.window.scaling import scaled_grid

MIN_ROWS = 16
_ROWS_PER_BEND, _MOST_BENDS = 120, 48  # of the trend line
_SHIFT_ROWS, _SHIFT_SIGMAS, _MOST_SHIFTS = 8, 6.0, 8
_GLITCH_ROWS = 4  # a series that varies in no more says nothing about its neighbours
_SPIKE, _SPIKE_ROUNDS = 4, 3  # times the size that one row in a hundred reaches
_ROUNDING = {4: 3e-7, 8: 1e-12}  # relative to a series' size, by the bytes of a sample
_COPY = 1 - 1e-5  # squared correlation from which two series count as one
_WITNESSES = 256  # series that show where levels shift
_BLOCK = 256  # series; a copy is looked for among at least this many on either side


@dataclass(frozen=True)
class Prepared:
    names: list[str]
    series: NDArray[np.float32]  # (series, time): mean 0 and deviation 1 over the present rows, else 0
    present: Mask  # rows with enough samples to learn from
    spread: Floats  # one deviation of each series, in its own unit
    set_aside: dict[str, str]
    duplicates: dict[str, str]


def prepare(grid: LazyGrid, logarithms: bool = False) -> Prepared:
    """From a regular grid, which is read in chunks. Of several copies, the first stays.

    The same shapes of trend are taken out of every series, which keeps the linear relations between them.
    """
    names, raw, rounding = grid.names, scaled_grid(grid, logarithms), _ROUNDING[grid.dtype.itemsize]
    counts = sum(
        (np.isfinite(grid[chunk]).sum(axis=0) for chunk in chunks(len(names))), np.zeros(len(grid.times))
    )
    present = counts >= max(1, counts.max(initial=0) / 2)
    rows = np.flatnonzero(present)
    series, spread = np.zeros(grid.shape, np.float32), np.zeros(len(names))
    if len(rows) < MIN_ROWS:
        reason = f"needs at least {MIN_ROWS} rows, not {len(rows)}"
        return Prepared([], series[:0], present, spread[:0], dict.fromkeys(names, reason), {})

    witnesses = raw[np.arange(0, len(names), len(names) // _WITNESSES + 1)]
    trends = _trend_basis(_filled(witnesses, rows)[0], rounding)
    set_aside, filled = {}, 0
    for chunk in chunks(len(names)):
        values, sizes, sparse = _filled(raw[chunk], rows)
        departures = (np.abs(values - np.median(values[:, :9], axis=1, keepdims=True)) > rounding).sum(axis=1)
        values[departures <= _GLITCH_ROWS] = 0
        values = _detrended(values, trends)
        deviations = np.sqrt(np.einsum("ij,ij->i", values, values) / len(rows))
        for i in np.flatnonzero(deviations <= rounding):
            kind = "is nothing but a trend or a level shift"
            if departures[i] <= _GLITCH_ROWS:
                kind = "varies in too few rows" if departures[i] else "is constant"
            set_aside[names[chunk[i]]] = "has too few samples" if sparse[i] else kind
        spread[chunk] = deviations * sizes * (deviations > rounding)
        varying = np.flatnonzero(spread[chunk])
        series[filled : filled + len(varying), rows] = values[varying] / deviations[varying, None]
        filled += len(varying)

    usable = np.flatnonzero(spread)
    originals = _originals(series[:filled], raw.take(usable))
    duplicates = {names[usable[copy]]: names[usable[first]] for copy, first in sorted(originals.items())}
    kept = [i for i in range(filled) if i not in originals]
    series.resize(compacted(series, kept).shape, refcheck=False)  # gives the memory of the rest back
    return Prepared(
        [names[i] for i in usable[kept]], series, present, spread[usable[kept]], set_aside, duplicates
    )


def _filled(raw: Floats, rows: Indices) -> tuple[Floats, Floats, Mask]:
    """The series at `rows`, gaps bridged and divided by their sizes; those sizes; which are too sparse."""
    values = np.ascontiguousarray(raw[:, rows], np.float64)
    seen = np.isfinite(values)
    sparse = seen.sum(axis=1) < max(MIN_ROWS, len(rows) / 3)
    values[sparse] = 0
    for i in np.flatnonzero(~seen.all(axis=1) & ~sparse):
        values[i, ~seen[i]] = np.interp(rows[~seen[i]], rows[seen[i]], values[i, seen[i]])
    sizes = np.maximum(np.abs(values).max(axis=1), np.finfo(float).tiny)
    return values / sizes[:, None], sizes, sparse


def _trend_basis(witnesses: Floats, rounding: float) -> Floats:
    """Orthonormal columns that span a broken line and the level shifts that `witnesses` show."""
    count = witnesses.shape[1]
    time = np.arange(count)[:, None]
    knots = np.linspace(0, count - 1, 2 + min(count // _ROWS_PER_BEND, _MOST_BENDS))
    tents = np.maximum(0, 1 - np.abs(time - knots) / knots[1])
    # A rate's window smears a shift over the rows around it.
    shifts = np.unique(_level_shifts(witnesses, rounding)[:, None] + np.arange(-2, 3))
    return np.linalg.qr(np.hstack([tents, time >= shifts]))[0]


def _detrended(values: Floats, trends: Floats) -> Floats:
    """Wild spikes are cut down: they would bend the trend, and drown everything else in the series."""
    rest = values - values @ trends @ trends.T
    rank = -1 - max(_GLITCH_ROWS, rest.shape[1] // 100)
    wild = np.arange(len(rest))
    for _ in range(_SPIKE_ROUNDS):
        sizes = np.sort(np.abs(rest[wild]), axis=1)
        limits = _SPIKE * sizes[:, [rank]]
        beyond = sizes[:, -1] > limits[:, 0]
        wild, limits = wild[beyond], limits[beyond]
        cut = rest[wild].clip(-limits, limits)
        rest[wild] = cut - cut @ trends @ trends.T
    return rest


def _level_shifts(witnesses: Floats, rounding: float) -> Indices:
    """Rows at which series jump and stay, as in an incident or a rollout. All that do would look linked."""
    span = _SHIFT_ROWS
    if witnesses.shape[1] < 8 * span:
        return np.zeros(0, np.intp)
    clipped = winsorised(witnesses, (span + 1) / 2 / witnesses.shape[1])  # a spike is no shift
    sums = np.cumsum(clipped - clipped[:, :1], axis=1)
    jumps = sums[:, 2 * span :] - 2 * sums[:, span:-span] + sums[:, : -2 * span]
    usual = np.sort(jumps, axis=1).T[(np.array([0.16, 0.5, 0.84]) * jumps.shape[1]).astype(int), :, None]
    sigma = (usual[2] - usual[0]) / 2
    sigmas = np.abs(jumps - usual[1]) / np.where(sigma > rounding, sigma, np.inf)
    evidence = np.log(np.maximum(sigmas / _SHIFT_SIGMAS, 1)).sum(axis=0)
    shifts: list[int] = []
    while evidence.any() and len(shifts) < min(_MOST_SHIFTS, len(evidence) // (8 * span)):
        peak = int(evidence.argmax())
        shifts.append(peak + span + 1)
        evidence[max(0, peak - span) : peak + span + 1] = 0
    return np.array(shifts, np.intp)


def _originals(series: NDArray[np.float32], raw: LazyGrid) -> dict[int, int]:
    """For each series that is an earlier one in other units, that one."""
    # Copies have the same size along any direction, so sorting by it brings them into one block.
    direction = np.random.default_rng(0).standard_normal(series.shape[1], np.float32)
    ranked = np.argsort(np.abs(series @ direction), kind="stable")
    originals: dict[int, int] = {}
    for start in range(0, max(1, len(ranked) - _BLOCK), _BLOCK):
        block = np.sort(ranked[start : start + 2 * _BLOCK])
        members = series[block]
        products = members @ members.T
        likeness = np.tril(np.abs(products), -1) / np.diagonal(products)
        alike = np.flatnonzero(likeness.max(axis=1, initial=0) > 0.8)  # their gaps may differ
        found = ((int(block[i]), int(block[likeness[i].argmax()])) for i in alike)
        pairs = [(copy, original) for copy, original in found if original < originals.get(copy, copy)]
        copies, earlier = (raw[ends] for ends in np.array(pairs, np.intp).reshape(-1, 2).T)
        originals.update(compress(pairs, map(_change_alike, copies, earlier)))
    for copy in sorted(originals):
        originals[copy] = originals.get(originals[copy], originals[copy])
    return originals


def _change_alike(one: Floats, other: Floats) -> bool:
    both = np.isfinite(one) & np.isfinite(other)
    if both.sum() < MIN_ROWS:
        return False
    changes = np.diff([one[both] / 1024, other[both] / 1024])  # scaled so as not to overflow
    changes = changes.astype(np.float64)
    changes -= changes.mean(axis=1, keepdims=True)
    changes /= np.maximum(np.abs(changes).max(axis=1, keepdims=True), np.finfo(float).tiny)
    products = changes @ changes.T
    return bool(products[0, 1] ** 2 > _COPY * products[0, 0] * products[1, 1])
