"""Turns the bytes of a text file into UTF-8."""

import io
import logging
import re
from pathlib import Path

import chardet

log = logging.getLogger(__name__)

DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_CELL_END = re.compile(r'[,;"\t\r\n]')
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_EXCEL_CODE_PAGES = ("cp1252", "cp932")  # Western and Japanese


def as_utf8(data: bytes, code_page: str | None, path: Path) -> bytes:
    """`code_page` applies only to text that is not Unicode, so one option serves files of both kinds."""
    if data.isascii() and all(data[:2]):  # chardet and recoding take 60 ms for 16 MB, more than parsing
        return data
    # Rows that differ only in digits count once. On whole tables, chardet misread up to 8 of 26 names.
    lines = b"".join(dict.fromkeys(io.BytesIO(data.translate(DIGITS_TO_ZERO))))
    choices = _UNICODE if code_page else _UNICODE + _EXCEL_CODE_PAGES
    if not data[-1:].isascii() and b"\0" not in lines:
        lines += b"\n"  # or chardet takes a last letter such as é for UTF-8 that was cut short
    detected = chardet.detect(lines, max_bytes=len(lines), include_encodings=choices, no_match_encoding=None)
    encoding = detected["encoding"] or code_page or _EXCEL_CODE_PAGES[0]
    text = data.decode(encoding)
    if not code_page and encoding.lower() not in _UNICODE and (found := re.search(r"[^\0-\x7f]", text)):
        before, after = text[max(found.start() - 20, 0) : found.start()], text[found.start() :][:40]
        example = _CELL_END.split(before)[-1] + _CELL_END.split(after)[0]
        log.warning("%s is not UTF-8, and was read as %s: %r.", path, encoding, example)
    return text.encode()
