"""Patterns for an entity's name in a label or field, where pods and Compose add prefixes and suffixes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

# These expressions mean the same in Python, RE2 and Lucene.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_POD = f"(-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}|-{_RANDOM}{{5}}|-[0-9]+)?"
_CONTAINER = ("container", "container_name", "container.name")
_AFFIXES = {
    ("pod", "pod_name", "pod.name"): ("", _POD),
    ("unit",): ("", "([.]service)?"),
    ("job",): ("([^/]+[/])?", ""),  # Promtail's is namespace/name
    _CONTAINER: ("[/]?", ""),  # Docker's starts with a slash
    ("instance",): ("", "(:[0-9]+)?"),
}
_WORD, _NUMBER = "[a-z0-9]+", "[1-9][0-9]*"
_TASK = f"[.]{_WORD}[.][a-z0-9]{{25}}"  # Swarm's slot or node, and the task's ID
# `shop-cart-db-1` may be the `db` of a project `shop-cart`, so projects of fewer words are tried first.
_REPLICAS = (
    ("[/]?", f"([-_]{_NUMBER}|{_TASK})"),
    *(
        (f"[/]?{_WORD}{more_words}{separator}", suffix)
        for more_words in ("", f"[-_]+{_WORD}", f"([-_]+{_WORD}){{2,}}")
        for separator, suffix in (("-", f"-{_NUMBER}"), ("_", f"(_{_NUMBER}|{_TASK})"))
    ),
)


@dataclass(frozen=True)
class NamePattern:
    name: str
    prefix: str = ""
    suffix: str = ""

    @property
    def is_plain(self) -> bool:
        return not (self.prefix or self.suffix)

    def regex(self, escape: Callable[[str], str]) -> str:
        return self.prefix + escape(self.name) + self.suffix


def name_patterns(fields: Sequence[str], name: str) -> Iterator[dict[str, NamePattern]]:
    """Yields rounds of patterns by field, best first. Docker's names come last, as they can be ambiguous."""
    yield {field: NamePattern(name, *_affixes(field)) for field in fields}
    if containers := list(filter(_may_name_docker_container, fields)):
        for affixes in _REPLICAS:
            yield dict.fromkeys(containers, NamePattern(name, *affixes))


def _affixes(field: str) -> tuple[str, str]:
    return next((each for ends, each in _AFFIXES.items() if _plain(field).endswith(ends)), ("", ""))


def _may_name_docker_container(field: str) -> bool:
    """Loki fills `service_name` with the container's name if nothing else names the service."""
    is_kubernetes = "k8s" in field or "kubernetes" in field
    return _plain(field).endswith((*_CONTAINER, "service_name")) and not is_kubernetes


def _plain(field: str) -> str:
    return field.lower().replace("@", ".")  # Data Prepper's dot
