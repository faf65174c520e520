"""A profile says what to ask of one family of metrics, and which labels tell whose a series is."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from connectors import context
from connectors.errors import InputError
from connectors.prometheus.profiles.query import Query
from connectors.settings import Section

Role = Literal[
    "cluster", "namespace", "pod", "workload", "replicaset", "service", "exporter", "instance", "container",
    "runs_on", "node", "machine", "server", "server_namespace", "server_port", "server_hint",
    "server_system", "mentions", "queue", "consumes", "probe", "site", "component", "job",
    "claim", "autoscaler", "batch_job", "endpoints",
]  # fmt: skip
# Kubernetes's objects that stand for a workload. The first one present counts.
OBJECTS: tuple[Role, ...] = ("claim", "autoscaler", "batch_job", "endpoints")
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

# With one of these, a series that names no known callee is its reporter's own.
_UNCERTAIN_CALLEE = ("server_hint", "server_system", "mentions", "queue")

_BUILT_IN = Path(__file__).with_name("builtin")
_MEANINGS = Path(__file__).with_name("meanings.yaml")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Requests(Section):
    """Stands for the four signals of a server or a call: rate, error ratio, mean latency and p95."""

    total: str | None = None  # a counter; by default the count of `duration`
    failed: str | None = None  # a counter of the failures alone
    errors: list[str] = Field(default_factory=list)  # matchers, any of which marks a failure in `total`
    duration: str | None = None  # a histogram or summary, without suffix
    paired: bool = False  # every target with `duration` has `total` too, which saves a query
    milliseconds: bool = False
    where: str = ""  # matchers for all of them
    prefix: str = ""  # for the signals' names


class Event(Section):
    kind: str
    query: str  # each point of its result is one change
    detail: str = ""  # may use $value and the result's labels
    unless: str | None = None  # a metric whose presence makes this query needless
    # Makes `query` the selector of an info series, and each new value of these labels a change.
    versions: list[str] = Field(default_factory=list)


def as_query(given: Any) -> Any:
    return Query(query=given) if isinstance(given, str | list) else given


class Profile(Section):
    title: str = ""
    gives: list[str] = Field(default_factory=list)  # which of the wishes of `rca-agent check` it fulfils
    labels: Roles = Field(default_factory=lambda: TARGET)
    constants: dict[Role, str] = Field(default_factory=dict)  # roles that no label holds
    role: context.Role | None = None  # of all its signals
    process: bool = False  # it describes a process or its container, which for an exporter is nobody's
    exporters: bool = False  # it is read only for exporters, and describes what they report on
    apart: list[str] = Field(default_factory=list)  # labels not to sum over; the highest value counts
    keep: list[str] = Field(default_factory=list)  # labels that stay in the series' names; "*" for all
    requests: Requests | None = None
    signals: dict[str, Annotated[Query, BeforeValidator(as_query)]] = Field(default_factory=dict)
    changes: dict[str, Event] = Field(default_factory=dict)

    @property
    def roles(self) -> Roles:
        return {"cluster": CLUSTER, **self.labels}

    @property
    def may_call(self) -> bool:
        return "server" in self.labels or self._callee_is_uncertain

    @property
    def only_calls(self) -> bool:
        return "server" in self.labels and not self._callee_is_uncertain

    @property
    def _callee_is_uncertain(self) -> bool:
        return not {*self.labels, *self.constants}.isdisjoint(_UNCERTAIN_CALLEE)

    @property
    def varied(self) -> bool:
        """Whether its metrics come from different libraries, so that no one of them has all jobs."""
        if (requests := self.requests) and requests.total and requests.duration and not requests.paired:
            return True
        return "exporter" not in self.labels and any(
            len(each.alternatives) > 1 for each in self.signals.values()
        )

    def meaning(self, signal: str) -> context.SeriesInfo:
        """What the signal states, over what its name means in all profiles."""
        query, prefix = self.signals.get(signal), self.requests.prefix if self.requests else ""
        usual = _meanings().get(signal if query else signal.removeprefix(prefix))
        usual = context.SeriesInfo(role=self.role).over(usual)
        return query.stated.over(usual) if query else usual


def load_profiles(files: Sequence[Path]) -> dict[str, Profile]:
    """In order of precedence: the user's new profiles, then the built-in ones with the user's changes."""
    merged, profiles = _built_in_data(), dict(_built_in())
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
    return {name: _validate(name, data, _BUILT_IN) for name, data in _built_in_data().items()}


@cache
def _built_in_data() -> dict[str, Any]:
    """As one text, so that a file can use the anchors of those before it."""
    return dict(yaml.load(b"".join(path.read_bytes() for path in sorted(_BUILT_IN.glob("*.yaml"))), _LOADER))


@cache
def _meanings() -> dict[str, context.SeriesInfo]:
    return {
        signal: context.SeriesInfo(**{key: value for key, value in each.items() if key != "signals"})
        for each in yaml.load(_MEANINGS.read_bytes(), _LOADER)
        for signal in each["signals"]
    }


def _read(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), _LOADER) or {}
    except OSError as error:
        raise InputError(f"cannot read the profiles in {path}: {error.strerror}. Check the path.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(data, dict):
        raise InputError(
            f"{path} must map the names of profiles to their settings; see docs/reference/profiles.md."
        )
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
        raise InputError(
            f"{path}: {key}: {problem['msg']}. See docs/reference/profiles.md for the keys."
        ) from None
