"""Converts local times to Unix seconds, including the hour that repeats when clocks go back."""

import logging
import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError

log = logging.getLogger(__name__)

OFFSET = r"([-+\u2212])(\d\d?):?(\d\d)?"
_FIXED = re.compile(rf"(?:UTC|GMT)(?: ?{OFFSET})?|{OFFSET}")
_HOUR = 3600
_LAST_CHANGE_HOUR = 4  # clocks are put back between midnight and this


def find_zone(name: str) -> tzinfo | None:
    """Returns the zone for a name like Europe/Berlin, or an offset like GMT+2, which is east of Greenwich."""
    try:
        if fixed := _FIXED.fullmatch(name):
            sign, hours, minutes = fixed.groups()[:3] if fixed[1] else fixed.groups()[3:]
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
            return timezone(offset if sign == "+" else -offset)
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def epoch_seconds(stamps: pd.DatetimeIndex) -> Floats:
    """Returns Unix seconds. Times without a zone are taken as UTC."""
    microseconds = (stamps.tz_convert(None) if stamps.tz else stamps).to_numpy().astype("datetime64[us]")
    seconds: Floats = (microseconds - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


def from_local(clock: Floats, zone: str) -> Floats:
    """Converts local times to Unix seconds.

    `clock` has shape (rows,) and is in the file's order, which tells the two passes of a repeated hour apart.
    """
    codes, distinct = pd.factorize(clock)
    stamps = pd.DatetimeIndex(np.rint(distinct * 1e6).astype("datetime64[us]"))
    readings = [
        np.append(
            epoch_seconds(stamps.tz_localize(find_zone(zone), np.full(len(stamps), dst), "NaT")), np.nan
        )[codes]
        for dst in (True, False)
    ]
    first: Floats = np.minimum(*readings)
    second = np.maximum(*readings)
    if (never := np.isnan(first) & ~np.isnan(clock)).any():
        raise InputError(
            f"{_timestamp(clock[never][0])} never came in {zone}, as the clocks changed. Check --timezone."
        )
    twice = first < second
    if not twice.any():
        return first
    again = _second_pass(clock, twice)
    if again is None:
        raise InputError(
            f"{_timestamp(clock[twice][0])} came twice in {zone}, and the rows' order does not show which is "
            "meant. Export the file in UTC or with Unix times."
        )
    return np.where(again, second, first)


def undo_clock_change(clock: Floats) -> Floats:
    """Keeps local times of an unknown zone in order: if the clock goes back, earlier rows move with it."""
    if (clock[1:] >= clock[:-1]).all():
        return clock
    known = _oldest_first(clock, np.flatnonzero(~np.isnan(clock)))
    before, after = clock[known[:-1]], clock[known[1:]]
    if not (after < before).any() or not (after > before).any():
        return clock
    slack = 2 * np.median((after - before)[after > before])
    change = (before // _HOUR + 1) * _HOUR
    folds = (after < before) & (after >= change - _HOUR) & (after - before + _HOUR <= slack)
    folds &= change % (24 * _HOUR) <= _LAST_CHANGE_HOUR * _HOUR
    if not folds.any():
        return clock
    end = change[folds][0]
    again = _second_pass(clock, (clock >= end - _HOUR) & (clock < end))
    if again is None:
        return clock
    log.warning(
        "The clock is put back at %s, so the rows before that are read an hour earlier. "
        "--timezone gives the true times.",
        _timestamp(end),
    )
    return np.where(again | (clock >= end), clock, clock - _HOUR)


def _second_pass(clock: Floats, twice: Mask) -> Mask | None:
    """Marks the rows of a repeated hour that follow the change. Returns None if their order does not tell."""
    rows = _oldest_first(clock, np.flatnonzero(~np.isnan(clock)))
    times, again = clock[rows], np.zeros(len(clock), np.bool_)
    for start, stop in np.flatnonzero(np.diff(twice[rows], prepend=False, append=False)).reshape(-1, 2):
        run = times[start:stop]
        back = np.flatnonzero(np.diff(run) < 0) + 1
        # A long table may list one series after another, so a neighbouring row may be another's.
        led_into = start > 0 and times[start - 1] < run[0]
        goes_on = stop < len(times) and times[stop] > run[-1]
        if len(back) == 1:
            first = back[0]
        elif not len(back) and led_into != goes_on:
            first = len(run) if led_into else 0
        elif run.min() == run.max() and len(run) % 2 == 0:  # one sample an hour
            first = len(run) // 2
        else:
            return None
        again[rows[start + first : stop]] = True
    return again


def _oldest_first(clock: Floats, rows: Indices) -> Indices:
    return rows[::-1] if np.sign(np.diff(clock[rows])).sum() < 0 else rows


def _timestamp(clock: float) -> pd.Timestamp:
    return pd.Timestamp(clock, unit="s")
