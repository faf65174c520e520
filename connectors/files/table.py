"""Turns a sheet into series.

A wide table has a column for each series. In a long table, text columns name the series of each row.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from connectors.arrays import Indices, Mask
from connectors.errors import InputError
from connectors.files.abbreviations import is_abbreviation
from connectors.files.delimited import NoSeries
from connectors.files.frames import Samples, join_samples, sort_by_time
from connectors.files.long_table import is_label, long_frame, warn_left_out
from connectors.files.numbers import to_numbers
from connectors.files.sheet import Sheet
from connectors.files.spelling import Spelling
from connectors.files.times import CLOCK, factorize_times, is_calendar_time, to_naive_seconds
from connectors.files.vocabulary import COLUMNS, is_time_name, normalize_name
from connectors.files.zones import find_zone
from connectors.names import format_series, parse_series

log = logging.getLogger(__name__)

_IN_BRACKETS = re.compile(r"[(\[]((?:UTC|GMT|\w+/).*|[A-Z]{3,5})[)\]]$")


@dataclass(frozen=True)
class _Block:
    """The columns that share one time column."""

    time: pd.Series | None
    columns: dict[str, pd.Series]


def table_frame(sheet: Sheet, spelling: Spelling, need_time: bool) -> Samples:
    """Returns the sheet's series. Without a time column, the rows keep their order under a RangeIndex."""
    cells = sheet.cells
    filled = cells.iloc[:, 0].notna().to_numpy()
    if not filled.all():
        filled = cells.notna().any(axis=1).to_numpy()
    if not filled.any():
        raise NoSeries("it has a header but no rows. Export a time range that has data.")
    columns = [column for _, column in (cells if filled.all() else cells[filled]).items()]
    spelling = with_header_zone(spelling, sheet.header)
    blocks = list(_blocks(sheet.header, columns, spelling, need_time))
    if need_time and blocks[0].time is None:
        raise NoSeries("it has no time column. Name the column that holds dates or Unix times 'time'.")
    return join_samples([_frame(block, spelling, sheet.separator) for block in blocks])


def with_header_zone(spelling: Spelling, header: list[str]) -> Spelling:
    """Lets a header such as `Time (GMT+2)` override the time zone option, which applies to all files."""
    named = (_IN_BRACKETS.search(name) for name in header if name[-1:] in ")]" and is_time_name(name))
    for zone in (found[1] for found in named if found):
        if zone in ("UTC", "GMT") or not zone.isalpha():
            if find_zone(zone):
                return replace(spelling, timezone=zone)
        elif spelling.timezone == "UTC" and is_abbreviation(zone):
            raise InputError(
                f"its header names the time zone {zone!r}, which people write in summer and winter alike. "
                "Name the place with --timezone, such as Europe/Berlin."
            )
    return spelling


def _blocks(
    header: list[str], columns: list[pd.Series], spelling: Spelling, need_time: bool
) -> Iterator[_Block]:
    """Groups the columns by their time column, since Grafana may write another one before each series."""
    clocks = _time_columns(header, columns, spelling, need_time)
    time = next(iter(clocks.values()), None)
    current: dict[str, pd.Series] = {}
    repeats: Counter[str] = Counter()
    for position, (name, column) in enumerate(zip(header, columns, strict=True)):
        if position in clocks:
            if time is not None and current and not clocks[position].equals(time):
                yield _Block(time, current)
                current = {}
            time = clocks[position]
        elif name or not _is_empty_or_row_number(column):
            _add(current, name or f"column{position + 1}", column, repeats)
    yield _Block(time, current)


