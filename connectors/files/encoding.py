"""Text in any encoding as UTF-8. Where the bytes fit several, the file's author must say which."""

import json
import logging
import re
from pathlib import Path

from connectors.errors import InputError

log = logging.getLogger(__name__)

_CODE_PAGES = {
    "cp1252": "windows-1252",
    "cp932": "cp932",
}  # in which Excel saves CSV; the second is Shift-JIS
_FOREIGN_CELL = re.compile(rb'[^,;"\t\r\n]{0,20}[\x80-\xff][^,;"\t\r\n]{0,20}')


def as_utf8(data: bytes, encoding: str | None, path: Path) -> bytes:
    """`encoding` is for text that is not Unicode, so that one option serves files of both kinds."""
    unicode = json.detect_encoding(data)
    if unicode == "utf-8" and data.isascii():
        return data
    try:
        return data.decode(unicode).encode()
    except UnicodeDecodeError as error:
        if unicode != "utf-8":
            raise
        return data.decode(encoding or _only_code_page(data, error.start, path)).encode()


def _only_code_page(data: bytes, position: int, path: Path) -> str:
    from charset_normalizer import from_bytes

    fitting = sorted(match.encoding for match in from_bytes(data, cp_isolation=list(_CODE_PAGES)))
    if len(fitting) == 1:
        log.warning("%s is not UTF-8, and was read with --encoding %s.", path, _CODE_PAGES[fitting[0]])
        return fitting[0]
    line, cell = 1 + data.count(b"\n", 0, position), _FOREIGN_CELL.search(data, max(position - 20, 0))
    assert cell
    readings = [f"{cell[0].decode(page, 'ignore').strip()!r} ({_CODE_PAGES[page]})" for page in fitting]
    doubt = f", and could say {' or '.join(readings)}" if readings else ""
    raise InputError(
        f"line {line} is not UTF-8{doubt}. Save the file as 'CSV UTF-8', or if it holds metrics, "
        "name its encoding with --encoding."
    )
