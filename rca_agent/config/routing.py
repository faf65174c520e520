"""Routes that choose a receiver by an alert's labels, written as in alertmanager.yml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import Field, field_validator

from connectors.settings import Section

DEFAULT_RECEIVER = "default"

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_MATCHER = re.compile(
    rf"""\s*({_QUOTED}|[^\s=!~,"'{{}}]+)\s*(=~|!~|!=|=)\s*({_QUOTED}|(?![\s=~'])[^,"]*?)\s*(?:,|\Z)""",
    re.DOTALL,
)


@dataclass(frozen=True)
class Matcher:
    label: str
    pattern: re.Pattern[str]
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        return bool(self.pattern.fullmatch(labels.get(self.label, ""))) != self.negated


def parse_matchers(text: str) -> list[Matcher]:
    """Parses one matcher or a comma-separated list, with or without braces around it."""
    text = text.strip()
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1].strip()
    matchers, position = [], 0
    while position < len(text):
        if not (found := _MATCHER.match(text, position)):
            raise ValueError('write a matcher as label="value", with one of =, !=, =~ and !~')
        label, operator, value = map(_unquoted, found.groups())
        try:
            pattern = re.compile(value if "~" in operator else re.escape(value))
        except re.error as error:
            raise ValueError(f"a matcher's regular expression is wrong: {error.msg}") from None
        matchers.append(Matcher(label, pattern, operator.startswith("!")))
        position = found.end()
    return matchers


def _unquoted(text: str) -> str:
    """Removes quotes and the escapes of backslash, quote and newline. Other escapes belong to the regex."""
    inner = text[1:-1] if text.startswith('"') else text
    return re.sub(r'\\([\\"n])', lambda escape: "\n" if escape[1] == "n" else escape[1], inner)


class Route(Section):
    receiver: str
    """The name of the receiver that is notified of matching alerts, or `default`."""

    matchers: tuple[str, ...] = ()
    """Conditions on labels, such as 'team="payments"' or 'severity=~"critical|page"'. An alert must meet all.
    """

    continue_: bool = Field(False, alias="continue")
    """Whether a matching alert is also tested against the routes that follow."""

    @field_validator("matchers")
    @classmethod
    def _readable(cls, matchers: tuple[str, ...]) -> tuple[str, ...]:
        for text in matchers:
            parse_matchers(text)
        return matchers

    @cached_property
    def _parsed(self) -> list[Matcher]:
        return [matcher for text in self.matchers for matcher in parse_matchers(text)]

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(matcher.matches(labels) for matcher in self._parsed)


def receivers_of(labels: Mapping[str, str], routes: Sequence[Route]) -> set[str]:
    receivers = set()
    for route in routes:
        if route.matches(labels):
            receivers.add(route.receiver)
            if not route.continue_:
                break
    return receivers or {DEFAULT_RECEIVER}
