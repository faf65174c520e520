"""Finds the layout of delimited text: its separator, its header, and the line where the data starts."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from connectors.errors import InputError
from connectors.files import limits
from connectors.files.content import as_text
from connectors.files.vocabulary import is_time_name

_SEPARATORS = "\t;,| "  # a comma comes after the separators that leave it free to be a decimal mark
_HEAD_LINES = 100
_MAX_EXTRA_CELLS = 1000  # empty cells past the last name, each of which costs a column
_HEAD_CHARACTERS = 5000  # counted at the median line length, so that a long title does not use them up
_SEPARATOR_HINT = re.compile(r'"?sep=(.)', re.IGNORECASE)
_NUMBER = r"[-+]?[\d.,\s]*\d(?:e[-+]?\d+)?(?: \S+|%)?"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d\b|\d{9}")
_DATA = re.compile(rf"(?:{_NUMBER})\Z|{_DATE.pattern}", re.IGNORECASE)
_UNQUOTED_LABEL = re.compile('="(?!"[^,}])')

Row = list[str]


class NoSeries(InputError):
    """The content is no table of series at all, such as a workbook's sheet of notes."""


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row
    above: int  # lines before the data
    width: int  # of the widest of the first rows
    example: Row  # the last of the first rows


def find_layout(data: bytes) -> Layout:
    separator, rows = detect_separator(data)
    header, above = _header(rows)
    width = max(len(header), *map(len, rows))
    if width > len(header) + _MAX_EXTRA_CELLS:
        raise too_many_cells(1 + list(map(len, rows)).index(width))
    limits.check_shape(1, width - 1)
    return Layout(separator, header, above, width, rows[-1])


def check_size(data: bytes, layout: Layout) -> None:
    """Raises if the table would have too many cells. Call it before a parser allocates them."""
    lines = max(count_byte(np.frombuffer(data, np.uint8), end) if end in data else 0 for end in b"\n\r")
    limits.check_density(lines, layout.width - 1, len(data))


def count_byte(text: NDArray[np.uint8], byte: int) -> int:
    """Counts several times faster than `bytes.count`, in pieces that fit the CPU's cache."""
    return sum(int(np.count_nonzero(text[at : at + 2**19] == byte)) for at in range(0, len(text), 2**19))


def body(data: bytes, above: int) -> io.BytesIO:
    """Returns a stream that starts after `above` lines.

    pandas' `skiprows` would follow an unclosed quotation mark from the title into the table.
    """
    stream = io.BytesIO(data)
    stream.seek(sum(len(line.encode()) for line in islice(as_text(data, newline=""), above)))
    return stream


def detect_separator(data: bytes) -> tuple[str, list[Row]]:
    """Returns the separator, and the first lines split at it."""
    lines: list[str] = []
    for line in islice(as_text(data), _HEAD_LINES):
        lines.append(line)
        if len(lines) > 6 and len(lines) * median_low(map(len, lines)) > _HEAD_CHARACTERS:
            break
    candidates = _SEPARATORS
    if hint := _SEPARATOR_HINT.match(lines[0] if lines else ""):
        candidates, lines[0] = hint[1], ""
    filled = [line for line in lines if line.strip()]
    late = filled[len(filled) // 2 :]  # below any title
    fitting, split = [], cache(split_line)
    for separator in candidates:
        if 2 * sum(separator in line and len(split(line, separator)) > 1 for line in late) < max(
            len(late), 1
        ):
            continue
        rows = [split(line, separator) for line in lines]
        # Cells such as a=1;b=2 hold a separator too, but only the true one sets the time's name apart.
        if any(len(row) > 1 and not _DATE.match(row[0]) and any(map(is_time_name, row)) for row in rows):
            return separator, rows
        if any(len(row) > 1 and any(row) for row in rows):
            fitting.append((separator, rows))
    if not fitting:
        raise NoSeries("it is not a table. Separate at least two columns by commas, semicolons or tabs.")
    return fitting[0]


def split_line(line: str, separator: str) -> Row:
    try:
        fields = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"it is not a table ({error}). Save it as CSV.") from error
    return list(
        map(str.strip, _with_whole_labels(fields, separator) if _UNQUOTED_LABEL.search(line) else fields)
    )


def _with_whole_labels(fields: Row, separator: str) -> Row:
    """Rejoins a name like cpu{pod="a",service="b"} that was typed without quotes around it."""
    cells: list[Row] = []
    depth = 0
    for field in fields:
        if depth > 0 and cells[-1][-1].endswith('"') and '="' in field:
            cells[-1].append(field)
        else:
            cells.append([field])
            depth = 0
        depth += field.count("{") - field.count("}")
    return list(map(separator.join, cells))


def _header(rows: list[Row]) -> tuple[Row, int]:
    """Returns the column names, and the number of lines before the data."""
    used = [len(row) - next(i for i, cell in enumerate(reversed(row)) if cell) for row in rows if any(row)]
    width = Counter(used[len(used) // 2 :]).most_common(1)[0][0]

    @cache
    def fitness(number: int) -> tuple[bool, bool, int]:
        row = rows[number]
        if row and _DATE.match(row[0]):
            return False, False, 0  # the commonest row, which needs no closer look
        distinct = len(set(row) - {""})
        if len(row) < max(width, 2) or not distinct:
            return False, False, 0
        timed = distinct > 1 and any(map(is_time_name, row)) and not any(map(_DATE.match, row))
        return timed, not _is_data(row), distinct

    number = max(range(len(rows)), key=fitness)
    if any(fitness(number)[:2]):
        return _with_group_names(rows, number)
    number = next(number for number, row in enumerate(rows) if len(row) > 1 and any(row))
    names = rows[number]
    if [name for name in names if name] == [str(position) for position in range(sum(map(bool, names)))]:
        return names, number + 1  # what pandas writes for columns without names
    if number and len(rows[number - 1]) > 1 and any(rows[number - 1]):
        return rows[number - 1], number
    if not all(_is_data([name]) for name in names if name) and not _DATE.match(names[0]):
        return names, number + 1
    return [f"column{position + 1}" for position in range(len(names))], number


def _with_group_names(rows: list[Row], number: int) -> tuple[Row, int]:
    """Combines two header rows if names repeat, as with `carts` and `orders` above `cpu` and `mem`."""
    header = rows[number]
    named = [name for name in header if name and not is_time_name(name)]
    for top in (number - 1, number) if len(set(named)) < len(named) else ():
        pair = rows[max(top, 0) : top + 2]
        if (
            len(pair) == 2
            and len(pair[0]) == len(pair[1])
            and all(any(row) and not _is_data(row) for row in pair)
        ):
            groups = accumulate(pair[0], _carry)
            return [_grouped(group, name) for group, name in zip(groups, pair[1], strict=True)], top + 2
    return header, number + 1


def _carry(left: str, name: str) -> str:
    return name or left


def _grouped(group: str, name: str) -> str:
    return f"{group}_{name}" if group and name and not is_time_name(name) else name or group


def _is_data(row: Row) -> bool:
    return any(map(_DATA.match, row))


def too_many_cells(line: int) -> InputError:
    return InputError(
        f"line {line} has more cells than the header has names. Quote cells that hold the separator."
    )