def _time_columns(
    header: list[str], columns: list[pd.Series], spelling: Spelling, need_time: bool
) -> dict[int, pd.Series]:
    """Returns the time columns by position.

    A further column with the same times in another format maps to the first, so it is not read as a series.
    """
    named = [position for position, name in enumerate(header) if is_time_name(name)]
    if len(named) == 1 and need_time:
        return {named[0]: columns[named[0]]}
    distinct = {position: pd.Series(columns[position].dropna().unique()) for position in named}
    clocks = [position for position in named if CLOCK.fullmatch(_sample(distinct[position]))]
    dates = [position for position in named if position not in clocks and columns[position].dtype.kind == "O"]
    if clocks and dates and ":" not in _sample(distinct[dates[0]]):
        return dict.fromkeys(
            named, columns[dates[0]].astype(object) + " " + columns[clocks[0]].astype(object)
        )
    times = [position for position in named if _is_time(distinct[position], spelling, accept_ordered=True)]
    # Beside dates, small numbers under a name like time_ms are durations.
    if len(times) > 1:
        times = [one for one in times if is_calendar_time(to_naive_seconds(distinct[one], spelling))] or times
    if times or (named and need_time):
        first = max(times or named, key=lambda position: len(distinct[position]))
        repeats = [
            position
            for position in times
            if normalize_name(header[position])[:4] == normalize_name(header[first])[:4]
        ]
        beside = len(repeats) > 1 and repeats[1] - repeats[0] == 1
        return {
            position: columns[position if position in repeats and not beside else first]
            for position in times or [first]
        }
    for position, (name, column) in enumerate(zip(header, columns, strict=True)):
        hinted = normalize_name(name) in COLUMNS["time_if_ordered"]
        textual = column.dtype.kind in "OM" and not is_label(name) and position < 10
        if (hinted or textual or position == 0) and _is_time(column, spelling, hinted, unnamed=not hinted):
            return {position: column}
    return {}


def _is_time(column: pd.Series, spelling: Spelling, accept_ordered: bool, unnamed: bool = False) -> bool:
    seconds = to_naive_seconds(column, spelling)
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
    return is_calendar_time(known) or (ordered and accept_ordered)


def _sample(column: pd.Series) -> str:
    cells = column.dropna()
    return str(cells.iloc[(len(cells) - 1) // 2]).strip() if len(cells) else ""


def _is_empty_or_row_number(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column, errors="coerce").dropna()
    return bool(numbers.is_unique and (numbers % 1 == 0).all())


def _add(columns: dict[str, pd.Series], name: str, column: pd.Series, repeats: Counter[str]) -> None:
    """Adds a column. If its name is taken by one with other values, it gets a numbered name."""
    if name in columns and columns[name].equals(column):
        return
    unique = name
    while unique in columns:
        repeats[name] += 1
        (metric, labels), number = parse_series(name), repeats[name] + 1
        unique = format_series(metric, labels | {"repeat": str(number)}) if labels else f"{name} ({number})"
    columns[unique] = column


def _frame(block: _Block, spelling: Spelling, separator: str) -> Samples:
    columns, seconds = block.columns, None
    if block.time is not None:
        codes, times = factorize_times(block.time, spelling)
        timed = _timed_rows(block.time, codes)
        if not timed.all():
            columns, codes = {name: column[timed] for name, column in columns.items()}, codes[timed]
        long = long_frame(codes, times, columns, spelling, separator)
        if long is not None:
            return long
        seconds = times.take(codes)
    numbers = to_numbers(columns, spelling.decimal, separator)
    if not numbers:
        raise NoSeries("no column beside the time holds numbers. Export the values as well.")
    warn_left_out([name for name in columns if name not in numbers])
    frame = pd.DataFrame(np.array(list(numbers.values())).T, seconds, list(numbers), copy=False)
    return Samples(frame.dropna(how="all").reset_index(drop=True) if seconds is None else sort_by_time(frame))


def _timed_rows(column: pd.Series, time_codes: Indices) -> Mask:
    """Marks the rows that have a time, unlike rows of units, totals and comments. A mistyped time raises."""
    timed = time_codes >= 0
    if timed.all():
        return timed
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
