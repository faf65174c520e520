"""Undoes the escapes of loggers, URLs and markup, so that no encoding can hide a word from redaction."""

import html
import re
import unicodedata
from urllib.parse import unquote

from connectors.redaction.vocabulary import HIDDEN

_MAX_ENCODING_LAYERS = 6
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[mK]")
_BACKSLASH = re.compile(r"""\\{1,16}(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrt])|(["'/]))""")
_QUERY = re.compile(r"(?<=[\w/]\?)[\w.%\[\]-]{1,80}=(?:[^\s\"]*[^\s\"'),\]])?")
_ENCODED_SEGMENT = re.compile(r"(?<=/)[\w.~+-]{0,200}%[0-9A-Fa-f]{2}[\w.~+%-]*")
_ENTITY = re.compile(r"&#?\w{1,10};")  # without the semicolon, `&copy=1` is a part of a URL


def decoded(text: str) -> str:
    """Returns the text on one line, with up to six layers of escapes undone."""
    for _ in range(_MAX_ENCODING_LAYERS):
        plain = _BACKSLASH.sub(_unescaped, unquote(_without_url_values(text)))
        plain = _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)
        plain = printable(unicodedata.normalize("NFKC", plain))
        if plain == text:
            break
        text = plain
    return " ".join(text.split())


def printable(text: str) -> str:
    """Removes characters that would control a terminal, reverse the text around them, or fail to encode."""
    if text.isprintable():
        return text
    return "".join(
        one if one.isprintable() or one in "\n\t" else " " * one.isspace() for one in without_colours(text)
    )


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def _without_url_values(text: str) -> str:
    """Hides query strings and encoded path segments, which decoding could split into several words."""
    return _ENCODED_SEGMENT.sub(HIDDEN, _QUERY.sub(HIDDEN, text))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else escape[4] or " "
