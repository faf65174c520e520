"""Numbers, times and names as people read them."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from rca_agent.window.vocabulary import Unit

NAME_LENGTH = 60  # within a sentence
# Control characters drive terminals, direction marks reorder text, and surrogates cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_TIME = ((86400, " d"), (3600, " h"), (60, " min"), (1, " s"), (1e-3, " ms"), (1e-6, " µs"))
_BYTES = ((2**40, " TiB"), (2**30, " GiB"), (2**20, " MiB"), (2**10, " KiB"), (1, " B"))
_COUNT = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))


def printable(text: str) -> str:
    """One line of text that cannot act on a terminal: control characters are spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, length: int) -> str:
    """Keeps both ends, since generated names tend to differ at the end."""
    if len(text) <= length:
        return text
    tail = (length - 1) // 3
    return f"{text[: length - 1 - tail]}…{text[len(text) - tail :]}"


def name(text: str) -> str:
    return shorten(text, NAME_LENGTH)


def possessive(entity: str) -> str:
    return name(entity) + ("'" if entity.endswith("s") else "'s")


def web_address(address: str | None) -> str | None:
    """The address if it is HTTP or HTTPS. Anything else must not become a link."""
    return address if address and address.lower().startswith(("http://", "https://")) else None


def link_target(address: str) -> str:
    """Percent-encodes an address, so that it cannot end a Markdown link or mention a user."""
    return quote(address, "%/:?=&#+,;", errors="replace")


def sentence(text: str) -> str:
    """Adds a capital and a full stop if they are missing. A leading name or address keeps its case."""
    text = text[0].upper() + text[1:] if text.split(" ")[0].isalpha() else text
    return text if text.endswith((".", "?", "!")) else text + "."


def quantity(value: float | None, unit: Unit, digits: int = 3) -> str:
    if value is None or not math.isfinite(value):
        return "no data"
    match unit:
        case "seconds":
            return _scaled(value, _TIME, digits) if value else "0 s"
        case "milliseconds":
            return quantity(value / 1000, "seconds", digits)
        case "bytes":
            return _scaled(value, _BYTES, digits)
        case "bytes_per_second":
            return _scaled(value, _BYTES, digits) + "/s"
        case "per_second":
            return _scaled(value, _COUNT, digits) + "/s"
        case "ratio":
            return _number(value * 100, digits) + "%"
        case "percent":
            return _number(value, digits) + "%"
        case "cores":
            return _number(value, digits - (abs(value) < 0.01)) + " cores"
        case _:
            return _scaled(value, _COUNT, digits)


def quantities(first: float | None, second: float | None, unit: Unit) -> tuple[str, str]:
    """Two values with enough digits to tell them apart, as 99.99% and 99.95% need."""
    for digits in range(3, 8):
        pair = quantity(first, unit, digits), quantity(second, unit, digits)
        if pair[0] != pair[1]:
            return pair[0].removesuffix(" cores") if second is not None else pair[0], pair[1]
    return quantity(first, unit), quantity(second, unit)


def duration(seconds: float) -> str:
    return quantity(round(seconds), "seconds", digits=2)


def share(fraction: float) -> str:
    return f"{fraction:.0%}"


def sureness(confidence: float) -> str:
    """A confidence as a percentage, never rounded to 0% or 100%."""
    return "<1%" if confidence < 0.005 else share(min(confidence, 0.99))


def utc(moment: datetime | float) -> datetime:
    return moment.astimezone(UTC) if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)


def clock(moment: datetime | float) -> str:
    return f"{utc(moment):%H:%M:%S}"


def stamp(moment: datetime | float) -> str:
    return f"{utc(moment):%Y-%m-%d %H:%M:%S} UTC"


def clock_or_day(moment: datetime | float, now: datetime | float) -> str:
    """The time of day, with the date if it is more than a day before `now`."""
    if (utc(now) - utc(moment)).days < 1:
        return clock(moment)
    return f"{utc(moment):%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], limit: int = 3) -> str:
    """`a, b and c`, or `a, b and 5 others`."""
    shown = list(names) if len(names) <= limit else [*names[: limit - 1], f"{len(names) - limit + 1} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _scaled(value: float, steps: Sequence[tuple[float, str]], digits: int) -> str:
    size, suffix = next((step for step in steps if abs(value) >= step[0] * (1 - 0.5 / 10**digits)), steps[-1])
    return _number(value / size, digits) + suffix


def _number(value: float, digits: int) -> str:
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding 0.0 drops the sign of -0.0
