"""Limits on the size of files, which are far above what one incident needs."""

from connectors.errors import InputError

MAX_BYTES = 1_000_000_000  # of one file, unpacked
MAX_SERIES = 100_000
MAX_CELLS = 100_000_000  # rows times columns
MAX_SHEET_CELLS = 20_000_000  # of a workbook, whose cells take ten times the memory
_ALWAYS_ALLOWED_CELLS = 4_000_000
_MAX_CELLS_PER_SAMPLE = 100


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes. Save a shorter time range.")


def check_shape(rows: int, series: int) -> None:
    if series > MAX_SERIES:
        raise InputError(f"{series:,} series are more than the limit of {MAX_SERIES:,}. Save fewer of them.")
    if rows * series > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {series:,} series are more than the limit of {MAX_CELLS:,} values. "
            "Save a shorter time range or a coarser step."
        )


def check_density(rows: int, series: int, samples: int) -> None:
    """Refuses a small file that would expand into a huge table of nearly nothing but gaps."""
    check_shape(rows, series)
    if rows * series > max(_ALWAYS_ALLOWED_CELLS, _MAX_CELLS_PER_SAMPLE * samples):
        raise InputError(
            f"its {series:,} series hardly share any of its {rows:,} times, and fill less than the limit "
            f"of 1 cell in {_MAX_CELLS_PER_SAMPLE}. "
            "Leave out labels that change from row to row, such as ids."
        )
