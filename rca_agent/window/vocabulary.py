"""Read the kind of signal and the unit from the words of a metric's name."""

import re
import tomllib
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal, cast

Unit = Literal[
    "seconds", "milliseconds", "bytes", "bytes_per_second", "per_second", "ratio", "percent", "cores", ""
]

_VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_WORD = re.compile(r"\dxx|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_KNOWN = {term for terms in _VOCABULARY["kinds"].values() for term in terms} | set(
    _VOCABULARY["fillers"].split()
)


def words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def is_metric_word(word: str) -> bool:
    return word in _KNOWN or word.isdigit()


@lru_cache(maxsize=4096)
def kind_of(metric: str) -> str:
    terms = _terms(metric)
    kind = _first_match("kinds", terms) or "unknown"
    if kind == "latency" and terms & {"count", "bucket"}:
        return "traffic"  # a histogram's count
    if kind == "setting" and terms & {"ratio", "percent", "utilization"}:
        return _first_match("kinds", terms - set(_VOCABULARY["kinds"]["setting"])) or "unknown"
    return kind


@lru_cache(maxsize=4096)
def unit_of(metric: str) -> Unit:
    return cast(Unit, _first_match("units", _terms(metric)))


@lru_cache(maxsize=4096)
def harmful_direction(metric: str) -> int:
    """1 if more is worse, -1 if less is, 0 if either can be."""
    kind = kind_of(metric)
    if kind in ("success", "alive") or _first_match("directions", _terms(metric)):
        return -1
    return 0 if kind in ("traffic", "network", "unknown") else 1


def _terms(metric: str) -> set[str]:
    single = words(metric)
    return {*single, *map(" ".join, pairwise(single))}


def _first_match(table: str, terms: set[str]) -> str:
    return next((name for name, entries in _VOCABULARY[table].items() if terms.intersection(entries)), "")
