"""The quick way through the commonest file: a header, then a time and plain numbers on each line."""

import struct

import msgspec
import numpy as np
import pandas as pd

from connectors.files import limits
from connectors.files.content import as_text
from connectors.files.delimited import split_line
from connectors.files.frames import in_order
from connectors.files.long_table import is_label
from connectors.files.numbers import Floats
from connectors.files.spelling import Spelling
from connectors.files.times import to_seconds
from connectors.files.vocabulary import names_time

_FULL_ROW = msgspec.json.Decoder(list[float])
_ROW = msgspec.json.Decoder(list[float | None])


def plain_frame(data: bytes, spelling: Spelling) -> pd.DataFrame | None:
    """What `table_frame` would give, without its cost for each column. None for a file that needs it."""
    lines = as_text(data)
    header = lines.readline()
    separator = next((mark for mark in header if mark in ",;\t"), ",")
    time, *names = split_line(header, separator) or [""]
    # A number with the other mark may have thousands in it, which takes the whole file to decide.
    decimal, other_mark = ("comma", ".") if separator == ";" else ("point", "," if separator == "\t" else ";")
    ordinary = all(name and not names_time(name) and not is_label(name) for name in names)
    if not (names_time(time) and ordinary and 0 < len(names) == len(set(names))):
        return None
    if spelling.decimal not in (None, decimal):
        return None
    most = data.count(b"\n")
    limits.check_shape(most, len(names))
    times: list[str] = []
    values = np.empty((most, len(names)))
    for line in lines:
        moment, _, cells = line.rstrip("\n").partition(separator)
        if other_mark in cells:
            return None
        if separator != ",":
            cells = cells.replace(",", ".").replace(separator, ",")
        try:
            _fill(values[len(times)], cells)
        except (msgspec.DecodeError, struct.error, IndexError):
            return None
        times.append(moment.strip('"'))
    seconds = to_seconds(pd.Series(times, dtype=object), spelling)
    if not times or np.isnan(seconds).any() or len(np.unique(seconds)) < len(seconds):
        return None
    return in_order(pd.DataFrame(values[: len(times)], seconds, names, copy=False))


def _fill(row: Floats, cells: str) -> None:
    """Raises unless there is a number or an empty cell for each place."""
    try:
        numbers = _FULL_ROW.decode(f"[{cells}]" if cells else "[null]")
    except msgspec.DecodeError:
        # Empty cells share their commas, so one pass fills only every other one.
        filled = f",{cells},".replace(",,", ",null,").replace(",,", ",null,")[1:-1]
        numbers = [np.nan if number is None else number for number in _ROW.decode(f"[{filled}]")]
    struct.pack_into(f"{len(row)}d", row.data, 0, *numbers)  # three times as quick as assigning the list
