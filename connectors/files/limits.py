"""How much is read, far above what one incident needs."""

from connectors.errors import InputError

MAX_BYTES = 1_000_000_000  # of one file, unpacked
MAX_SERIES = 100_000
MAX_CELLS = 100_000_000  # rows times columns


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
