"""Extracts the message and the level of a log line in plain text, JSON or logfmt, or of a stack trace."""

import json
import re
import string
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from connectors.logs.model import Level
from connectors.redaction.decoding import without_colours

# The fields of a structured line that say what happened. Of each group, the first one present is used.
LEVEL_FIELDS = (
    "level_name", "level", "log.level", "severity_text", "severityText", "severity.text", "severity",
    "levelname", "lvl", "LogLevel", "@l",
)  # fmt: skip
MESSAGE_FIELDS = (
    "message", "msg", "log", "body.text", "body", "Body", "Message", "MESSAGE", "@mt", "@m", "event",
    "short_message", "fields.message",
)  # fmt: skip
STATUS_FIELDS = (
    "status", "status_code", "statusCode", "http.response.status_code", "http.status_code", "res.statusCode",
    "response_code",
)  # fmt: skip
DETAIL_FIELDS = (
    ("method", "http.request.method", "req.method"),
    ("route", "path", "uri", "url.path", "req.url", "request"),
    ("exception.type", "attributes.exception.type", "log.attributes.exception@type"),
    (
        "error", "err", "error.message", "err.message", "exception.message", "attributes.exception.message",
        "log.attributes.exception@message", "exception", "Exception", "exc_info", "stack_trace",
        "error.stack_trace", "@x",
    ),
)  # fmt: skip
ERROR_WORDS = (
    "error", "exception", "fatal", "panic", "critical", "severe", "failed", "failure", "refused", "denied",
    "timeout", "timed out", "unavailable", "unreachable", "cannot", "could not", "unable", "killed",
    "deadlock", "out of memory", "no space", "segfault", "panicked",
)  # fmt: skip

_MAX_LINE_LENGTH, _MAX_MESSAGE_LENGTH = 65_536, 600  # characters that are looked at
_LEVELS: dict[Level, tuple[str, ...]] = {
    "error": (
        "error", "err", "fatal", "panic", "critical", "crit", "severe", "alert", "emerg", "fail", "dpanic",
        "e", "f", "ftl", "50", "60",
    ),
    "warning": ("warning", "warn", "wrn", "w", "40"),
    "info": ("info", "information", "inf", "notice", "debug", "dbg", "trace", "i", "10", "20", "30"),
}  # fmt: skip
_LEVEL_OF = {word: level for level, words in _LEVELS.items() for word in words}
_LEVEL_WORDS = "|".join(word for word in _LEVEL_OF if word.isalpha() and len(word) > 1)
_STATED_LEVEL = re.compile(
    rf"^([IWEF])\d{{4}} |\b({_LEVEL_WORDS.upper()})\b|(?:^|[\[\t]|level=)({_LEVEL_WORDS})[\]\t: ]"
)
# Not `errors=0` or `timeout=30s`.
_ERROR_WORD = re.compile(rf"(?:{'|'.join(ERROR_WORDS)})\b(?![=:] ?(?:\d|<?nil|null|none|false))")
# An HTTP status: after the protocol, its name, HAProxy's timers, Gin's time, or a method and a path.
STATUS = re.compile(
    r"""(?:HTTP/[\d.]{1,3}"? |(?i:status|code)["=: ]{1,3}"""
    r"""|\d/-?\d{1,6}/\+?\d{1,6} |\d \| |[A-Z]{3} /\S{0,200} )"""
    r"([1-4]\d\d|5[0-2]\d)(?![\w./-]| ?ms\b)"
)
_WITHIN_WORD = string.ascii_letters + string.digits + string.punctuation.replace(",", "")
_CONTAINER_PREFIX = re.compile(r"\A\S{20,40} std(?:out|err) [FP] ")
_PAIR = re.compile(r'(?<![\w.@-])([\w.@-]++)(?:=|": ?)(?:"((?:[^"\\]|\\.)*+)"?|([^\s,{}]*+))')
_STRUCTURED = re.compile(r'\{\s*"|[\w.@-]+=(?:"[^"]*"|\S*) [\w.@-]+=')
# An indented line continues a trace, unless it starts with a level or a time. .NET indents messages by six.
_FRAME = re.compile(
    rf"\s++at |(?! \S| {{6}}\S)\s++(?!\[?(?:{_LEVEL_WORDS.upper()}|\d))|Traceback \(most"
    r"|During handling of the"
    r"|The above exception was|goroutine \d+ \[|created by |[\w./-]+\.[\w.(*)]+\((?:0x|\{|\.\.\.|\)).*$"
)
_EXCEPTION = re.compile(r"^(?:Caused by: )?(?:[\w$]++\.)*+[A-Z][\w$]*+(?:: .*)?$", re.MULTILINE)
_QUALIFIED_EXCEPTION = re.compile(r"(?:Caused by: )?(?:[a-z]\w*+\.)++[A-Z]\w++: ")


