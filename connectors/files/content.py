"""The bytes of a file, and errors that say which file they are about."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from connectors.errors import InputError
from connectors.files import limits

_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_BEST_PACKING = 1032  # that gzip can reach
PARQUET = b"PAR1"


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is reported as a fault of this file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: it is not UTF-8 or UTF-16 text. Save it as 'CSV UTF-8'.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short. Copy it again.") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}. Check the path.") from error


def read_bytes(path: Path) -> bytes:
    """The content, unpacked if it is gzipped, and text as UTF-8. `path` may be a pipe."""
    limits.check_bytes(size := path.stat().st_size)
    with path.open("rb") as stream:
        data = _bounded(stream, size)
    if data.startswith(_GZIP):
        data = _unpacked(data)
    if data.startswith(_ZIP):
        raise InputError("it is a workbook or a zip archive. Save the table in it as CSV.")
    if data.startswith(PARQUET):
        return data
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding).encode()
    if not data or data.isspace():
        raise InputError("the file is empty. Export it again.")
    return data


def as_text(data: bytes, newline: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=newline)


def _unpacked(data: bytes) -> bytes:
    # A whole gzip file ends with its unpacked size; one that was cut short, with any number.
    if limits.MAX_BYTES < int.from_bytes(data[-4:], "little") <= _BEST_PACKING * len(data):
        raise InputError(
            f"it unpacks to more than the limit of {limits.MAX_BYTES:,} bytes, or is cut short. "
            "Save a shorter time range, or copy it again."
        )
    return _bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))


def _bounded(stream: io.BufferedIOBase, expected: int = 0) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(max(expected - size, 1 << 20)):
        limits.check_bytes(size := size + len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)
