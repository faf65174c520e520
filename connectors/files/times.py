"""Parses the common formats of times into Unix seconds.

pandas does the parsing, after other formats are rewritten as ISO 8601. That takes 6 µs for 31/01/2027
10:00:00, against 26 µs with pandas' format="mixed" and 980 µs with dateparser. Both of those also guess
silently whether the day or the month comes first.
"""

import re
import warnings

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from connectors.files.abbreviations import AFTER_CLOCK, with_offset
from connectors.files.encoding import DIGITS_TO_ZERO
from connectors.files.numbers import infer_decimal_mark, to_number
from connectors.files.spelling import DEFAULT_SPELLING, DateOrder, Spelling
from connectors.files.zones import OFFSET, epoch_seconds, from_local, undo_clock_change

DAY = 86_400.0
CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?", re.IGNORECASE)
_EARLIEST, _LATEST = 1e8, 1e10  # 1973 and 2286
_MAX_TIME_LENGTH = 100
_SPREADSHEET_1970 = 25_569  # spreadsheets count days from the end of 1899
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d),?(.*)")
_DATE = re.compile(r"\d{4}.*\d|\d.*\d{4}|\d+-[A-Za-z]{3}-\d\d")
_ZONE = re.compile(
    r"(?:\d ?Z|UTC|GMT|:\d\d(?:[.,]\d+)?(?: ?[APap][Mm])? ?[-+]\d\d(?::?\d\d)?|T\d{6}[-+]\d+)(?: \d{4})?$"
)
# JavaScript writes "GMT+0100 (CET)" and Go "+0100 CET". Only the offset is reliable. The lenient parser
# would take GMT+2 for two hours west, as POSIX does and no person means.
_NAMED_OFFSET = re.compile(
    rf"(?: ?\(?(?:GMT|UTC) ?|(?<=\d) (?=[-+]\d\d:?\d\d)){OFFSET}\)?(?: \(.*\)| [A-Z]+)?( \d{{4}})?$",
    re.IGNORECASE,
)
_BEFORE_CLOCK = re.compile(r"(?: @ |_|(?<=/\d{4}):)(?=\d\d:\d\d)")  # as in Kibana and access logs

# Seconds, and a mask of those that were written without a time zone.
_Reading = tuple[Floats, Mask]


def to_seconds(column: pd.Series, spelling: Spelling) -> Floats:
    """Returns Unix seconds, with NaN for a cell that is not a time. Small numbers count from any start."""
    codes, times = factorize_times(column, spelling)
    return np.append(times, np.nan).take(codes)


def factorize_times(column: pd.Series, spelling: Spelling) -> tuple[Indices, Floats]:
    """Returns `to_seconds` as each row's position in the distinct times, or -1, and those times."""
    codes, (seconds, local) = _read(column, spelling)
    if local.any():
        clock = np.where(local, seconds, np.nan).take(codes)
        instants = (
            undo_clock_change(clock) if spelling.timezone == "UTC" else from_local(clock, spelling.timezone)
        )
        if instants is not clock:
            return pd.factorize(np.where(local.take(codes), instants, seconds.take(codes)), size_hint=4096)
    merged, times = pd.factorize(seconds)
    are_distinct = len(times) == len(seconds) - 1  # so each cell keeps its position
    return codes if are_distinct else merged.take(codes), times


def to_naive_seconds(column: pd.Series, spelling: Spelling) -> Floats:
    """Like `to_seconds`, but ignores time zones, which is enough to tell whether a column holds times."""
    codes, (seconds, _) = _read(column, spelling)
    return seconds.take(codes)


def _read(column: pd.Series, spelling: Spelling) -> tuple[Indices, _Reading]:
    """Returns the reading of the distinct cells, since a long table repeats them, and each row's position."""
    codes, distinct = pd.factorize(column, size_hint=4096)
    local: Mask
    if column.dtype.kind == "M":
        stamps = pd.DatetimeIndex(distinct)
        seconds, local = epoch_seconds(stamps), np.full(len(stamps), stamps.tz is None)
    elif column.dtype.kind in "fiu":
        seconds, local = _read_numbers(distinct.to_numpy(np.float64), spelling)
    else:
        cells = distinct.to_numpy(object).tolist()
        seconds, local = _read_cells([str(cell).strip()[:_MAX_TIME_LENGTH] for cell in cells], spelling)
    return codes, (np.append(seconds, np.nan), np.append(local, False))  # an empty cell has position -1


def read_time(text: str, spelling: Spelling = DEFAULT_SPELLING) -> float:
    """Parses one time that includes its date, and returns NaN for anything else."""
    return (
        np.nan if CLOCK.fullmatch(text) else float(to_seconds(pd.Series([text], dtype=object), spelling)[0])
    )


def is_calendar_time(seconds: Floats) -> bool:
    return bool(2 * np.sum((seconds > _EARLIEST) & (seconds < _LATEST)) > np.sum(~np.isnan(seconds)))


