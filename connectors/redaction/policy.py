"""Which words count as known, and what else a user has allowed."""

import re
from dataclasses import dataclass

from connectors.redaction.vocabulary import HUMP, is_a, is_known, parts

_JOINT = re.compile(r"::|[-_./$]")
_MOST_HYPHENS = 3  # more are a passphrase rather than a term


@dataclass(frozen=True)
class Policy:
    words: frozenset[str] = frozenset()  # beyond the vocabulary, in lower case
    raw_examples: bool = False
    any_word: bool = False

    def knows(self, identifier: str) -> bool:
        """Such as `refused`, `max_connections` or `java.net.ConnectException`."""
        if self._has(identifier):
            return True
        pieces = _JOINT.split(identifier.strip("_"))
        if identifier.count("-") > _MOST_HYPHENS or not all(map(self._knows_piece, pieces)):
            return False
        return not all(is_a("names", part) for part in parts(identifier))

    def _knows_piece(self, piece: str) -> bool:
        if self._has(piece):
            return True
        humps = HUMP.findall(piece)
        # Random letters fall into words of one or two letters.
        lengths = sorted(map(len, humps))
        is_whole = bool(humps) and "".join(humps) == piece and lengths[0] > 1 and lengths[-1] > 2
        return is_whole and all(map(self._has, humps))

    def _has(self, word: str) -> bool:
        return is_known(word) or word.lower() in self.words or (self.any_word and word.isalpha())


STRICT = Policy()
