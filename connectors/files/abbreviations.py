"""Resolves abbreviations such as CET or PST with the time zone database.

dateparser is not used, since it silently picks one meaning of an ambiguous one such as CST or IST.
"""

import re
from collections import defaultdict
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from connectors.errors import InputError
from connectors.files.zones import find_zone

# An abbreviation after the time of day. The `date` command and Java put the year after it.
AFTER_CLOCK = re.compile(
    r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) \(?(?!(?:UTC|GMT)\b)([A-Z]{3,5})\)?(?=(?: \d{4})?$)"
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d")


def with_offset(time: str, zone: str) -> str:
    """Replaces the abbreviation in `time` with a numeric offset. `zone` decides between several meanings."""
    year = int(written[0]) if (written := _YEAR.search(time)) else _this_year()
    return AFTER_CLOCK.sub(lambda found: found[1] + _offset(found[2], year, zone), time)


def is_abbreviation(name: str) -> bool:
    return name in _offsets(_this_year())


@cache
def _offset(name: str, year: int, zone: str) -> str:
    """Returns "" for a name that the database lacks, such as MESZ, so the time is read as local to `zone`."""
    offsets = _offsets(year).get(name, set())
    if not offsets and zone != "UTC":
        return ""
    if not offsets:
        raise InputError(
            f"the time zone {name!r} is unknown. Name it with --timezone, such as Europe/Berlin."
        )
    given = _seasons(find_zone(zone), year)
    chosen = {offset for used, offset in given if used in (name, timezone(offset).tzname(None))} & offsets
    if len(fitting := chosen or offsets) > 1:
        meanings = " or ".join(str(timezone(offset)) for offset in sorted(offsets))
        raise InputError(
            f"the time zone {name!r} could be {meanings}. Name the place with --timezone, such as "
            "America/Los_Angeles."
        )
    return " " + datetime(year, 1, 1, tzinfo=timezone(min(fitting))).strftime("%z")


@cache
def _offsets(year: int) -> dict[str, set[timedelta]]:
    offsets = defaultdict(set)
    for place in available_timezones():
        for name, offset in _seasons(ZoneInfo.no_cache(place), year):
            offsets[name].add(offset)
    return dict(offsets)


def _seasons(zone: tzinfo | None, year: int) -> list[tuple[str, timedelta]]:
    days = (datetime(year, month, 15, tzinfo=zone) for month in (1, 7))
    return [(day.tzname() or "", day.utcoffset() or timedelta()) for day in days]


def _this_year() -> int:
    return datetime.now().year
