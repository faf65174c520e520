"""Parses delimited text into cells. Plain numbers become numbers, and everything else stays text."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from connectors.errors import InputError
from connectors.files.delimited import Layout, body, check_size, too_many_cells
from connectors.files.long_table import label_columns
from connectors.files.spelling import DecimalMark
from connectors.files.vocabulary import is_time_name

_COMMA_NUMBER = re.compile(r"[-+\u2212]?[\d.\s'\u2019]*,\d")

# The compiled parser saves 2 to 3 ms per MB. It needs Numba, which an analysis loads anyway, and 0.9 s to
# compile once after installing.
SCANNER_MIN_BYTES = 8_000_000

_Types = type | Mapping[int, type | str]


@dataclass(frozen=True)
class Sheet:
    """`cells` has one column for each name of `header`, numbered from 0, and line numbers as its index."""

    header: list[str]
    cells: pd.DataFrame
    separator: str = ","


def read_sheet(data: bytes, layout: Layout, decimal: DecimalMark | None) -> Sheet:
    header, labels = layout.header, label_columns(layout.header)
    cells = _with_plain_numbers(data, layout, labels, decimal)
    if cells is None:
        cells = _cells(data, layout, object)
    for position in labels:
        if not isinstance(cells[position].dtype, pd.CategoricalDtype):
            cells[position] = pd.Categorical.from_codes(*pd.factorize(cells[position]))
    if cells.shape[1] > len(header):
        surplus = cells.iloc[:, len(header) :].notna().any(axis=1)
        if surplus.any():
            raise too_many_cells(int(cells.index[surplus][0]))
        cells = cells.iloc[:, : len(header)]
    if _is_cut_short(data, layout.separator):
        cells = cells.iloc[:-1]
    return Sheet(header, cells, layout.separator)


def suits_scanner(data: bytes, layout: Layout) -> bool:
    return len(data) >= SCANNER_MIN_BYTES and layout.separator in ",;\t|"


def _with_plain_numbers(
    data: bytes, layout: Layout, labels: Collection[int], decimal: DecimalMark | None
) -> pd.DataFrame | None:
    """Returns None if the decimal mark depends on the whole file, so that 1.234 must stay text for now."""
    times = [position for position, name in enumerate(layout.header) if labels and is_time_name(name)]
    # Categories are the quickest way to read cells that repeat, but would turn the label 1.10 into 1.1.
    example = dict(enumerate(layout.example))
    types: dict[int, type | str] = dict.fromkeys(labels, object)
    types |= {position: "category" for position in (*labels, *times) if _is_text(example.get(position, ""))}

    def parse(mark: str) -> pd.DataFrame:
        if labels and suits_scanner(data, layout):
            from connectors.files.scanner import scan  # Numba is slow to import

            texts = [position for position, cell in example.items() if _is_text(cell)]
            if (cells := scan(data, layout, {*labels, *texts}, mark)) is not None:
                return cells
        return _cells(data, layout, types, mark)

    if layout.separator != ";" and decimal != "comma":
        cells = parse(".")
        return None if _has_comma_numbers(cells) else cells
    if not labels or decimal == "point" or layout.separator == ",":
        return None
    cells = parse(",")
    others = cells.drop(columns=[*labels, *times])
    return cells if all(dtype.kind in "fi" for dtype in others.dtypes) else None


def _is_text(cell: str) -> bool:
    is_number = pd.notna(pd.to_numeric(cell.replace(",", "."), errors="coerce"))
    return not is_number and cell.lower() not in ("", "nan", "true", "false")


def _cells(data: bytes, layout: Layout, types: _Types, decimal: str = ".") -> pd.DataFrame:
    check_size(data, layout)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                body(data, layout.above),
                sep=layout.separator,
                decimal=decimal,
                names=range(layout.width + 1),  # one spare, for a separator at the end of a line
                dtype=types,
                keep_default_na=False,
                na_values=["", "NaN"],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=layout.width < 50,  # chunks fit the CPU's cache, but cost time for each column
            )
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        if line is None:
            raise InputError("a quotation mark is never closed. Add it, or export the file again.") from error
        raise too_many_cells(int(line[1]) + layout.above) from error
    cells.index = pd.RangeIndex(layout.above + 1, layout.above + 1 + len(cells))
    return cells


def _has_comma_numbers(cells: pd.DataFrame) -> bool:
    texts = (cells[position] for position, dtype in cells.dtypes.items() if dtype.kind not in "fiu")
    distinct = (one.cat.categories if one.dtype == "category" else one.unique() for one in texts)
    written = (str(cell) for column in distinct for cell in column.tolist())
    return any("," in cell and _COMMA_NUMBER.match(cell) for cell in written)


def _is_cut_short(data: bytes, separator: str) -> bool:
    """Whether the text ends inside its last row, as an interrupted download does."""
    end = data.rfind(b"\n")
    before, last = data[data.rfind(b"\n", 0, end) + 1 : end], data[end + 1 :]
    mark = separator.encode()
    return end > 0 and bool(last) and b'"' not in before and last.count(mark) < before.count(mark)