class Line(NamedTuple):
    message: str
    level: Level
    level_word: str = ""  # as a field of the line spells it
    is_frame: bool = False  # a line of a stack trace that was shipped on its own


def parse(text: str, level_word: str = "", reason: str = "") -> Line:
    """Parses one line. `level_word` and `reason` are the level and error that the shipper keeps beside it."""
    text = _CONTAINER_PREFIX.sub("", without_colours(text[:_MAX_LINE_LENGTH]))
    line = _from_record(record, level_word) if (record := _record(text)) else _from_text(text, level_word)
    return _extended(line, [_summary(without_colours(reason[:_MAX_LINE_LENGTH]))]) if reason else line


def flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Turns `{"a": {"b": 1}}` into `("a.b", "1")`. Empty and deeply nested values are left out."""
    for key, value in record.items():
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict):
            if prefix.count(".") < 4:
                yield from flattened(value, f"{prefix}{key}.")
        elif value:
            yield f"{prefix}{key}", str(value)


def _record(text: str) -> dict[str, str]:
    if not _STRUCTURED.match(text):
        return {}
    if text.startswith("{"):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return dict(flattened(msgspec.json.decode(text)))
    # logfmt, or JSON that was cut off
    pairs = ((key, _unescaped(quoted) or bare) for key, quoted, bare in _PAIR.findall(text))
    record = {key: value for key, value in pairs if value not in ("", "null", "<nil>")}
    has_prose = not text.startswith("{") and _PAIR.sub("", text).strip()
    return {} if has_prose and not _first(record, MESSAGE_FIELDS) else record


def _unescaped(value: str) -> str:
    return value.replace('\\"', '"').replace("\\n", "\n").replace("\\t", "\t")


def _quoted(value: str) -> str:
    """Quotes a value if its end would otherwise be unclear."""
    return json.dumps(value, ensure_ascii=False) if re.search(r"""[\s"',;&]""", value) else value


def _first(record: Mapping[str, str], fields: tuple[str, ...]) -> str:
    return next((record[field] for field in fields if field in record), "")


def _from_record(record: Mapping[str, str], level_word: str) -> Line:
    level_word = _first(record, LEVEL_FIELDS) or level_word
    message, status = _first(record, MESSAGE_FIELDS), _first(record, STATUS_FIELDS)
    details = [_summary(value) for fields in DETAIL_FIELDS if (value := _first(record, fields))]
    if not message and not details:
        return _from_text(" ".join(f"{key}={_quoted(value)}" for key, value in record.items()), level_word)
    inner = _record(message)  # a shipper's envelope around the program's own line
    line = _from_record(inner, level_word) if inner else _from_text(without_colours(message), level_word)
    return _extended(line, [*details, status and f"status {status}"])


def _extended(line: Line, parts: list[str]) -> Line:
    if additions := [part for part in parts if part not in line.message]:
        return _from_text(" | ".join(filter(None, (line.message, *additions))), line.level_word)
    return line


def _from_text(text: str, level_word: str) -> Line:
    message = _summary(text)
    is_frame = not message or ("\n" not in text.rstrip() and _FRAME.match(text[:300]) is not None)
    return Line(message, _level(message, level_word), level_word, is_frame)


def _summary(text: str) -> str:
    """Returns the first line and, for a stack trace, the last exception that it names."""
    first, _, rest = text.strip().partition("\n")
    exceptions = _EXCEPTION.findall(rest) if rest else ()
    return " | ".join(map(_cut, (first, *exceptions[-1:])))


def _cut(text: str) -> str:
    """Truncates between words, since half of a secret may be a known word."""
    if len(text) <= _MAX_MESSAGE_LENGTH:
        return text.rstrip()
    return text[:_MAX_MESSAGE_LENGTH].rstrip(_WITHIN_WORD).rstrip() + " ..."


def _level(message: str, level_word: str) -> Level:
    if not level_word and (stated := _STATED_LEVEL.search(message, 0, 100)):
        level_word = stated[stated.lastindex or 0]
    level = _LEVEL_OF.get(level_word.lower())
    status = found[1] if (found := STATUS.search(message)) else ""
    if status >= "500":
        return "error"
    if level is None and (_ERROR_WORD.search(message.lower()) or _QUALIFIED_EXCEPTION.match(message)):
        return "error"
    return "warning" if status >= "400" and level != "error" else level or "info"
