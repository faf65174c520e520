"""The word lists of vocabulary.toml."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
COLUMNS: dict[str, list[str]] = _LISTS["columns"]
COUNTERS = {name: frozenset[str](words) for name, words in _LISTS["counters"].items()}

_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|[^\W_]+")
_TIME_NAME = re.compile(
    rf"[\W_]*(?:(?:{'|'.join(COLUMNS['time'])}|stamp)[\W_]*){{1,3}}(?:\d+|[mun]?s|seconds|utc|\(.*\)|\[.*\])?",
    re.IGNORECASE,
)


def words(name: str) -> list[str]:
    """Splits a name into lower-case words: `node_MemFree-bytes` gives node, mem, free and bytes."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=256)  # called for each series of a long table
def normalize_name(name: str) -> str:
    """Spells a column name as the word lists do."""
    return " ".join(words(name))


def is_time_name(name: str) -> bool:
    return len(name) < 100 and _TIME_NAME.fullmatch(name.strip()) is not None
