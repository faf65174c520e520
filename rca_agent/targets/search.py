"""Find series and whole services by a few words, which may be misspelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from connectors.protocol import Batch
from rca_agent.targets.phrasing import FILLERS, QUALIFIERS, kinds_of
from rca_agent.window.series import Series, describe
from rca_agent.window.vocabulary import words

_MOST_WORDS = 40
_COMPARED = 5000  # names searched for one like a mistyped target, which is slow
_LIKENESS = 0.8  # one wrong letter in five
_EXACT, _SAME_KIND, _BEGINNING, _MISSPELLED = 0, 1, 2, 3  # what it costs to read a word so


def search(text: str, batch: Batch) -> list[str]:
    """Targets that have every telling word, best first. Replicas count as one. No words match everything."""
    return Index(describe_batch(batch)).search(text)


def describe_batch(batch: Batch) -> list[Series]:
    return describe(batch.frame.columns, batch.context.series)


@dataclass(frozen=True)
class _Entry:
    name: str
    entity: frozenset[str]  # the words of its entity's bare name
    words: frozenset[str]  # all of them
    kind: str | None = None  # None for a whole entity
    call: bool = False


@dataclass(frozen=True)
class _Word:
    text: str
    readings: dict[str, int]
    kind: str
    is_needed: bool = True

    def cost(self, entry: _Entry) -> int | None:
        costs = [self.readings[word] for word in entry.words.intersection(self.readings)]
        if self.kind == entry.kind != "unknown":
            costs.append(_SAME_KIND)
        return min(costs, default=None)


class Index:
    def __init__(self, series: Sequence[Series]) -> None:
        entries: dict[str, _Entry] = {}
        for one in series:
            if one.shared_name in entries:
                continue
            entity = frozenset(_words(one.entity.rpartition("/")[2]))
            if one.entity not in entries:
                home = _words(f"{one.entity} {one.labels.get('namespace', '')}")
                entries[one.entity] = _Entry(one.entity, entity, entity.union(home))
            said = entity.union(_words(one.shared_name))
            entries[one.shared_name] = _Entry(one.shared_name, entity, said, one.kind, bool(one.client))
        self._entries = list(entries.values())

    def search(self, text: str) -> list[str]:
        return [name for _, name in self._ranked(text)]

    def meaning(self, text: str) -> str | None:
        """The one target that fits better than any other, not counting its variants, such as its p95."""
        if not (ranked := self._ranked(text)):
            return None
        (best_fit, best), *others = ranked
        return best if all(_is_variant(name, best) for fit, name in others if fit == best_fit) else None

    def nearest(self, text: str) -> list[str]:
        names = [entry.name for entry in self._entries[:_COMPARED] if entry.kind]
        return get_close_matches(text[:200], names, cutoff=0)

    def of_entity_in(self, text: str) -> list[str]:
        """The targets of the entity that the text names, those that have more of its other words first."""
        asked = self._read(text) or []
        # A letter or two, as in `p99` or `n2`, is no part of a name unless the rest is there too.
        long = [word for word in asked if word.is_needed and len(word.text) > 2]
        telling = {reading for word in long for reading in word.readings}
        meant = telling | {word.text for word in asked}
        named = [one for one in self._entries if one.entity & telling or set() < one.entity <= meant]
        fewest = min((len(entry.entity - meant) for entry in named), default=0)

        def misfit(entry: _Entry) -> tuple[int, bool, bool, str]:
            lacking = sum(word.cost(entry) is None for word in asked if word.is_needed)
            return lacking, entry.kind is not None, entry.call, entry.name

        return [entry.name for entry in sorted(named, key=misfit) if len(entry.entity - meant) == fewest]

    def _read(self, text: str) -> list[_Word] | None:
        asked = _words(text)
        if len(asked) > _MOST_WORDS or (text.strip() and not asked):
            return None
        known = frozenset[str]().union(*(entry.words for entry in self._entries))
        optional = {word for word in asked if word in FILLERS or word in QUALIFIERS}
        if optional == set(asked):  # then they are all there is to go by
            optional.clear()
        return [
            _Word(word, dict.fromkeys((word, *QUALIFIERS.get(word, ())), _EXACT), kind, is_needed=False)
            if word in optional
            else _Word(word, _readings(word, known), kind)
            for word, kind in zip(asked, kinds_of(asked), strict=True)
        ]

    def _ranked(self, text: str) -> list[tuple[tuple[int, ...], str]]:
        if (asked := self._read(text)) is None:
            return []
        meant = {reading for word in asked for reading in word.readings}
        ranked = []
        for entry in self._entries:
            costs = [word.cost(entry) for word in asked if word.is_needed]
            if None not in costs:
                unasked = len(entry.entity - meant) if asked else 0
                unqualified = sum(word.cost(entry) is None for word in asked if word.text in QUALIFIERS)
                fit = (unasked, entry.call, unqualified, entry.kind is not None, sum(filter(None, costs)))
                ranked.append((fit, len(entry.words) if asked else 0, entry.name))
        return [(fit, name) for fit, _, name in sorted(ranked)]


def _is_variant(name: str, plain: str) -> bool:
    """Whether it has the same labels, and only adds words to the metric's name."""
    (metric, _, labels), (plain_metric, _, plain_labels) = name.partition("{"), plain.partition("{")
    return bool(labels) and labels == plain_labels and set(_words(plain_metric)) < set(_words(metric))


def _words(text: str) -> list[str]:
    """Words in other scripts too, which the vocabulary does not split."""
    foreign = "".join(c if c.isalpha() and not c.isascii() else " " for c in text)
    return words(text) + foreign.casefold().split()


def _readings(word: str, known: frozenset[str]) -> dict[str, int]:
    """The known words that `word` may stand for, and at what cost. A number is only ever itself."""
    if word.isdigit():
        return {word: _EXACT}
    close = [] if word in known else get_close_matches(word, known, cutoff=_LIKENESS)
    longer = [each for each in known if each.startswith(word)]
    return dict.fromkeys(close, _MISSPELLED) | dict.fromkeys(longer, _BEGINNING) | {word: _EXACT}
