"""Results of range queries as arrays, parsed without building a Python object for each point."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import msgspec
import numpy as np

from connectors.arrays import Floats

_POINTS_AT_ONCE = 8192  # few enough to stay in the processor's cache
_NUMBERS = msgspec.json.Decoder(list[float | None])
_LABELS = msgspec.json.Decoder(dict[str, str])


@dataclass(frozen=True)
class Grid:
    """Evenly spaced times on multiples of the step, which servers and their caches leave unchanged."""

    first: int  # in steps since 1970
    size: int
    step: float

    @classmethod
    def within(cls, start: float, end: float, step: float) -> "Grid":
        first, last = int(np.ceil(start / step - 1e-6)), int(np.floor(end / step + 1e-6))
        return cls(first, max(0, last - first + 1), step)

    @property
    def start(self) -> float:
        return round(self.first * self.step, 3)

    @property
    def end(self) -> float:
        return round((self.first + self.size - 1) * self.step, 3)

    @property
    def span(self) -> int:
        """The whole seconds of a range selector that, evaluated at the last time, includes the first."""
        return int(np.ceil(self.size * self.step))

    def times(self) -> Floats:
        return np.round(np.arange(self.first, self.first + self.size, dtype=np.float64) * self.step, 3)

    def part(self, offset: int, size: int) -> "Grid":
        return Grid(self.first + offset, min(size, self.size - offset), self.step)


@dataclass(frozen=True)
class Matrix:
    """The result of a range query."""

    keys: list[bytes]  # each series' labels as JSON; they are parsed only if they are new
    values: Floats  # (series, times); NaN where there is no sample
    warnings: tuple[str, ...] = ()

    def only(self, wanted: list[bool]) -> "Matrix":
        return Matrix(list(compress(self.keys, wanted)), self.values[np.array(wanted, bool)], self.warnings)


class RawSeries(msgspec.Struct, gc=False):
    metric: msgspec.Raw
    values: msgspec.Raw = msgspec.Raw(b"[]")  # absent from a native histogram


def labels_of(key: bytes) -> dict[str, str]:
    return _LABELS.decode(key)


def numbers_in(points: bytes) -> Floats:
    """Parse `[[time,"value"],...]` into a flat array in which times and values alternate."""
    flat = points.translate(None, b'[]"')
    if b"I" in flat:  # JSON has no infinity, which is rare enough for a slower way
        return np.array(flat.split(b","), dtype=np.float64)
    if b"N" in flat:
        flat = flat.replace(b"NaN", b"null")
    return np.array(_NUMBERS.decode(b"[%b]" % flat), dtype=np.float64)


def to_matrix(result: Sequence[RawSeries], grid: Grid, warnings: tuple[str, ...]) -> Matrix:
    values = np.full((len(result), grid.size), np.nan)
    at_once = max(1, _POINTS_AT_ONCE // max(grid.size, 1))
    for first in range(0, len(result), at_once):
        some = slice(first, first + at_once)
        _place([bytes(series.values) for series in result[some]], values[some], grid)
    return Matrix([bytes(series.metric) for series in result], values, warnings)


def join(parts: Sequence[Matrix]) -> Matrix:
    """Join the results of consecutive periods."""
    if len(parts) == 1:
        return parts[0]
    keys = list(dict.fromkeys(key for part in parts for key in part.keys))
    rows = {key: row for row, key in enumerate(keys)}
    values = np.full((len(keys), sum(part.values.shape[1] for part in parts)), np.nan)
    column = 0
    for part in parts:
        width = part.values.shape[1]
        values[[rows[key] for key in part.keys], column : column + width] = part.values
        column += width
    return Matrix(keys, values, _warnings(parts))


def stack(parts: Sequence[Matrix]) -> Matrix:
    """Join the results of different series over the same period."""
    if len(parts) == 1:
        return parts[0]
    keys = [key for part in parts for key in part.keys]
    return Matrix(keys, np.vstack([part.values for part in parts]), _warnings(parts))


def _warnings(parts: Sequence[Matrix]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for part in parts for text in part.warnings))


def _place(texts: list[bytes], out: Floats, grid: Grid) -> None:
    """Parse each text `[[time,"value"],...]` into its row of `out`, which is (series, times).

    The server omits missing points, so each point is placed by its time.
    """
    counts = [text.count(b'"') // 2 for text in texts]
    numbers = numbers_in(b",".join(compress(texts, counts)))
    columns = np.rint(numbers[::2] / grid.step).astype(np.int64) - grid.first
    inside = (columns >= 0) & (columns < grid.size)
    out[np.repeat(np.arange(len(texts)), counts)[inside], columns[inside]] = numbers[1::2][inside]
