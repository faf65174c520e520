"""What a file may leave open, and only its author can say."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class Spelling:
    dates: DateOrder | None = None  # of 01/02/2027; None: as the file shows, else an error
    decimal: DecimalMark | None = None  # of 1,234; None: as the file shows, else an error
    timezone: str = "UTC"  # of times that name no zone


AS_SHOWN = Spelling()
