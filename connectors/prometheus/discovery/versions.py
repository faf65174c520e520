"""Profiles for the metrics by which any program reports its version or a reload of its configuration."""

import re
from collections.abc import Iterator

from connectors.prometheus.discovery.conventions import NOT_AN_APPLICATION
from connectors.prometheus.profiles.model import Event, Profile
from connectors.prometheus.profiles.roles import TARGET
from connectors.prometheus.profiles.spelling import Spelling
from connectors.prometheus.promql import select

_VERSION_LABELS = (
    "version", "service_version", "app_version", "build_version", "release", "tag", "image_tag", "revision",
    "commit", "git_commit", "git_sha", "sha",
)  # fmt: skip
_MAX_METRICS = 20  # of each of the two kinds; each costs a query in every refresh
_INFO = re.compile(r"(?!(pg|mysql|redis|rabbitmq|memcached|kafka)_)\w+_(info|version)")
_BUILD_INFO = re.compile(r"(build|version|app|application|target)_info$")
_RELOAD = re.compile(
    r"(?!traefik_|\w*exporter_)\w*reload\w*_(timestamp|time)(_seconds)?|\w+_config_reloads_total"
)
# Only `target_info` has the resource's attributes. It is named by its job, like the target's other series.
_BY_JOB = {**TARGET, "service": [label for label in TARGET["service"] if label != "service_name"]}


def version_profiles(spelling: Spelling) -> Iterator[tuple[str, Profile]]:
    """Yield each such metric of a server with its profile."""
    versions = list(filter(spelling.has_label, _VERSION_LABELS))
    infos = [
        name for name in spelling.metrics if _INFO.fullmatch(name) and not NOT_AN_APPLICATION.match(name)
    ]
    infos.sort(key=lambda name: (not _BUILD_INFO.search(name), name))
    for metric in infos[:_MAX_METRICS] if versions else ():
        event = Event(kind="rollout", query=select(metric), versions=versions)
        roles = _BY_JOB if metric == "target_info" else TARGET
        yield metric, Profile(title="Versions", labels=roles, process=True, changes={"version": event})
    reloads = (name for name in spelling.metrics if _RELOAD.fullmatch(name) and "fail" not in name)
    for metric in sorted(reloads)[:_MAX_METRICS]:
        query = f"max by($by)({select(metric)} > last_over_time({select(metric)}[5m] offset $step))"
        event = Event(kind="config", query=query, detail="configuration reloaded")
        yield metric, Profile(title="Reloads", process=True, changes={"reload": event})
