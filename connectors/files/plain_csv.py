"""The quick way through the commonest file: a header, then a time and plain numbers on each line."""

import msgspec
import numpy as np
import pandas as pd

from connectors.files import limits
from connectors.files.content import as_text
from connectors.files.delimited import split_line
from connectors.files.frames import in_order
from connectors.files.long_table import is_label
from connectors.files.spelling import Spelling
from connectors.files.times import to_seconds
from connectors.files.vocabulary import names_time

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
            row = _numbers(cells)
        except msgspec.DecodeError:
            return None
        if len(row) != len(names) or len(times) == most:
            return None
        values[len(times)] = row
        times.append(moment.strip('"'))
    seconds = to_seconds(pd.Series(times, dtype=object), spelling)
    if not times or np.isnan(seconds).any() or len(np.unique(seconds)) < len(seconds):
        return None
    return in_order(pd.DataFrame(values[: len(times)], seconds, names, copy=False))


def _numbers(cells: str) -> list[float | None]:
    try:
        return _ROW.decode(f"[{cells or 'null'}]")
    except msgspec.DecodeError:
        # Empty cells share their commas, so one pass fills only every other one.
        return _ROW.decode("[" + f",{cells},".replace(",,", ",null,").replace(",,", ",null,")[1:-1] + "]")
