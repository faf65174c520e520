"""Names what a span did, without the values of one request, which would split one operation into many."""

import re
from typing import NamedTuple

from connectors.redaction.names import sql_verb, without_literals
from connectors.traces.spans import Span

_MAX_TEXT_LENGTH = 4000  # characters

_DOUBLE_QUOTES_ARE_NAMES = ("postgresql", "cockroachdb", "redshift")  # elsewhere "text" may be a value
_COMMAND = re.compile(r"[A-Za-z_.]{1,30}(?=[\s(]|\Z)")
_ID = re.compile(r"(?<![^\s/:=])(?:\d+|(?=[\w-]*\d)[\w-]{16,}|[\w.+-]+(?:@|%40)[\w.-]+)(?![^\s/:])")
_HTTP_METHOD = re.compile(r"(?:HTTP )?(?:GET|HEAD|POST|PUT|PATCH|DELETE)")
_NUMERIC_ADDRESS = re.compile(r"[\d.:]+|.*:.*:.*")  # each replica has its own
_QUERY_STRING = re.compile(r"(?<=\S)\?\S+")


class Operation(NamedTuple):
    """An operation of a service. Its texts are not yet redacted."""

    service: str
    name: str
    statement: str


def operation_of(span: Span) -> Operation:
    name, statement = span.name[:_MAX_TEXT_LENGTH], span.statement[:_MAX_TEXT_LENGTH].strip()
    if sql_verb(name):
        name = without_literals(name, span.database in _DOUBLE_QUOTES_ARE_NAMES)
    if sql_verb(statement):
        statement = without_literals(statement, span.database in _DOUBLE_QUOTES_ARE_NAMES)
    else:  # as of Redis, whose values have no quotes to tell them by
        command = found[0] if (found := _COMMAND.match(statement)) else ""
        name, statement = command if name == statement else name, command
    # OpenTelemetry names an HTTP client's span by its method alone.
    if span.peer and _HTTP_METHOD.fullmatch(name) and not _NUMERIC_ADDRESS.fullmatch(span.peer):
        name += f" to {span.peer[:_MAX_TEXT_LENGTH]}"
    return Operation(span.service, _ID.sub("{id}", _QUERY_STRING.sub("", name)), statement)
