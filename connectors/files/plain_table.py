"""The quick way through the commonest table: a time and plain numbers on each line."""

import csv
import io

import numpy as np
import pandas as pd

from connectors.files.delimited import Layout, body
from connectors.files.frames import in_order
from connectors.files.long_table import is_label
from connectors.files.spelling import Spelling
from connectors.files.table import in_named_zone
from connectors.files.times import to_seconds
from connectors.files.vocabulary import names_time


def plain_frame(data: bytes, layout: Layout, spelling: Spelling) -> pd.DataFrame | None:
    """What `table_frame` would give, without its cost for each column. None for a table that needs it."""
    time, *names = layout.header
    ordinary = all(name and not names_time(name) and not is_label(name) for name in names)
    if not (names_time(time) and ordinary and 0 < len(names) == len(set(names))):
        return None
    # A number with the other mark fails to parse: it may have thousands, which only the whole file can tell.
    mark = "comma" if layout.separator == ";" else "point"
    if spelling.decimal not in (None, mark):
        return None
    separator = layout.separator.encode()
    lines = [line.rstrip(b"\r\n").partition(separator) for line in body(data, layout.above)]
    if {cells.count(separator) if found else -1 for _, found, cells in lines} != {len(names) - 1}:
        return None
    try:
        # All cells are read as one column, since pandas spends more on a column than on a thousand numbers.
        column = pd.read_csv(
            io.BytesIO(separator.join([*(cells for _, _, cells in lines), b""])),
            sep="\x1f",
            lineterminator=layout.separator,
            decimal="," if mark == "comma" else ".",
            names=[0],
            dtype=np.float64,
            keep_default_na=False,
            na_values=["", "NaN"],
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
        )
        values = column.to_numpy().reshape(len(lines), len(names))
    except ValueError:
        return None
    times = pd.Series([moment.strip(b'"').decode() for moment, _, _ in lines], dtype=object)
    seconds = to_seconds(times, in_named_zone(spelling, [time]))
    if np.isnan(seconds).any() or len(np.unique(seconds)) < len(seconds):
        return None
    return in_order(pd.DataFrame(values, seconds, names))