def _read_cells(cells: list[str], spelling: Spelling) -> _Reading:
    if all(map(str.isdecimal, cells)):
        return _read_numbers(np.array(list(map(float, cells))), spelling)
    mark = infer_decimal_mark(cells[:100]) or "point"
    sample = [cell for cell in cells[:100] if any(map(str.isdigit, cell))]
    if 2 * sum(bool(CLOCK.fullmatch(cell)) for cell in sample) > len(sample):
        seconds, local = _read_texts([f"1970-01-02 {cell}" for cell in cells], spelling)
        known = ~np.isnan(seconds)
        seconds[known] = np.unwrap(seconds[known], period=DAY)
        return seconds, local
    if 2 * sum(":" not in cell and not np.isnan(to_number(cell, mark)) for cell in sample) > len(sample):
        return _read_numbers(np.array([to_number(cell, mark) for cell in cells]), spelling)
    return _read_texts(cells, spelling)


def _read_numbers(numbers: Floats, spelling: Spelling) -> _Reading:
    known = np.unique(numbers[np.isfinite(numbers)])
    absolute = np.zeros(len(numbers), np.bool_)
    if not known.size:
        return np.full(len(numbers), np.nan), absolute
    middle = known[len(known) // 2]
    if re.fullmatch(r"20[0-4]\d[01]\d[0-3]\d(\d{4}|\d{6})?\.0", str(middle)):
        return _read_texts([f"{number:.0f}" for number in numbers], spelling)
    if 36_500 < middle < 73_000 and len(known) > 1 and np.median(np.diff(known)) < 0.05:
        seconds = (np.where(numbers < 73_000, numbers, np.nan) - _SPREADSHEET_1970) * DAY
        # A fraction of a day is saved with too few digits to hit the second.
        seconds = seconds.round(0 if np.median(np.diff(known)) * DAY > 0.8 else 3)
        return seconds, ~absolute
    if middle < _EARLIEST:
        return np.where(np.isfinite(numbers), numbers, np.nan), absolute
    seconds = numbers / np.select([numbers >= 1e17, numbers >= 1e14, numbers >= 1e11], [1e9, 1e6, 1e3], 1.0)
    return np.where((seconds > _EARLIEST / 2) & (seconds < _LATEST), seconds, np.nan), absolute


def _read_texts(cells: list[str], spelling: Spelling) -> _Reading:
    dates = [_DAY_AND_MONTH.fullmatch(cell) for cell in cells]
    if not any(dates):
        return _parse(cells, spelling.timezone)

    def read(order: DateOrder) -> _Reading:
        rewritten = [
            _year_first(date, order) if date else cell for date, cell in zip(dates, cells, strict=True)
        ]
        return _parse(rewritten, spelling.timezone)

    found = [date for date in dates if date]
    order = spelling.dates or _infer_date_order(found)
    if order:
        return read(order)
    # Samples that run through midnight are without a hole in the right reading only.
    readings = [read("day-first"), read("month-first")]
    unbroken = [one for one in readings if not (np.diff(np.sort(one[0])) >= DAY).any()]
    if len(unbroken) == 1:
        return unbroken[0]
    ambiguous = next(date[0] for date in found if int(date[1]) != int(date[3]))
    raise InputError(
        f"the date {ambiguous!r} could have the day or the month first. "
        "Say which with --dates day-first or --dates month-first."
    )


def _infer_date_order(dates: list[re.Match[str]]) -> DateOrder | None:
    if any(int(date[3]) > 12 for date in dates):
        return "month-first"
    # No country writes month.day.year.
    if any(int(date[1]) > 12 or date[2] == "." for date in dates):
        return "day-first"
    return "day-first" if all(int(date[1]) == int(date[3]) for date in dates) else None


def _year_first(date: re.Match[str], order: DateOrder) -> str:
    day, month = (date[1], date[3]) if order == "day-first" else (date[3], date[1])
    if int(month) > 12:
        return ""  # the lenient parser would swap the two
    return f"{date[4] if len(date[4]) == 4 else '20' + date[4]}-{month:0>2}-{day:0>2}{date[5]}"


def _parse(cells: list[str], zone: str) -> _Reading:
    # Most cells differ only in their digits, so the patterns are tried once for each shape.
    shapes = [cell.encode().translate(DIGITS_TO_ZERO).decode() for cell in cells]
    dated = set(filter(_DATE.search, set(shapes)))
    named_offset = set(filter(_NAMED_OFFSET.search, dated))
    if abbreviated := {shape for shape in dated - named_offset if AFTER_CLOCK.search(shape)}:
        pairs = zip(cells, shapes, strict=True)
        return _parse(
            [with_offset(cell, zone) if shape in abbreviated else cell for cell, shape in pairs], zone
        )
    zoned = named_offset.union(filter(_ZONE.search, dated))
    texts = [
        _NAMED_OFFSET.sub(_plain_offset, cell) if shape in named_offset else cell if shape in dated else ""
        for cell, shape in zip(cells, shapes, strict=True)
    ]
    stamps = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if len(stamps) - len(stamps.dropna()) > texts.count(""):
        with warnings.catch_warnings(action="ignore"):
            spaced = [_BEFORE_CLOCK.sub(" ", text) for text in texts]
            stamps = pd.to_datetime(spaced, format="mixed", utc=True, errors="coerce")
    seconds = epoch_seconds(stamps)
    local = np.array([shape not in zoned for shape in shapes], np.bool_)
    return np.where(np.abs(seconds) < _LATEST, seconds, np.nan), local


def _plain_offset(match: re.Match[str]) -> str:
    sign, hours, minutes, year = match.groups("")
    return f" {'+' if sign == '+' else '-'}{hours:0>2}:{minutes:0>2}{year}"
