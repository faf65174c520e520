"""Label matchers for the series of some entities, at their own scrape targets or at an exporter's."""

from collections.abc import Sequence

from connectors.prometheus.profiles.roles import TARGET
from connectors.prometheus.promql import any_of, matcher

# Labels by which cAdvisor, kube-state-metrics, a collector or a proxy names whom it reports on.
_NAME_LABELS = (
    "exported_job", "job", "service_name", "service", "exported_service", "deployment", "statefulset",
    "daemonset", "container_label_com_docker_compose_service",
)  # fmt: skip


def patterns(entities: Sequence[str], instances: Sequence[str]) -> list[tuple[str, str]]:
    """Return (label, regular expression) pairs.

    They may also match other entities, which are filtered out later.
    """
    names = any_of(entity.rpartition("/")[2] for entity in entities)
    return [
        *([("instance", any_of(instances))] if instances else []),
        *((label, f"({names})(-.+)?") for label in TARGET["pod"]),
        *((label, f"(.+/)?({names})") for label in _NAME_LABELS),
    ]


def disjoint(found: Sequence[tuple[str, str]]) -> list[str]:
    """Return the matchers for each pattern, excluding the series that an earlier pattern matches."""
    return [
        ", ".join([matcher(*own), *(matcher(*earlier, "!~") for earlier in found[:at])])
        for at, own in enumerate(found)
    ]
