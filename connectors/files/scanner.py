"""A compiled parser for large tables, whose cells are plain numbers or texts that repeat.

On 16 MB with ten columns of numbers, pandas and pyarrow each took over 40 ms of CPU, against 14 ms here,
which several threads share. The parser accepts only regular files, and leaves all other files to pandas.
"""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from connectors.arrays import Floats, Mask
from connectors.files import limits
from connectors.files.delimited import Layout, body, count_byte
from connectors.jit import compiled

Bytes = NDArray[np.uint8]

_MAX_THREADS = 4  # each part's texts are decoded apart, which more threads would not repay
_MAX_TEXTS = 1 << 17  # distinct texts in all columns of a part together
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all that a float holds exactly
_WHOLE_POWERS_OF_TEN = 10 ** np.arange(9, dtype=np.uint64)
_MAX_EXACT = np.uint64(2**53)  # a float holds every whole number up to this
_MAX_EXPONENT = 130
# For each exponent from the lowest to the highest, the power of ten as a float, and the rest that it lacks.
_SCALES = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1))
    ]
)
_LF, _CR, _QUOTE, _PLUS, _MINUS, _ZERO, _E, _N, _A = b'\n\r"+-0eNa'
_LOWER_CASE = 0x20  # the bit that makes an ASCII letter small
# The kernels allocate nothing, so `_nrt` turns off the costly counting of references to their arrays.
_compiled = partial(compiled, error_model="numpy", forceinline=True, _nrt=False)
_ONE = np.uint64(1)  # Positions are unsigned, which saves Numba's test for a negative index.
_WORD = np.uint64(8)  # bytes that are read as one integer


def scan(data: bytes, layout: Layout, text_columns: Collection[int], decimal: str) -> pd.DataFrame | None:
    """Parses the table's body into categorical columns at `text_columns` and numbers elsewhere.

    Returns None unless every line has one cell for each name, and every number is plain, empty or NaN.
    """
    if (scanned := scan_columns(data, layout, text_columns, decimal)) is None:
        return None
    texts, numbers = scanned
    columns: dict[int, Any] = dict(texts)
    others = (position for position in range(len(layout.header)) if position not in texts)
    for position, values in zip(others, numbers, strict=True):
        columns[position] = values
        # As in pandas, a column of whole numbers has integers, so that the label code=200 is not 200.0.
        example = "".join(layout.example[position : position + 1])
        if example.removeprefix("-").isdigit() and not np.isnan(largest := max(values.max(), -values.min())):
            if largest >= _MAX_EXACT:
                return None
            if ((converted := values.astype(np.int64)) == values).all():
                columns[position] = converted
    lines = pd.RangeIndex(layout.above + 1, layout.above + 1 + numbers.shape[1])
    return pd.DataFrame(dict(sorted(columns.items())), lines, copy=False)


def scan_columns(
    data: bytes, layout: Layout, text_columns: Collection[int], decimal: str
) -> tuple[dict[int, pd.Categorical], Floats] | None:
    """Like `scan`, but returns the texts by position, and all numbers with shape (columns, rows)."""
    if data.endswith(b"\r"):  # it is cut short inside a line end, or has bare CRs as line ends
        return None
    is_text = np.array([position in text_columns for position in range(len(layout.header))])
    parts = _split(data if data.endswith(b"\n") else data + b"\n", body(data, layout.above).tell())
    if min(map(len, parts)) < _WORD:
        return None
    with ThreadPoolExecutor(len(parts)) as pool:
        *firsts, lines = accumulate(pool.map(partial(count_byte, byte=_LF), parts), initial=0)
        limits.check_density(layout.above + lines, layout.width - 1, len(data))
        numbers = np.empty((len(is_text) - is_text.sum(), lines))
        codes = np.empty((is_text.sum(), lines), np.int32)

        def scan_part(text: Bytes, first: int) -> tuple[int, NDArray[np.uint32]]:
            spans, slots = np.zeros((_MAX_TEXTS, 4), np.uint32), np.zeros(2 * _MAX_TEXTS, np.uint32)
            marks = ord(layout.separator), ord(decimal)
            end, count = _scan(text, first, is_text, *marks, numbers, codes, spans, slots)
            return end, spans[:count]

        ends, spans = zip(*pool.map(scan_part, parts, firsts), strict=True)
    if not ends[-1] or list(ends[:-1]) != firsts[1:]:
        return None
    texts = {
        position: _categorical(parts, spans, np.split(codes[column, : ends[-1]], firsts[1:]), column)
        for column, position in enumerate(np.flatnonzero(is_text).tolist())
    }
    return texts, numbers[:, : ends[-1]]


