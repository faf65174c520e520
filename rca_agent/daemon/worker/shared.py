"""Arrays of samples in memory that the worker can map, so that it needs no copy of the window."""

import mmap
import os
import weakref
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rca_agent.window.compaction import compacted

SPARE_SERIES = 256  # room after the last series, where the worker puts an alert's own series and leads
_MIN_SAMPLES = 1 << 20  # a smaller array is copied about as quickly


class _Mapping(mmap.mmap):
    descriptor: int
    shape: tuple[int, int]


@dataclass(frozen=True)
class SharedPart:
    """The part of a shared array that a frame's first `series` columns are a view of."""

    descriptor: int  # of the file in memory
    series: int
    first_row: int
    total_rows: int


def shared_array(series: int, rows: int) -> NDArray[np.float32]:
    """An uninitialised array of shape (series, rows). Only a large one is shared, and only on Linux."""
    if series * rows < _MIN_SAMPLES or not hasattr(os, "memfd_create"):
        return np.empty((series, rows), np.float32)
    descriptor, size = os.memfd_create("rca-agent-window"), 4 * (series + SPARE_SERIES) * rows
    os.ftruncate(descriptor, size)
    mapping = _Mapping(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    mapping.descriptor, mapping.shape = descriptor, (series, rows)
    weakref.finalize(mapping, os.close, descriptor)
    return np.ndarray((series, rows), np.float32, mapping)


def compact(values: NDArray[np.float32], kept: list[int]) -> NDArray[np.float32]:
    """`values[kept]` for ascending positions, written over a result of `shared_array`."""
    if isinstance(values.base, _Mapping):
        values.base.shape = len(kept), values.shape[1]
    return compacted(values, kept)


def shared_part(frame: pd.DataFrame) -> SharedPart | None:
    """None unless the frame is a range of a shared array's rows, with at most SPARE_SERIES more columns."""
    if frame.empty:
        return None
    mapping: object = frame.iloc[:, 0].to_numpy()
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    if not isinstance(mapping, _Mapping):
        return None
    whole: NDArray[np.float32] = np.ndarray(mapping.shape, np.float32, mapping)
    if not 0 <= frame.shape[1] - len(whole) <= SPARE_SERIES:
        return None
    view = frame.iloc[:, : len(whole)].to_numpy().T
    first_row = (view.ctypes.data - whole.ctypes.data) // 4
    is_view = view.strides == whole.strides and 0 <= first_row <= whole.shape[1] - len(frame)
    return SharedPart(mapping.descriptor, len(whole), first_row, whole.shape[1]) if is_view else None


def map_part(part: SharedPart, series: int, rows: int) -> NDArray[np.float32]:
    """Maps the part as an array of shape (series, rows), and closes its descriptor.

    The mapping is copy-on-write, so the other process sees nothing that is written to it.
    """
    mapping = mmap.mmap(part.descriptor, 0, access=mmap.ACCESS_COPY)
    os.close(part.descriptor)
    return np.ndarray((series, part.total_rows), np.float32, mapping)[:, part.first_row :][:, :rows]
