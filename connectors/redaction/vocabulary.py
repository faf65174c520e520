"""Loads the lists of known words from vocabulary.toml."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

HIDDEN = "<*>"
CAMEL_CASE_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_UNSPACED = re.compile("[\u3040-\u9fff\uac00-\ud7af]")  # Chinese, Japanese and Korean


def is_known(word: str) -> bool:
    return word.lower() in _known()


def is_a(kind: str, word: str) -> bool:
    """Whether the word is in the list of vocabulary.toml that is called `kind`."""
    return word.lower() in _lists()[kind]


def parts(identifier: str) -> list[str]:
    """Splits `dbPassword` into `db` and `Password`. For a script without spaces, returns the known terms."""
    if _UNSPACED.search(identifier):
        return _unspaced_terms().findall(identifier)
    return (
        CAMEL_CASE_PART.findall(identifier) if identifier.isascii() else re.findall(r"[^\W\d_]+", identifier)
    )


def known_terms(text: str) -> str:
    """Redacts text in a script without spaces, by keeping only its known terms."""
    pieces = _unspaced_terms().split(text)
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            pieces[index] = piece and HIDDEN
        elif is_a("secret", piece):
            return "".join(pieces[: index + 1]) + HIDDEN * any(pieces[index + 1 :])
    return "".join(pieces)


@cache
def _lists() -> dict[str, frozenset[str]]:
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    as_written = ("grammar", "products", "non_values", "first_person", "links", "numerals")
    return {
        kind: frozenset(
            words.split()
            if kind in as_written
            else (form for word in words.split() for form in _inflections(word))
        )
        for kind, words in lists.items()
    }


@cache
def _known() -> frozenset[str]:
    return frozenset().union(*_lists().values())


@cache
def _unspaced_terms() -> re.Pattern[str]:
    terms = sorted(filter(_UNSPACED.match, _known()), key=lambda term: (-len(term), term))
    return re.compile(f"({'|'.join(terms)})")


def _inflections(word: str) -> Iterator[str]:
    yield word
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return
    if re.search("[^aeiou]y$", word):
        yield from (f"{word[:-1]}ies", f"{word[:-1]}ied", f"{word}ing")
        return
    yield word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    yield f"{word}ly"
    stem = word.removesuffix("e")
    yield from (f"{stem}ed", f"{stem}ing")
    if re.search("[^aeiou][aeiou][bgmnprt]$", word):
        yield from (f"{word}{word[-1]}ed", f"{word}{word[-1]}ing")
