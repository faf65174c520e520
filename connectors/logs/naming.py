"""How a label or field spells an entity's name: a pod adds a suffix, and a systemd unit adds `.service`."""

from collections.abc import Callable
from dataclasses import dataclass

# These expressions mean the same in Python, RE2 and Lucene.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_POD = f"(-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}|-{_RANDOM}{{5}}|-[0-9]+)?"
_AFFIXES = {
    ("pod", "pod_name", "pod.name"): ("", _POD),
    ("unit",): ("", "([.]service)?"),
    ("job",): ("([^/]+[/])?", ""),  # Promtail's is namespace/name
    ("container", "container_name", "container.name"): ("[/]?", ""),  # Docker's starts with a slash
    ("instance",): ("", "(:[0-9]+)?"),
}


@dataclass(frozen=True)
class Spelling:
    name: str
    prefix: str = ""
    suffix: str = ""

    @property
    def is_plain(self) -> bool:
        return not (self.prefix or self.suffix)

    def regex(self, escape: Callable[[str], str]) -> str:
        return self.prefix + escape(self.name) + self.suffix


def spelling_in(field: str, name: str) -> Spelling:
    return Spelling(
        name, *next((each for ends, each in _AFFIXES.items() if field.lower().endswith(ends)), ())
    )
