"""Split names without labels, such as `front-end_lat_90`, into entity and metric."""

import re
from collections import Counter
from collections.abc import Sequence

from rca_agent.window.vocabulary import is_metric_word, kind_of, words

_LONGEST = 300  # trying every split of a longer name would take too long
_SEPARATOR = re.compile(r"(?<=[^\W_])(?:[_.:/]+| - | )(?=[^\W_])")


def split_plain_names(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return (entity, metric) for each name. A name that shows no such parts is its own entity.

    Entities share their metrics, so the right split is the one whose halves both recur in other names.
    """
    splits = {name: _splits(name) for name in names}
    entities = Counter(entity for options in splits.values() for entity, _ in options)
    metrics = Counter(metric for options in splits.values() for _, metric in options)

    def merit(split: tuple[str, str]) -> int:
        entity, metric = split
        if kind_of(metric) == "unknown" and min(entities[entity], metrics[metric]) == 1:
            return 0
        return entities[entity] * metrics[metric] * (2 if _starts_as_metric(metric) else 1)

    best = {name: max(options, key=merit, default=None) for name, options in splits.items()}
    return {name: split if split and merit(split) else (name, name) for name, split in best.items()}


def _splits(name: str) -> list[tuple[str, str]]:
    options = []
    for separator in _SEPARATOR.finditer(name if len(name) <= _LONGEST else ""):
        head, tail = name[: separator.start()], name[separator.end() :]
        # A service may well be called "queue" or "storage".
        if not _only_metric_words(head) or kind_of(tail) != "unknown":
            options.append((head, tail))
        elif not _only_metric_words(tail):
            options.append((tail, head))  # metric first, as in cpu_carts
    return options


def _only_metric_words(text: str) -> bool:
    return kind_of(text) != "unknown" and all(map(is_metric_word, words(text)))


def _starts_as_metric(text: str) -> bool:
    return any(kind_of(word) != "unknown" for word in words(text)[:1])
