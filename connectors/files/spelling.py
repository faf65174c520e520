"""Options that say how to read what is ambiguous in a file."""

from dataclasses import dataclass
from typing import Literal, get_args

from connectors.errors import InputError
from connectors.files.zones import find_zone

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class Spelling:
    dates: DateOrder | None = None  # of 01/02/2027; None infers it, and raises if that is not possible
    decimal: DecimalMark | None = None  # of 1,234; None infers it, and raises if that is not possible
    timezone: str = "UTC"  # of times that name no zone
    encoding: str | None = None  # of text that is not Unicode; None detects it

    def __post_init__(self) -> None:
        for name, value, known in (("dates", self.dates, DateOrder), ("decimal", self.decimal, DecimalMark)):
            if value is not None and value not in get_args(known):
                raise InputError(f"--{name} {value!r} is unknown. Choose {' or '.join(get_args(known))}.")
        if find_zone(self.timezone) is None:
            raise InputError(
                f"--timezone {self.timezone!r} is unknown. Name one like Europe/Berlin or UTC+2."
            )
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Name one like windows-1252 or cp932."
            ) from None


DEFAULT_SPELLING = Spelling()
