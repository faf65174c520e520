"""A fast path for the most common wide table, which has a time and plain numbers on each line."""

import csv
import io

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.files.delimited import Layout, body, check_size
from connectors.files.frames import sort_by_time
from connectors.files.long_table import is_label
from connectors.files.sheet import suits_scanner
from connectors.files.spelling import Spelling
from connectors.files.table import with_header_zone
from connectors.files.times import to_seconds
from connectors.files.vocabulary import is_time_name

_END_OF_ROW = b"-987654321012345"  # checking where this lands is quicker than counting each line's cells


def plain_frame(data: bytes, layout: Layout, spelling: Spelling) -> pd.DataFrame | None:
    """Returns what `table_frame` would, without its cost per column, or None if the table is not plain."""
    time, *names = layout.header
    ordinary = all(names) and not any(map(is_time_name, names)) and not any(map(is_label, names))
    if not (is_time_name(time) and ordinary and 0 < len(names) == len(set(names))):
        return None
    # A number with the other mark fails to parse: it may have thousands, which only the whole file can tell.
    mark = "comma" if layout.separator == ";" else "point"
    if spelling.decimal not in (None, mark):
        return None
    try:
        times, values = _times_and_numbers(data, layout, "," if mark == "comma" else ".")
    except ValueError:
        return None
    seconds = to_seconds(pd.Series(times, dtype=object), with_header_zone(spelling, [time]))
    if not times or np.isnan(seconds).any() or len(np.unique(seconds)) < len(seconds):
        return None
    return sort_by_time(pd.DataFrame(values, seconds, names, copy=False))


def _times_and_numbers(data: bytes, layout: Layout, decimal: str) -> tuple[list[str], Floats]:
    """Returns the time cells, and the values with shape (rows, series).

    Raises ValueError unless each line has a number or an empty cell for each name.
    """
    if suits_scanner(data, layout):
        from connectors.files.scanner import scan_columns  # Numba is slow to import

        if scanned := scan_columns(data, layout, [0], decimal):
            texts, numbers = scanned
            return texts[0].to_numpy(object, na_value="").tolist(), numbers.T
    check_size(data, layout)
    separator, start = layout.separator.encode(), body(data, layout.above).tell()
    times, cells, whole = [], [], memoryview(data)
    while start < len(data):
        end = data.find(b"\n", start) + 1 or len(data)
        first = data.index(separator, start, end)
        times.append(data[start:first].strip(b'"').decode())
        cells.append(whole[first + 1 : end - data.endswith(b"\n", 0, end) - data.endswith(b"\r\n", 0, end)])
        start = end
    text = (separator + _END_OF_ROW + separator).join([*cells, b""])
    # All cells are read as one column, since pandas spends more on a column than on a thousand numbers.
    column = pd.read_csv(
        io.BytesIO(text),
        sep="\x1f",
        lineterminator=layout.separator,
        decimal=decimal,
        names=[0],
        dtype=np.float64,
        keep_default_na=False,
        na_values=["", "NaN"] if b"N" in text else [""],  # each costs a look at every cell
        skip_blank_lines=False,
        quoting=csv.QUOTE_NONE,
    )
    values = column.to_numpy().reshape(len(times), len(layout.header))
    if (values[:, -1] != float(_END_OF_ROW)).any():
        raise ValueError("rows of unequal length")
    return times, values[:, :-1].copy()
