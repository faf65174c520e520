"""A profile says what to ask of one family of metrics, and which labels tell whose a series is."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, ValidationError

from connectors.errors import InputError
from connectors.settings import Section

Role = Literal[
    "cluster", "namespace", "pod", "workload", "replicaset", "service", "exporter", "instance", "container",
    "runs_on", "node", "machine", "server", "server_namespace",
]  # fmt: skip
Roles = dict[Role, list[str]]  # for each role, the labels that may hold it; the first one present counts

# What scrape configs usually attach. Without honor_labels, a series' own labels are renamed to exported_*.
TARGET: Roles = {
    "namespace": ["k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace"],
    "pod": ["k8s_pod_name", "exported_pod", "pod", "kubernetes_pod_name", "pod_name"],
    "service": [
        "service_name",
        "service",
        "application",
        "app",
        "app_kubernetes_io_name",
        "exported_job",
        "job",
    ],
    "instance": ["exported_instance", "instance"],
    "runs_on": ["k8s_node_name", "node", "kubernetes_node"],
}
CLUSTER = ["cluster", "k8s_cluster_name"]
# A call is summed over the caller's replicas.
CALLER: Roles = {"namespace": TARGET["namespace"], "service": TARGET["service"]}

_BUILT_IN = Path(__file__).with_name("profiles.yaml")


class Requests(Section):
    """Stands for the four signals of a server or a call: rate, error ratio, mean latency and p95."""

    total: str | None = None  # a counter; by default the count of `duration`
    failed: str | None = None  # a counter of the failures alone
    errors: list[str] = Field(default_factory=list)  # matchers, any of which marks a failure in `total`
    duration: str | None = None  # a histogram or summary, without suffix
    milliseconds: bool = False
    where: str = ""  # matchers for all of them
    prefix: str = ""  # for the signals' names


class Event(Section):
    kind: str
    query: str  # each point of its result is one change
    detail: str = ""  # may use $value and the result's labels
    unless: str | None = None  # a metric whose presence makes this query needless


class Profile(Section):
    title: str = ""
    gives: list[str] = Field(default_factory=list)  # which of the wishes of `rca-agent check` it fulfils
    labels: Roles = Field(default_factory=lambda: TARGET)
    apart: list[str] = Field(default_factory=list)  # labels not to sum over; the highest value counts
    keep: list[str] = Field(default_factory=list)  # labels that stay in the series' names; "*" for all
    requests: Requests | None = None
    signals: dict[str, str] = Field(default_factory=dict)
    changes: dict[str, Event] = Field(default_factory=dict)

    @property
    def roles(self) -> Roles:
        return {"cluster": CLUSTER, **self.labels}


def load_profiles(files: Sequence[Path]) -> dict[str, Profile]:
    """In order of precedence: the user's new profiles, then the built-in ones with the user's changes."""
    merged, profiles = _read(_BUILT_IN), dict(_built_in())
    for path in files:
        changes = _read(path)
        merged = _merge(merged, changes)
        for name in changes:
            profiles.pop(name, None)
            if name in merged:
                profiles[name] = _validate(name, merged[name], path)
    order = [name for name in profiles if name not in _built_in()] + list(_built_in())
    return {name: profiles[name] for name in order if name in profiles}


@cache
def _built_in() -> dict[str, Profile]:
    return {name: _validate(name, data, _BUILT_IN) for name, data in _read(_BUILT_IN).items()}


def _read(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except OSError as error:
        raise InputError(f"cannot read the profiles in {path}: {error.strerror}. Check the path.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(data, dict):
        raise InputError(f"{path} must map the names of profiles to their settings; see docs/connecting.md.")
    return {str(name): profile for name, profile in data.items()}


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Null removes a key."""
    merged = dict(base)
    for key, value in changes.items():
        both_maps = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_maps else value
    return {key: value for key, value in merged.items() if value is not None}


def _validate(name: str, data: object, path: Path) -> Profile:
    try:
        return Profile.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, (name, *problem["loc"])))
        raise InputError(f"{path}: {key}: {problem['msg']}. See docs/connecting.md for the keys.") from None
