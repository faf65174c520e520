"""Text as UTF-8, from Unicode or from the code pages in which Excel saves CSV."""

import json
import logging
import re
from pathlib import Path

import chardet

log = logging.getLogger(__name__)

_CODE_PAGES = ("cp1252", "cp932")  # the second is Shift-JIS
_CELL_START, _SAMPLE_BYTES = 20, 100_000
_FOREIGN_CELL = re.compile(rb'[^,;"\t\r\n]{0,%d}[\x80-\xff][^,;"\t\r\n]*' % _CELL_START)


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
        return data.decode(encoding or _code_page(data, error.start, path)).encode()


def _code_page(data: bytes, position: int, path: Path) -> str:
    """From the distinct cells that are not ASCII, since a table's numbers would drown them."""
    cells = _FOREIGN_CELL.findall(data, max(position - _CELL_START, 0), position + _SAMPLE_BYTES)
    page = str(chardet.detect(b" ".join(dict.fromkeys(cells)), include_encodings=_CODE_PAGES)["encoding"])
    log.warning("%s is not UTF-8, and was read as %s: %r.", path, page, cells[0][:60].decode(page, "ignore"))
    return page
