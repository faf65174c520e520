"""Groups lines into patterns by iterative partitioning, after IPLoM (Makanju et al., 2009).

Numbers and IDs are variable from the start. A word becomes variable only where many different ones stand in
its place, so `connection refused` and `connection reset` stay two patterns.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from connectors.logs.model import Level, LogEntry
from connectors.logs.parsing import STATUS, Line, parse
from connectors.redaction.decoding import decoded
from connectors.redaction.policy import Policy
from connectors.redaction.text import redact
from connectors.redaction.vocabulary import HIDDEN as WILDCARD

# Unknown words are kept here, since they tell patterns apart and the store can count by them. Values are not.
_WITHOUT_VALUES = Policy(any_word=True)
_MAX_ALTERNATIVES = 5  # different words in one place that still make different patterns
_MAX_REASONS, _LINES_PER_REASON = 30, 10  # the same for warnings and errors whose words each recur
_KEPT_CHARACTERS = 16_384
_VALUE = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-f]{8,}\b|(?![a-zA-Z]{3,}\d\b)[a-zA-Z]*+\d[a-zA-Z\dµ]*+"
    r"|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|AM|PM)\b"
)
_VARIABLE = re.compile(rf"(?<![a-zA-Z\d])[-+]?(?:{_VALUE})(?:[-+.,:/]{{1,2}}(?:{_VALUE}))*+")
_LEADING_TIME = re.compile(r"\A(?:\[?<\*>\]? +|UTC )+(?=\S)")
_WILDCARDS = re.compile(r"<\*>(?: <\*>)+")


@dataclass
class Occurrences:
    """The times of a pattern's lines in one period, and the first of those lines."""

    times: "array[float]" = field(default_factory=lambda: array("d"))
    first: LogEntry | None = None

    @property
    def count(self) -> int:
        return len(self.times)

    def add(self, entry: LogEntry) -> None:
        self.times.append(entry.time)
        if self.first is None or entry.time < self.first.time:
            self.first = LogEntry(
                entry.time, entry.text[:_KEPT_CHARACTERS], reason=entry.reason[:_KEPT_CHARACTERS]
            )


@dataclass
class Variant:
    """Lines that differ only in numbers and IDs."""

    line: Line
    status: str
    words: tuple[str, ...]
    has_words: bool  # even if all of them are hidden
    quiet: Occurrences = field(default_factory=Occurrences)
    incident: Occurrences = field(default_factory=Occurrences)


@dataclass(frozen=True)
class Cluster:
    """The variants of one pattern."""

    variants: Sequence[Variant]

    @cached_property
    def template(self) -> str:
        """The shared words, with `<*>` for the variable ones. It must be redacted before it is shown."""
        columns = zip(*(variant.words for variant in self.variants), strict=True)
        words = (column[0] if len(set(column)) == 1 else _shared_key(column) for column in columns)
        return _WILDCARDS.sub(WILDCARD, " ".join(words))

    @cached_property
    def typical(self) -> Variant:
        return max(self.variants, key=lambda variant: (variant.incident.count, variant.quiet.count))

    @property
    def level(self) -> Level:
        return self.variants[0].line.level

    @property
    def example(self) -> str:
        """One line, unredacted."""
        entry = self.typical.incident.first or self.typical.quiet.first
        return entry.text if entry else ""

    @cached_property
    def searched(self) -> str:
        """The text of the example that a store's filters see, including its error field."""
        entry = self.typical.incident.first or self.typical.quiet.first
        return f"{entry.text}\n{entry.reason}" if entry else ""

    @cached_property
    def quiet(self) -> Occurrences:
        return _total([variant.quiet for variant in self.variants])

    @cached_property
    def incident(self) -> Occurrences:
        return _total([variant.incident for variant in self.variants])


class Miner:
    def __init__(self) -> None:
        self._variants: dict[tuple[str, str, Level, bool], Variant] = {}

    def add(self, entry: LogEntry, in_incident: bool) -> None:
        line = parse(entry.text, entry.level, entry.reason)
        status = found[1] if (found := STATUS.search(line.message)) else ""
        key = (_VARIABLE.sub(WILDCARD, line.message), status, line.level, line.is_frame)
        if (variant := self._variants.get(key)) is None:  # redaction is slow, so it runs once per variant
            words = _words(decoded(line.message))
            variant = self._variants[key] = Variant(line, status, words, any(map(str.isalpha, key[0])))
        (variant.incident if in_incident else variant.quiet).add(entry)

    def clusters(self) -> list[Cluster]:
        groups = defaultdict(list)
        for variant in self._variants.values():
            groups[variant.line.level, variant.line.is_frame, variant.status, len(variant.words)].append(
                variant
            )
        return list(_partitioned(groups.values()))


def _words(message: str) -> tuple[str, ...]:
    """Splits a message into words, masking every number but an HTTP status, which tells patterns apart."""
    start, end = status.span(1) if (status := STATUS.search(message)) else (0, 0)
    before, after = (_VARIABLE.sub(WILDCARD, part) for part in (message[:start], message[end:]))
    return tuple(redact(_LEADING_TIME.sub("", before + message[start:end] + after), _WITHOUT_VALUES).split())


def _partitioned(groups: Iterable[list[Variant]]) -> Iterator[Cluster]:
    pending = list(groups)
    while pending:
        group = pending.pop()
        if (position := _position_to_split(group)) is None:
            yield Cluster(group)
            continue
        parts = defaultdict(list)
        for variant in group:
            parts[variant.words[position]].append(variant)
        pending.extend(parts.values())


def _position_to_split(group: Sequence[Variant]) -> int | None:
    """Returns the position with the fewest different words, or None if the group is one pattern."""
    columns = [set(column) for column in zip(*(variant.words for variant in group), strict=True)]
    varying = [(len(words), position) for position, words in enumerate(columns) if len(words) > 1]
    if not varying:
        return None
    fewest, position = min(varying)
    lines = sum(variant.quiet.count + variant.incident.count for variant in group)
    are_reasons = group[0].line.level != "info" and fewest <= min(_MAX_REASONS, lines / _LINES_PER_REASON)
    fixed = sum(len(words) == 1 and words != {WILDCARD} for words in columns)
    keyed = sum(_shared_key(columns[position]) != WILDCARD for _, position in varying)
    are_unrelated = fixed + keyed < len(varying) - keyed or fixed + keyed == 0
    # Lines that are all new can be merged sooner, since no routine line can hide one of them.
    alternatives = _MAX_ALTERNATIVES if any(variant.quiet.count for variant in group) else 2
    return position if fewest <= alternatives or are_reasons or are_unrelated else None


def _shared_key(words: Iterable[str]) -> str:
    """Returns `user=<*>` for `user=ann` and `user=bob`, and `<*>` if the words share no key."""
    keys = {word[: word.find("=") + 1] for word in words}
    return (keys.pop() if len(keys) == 1 else "") + WILDCARD


def _total(tallies: Sequence[Occurrences]) -> Occurrences:
    firsts = (tally.first for tally in tallies if tally.first)
    return Occurrences(
        array("d", b"".join(tally.times.tobytes() for tally in tallies)),
        min(firsts, key=lambda entry: entry.time, default=None),
    )
