"""What a span did, without the values of one request: those split an operation in many, and may be secret."""

import re
from typing import NamedTuple

from connectors.masking import mask
from connectors.traces.spans import Span

_READ, _SHOWN = 4000, 300  # characters

_SQL = re.compile(
    r"[\s(]*(?:/\*.*?\*/\s*)?(?:select|insert|update|delete|with|merge|replace|upsert|call|exec|execute"
    r"|create|alter|drop|grant|lock|truncate)\s(?!/[^*])",  # but not the HTTP request `DELETE /carts/7`
    re.IGNORECASE | re.DOTALL,
)
# Dialects disagree on where these literals end, so all from the first of them on is dropped.
_UNCLEAR_LITERAL = r"""(?:'[^'\\]*\\|"[^"\\]*\\|\$\w*\$|\bq').*"""
_SQL_TOKEN = re.compile(
    rf"""(?P<comment>/\*.*?(?:\*/|\Z)|(?:--|\#\s)[^\n]*)|{_UNCLEAR_LITERAL}|'[^']*'?|(?P<quoted>"[^"]*"?)"""
    r"|(?<![\w$])\d[\w.]*|\$\d+",
    re.IGNORECASE | re.DOTALL,
)
_UNQUOTED_PASSWORD = re.compile(r"\b(identified\s+by)\s.*", re.IGNORECASE | re.DOTALL)
_LIST = re.compile(r"\?(?:[\s,()]*\?)+")
_QUOTES_NAMES = ("postgresql", "cockroachdb", "redshift")  # elsewhere "text" may be a value
_COMMAND = re.compile(r"[A-Za-z_.]{1,30}(?=[\s(]|\Z)")
_ID = re.compile(r"(?<![^\s/:=])(?:\d+|(?=[\w-]*\d)[\w-]{16,}|[\w.+-]+(?:@|%40)[\w.-]+)(?![^\s/:])")
_HTTP_METHOD = re.compile(r"(?:HTTP )?(?:GET|HEAD|POST|PUT|PATCH|DELETE)")
_NUMERIC_ADDRESS = re.compile(r"[\d.:]+|.*:.*:.*")  # each replica has its own
_QUERY_STRING = re.compile(r"(?<=\S)\?\S+")


class Operation(NamedTuple):
    """Show its text only through `printable`."""

    service: str
    name: str
    statement: str


def operation_of(span: Span) -> Operation:
    name, statement = span.name[:_READ], span.statement[:_READ].strip()
    if _SQL.match(name):
        name = _without_literals(name, span.database)
    if _SQL.match(statement):
        statement = _without_literals(statement, span.database)
    else:  # as of Redis, whose values have no quotes to tell them by
        command = found[0] if (found := _COMMAND.match(statement)) else ""
        name, statement = command if name == statement else name, command
    # OpenTelemetry names an HTTP client's span by its method alone.
    if span.peer and _HTTP_METHOD.fullmatch(name) and not _NUMERIC_ADDRESS.fullmatch(span.peer):
        name += f" to {span.peer[:_READ]}"
    return Operation(span.service, _ID.sub("{id}", _QUERY_STRING.sub("", name)), statement)


def printable(text: str) -> str:
    """Masked, on one line, and cut to length."""
    words = "".join(one if one.isprintable() else " " for one in mask(text[:_READ])).split()
    line = " ".join(words)
    return line if len(line) <= _SHOWN else line[: _SHOWN - 1] + "…"


def _without_literals(sql: str, database: str) -> str:
    def replaced(token: re.Match[str]) -> str:
        if token["comment"]:
            return " "
        return token[0] if token["quoted"] and database in _QUOTES_NAMES else "?"

    return _LIST.sub("?", _UNQUOTED_PASSWORD.sub(r"\1 ?", _SQL_TOKEN.sub(replaced, sql)))
