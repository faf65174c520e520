"""Where the series of some entities are: at their scrape targets, or under their names at another's."""

import re
from collections.abc import Iterable, Sequence

from connectors.names import quote
from connectors.prometheus.profiles.loading import TARGET

# Labels by which cAdvisor, kube-state-metrics, a collector or a proxy names whom it reports on.
_NAMING = (
    "exported_job", "job", "service_name", "service", "exported_service", "deployment", "statefulset",
    "daemonset", "container_label_com_docker_compose_service",
)  # fmt: skip


def matcher(label: str, pattern: str, operator: str = "=~") -> str:
    return f"{label if label.isascii() and label.isidentifier() else quote(label)}{operator}{quote(pattern)}"


def any_of(values: Iterable[str]) -> str:
    """A pattern that matches just these."""
    return "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in sorted(set(values)))


def patterns(entities: Sequence[str], instances: Sequence[str]) -> list[tuple[str, str]]:
    """Labels, each with a pattern. They may match others too, whom the series' labels then tell apart."""
    names = any_of(entity.rpartition("/")[2] for entity in entities)
    return [
        *([("instance", any_of(instances))] if instances else []),
        *((label, f"({names})(-.+)?") for label in TARGET["pod"]),
        *((label, f"(.+/)?({names})") for label in _NAMING),
    ]


def disjoint(found: Sequence[tuple[str, str]]) -> list[str]:
    """The matchers of each pattern, without the series of those before it."""
    return [
        ", ".join([matcher(*own), *(matcher(*earlier, "!~") for earlier in found[:at])])
        for at, own in enumerate(found)
    ]
