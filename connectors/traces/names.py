"""Matches the names of services in traces and in metrics, which are seldom spelled alike."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from connectors.entity_names import name_stem, plain_name

Key = tuple[int, str]  # how loose a spelling is, and the name in that spelling


class NameIndex:
    """Finds `shop/cart` from `cart`, `Cart`, `cart-service` or Istio's `cart.shop`, and the reverse."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._index: dict[Key, list[tuple[int, str, str]]] = defaultdict(list)
        for name in self._names:
            for guess, namespace, key in _interpretations(name):
                self._index[key].append((guess, namespace, name))

    def closest(self, wanted: str) -> list[str]:
        """Returns the best match, or several if they fit equally well."""
        if wanted in self._names:
            return [wanted]
        fits: dict[tuple[bool, int, int], set[str]] = defaultdict(set)
        for guess, namespace, key in _interpretations(wanted):
            for other_guess, other_namespace, name in self._index.get(key, ()):
                if not namespace or not other_namespace or namespace == other_namespace:
                    same_namespace = bool(namespace and other_namespace)
                    fits[not same_namespace, guess + other_guess, key[0]].add(name)
        return sorted(fits[min(fits)]) if fits else []


def namespace_and_name(entity: str) -> tuple[str, str]:
    *_, namespace, name = ["", *([entity] if "://" in entity else entity.split("/"))]
    return namespace, name


def _interpretations(written: str) -> Iterator[tuple[int, str, Key]]:
    """Yields each way to read a name, as (1 if the namespace is a guess, namespace, key)."""
    namespace, name = namespace_and_name(written)
    first, *rest = name.split(".")
    interpretations = [(0, namespace, name)]
    if rest[1:2] == ["svc"]:
        interpretations = [(0, rest[0], first)]
    elif len(rest) == 1 and not namespace:
        interpretations.append((1, rest[0].partition(":")[0], first))
    for guess, namespace, name in interpretations:
        for key in enumerate((name, plain_name(name), name_stem(name))):
            yield guess, namespace, key
