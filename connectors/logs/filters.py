"""Describes a pattern by its fixed words, so that a store can count it, find it or leave it out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from connectors.logs.mining import Cluster
from connectors.redaction.policy import Policy
from connectors.redaction.text import redact

Phrases = tuple[str, ...]  # a line matches if it has them all; they are in the order of the line

_MAX_PHRASES, _MAX_EXCLUSIONS = 10, 4
# What a search index keeps together as one word.
_TOKEN = re.compile(r"[\w.:'<>*]+")
_PLAIN_WORD = re.compile(r"[^\W\d_][\w.:]{0,79}|[1-5][0-9][0-9]")


@dataclass(frozen=True)
class Filter:
    """Selects lines with all `phrases`, one of `any_word` in any case, and none of the `without` patterns."""

    phrases: Phrases = ()
    any_word: tuple[str, ...] = ()
    without: tuple[Phrases, ...] = ()


def phrase_regex(phrase: str) -> str:
    """Returns a regex for both Python and RE2. A status code does not match inside another number."""
    return rf"(?:^|[^\w./-]){phrase}(?:$|[^\w./-])" if phrase.isdigit() else phrase.replace(".", r"\.")


def phrases_of(cluster: Cluster, shown: Policy | None = None) -> Phrases:
    """Returns the fixed phrases of a pattern. For a query that users will see, `shown` redacts them."""
    example, variant = cluster.searched, cluster.typical
    level_words = {variant.line.level_word for variant in cluster.variants}
    level_word = level_words.pop() if len(level_words) == 1 else ""
    texts = cluster.template, level_word if level_word.isalpha() else ""
    runs = [run for text in texts for run in _runs(redact(text, shown) if shown else text)]
    # A run is missing from the line where it spans two fields, or where spaces were tabs.
    pieces = [piece for run in runs for piece in ([run] if run in example else run.split())]
    if variant.status:
        pieces = [piece for piece in pieces if piece != "status"]  # in a record, that is a field's name
    found = {piece for piece in pieces if len(piece) > 1 and _matches((piece,), example)}
    distinct = [piece for piece in found if not any(piece != other and piece in other for other in found)]
    best = sorted(distinct, key=lambda piece: (piece not in (variant.status, level_word), -len(piece), piece))
    return tuple(sorted(best[:_MAX_PHRASES], key=lambda piece: _position(piece, example)))


def filter_for(cluster: Cluster, others: Iterable[Cluster], shown: Policy | None = None) -> Filter | None:
    """Returns a filter for the pattern's lines, or None if it has no fixed words.

    Other patterns that contain all of its words are excluded by their own phrases.
    """
    if not (phrases := phrases_of(cluster, shown)):
        return None
    words = tuple(phrase for phrase in phrases if not phrase.isdigit())  # any line may have 503 as its size
    overlapping = [other for other in others if other is not cluster and _matches(words, other.searched)]
    overlapping.sort(key=lambda similar: -similar.quiet.count - similar.incident.count)
    theirs = (phrases_of(similar, shown) for similar in overlapping[:_MAX_EXCLUSIONS])
    return Filter(phrases, without=tuple(each for each in theirs if not _matches(each, cluster.searched)))


def _runs(template: str) -> list[str]:
    """Returns the runs of plain words that single spaces separate."""
    runs: list[str] = []
    end = -1
    for token in _TOKEN.finditer(template):
        word = token[0].rstrip(".:")
        if not _PLAIN_WORD.fullmatch(word):
            continue
        follows = runs and template[end : token.start()] == " " and len(runs[-1]) < 60
        if follows and not word.isdigit() and not runs[-1].isdigit():
            runs[-1] += f" {word}"
        else:
            runs.append(word)
        end = token.start() + len(word)
    return runs


def _position(phrase: str, text: str) -> int:
    if phrase.isdigit():
        return found.start() if (found := re.search(phrase_regex(phrase), text)) else -1
    return text.find(phrase)


def _matches(phrases: Phrases, text: str) -> bool:
    return all(_position(phrase, text) >= 0 for phrase in phrases)