def _split(data: bytes, start: int) -> list[Bytes]:
    """Cuts `data[start:]` at line ends into a part for each thread."""
    count = min(os.cpu_count() or 1, _MAX_THREADS)
    cuts = (data.find(b"\n", start + (len(data) - start) * n // count) + 1 for n in range(1, count))
    inner = {cut for cut in cuts if start < cut < len(data)}
    return np.split(np.frombuffer(data, np.uint8), [start, *sorted(inner)])[1:]


def _categorical(
    parts: Sequence[Bytes],
    spans: Sequence[NDArray[np.uint32]],
    codes: Sequence[NDArray[np.int32]],
    column: int,
) -> pd.Categorical:
    """Joins one text column from all parts, each of which has numbered its texts by itself."""
    categories: dict[str | None, int] = {None: -1}
    renumbered = []
    for part, found, numbered in zip(parts, spans, codes, strict=True):
        text, own = part.data, 1 + np.flatnonzero(found[1:, 2] == column)
        cells = [_unquoted(str(text[start:end], "utf-8")) for start, end in found[own, :2].tolist()]
        positions = [categories.setdefault(cell, len(categories) - 1) for cell in cells]
        table = np.empty(len(found), np.min_scalar_type(-len(categories)))  # as narrow as pandas keeps codes
        table[own] = positions
        renumbered.append(table.take(numbered))
    dtype = pd.CategoricalDtype(pd.Index(list(categories)[1:], dtype=object))
    return pd.Categorical.from_codes(np.concatenate(renumbered), dtype=dtype, validate=False)


def _unquoted(cell: str) -> str | None:
    text = cell[1:-1].replace('""', '"') if cell.startswith('"') else cell.lstrip(" ")
    return None if text in ("", "NaN") else text


@_compiled
def _scan(
    text: Bytes,
    first: int,
    is_text: Mask,
    separator: int,
    decimal: int,
    numbers: Floats,
    codes: NDArray[np.int32],
    spans: NDArray[np.uint32],
    slots: NDArray[np.uint32],
) -> tuple[Any, int]:
    """Fills `numbers` and `codes`, both of shape (columns, rows), from the row `first` on.

    `text` must have at least eight bytes, and end with a line feed.
    A code is a row of `spans`, which has for each distinct text its start, its end, its column, and the code
    that last followed it. Code 0 is unused. `slots` is the hash table of the codes.
    Returns the row after the last and the number of codes, or zeros for an irregular file.
    """
    at, size, row, count = uint64(0), uint64(len(text)), uint64(first), 1
    while at < size:
        if text[at] == _LF or text[at] == _CR:  # empty lines may only end the file
            while at < size and (text[at] == _LF or text[at] == _CR):
                at += _ONE
            return (np.int64(row), count) if at == size else (0, 0)
        number_column = text_column = uint64(0)
        for column in range(len(is_text)):
            if is_text[column]:
                # Times and labels come in runs or cycles, so the text that followed last time is tried first.
                is_first = row == uint64(first)
                previous = uint64(0) if is_first else uint64(codes[text_column, row - _ONE])
                code = uint64(spans[previous, 3])
                end = _end_of_match(text, at, uint64(spans[code, 0]), uint64(spans[code, 1]), separator)
                if not code or end == size:
                    end = _end_of_text(text, at, separator)
                    if end == size:
                        return 0, 0
                    slot = _slot(text, at, end, text_column, separator, spans, slots)
                    if not slots[slot]:
                        if count == len(spans):
                            return 0, 0
                        spans[count, 0], spans[count, 1], spans[count, 2] = at, end, text_column
                        slots[slot] = count
                        count += 1
                    code = uint64(slots[slot])
                    spans[previous, 3] = 0 if is_first else code
                codes[text_column, row], at = code, end
                text_column += _ONE
            else:
                # The most common forms, 12.345 and 12, are read here, which saves a fifth of the time.
                mantissa, end = _digits(text, at, uint64(0))
                point = end
                if text[end] == decimal and at < end:
                    point += _ONE
                    mantissa, end = _many_digits(text, point, mantissa)
                is_plain = at < end < at + uint64(19) and text[end] | _LOWER_CASE != _E
                if is_plain and mantissa <= _MAX_EXACT:
                    numbers[number_column, row], at = np.int64(mantissa) / _POWERS_OF_TEN[end - point], end
                else:
                    numbers[number_column, row], at = _number(text, at, decimal)
                number_column += _ONE
            if column < len(is_text) - 1:
                if text[at] != separator:
                    return 0, 0
                at += _ONE
        if text[at] == _CR:
            at += _ONE
        if text[at] != _LF:
            return 0, 0
        at += _ONE
        row += _ONE
    return np.int64(row), count


@_compiled
def _end_of_match(text: Bytes, at: Any, start: Any, stop: Any, separator: int) -> Any:
    """Returns where the cell at `at` ends if it equals `text[start:stop]`, and else the text's length."""
    end, size = at + (stop - start), uint64(len(text))
    if end >= size:
        return size
    difference = uint64(0)
    while start + _WORD <= stop:
        difference |= _word(text, at) ^ _word(text, start)
        at, start = at + _WORD, start + _WORD
    difference |= _first_bytes(_word(text, at) ^ _word(text, start), stop - start)
    is_whole = text[end] == separator or text[end] == _LF or text[end] == _CR
    return end if is_whole and not difference else size


@_compiled
def _end_of_text(text: Bytes, at: Any, separator: int) -> Any:
    """Returns where the cell at `at` ends, or the text's length if its quotation marks are irregular."""
    if text[at] != _QUOTE:
        while text[at] != separator and text[at] != _LF and text[at] != _CR:
            if text[at] == _QUOTE:
                return uint64(len(text))
            at += _ONE
        return at
    while text[at] == _QUOTE:  # a doubled mark closes one quotation and opens the next
        at += _ONE
        while text[at] != _QUOTE:
            if text[at] == _LF:
                return uint64(len(text))
            at += _ONE
        at += _ONE
    return at


@_compiled
def _slot(
    text: Bytes,
    at: Any,
    end: Any,
    column: Any,
    separator: int,
    spans: NDArray[np.uint32],
    slots: NDArray[np.uint32],
) -> Any:
    """Returns the slot of the hash table that holds `text[at:end]`, or the free one where it belongs."""
    digest = column
    for position in range(at, end):
        digest = (digest ^ uint64(text[position])) * uint64(0x9E3779B97F4A7C15)
    mask = uint64(len(slots) - 1)
    slot = (digest >> uint64(40)) & mask
    while slots[slot]:
        code = slots[slot]
        if (
            spans[code, 2] == column
            and _end_of_match(text, at, uint64(spans[code, 0]), uint64(spans[code, 1]), separator) == end
        ):
            break
        slot = (slot + _ONE) & mask
    return slot


@_compiled
def _number(text: Bytes, start: Any, decimal: int) -> tuple[float, Any]:
    """Returns the number at `start` and where it ends. If there is none, it returns NaN and `start`."""
    is_negative = text[start] == _MINUS
    first = start + uint64(is_negative)
    mantissa, at = _digits(text, first, uint64(0))
    digits, exponent = np.int64(at - first), np.int64(0)
    if text[at] == decimal:
        point = at + _ONE
        mantissa, at = _digits(text, point, mantissa)
        exponent = -np.int64(at - point)
        digits -= exponent
    if not 0 < digits <= 18:
        if text[start] == _N and text[start + _ONE] == _A and text[start + uint64(2)] == _N:
            return np.nan, start + uint64(3)
        # Only leading zeros, as in 0.00012345678901234567, let so many digits fit into the mantissa.
        significant = first
        while text[significant] == _ZERO or text[significant] == decimal:
            significant += _ONE
        if not digits or np.int64(at - significant) > 18:
            return np.nan, start
    if text[at] | _LOWER_CASE == _E:
        sign = text[at + _ONE]
        first = at + _ONE + uint64((sign == _MINUS) | (sign == _PLUS))
        power, at = _digits(text, first, uint64(0))
        if at == first or at - first > uint64(2):
            return np.nan, start
        exponent += -np.int64(power) if sign == _MINUS else np.int64(power)
    if mantissa <= _MAX_EXACT and -len(_POWERS_OF_TEN) < exponent <= 0:
        value = np.int64(mantissa) / _POWERS_OF_TEN[uint64(-exponent)]
    else:
        value = _nearest_float(np.int64(mantissa), exponent)
    return -value if is_negative else value, start if np.isnan(value) else at


@_compiled
def _nearest_float(mantissa: Any, exponent: Any) -> Any:
    """Returns `mantissa * 10**exponent` correctly rounded, or NaN if it is extreme or too close to a tie.

    The product has twice a float's precision (Dekker, 1971).
    """
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    value, scale = float(mantissa), _SCALES[exponent + _MAX_EXPONENT, 0]
    (a, b), (c, d), product = _halves(value), _halves(scale), value * scale
    rest = a * c - product + a * d + b * c + b * d
    rest += value * _SCALES[exponent + _MAX_EXPONENT, 1] + (mantissa - np.int64(value)) * scale
    low, high = product + rest * (1 - 2.0**-40), product + rest * (1 + 2.0**-40)
    return low if low == high else np.nan


@_compiled
def _halves(value: float) -> tuple[float, float]:
    """Splits a float into two with half as many bits, whose products are therefore exact."""
    spread = value * (2.0**27 + 1)
    upper = spread - (spread - value)
    return upper, value - upper


@_compiled
def _digits(text: Bytes, at: Any, value: Any) -> tuple[Any, Any]:
    """Appends the digits at `at` to `value`, and returns it with the position after them."""
    while uint64(text[at] - _ZERO) < uint64(10):
        value = value * uint64(10) + uint64(text[at] - _ZERO)
        at += _ONE
    return value, at


@_compiled
def _many_digits(text: Bytes, at: Any, value: Any) -> tuple[Any, Any]:
    """Like `_digits`, but takes eight at a time, so that no branch depends on how many there are."""
    count = _WORD
    while count == _WORD:
        word = _word(text, at) ^ uint64(0x3030303030303030)  # a digit's byte now holds its value
        above_nine = (word | (word + uint64(0x7676767676767676))) & uint64(0x8080808080808080)
        count = trailing_zeros(above_nine) // _WORD  # type: ignore[call-arg]
        # Neighbours are joined into numbers of two, four and eight digits.
        word = _first_bytes(word, count)
        word = (word * uint64(10 << 8 | 1) >> uint64(8)) & uint64(0x00FF00FF00FF00FF)
        word = (word * uint64(100 << 16 | 1) >> uint64(16)) & uint64(0x0000FFFF0000FFFF)
        word = word * uint64(10_000 << 32 | 1) >> uint64(32)
        value, at = value * _WHOLE_POWERS_OF_TEN[count] + word, at + count
    return value, at


@_compiled
def _word(text: Bytes, at: Any) -> Any:
    """Returns the eight bytes at `at` as a little-endian integer, with zeros past the text's end."""
    last = uint64(len(text)) - _WORD
    return _load(text, at) if at <= last else _load(text, last) >> _WORD * (at - last)


@_compiled
def _load(text: Bytes, at: Any) -> Any:
    word = uint64(0)
    for offset in range(_WORD):  # this compiles to one instruction
        word |= uint64(text[at + offset]) << _WORD * offset
    return word


@_compiled
def _first_bytes(word: Any, count: Any) -> Any:
    """Moves the first `count` bytes of a word to its end, behind zeros."""
    half = uint64(4) * (_WORD - count)  # one shift by 64 bits would be undefined
    return word << half << half
