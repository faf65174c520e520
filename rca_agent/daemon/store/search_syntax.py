"""Parses a search of the incidents into words, and label matchers in PromQL's syntax."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic_core import SchemaError, SchemaValidator, core_schema

from connectors.errors import InputError

_MAX_TERMS, _MAX_LENGTH = 20, 2000
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"""
_LABEL = r"""[^\s{},=!~"']+"""
_TERM = re.compile(
    rf"""(?P<label>{_LABEL})(?:\s*(?P<operator>=~|!~|!=|=)\s*(?P<quoted>{_QUOTED})
                             |(?P<bare_operator>=~|!~|!=)(?P<bare>[^\s{{}},"]+))
        |[^\s{{}},"]+""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Matcher:
    label: str
    accepts: Callable[[str], bool]
    negated: bool

    def fits(self, labels: Mapping[str, str]) -> bool:
        """A missing label counts as empty, as in Prometheus."""
        return self.accepts(labels.get(self.label, "")) != self.negated


def parse_terms(text: str) -> tuple[list[str], list[Matcher]]:
    """Returns the words, in lower case, and the matchers.

    `status=5` without quotes counts as a word, so that a piece copied from the list or from a log line
    matches.
    """
    words, matchers = [], []
    for term in list(_TERM.finditer(text[:_MAX_LENGTH]))[:_MAX_TERMS]:
        if not term["label"]:
            words.append(term[0].casefold())
        else:
            operator = term["operator"] or term["bare_operator"]
            value = term["bare"] or _unquoted(term["quoted"])
            accepts = _pattern(value) if "~" in operator else _equals(value)
            matchers.append(Matcher(term["label"], accepts, operator.startswith("!")))
    return words, matchers


def _equals(wanted: str) -> Callable[[str], bool]:
    """Ignores case, as the search for words does."""
    return lambda value: value.casefold() == wanted.casefold()


def _unquoted(text: str) -> str:
    """Resolves escaped quotes, backslashes and newlines. Other backslashes stay, for regular expressions."""
    if text[0] == "`":
        return text[1:-1]
    return re.sub(r"""\\([\\"'n])""", lambda found: "\n" if found[1] == "n" else found[1], text[1:-1])


def _pattern(pattern: str) -> Callable[[str], bool]:
    """Uses Rust's engine, which takes linear time. With Python's, one search could stall the daemon."""
    try:
        schema = core_schema.str_schema(pattern=f"^(?s:{pattern})$", regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except (SchemaError, UnicodeError):
        raise InputError(
            f'{pattern[:80]!r} is not a regular expression. Write one as in PromQL, such as team=~"data.*".'
        ) from None
