"""Decides which words count as known, including those that the user has allowed."""

import re
from dataclasses import dataclass

from connectors.redaction.vocabulary import CAMEL_CASE_PART, is_a, is_known, parts

_SEPARATOR = re.compile(r"::|[-_./$]")
_MAX_HYPHENS = 3  # more are a passphrase rather than a term


@dataclass(frozen=True)
class Policy:
    words: frozenset[str] = frozenset()  # beyond the vocabulary, in lower case
    raw_examples: bool = False  # show one unredacted line of each log pattern
    any_word: bool = False  # treat every alphabetic word as known; the context rules still apply

    def knows(self, identifier: str) -> bool:
        """Whether all parts of a word like `refused`, `max_connections` or `java.net.Socket` are known."""
        if self._has(identifier):
            return True
        pieces = _SEPARATOR.split(identifier.strip("_"))
        if identifier.count("-") > _MAX_HYPHENS or not all(map(self._knows_piece, pieces)):
            return False
        return not all(is_a("names", part) for part in parts(identifier))

    def _knows_piece(self, piece: str) -> bool:
        if self._has(piece):
            return True
        camel_parts = CAMEL_CASE_PART.findall(piece)
        # Random letters would split into known words of one or two letters.
        lengths = sorted(map(len, camel_parts))
        is_whole = bool(camel_parts) and "".join(camel_parts) == piece and lengths[0] > 1 and lengths[-1] > 2
        return is_whole and all(map(self._has, camel_parts))

    def _has(self, word: str) -> bool:
        return is_known(word) or word.lower() in self.words or (self.any_word and word.isalpha())


STRICT = Policy()
