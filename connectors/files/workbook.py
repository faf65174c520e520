"""Converts the sheets of a workbook to CSV text, which the other modules then read."""

import io
import re
import zipfile
from datetime import datetime, time

import pandas as pd

from connectors.errors import InputError
from connectors.files import limits

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx, xlsb and ods; xls
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"')


def read_workbook(data: bytes) -> dict[str, bytes]:
    """Returns the sheets that are not empty, by name."""
    from python_calamine import CalamineError

    try:
        if data.startswith(SIGNATURES[0]):
            _check_size(zipfile.ZipFile(io.BytesIO(data)))
        sheets = pd.read_excel(
            io.BytesIO(data), None, engine="calamine", header=None, dtype=object, na_filter=False
        )
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            "it is a damaged or encrypted workbook, or another kind of archive. Save the table in it again."
        ) from error
    texts = {
        name: cells.apply(_midnights_as_dates).to_csv(header=False, index=False).encode()
        for name, cells in sheets.items()
        if cells.size
    }
    if not texts:
        raise InputError("every sheet is empty. Export it again.")
    return texts


def _midnights_as_dates(column: pd.Series) -> pd.Series:
    """Drops the time from a column of midnights, which would hide a column of clock times beside it."""
    stamps = [cell for cell in column.tolist() if isinstance(cell, datetime)]
    if not stamps or any(stamp.time() != time() for stamp in stamps):
        return column
    return column.map(lambda cell: cell.date() if isinstance(cell, datetime) else cell)


def _check_size(archive: zipfile.ZipFile) -> None:
    """Refuses a sheet with a stray cell far out, since it is read as a full rectangle."""
    limits.check_bytes(sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (last := _LAST_CELL.search(archive.open(name).read(4096))):
            columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(last[1][::-1]))
            if columns * int(last[2]) > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet reaches to cell {(last[1] + last[2]).decode()}, beyond the limit of "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
