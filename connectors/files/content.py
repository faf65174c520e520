"""Reads the bytes of a file, and adds the file's name to errors."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from connectors.errors import InputError
from connectors.files import limits, workbook
from connectors.files.encoding import as_utf8

_GZIP = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032
PARQUET = b"PAR1"


@contextmanager
def about(path: Path | str) -> Iterator[None]:
    """Turns an error inside the block into an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: its text is damaged, or in an unusual encoding. Save it as 'CSV UTF-8'."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short. Copy it again.") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}. Check the path.") from error


def read_bytes(path: Path, encoding: str | None = None) -> bytes:
    """Returns the content, decompressed if it is gzipped and as UTF-8 if it is text. `path` may be a pipe."""
    limits.check_bytes(size := path.stat().st_size)
    with path.open("rb") as stream:
        data = _read_limited(stream, size)
    if data.startswith(_GZIP):
        data = _decompress(data)
    if data.startswith((PARQUET, *workbook.SIGNATURES)):
        return data
    data = as_utf8(data, encoding, path)
    if not data or data.isspace():
        raise InputError("the file is empty. Export it again.")
    return data


def read_tables(path: Path, encoding: str | None = None) -> dict[str, bytes]:
    """Returns the sheets of a workbook by name, or the content of any other file under the name ""."""
    data = read_bytes(path, encoding)
    return workbook.read_workbook(data) if data.startswith(workbook.SIGNATURES) else {"": data}


def as_text(data: bytes, newline: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=newline)


def _decompress(data: bytes) -> bytes:
    # A whole gzip file ends with its unpacked size; one that was cut short, with any number.
    if limits.MAX_BYTES < int.from_bytes(data[-4:], "little") <= _MAX_GZIP_RATIO * len(data):
        raise InputError(
            f"it unpacks to more than the limit of {limits.MAX_BYTES:,} bytes, or is cut short. "
            "Save a shorter time range, or copy it again."
        )
    return _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)))


def _read_limited(stream: io.BufferedIOBase, expected: int = 0) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(max(expected - size, 1 << 20)):
        limits.check_bytes(size := size + len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)
