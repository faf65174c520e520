"""What a file may leave open, and only its author can say."""

from dataclasses import dataclass
from typing import Literal, get_args

from connectors.errors import InputError
from connectors.files.zones import find_zone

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
        if find_zone(self.timezone) is None:
            raise InputError(
                f"--timezone {self.timezone!r} is unknown. Name one like Europe/Berlin or UTC+2."
            )


AS_SHOWN = Spelling()
