"""Traces and metrics seldom spell a service alike."""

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
            for guess, namespace, key in _readings(name):
                self._index[key].append((guess, namespace, name))

    def closest(self, wanted: str) -> list[str]:
        """Several if they fit equally well."""
        if wanted in self._names:
            return [wanted]
        fits: dict[tuple[bool, int, int], set[str]] = defaultdict(set)
        for guess, namespace, key in _readings(wanted):
            for other_guess, other_namespace, name in self._index.get(key, ()):
                if not namespace or not other_namespace or namespace == other_namespace:
                    same_namespace = bool(namespace and other_namespace)
                    fits[not same_namespace, guess + other_guess, key[0]].add(name)
        return sorted(fits[min(fits)]) if fits else []


def namespace_and_name(entity: str) -> tuple[str, str]:
    *_, namespace, name = ["", *([entity] if "://" in entity else entity.split("/"))]
    return namespace, name


def _readings(written: str) -> Iterator[tuple[int, str, Key]]:
    """Each with whether its namespace is a guess, and that namespace."""
    namespace, name = namespace_and_name(written)
    first, *rest = name.split(".")
    readings = [(0, namespace, name)]
    if rest[1:2] == ["svc"]:
        readings = [(0, rest[0], first)]
    elif len(rest) == 1 and not namespace:
        readings.append((1, rest[0].partition(":")[0], first))
    for guess, namespace, name in readings:
        for key in enumerate((name, plain_name(name), name_stem(name))):
            yield guess, namespace, key
