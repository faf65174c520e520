"""What someone typed into the filter of the list: words, and label matchers as Prometheus has them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic_core import SchemaError, SchemaValidator, core_schema

from connectors.errors import InputError

_MOST_TERMS, _LONGEST = 20, 2000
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
        """A label that is missing counts as empty."""
        return self.accepts(labels.get(self.label, "")) != self.negated


def parse_terms(text: str) -> tuple[list[str], list[Matcher]]:
    """The words, in lower case, and the matchers.

    `status=5` without quotes is a word, since the list and log lines have such pieces, and cut them short.
    """
    words, matchers = [], []
    for term in list(_TERM.finditer(text[:_LONGEST]))[:_MOST_TERMS]:
        if not term["label"]:
            words.append(term[0].casefold())
        else:
            operator = term["operator"] or term["bare_operator"]
            value = term["bare"] or _unquoted(term["quoted"])
            accepts = _pattern(value) if "~" in operator else _whole(value)
            matchers.append(Matcher(term["label"], accepts, operator.startswith("!")))
    return words, matchers


def _whole(wanted: str) -> Callable[[str], bool]:
    """In any case, like the words."""
    return lambda value: value.casefold() == wanted.casefold()


def _unquoted(text: str) -> str:
    """Any other backslash stays, for the regular expression."""
    if text[0] == "`":
        return text[1:-1]
    return re.sub(r"""\\([\\"'n])""", lambda found: "\n" if found[1] == "n" else found[1], text[1:-1])


def _pattern(pattern: str) -> Callable[[str], bool]:
    """Like Prometheus's, this engine takes linear time. With Python's, one search could stall the daemon."""
    try:
        schema = core_schema.str_schema(pattern=f"^(?s:{pattern})$", regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except (SchemaError, UnicodeError):
        raise InputError(
            f'{pattern[:80]!r} is not a regular expression. Write one as in PromQL, such as team=~"data.*".'
        ) from None
