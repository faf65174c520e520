"""Finds series and entities by a few words, which may be misspelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from connectors.protocol import Batch
from rca_agent.targets.phrasing import QUALIFIERS, STOP_WORDS, kinds_of
from rca_agent.window.series import Series, describe
from rca_agent.window.vocabulary import words

_MAX_WORDS = 40
_MAX_COMPARED = 5000  # names compared with a mistyped target, since comparing is slow
_MIN_SIMILARITY = 0.8  # one wrong letter in five
_EXACT, _SAME_KIND, _PREFIX, _MISSPELLED = 0, 1, 2, 3  # the cost of each kind of match


def search(text: str, batch: Batch) -> list[str]:
    """List the targets that match every required word, best first.

    Replicas count as one target, and an empty text matches every target.
    """
    return Index(describe_batch(batch)).search(text)


def describe_batch(batch: Batch) -> list[Series]:
    return describe(batch.frame.columns, batch.context.series)


@dataclass(frozen=True)
class _Entry:
    """A target that can be found: an entity, or a series with its replicas."""

    name: str
    entity: frozenset[str]  # the words of its entity's bare name
    words: frozenset[str]  # all words of its name and its entity
    kind: str | None = None  # None for a whole entity
    is_call: bool = False


@dataclass(frozen=True)
class _Term:
    text: str
    expansions: dict[str, int]  # the indexed words that it matches, each with its cost
    kind: str
    required: bool = True

    def cost(self, entry: _Entry) -> int | None:
        """Return the cost of the cheapest match with `entry`, or None if there is no match."""
        costs = [self.expansions[word] for word in entry.words.intersection(self.expansions)]
        if self.kind == entry.kind != "unknown":
            costs.append(_SAME_KIND)
        return min(costs, default=None)


class Index:
    """The entities and series of a batch, prepared for searching."""

    def __init__(self, series: Sequence[Series]) -> None:
        entries: dict[str, _Entry] = {}
        for one in series:
            if one.shared_name in entries:
                continue
            entity = frozenset(_words(one.entity.rpartition("/")[2]))
            if one.entity not in entries:
                location = _words(f"{one.entity} {one.labels.get('namespace', '')}")
                entries[one.entity] = _Entry(one.entity, entity, entity.union(location))
            all_words = entity.union(_words(one.shared_name))
            entries[one.shared_name] = _Entry(one.shared_name, entity, all_words, one.kind, bool(one.client))
        self._entries = list(entries.values())

    def search(self, text: str) -> list[str]:
        return [name for _, name in self._ranked(text)]

    def best_match(self, text: str) -> str | None:
        """Return the target that fits better than all others but its own variants, such as its p95."""
        if not (ranked := self._ranked(text)):
            return None
        (best_fit, best), *others = ranked
        return best if all(_is_variant(name, best) for fit, name in others if fit == best_fit) else None

    def similar_names(self, text: str) -> list[str]:
        """List the series whose names are closest to the text, however far off they are."""
        names = [entry.name for entry in self._entries[:_MAX_COMPARED] if entry.kind]
        return get_close_matches(text[:200], names, cutoff=0)

    def targets_of_entity(self, text: str) -> list[str]:
        """List the targets of the entity that the text names, those that match more of its words first."""
        query = self._parse(text) or []
        # A letter or two, as in `p99` or `n2`, is no part of a name unless the rest is there too.
        long = [word for word in query if word.required and len(word.text) > 2]
        keywords = {expansion for word in long for expansion in word.expansions}
        query_words = keywords | {word.text for word in query}
        named = [one for one in self._entries if one.entity & keywords or set() < one.entity <= query_words]
        fewest = min((len(entry.entity - query_words) for entry in named), default=0)

        def sort_key(entry: _Entry) -> tuple[int, bool, bool, str]:
            missing = sum(word.cost(entry) is None for word in query if word.required)
            return missing, entry.kind is not None, entry.is_call, entry.name

        return [
            entry.name for entry in sorted(named, key=sort_key) if len(entry.entity - query_words) == fewest
        ]

    def _parse(self, text: str) -> list[_Term] | None:
        """Split the text into terms. Returns None if it is too long, or has only punctuation."""
        query = _words(text)
        if len(query) > _MAX_WORDS or (text.strip() and not query):
            return None
        known = frozenset[str]().union(*(entry.words for entry in self._entries))
        optional = {word for word in query if word in STOP_WORDS or word in QUALIFIERS}
        if optional == set(query):  # a query of only optional words must match them
            optional.clear()
        return [
            _Term(word, dict.fromkeys((word, *QUALIFIERS.get(word, ())), _EXACT), kind, required=False)
            if word in optional
            else _Term(word, _expansions(word, known), kind)
            for word, kind in zip(query, kinds_of(query), strict=True)
        ]

    def _ranked(self, text: str) -> list[tuple[tuple[int, ...], str]]:
        """List (fit, name) for each target that matches all required terms. A lower fit is better."""
        if (query := self._parse(text)) is None:
            return []
        query_words = {expansion for word in query for expansion in word.expansions}
        ranked = []
        for entry in self._entries:
            costs = [word.cost(entry) for word in query if word.required]
            if None not in costs:
                extra_words = len(entry.entity - query_words) if query else 0
                missing_qualifiers = sum(
                    word.cost(entry) is None for word in query if word.text in QUALIFIERS
                )
                total_cost = sum(filter(None, costs))
                fit = (extra_words, entry.is_call, missing_qualifiers, entry.kind is not None, total_cost)
                ranked.append((fit, len(entry.words) if query else 0, entry.name))
        return [(fit, name) for fit, _, name in sorted(ranked)]


def _is_variant(name: str, plain: str) -> bool:
    """Whether `name` has the labels of `plain`, and only adds words to its metric's name."""
    (metric, _, labels), (plain_metric, _, plain_labels) = name.partition("{"), plain.partition("{")
    return bool(labels) and labels == plain_labels and set(_words(plain_metric)) < set(_words(metric))


def _words(text: str) -> list[str]:
    """Split a text into words, including those in non-Latin scripts, which the vocabulary ignores."""
    foreign = "".join(c if c.isalpha() and not c.isascii() else " " for c in text)
    return words(text) + foreign.casefold().split()


def _expansions(word: str, known: frozenset[str]) -> dict[str, int]:
    """Return the known words that `word` may stand for, with their costs. A number matches only itself."""
    if word.isdigit():
        return {word: _EXACT}
    close = [] if word in known else get_close_matches(word, known, cutoff=_MIN_SIMILARITY)
    longer = [each for each in known if each.startswith(word)]
    return dict.fromkeys(close, _MISSPELLED) | dict.fromkeys(longer, _PREFIX) | {word: _EXACT}
