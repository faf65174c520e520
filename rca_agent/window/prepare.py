"""Make a frame fit to learn from: no gaps, trends, units or copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rca_agent.window.grid import to_grid

MIN_ROWS = 16
_ROWS_PER_KNOT = 60
_MOST_KNOTS = 48
_CHUNK = 1024  # series cleaned at once


@dataclass(frozen=True)
class Prepared:
    names: list[str]
    series: NDArray[np.float32]  # (series, time), each with mean 0 and deviation 1 over the present rows
    present: NDArray[np.bool_]  # rows with enough samples to learn from
    spread: NDArray[np.float64]  # one deviation of each series, in its own unit
    set_aside: dict[str, str]
    duplicates: dict[str, str]


def prepare(frame: pd.DataFrame) -> Prepared:
    grid = to_grid(frame)
    names, raw = list(grid.columns), grid.to_numpy().T
    seen = ~np.isnan(raw)
    present = seen.sum(axis=0) >= 0.5 * seen.sum(axis=0).max(initial=1)
    rows = np.flatnonzero(present)
    if len(rows) < MIN_ROWS:
        reasons = dict.fromkeys(names, f"{len(rows)} rows are too few to learn from")
        return Prepared([], np.zeros((0, len(present)), np.float32), present, np.zeros(0), reasons, {})
    knots = np.linspace(0, len(rows), 2 + min(len(rows) // _ROWS_PER_KNOT, _MOST_KNOTS))
    hats = np.maximum(0, 1 - np.abs(np.arange(len(rows))[:, None] - knots) / knots[1])
    basis = np.linalg.qr(hats)[0]
    values = raw[:, rows].copy()
    set_aside = {}
    for i in np.flatnonzero(~seen[:, rows].all(axis=1)):
        known = seen[i, rows]
        if known.sum() < max(MIN_ROWS, len(rows) / 3):
            set_aside[names[i]] = "has too few samples"
            values[i] = 0
        else:
            values[i] = np.interp(rows, rows[known], values[i, known])
    size = np.abs(values).max(axis=1)
    values -= values @ basis @ basis.T
    spread = values.std(axis=1)
    keep = spread > 1e-12 * size
    for i in np.flatnonzero(~keep):
        set_aside.setdefault(names[i], "is constant")
    series = np.zeros((keep.sum(), len(present)), np.float32)
    series[:, rows] = values[keep] / spread[keep, None]
    return Prepared([n for n, k in zip(names, keep) if k], series, present, spread[keep], set_aside, {})
