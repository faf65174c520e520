"""Undoes the escapes of loggers, URLs and markup, so that a text is judged as a reader would read it."""

import html
import re
import unicodedata
from urllib.parse import unquote

from connectors.redaction.vocabulary import HIDDEN

_MOST_LAYERS = 6
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[mK]")
_BACKSLASH = re.compile(r"""\\{1,16}(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrt])|(["'/]))""")
_QUERY = re.compile(r"(?<=[\w/]\?)[\w.%\[\]-]{1,80}=(?:[^\s\"]*[^\s\"'),\]])?")
_ENCODED_SEGMENT = re.compile(r"(?<=/)[\w.~+-]{0,200}%[0-9A-Fa-f]{2}[\w.~+%-]*")
_ENTITY = re.compile(r"&#?\w{1,10};")  # without the semicolon, `&copy=1` is a part of a URL


def decoded(text: str) -> str:
    """On one line."""
    for _ in range(_MOST_LAYERS):
        plain = _BACKSLASH.sub(_unescaped, unquote(_without_url_values(text)))
        plain = _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)
        plain = printable(unicodedata.normalize("NFKC", plain))
        if plain == text:
            break
        text = plain
    return " ".join(text.split())


def printable(text: str) -> str:
    """Without what would steer a terminal, reverse the text around it, or fail to encode."""
    if text.isprintable():
        return text
    return "".join(
        one if one.isprintable() or one in "\n\t" else " " * one.isspace() for one in without_colours(text)
    )


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def _without_url_values(text: str) -> str:
    """Once decoded, their spaces and quotes would pass for those of the line."""
    return _ENCODED_SEGMENT.sub(HIDDEN, _QUERY.sub(HIDDEN, text))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else escape[4] or " "
