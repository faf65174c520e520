"""A sheet as series. A wide one has a column per series; in a long one, text columns say whose a row is."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.errors import InputError
from connectors.files.delimited import Sheet
from connectors.files.frames import in_order, join
from connectors.files.long_table import is_label, long_frame
from connectors.files.numbers import Floats, to_numbers
from connectors.files.spelling import Spelling
from connectors.files.times import CLOCK, is_calendar_time, to_seconds
from connectors.files.vocabulary import COLUMNS, names_time, plain

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Block:
    """The columns that share one time column."""

    time: pd.Series | None
    columns: dict[str, pd.Series]


def table_frame(sheet: Sheet, spelling: Spelling, need_time: bool) -> pd.DataFrame:
    """Without a time column, the rows keep their order under a RangeIndex."""
    cells = sheet.cells
    filled = cells.notna().to_numpy().any(axis=1)
    if not filled.any():
        raise InputError("it has a header but no rows. Export a time range that has data.")
    columns = [column for _, column in (cells if filled.all() else cells[filled]).items()]
    blocks = list(_blocks(sheet.header, columns, spelling, need_time))
    if need_time and blocks[0].time is None:
        raise InputError("it has no time column. Name the column that holds dates or Unix times 'time'.")
    return join([_frame(block, spelling, sheet.separator) for block in blocks])


def _blocks(
    header: list[str], columns: list[pd.Series], spelling: Spelling, need_time: bool
) -> Iterator[_Block]:
    """Grafana may repeat the time column before each series, and the repeats may hold other times."""
    clocks = _time_columns(header, columns, spelling, need_time)
    time = next(iter(clocks.values()), None)
    current: dict[str, pd.Series] = {}
    for position, (name, column) in enumerate(zip(header, columns, strict=True)):
        if position in clocks:
            if time is not None and current and not clocks[position].equals(time):
                yield _Block(time, current)
                current = {}
            time = clocks[position]
        elif name or not _is_filler(column):
            _add(current, name or f"column{position + 1}", column)
    yield _Block(time, current)


def _time_columns(
    header: list[str], columns: list[pd.Series], spelling: Spelling, need_time: bool
) -> dict[int, pd.Series]:
    """By position. Further spellings of the time map to the first, so that they are not taken for series."""
    named = [position for position, name in enumerate(header) if names_time(name)]
    clocks = [position for position in named if CLOCK.fullmatch(_sample(columns[position]))]
    dates = [position for position in named if position not in clocks and columns[position].dtype.kind == "O"]
    if clocks and dates and ":" not in _sample(columns[dates[0]]):
        return dict.fromkeys(named, columns[dates[0]] + " " + columns[clocks[0]])
    times = [position for position in named if _is_time(columns[position], spelling, ordered_will_do=True)]
    # Beside dates, small numbers under a name like time_ms are durations.
    times = [
        position for position in times if is_calendar_time(to_seconds(columns[position], spelling))
    ] or times
    if times or (named and need_time):
        first = max(times or named, key=lambda position: columns[position].nunique())
        repeats = [position for position in times if plain(header[position])[:4] == plain(header[first])[:4]]
        beside = len(repeats) > 1 and repeats[1] - repeats[0] == 1
        return {
            position: columns[position if position in repeats and not beside else first]
            for position in times or [first]
        }
    for position, (name, column) in enumerate(zip(header, columns, strict=True)):
        hinted = plain(name) in COLUMNS["time_if_ordered"]
        textual = column.dtype.kind in "OM" and not is_label(name) and position < 10
        if (hinted or textual or position == 0) and _is_time(column, spelling, hinted, unnamed=not hinted):
            return {position: column}
    return {}


def _is_time(column: pd.Series, spelling: Spelling, ordered_will_do: bool, unnamed: bool = False) -> bool:
    seconds = to_seconds(column, spelling)
    known = seconds[~np.isnan(seconds)]
    if not known.size or (unnamed and 2 * known.size < len(column)):
        return False
    sample = _sample(column)
    if column.dtype.kind == "M" or (any(mark in sample[1:] for mark in "-/:") and "e-" not in sample.lower()):
        return True
    steps = np.diff(pd.unique(known))
    ordered = bool((steps > 0).all() or (steps < 0).all())
    if unnamed:
        # A count of bytes can be as large as a Unix time, but it does not tick evenly.
        even = steps.size > 0 and np.mean(np.abs(steps - np.median(steps)) <= np.abs(steps) / 10) > 0.8
        return is_calendar_time(known) and ordered and bool(even)
    return is_calendar_time(known) or (ordered and ordered_will_do)


def _sample(column: pd.Series) -> str:
    cells = column.dropna()
    return str(cells.iloc[(len(cells) - 1) // 2]).strip() if len(cells) else ""


def _is_filler(column: pd.Series) -> bool:
    """Of a column without a name: it is empty, or it numbers the rows."""
    numbers = pd.to_numeric(column, errors="coerce").dropna()
    return bool(numbers.is_unique and (numbers % 1 == 0).all())


def _add(columns: dict[str, pd.Series], name: str, column: pd.Series) -> None:
    """Two series may have one legend, and both are kept."""
    unique, count = name, 1
    while unique in columns:
        if count == 1 and columns[unique].equals(column):
            return
        count += 1
        unique = f"{name} ({count})"
    columns[unique] = column


def _frame(block: _Block, spelling: Spelling, separator: str) -> pd.DataFrame:
    columns, seconds = block.columns, None
    if block.time is not None:
        seconds = to_seconds(block.time, spelling)
        timed = _timed_rows(block.time, seconds)
        if not timed.all():
            columns, seconds = {name: column[timed] for name, column in columns.items()}, seconds[timed]
        long = long_frame(seconds, columns, spelling, separator)
        if long is not None:
            return long
    numbers = to_numbers(columns, spelling.decimal, separator)
    if not numbers:
        raise InputError("no column beside the time holds numbers. Export the values as well.")
    if texts := [name for name in columns if name not in numbers]:
        log.warning("Columns left out, as they hold no numbers: %d, first %r.", len(texts), texts[0])
    frame = pd.DataFrame(np.array(list(numbers.values())).T, seconds, list(numbers), copy=False)
    return frame.dropna(how="all").reset_index(drop=True) if seconds is None else in_order(frame)


def _timed_rows(column: pd.Series, seconds: Floats) -> NDArray[np.bool_]:
    """Rows of units, totals, comments and repeated headers have no time. A mistyped time is an error."""
    timed = ~np.isnan(seconds)
    untimed = column[~timed].dropna().astype(str)
    mistyped = untimed[untimed.str.match(r"\s*\d") | (not timed.any())]
    if len(mistyped):
        raise InputError(
            f"line {mistyped.index[0]}: {mistyped.iloc[0]!r} is not a time. "
            "Write Unix time or a date like 2027-01-31 04:05:00, with an offset like +01:00 for a zone."
        )
    if not timed.any():
        raise InputError("its time column is empty. Export it again.")
    if len(untimed):
        log.warning("Rows left out, as they have no time: %d, first line %s.", len(untimed), untimed.index[0])
    return timed
