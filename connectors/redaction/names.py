"""Redacts the names of services and spans, routes, and SQL statements."""

import re

from connectors.redaction.decoding import decoded
from connectors.redaction.policy import Policy
from connectors.redaction.text import redact
from connectors.redaction.vocabulary import HIDDEN, is_a

_MAX_LENGTH = 300  # characters
_SERVICE = re.compile(r"\w[\w./ -]{0,252}(?::[\w.]{1,20})?")

_SQL = re.compile(
    r"(?:[\s(]|/\*.*?\*/|--[^\n]*+|\#[^\n]*+)*+(select|insert|update|delete|with|merge|replace|upsert|call"
    r"|exec|execute|create|alter|drop|grant|lock|truncate)\s(?!/[^*])",  # but not `DELETE /carts/7`
    re.IGNORECASE | re.DOTALL,
)
# Dialects disagree on where these literals end, so all from the first of them on is dropped.
_UNCLEAR_LITERAL = r"""(?:'[^'\\]*\\|"[^"\\]*\\|\$\w*\$|\bq').*"""
_SQL_TOKEN = re.compile(
    rf"""(?P<comment>/\*.*?(?:\*/|\Z)|(?:--|\#(?![>-]))[^\n]*)|{_UNCLEAR_LITERAL}|'[^']*'?"""
    r"""|(?P<quoted>"[^"]*"?)|(?<![\w$])\d[\w.]*|\$\d+""",
    re.IGNORECASE | re.DOTALL,
)
_UNQUOTED_PASSWORD = re.compile(r"\b(identified\s+by|with\s+password)\s.*", re.IGNORECASE | re.DOTALL)
_LIST = re.compile(r"\?(?:[\s,()]*\?)+")
_SQL_WORD = re.compile(r"""<\*>|"[^"]*"|[^\s"`(),.;=<>!*+/?:\[\]-]+""")
_COMPARED = re.compile(r"(?:[=<>]|\blike)\s*\Z", re.IGNORECASE)


def sql_verb(text: str) -> str:
    """Returns the first keyword of an SQL statement, or "" if the text is not SQL."""
    return found[1] if (found := _SQL.match(text)) else ""


def without_literals(sql: str, quotes_names: bool) -> str:
    """Replaces literals with `?` and drops comments.

    `quotes_names` says that "text" is an identifier in this dialect. In most dialects it may be a value.
    """

    def replaced(token: re.Match[str]) -> str:
        return " " if token["comment"] else token[0] if token["quoted"] and quotes_names else "?"

    return _LIST.sub("?", _UNQUOTED_PASSWORD.sub(r"\1 ?", _SQL_TOKEN.sub(replaced, sql))).strip()


def redact_operation(text: str, policy: Policy) -> str:
    """Redacts a span's name or a database statement."""
    shown = _redact_sql(text, policy) if sql_verb(text) else redact(text, policy)
    return (
        shown if len(shown) <= _MAX_LENGTH else f"{shown[: _MAX_LENGTH - 4].rpartition(' ')[0]} ...".lstrip()
    )


def redact_route(text: str, policy: Policy) -> str:
    """Redacts a route as a path, even if it lacks the first slash, as Django's do."""
    if "/" in text and not re.search(r"\s|\A/|://", text):
        return redact(f"/{text}", policy).removeprefix("/")
    return redact_operation(text, policy)


def redact_service(name: str) -> str:
    """Keeps a well-formed service name, since operators choose those names and reports are about them."""
    plain = decoded(name[:_MAX_LENGTH])
    return plain if _SERVICE.fullmatch(plain) else redact(plain)


def _redact_sql(text: str, policy: Policy) -> str:
    def redact_word(found: re.Match[str]) -> str:
        word = found[0].strip('"')
        is_compared = _COMPARED.search(found.string, max(found.start() - 8, 0), found.start())
        is_value = is_compared and not found.string.startswith((".", "("), found.end())
        is_name = is_a("names", word) and word.istitle()
        hides = is_value and word.lower() not in ("true", "false", "null", "any", "from")
        return found[0] if policy.knows(word) and not (hides or is_name) else HIDDEN

    # Literals are also removed before decoding, which could move their closing quotes.
    sql = without_literals(decoded(without_literals(text, quotes_names=True)), quotes_names=True)
    return _SQL_WORD.sub(redact_word, " ".join(sql.split()))
