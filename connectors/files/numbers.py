"""Parses numbers as spreadsheets and Grafana print them, such as 1.234,5 or 12 ms or 1.5 GiB.

pandas parses plain numbers before they get here. Babel, tried for the rest, took 9 µs a cell against 1 µs. It
also needs the locale, which a file does not state, and its German one refused 1 234,5.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.files.spelling import DecimalMark

_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}  # decimal, thousands
_PATTERNS = {
    name: re.compile(
        rf"([-+]?(?:(?:[1-9]\d{{0,2}}(?:[{thousands} '\u2019]\d{{3}})+|\d+)"
        rf"(?:[{decimal}]\d*)?|[{decimal}]\d+)"
        r"(?:[eE][-+]?\d+)?)( ?(?:[^\W\d]|[%°/])[^\d]*)?"
    )
    for name, (decimal, thousands) in _MARKS.items()
}
_WITHOUT_GROUPS = {
    name: str.maketrans(decimal, ".", f"{thousands} '\u2019") for name, (decimal, thousands) in _MARKS.items()
}
_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)")
_ACCOUNTING_NEGATIVE = re.compile(r"\A(?:\((\d[\d.,]*)\)|(\d[\d.,]*)-)\Z")  # (1.5) or 1.5-
_WORDS = {"true": 1.0, "false": 0.0}

_SECONDS = {"ns": 1e-9, "\u03bcs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "mins": 60.0}
_SECONDS |= {"h": 3600.0, "hour": 3600.0, "hours": 3600.0, "day": 86400.0, "days": 86400.0}
_PREFIXES = {
    "m": 1e-3,
    "k": 1e3,
    "K": 1e3,
    "M": 1e6,
    "G": 1e9,
    "T": 1e12,
    "Mil": 1e6,
    "Bil": 1e9,
    "Tri": 1e12,
}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGT", 1)}
_PREFIXED = re.compile(rf"({'|'.join(sorted(_PREFIXES, key=len, reverse=True))})?( .+|[Bb]|\w+/\w+|%|)")


def to_numbers(
    columns: Mapping[str, pd.Series], decimal: DecimalMark | None, separator: str
) -> dict[str, Floats]:
    """Returns the columns that hold numbers, by name. Cells such as n/a or #DIV/0! become NaN."""
    texts = {name: _texts(column) for name, column in columns.items() if column.dtype.kind not in "fiub"}
    shown = {name: decimal or infer_decimal_mark(cells) for name, cells in texts.items()}
    marks = {mark for mark in shown.values() if mark}
    shared = marks.pop() if len(marks) == 1 else None
    numbers = {}
    for name, column in columns.items():
        if name not in texts:
            numbers[name] = column.to_numpy(np.float64, na_value=np.nan)
            continue
        mark = shown[name] or shared or _default_mark(name, texts[name], separator)
        values = _plain_numbers(texts[name], mark)
        if values is None:
            values = _printed_numbers(name, texts[name], column.index, mark)
        if values is not None:
            numbers[name] = values
    return numbers


def infer_decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Returns the decimal mark of the first cell that can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            readings = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(_normalize(cell))]
            if len(readings) == 1 and not _ADDRESS.fullmatch(cell):
                return readings[0]
    return None


def to_number(cell: str, mark: DecimalMark) -> float:
    """Parses a number without a unit, and returns NaN for anything else."""
    match = _PATTERNS[mark].fullmatch(_normalize(cell))
    return float(match[1].translate(_WITHOUT_GROUPS[mark])) if match and not match[2] else np.nan


def _texts(column: pd.Series) -> list[str]:
    return list(map(str, column.to_numpy(object, na_value="nan").tolist()))


def _normalize(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip()
    return _ACCOUNTING_NEGATIVE.sub(r"-\1\2", text) if text.endswith((")", "-")) else text


def _default_mark(name: str, cells: list[str], separator: str) -> DecimalMark:
    """Chooses the mark for a column in which each one precedes three digits, or raises if it cannot tell."""
    numbers = [cell for cell in map(_normalize, cells) if _PATTERNS["point"].fullmatch(cell)]
    ambiguous = next((cell for cell in numbers if "," in cell or "." in cell), None)
    if ambiguous is None:
        return "point"
    # Grouping leaves numbers below a thousand bare, while a fixed count of decimals marks them all.
    some_bare = any(cell.lstrip("-").isdigit() for cell in numbers)
    if "." in ambiguous and not (separator == ";" and some_bare):
        return "point"
    if "," in ambiguous and separator == ";":
        return "comma"
    if "," in ambiguous and separator == "," and some_bare:
        return "point"
    raise InputError(
        f"{ambiguous!r} in column {name!r} could have a decimal mark or a thousands separator. "
        "Say which mark is the decimal one with --decimal point or --decimal comma."
    )


def _plain_numbers(cells: list[str], mark: DecimalMark) -> Floats | None:
    """Parses a column that has only digits and the decimal mark, and returns None for any other."""
    decimal, thousands = _MARKS[mark]
    joined = "\0".join(cells)
    if thousands in joined or "_" in joined:
        return None
    try:
        return np.array(joined.replace(decimal, ".").split("\0"), np.float64).reshape(len(cells))
    except ValueError:
        return None


def _printed_numbers(name: str, cells: list[str], lines: pd.Index, mark: DecimalMark) -> Floats | None:
    """Parses numbers with thousands separators and units. Returns None if most cells are text."""
    values: dict[str, float] = {}
    units: dict[str, tuple[str, float]] = {}
    unreadable = []
    for cell in dict.fromkeys(cells):
        match = _PATTERNS[mark].fullmatch(_normalize(cell))
        unit = _unit(match[2] or "") if match else None
        if match and unit:
            values[cell], units[cell] = float(match[1].translate(_WITHOUT_GROUPS[mark])), unit
        elif cell.lower() in _WORDS:
            values[cell], units[cell] = _WORDS[cell.lower()], ("", 1.0)
        elif any(map(str.isdigit, cell)) and not cell.startswith(("#DIV", "Err:")):
            unreadable.append(cell)
    readable = sum(cell in values for cell in cells)
    if readable <= sum(map(frozenset(unreadable).__contains__, cells)):
        return None
    base = next((base for base, _ in units.values() if base), "")
    unreadable += [cell for cell, unit in units.items() if unit[0] not in (base, "")]
    if unreadable:
        raise InputError(
            f"line {lines[cells.index(unreadable[0])]}: {unreadable[0]!r} in column {name!r} is not a number "
            "like the others. Correct the cell, or empty it."
        )
    own_scale = 1e-3 if base == "s" and re.search(r"(?i)[\W_](ms|milliseconds)\b", name) else 1.0
    scaled = {
        cell: value * units[cell][1] / (own_scale if units[cell][0] else 1) for cell, value in values.items()
    }
    return np.array([scaled.get(cell, np.nan) for cell in cells])


def _unit(suffix: str) -> tuple[str, float] | None:
    """Returns the base unit and its factor, or None if the suffix makes the cell a word, such as 5xx."""
    text = suffix.strip()
    if text in _SECONDS:
        return "s", _SECONDS[text]
    if match := _PREFIXED.fullmatch(text):
        return match[2].strip(), _PREFIXES.get(match[1], 1.0)
    return (text, 1.0) if suffix[0] in " °/" else None
