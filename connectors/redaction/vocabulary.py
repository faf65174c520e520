"""The known words, and their kinds."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

HIDDEN = "<*>"
HUMP = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_UNSPACED = re.compile("[\u3040-\u9fff\uac00-\ud7af]")  # Chinese, Japanese and Korean


def is_known(word: str) -> bool:
    return word.lower() in _known()


def is_a(kind: str, word: str) -> bool:
    """`kind` is a list of vocabulary.toml."""
    return word.lower() in _lists()[kind]


def parts(identifier: str) -> list[str]:
    """`db`, `Password` of `dbPassword`. Of a script without spaces, the terms that are known."""
    if _UNSPACED.search(identifier):
        return _unspaced_terms().findall(identifier)
    return HUMP.findall(identifier) if identifier.isascii() else re.findall(r"[^\W\d_]+", identifier)


def known_terms(text: str) -> str:
    """Of a script without spaces, whose words cannot be told apart."""
    pieces = _unspaced_terms().split(text)
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            pieces[place] = piece and HIDDEN
        elif is_a("secret", piece):
            return "".join(pieces[: place + 1]) + HIDDEN * any(pieces[place + 1 :])
    return "".join(pieces)


@cache
def _lists() -> dict[str, frozenset[str]]:
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    as_written = ("grammar", "products", "sequel", "first_person", "links", "numerals")
    return {
        kind: frozenset(
            words.split() if kind in as_written else (form for word in words.split() for form in _forms(word))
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


def _forms(word: str) -> Iterator[str]:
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
