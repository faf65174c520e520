"""What a file may leave open, and only its author can say."""

from dataclasses import dataclass
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from connectors.errors import InputError

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class Spelling:
    dates: DateOrder | None = None  # of 01/02/2027; None: as the file shows, else an error
    decimal: DecimalMark | None = None  # of 1,234; None: as the file shows, else an error
    timezone: str = "UTC"  # of times that name no zone

    def __post_init__(self) -> None:
        for name, value, known in (("dates", self.dates, DateOrder), ("decimal", self.decimal, DecimalMark)):
            if value is not None and value not in get_args(known):
                raise InputError(f"--{name} {value!r} is unknown. Choose {' or '.join(get_args(known))}.")
        try:
            if self.timezone != "UTC":  # which needs no database of zones
                ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise InputError(
                f"--timezone {self.timezone!r} is unknown. Name one like Europe/Berlin."
            ) from error


AS_SHOWN = Spelling()
