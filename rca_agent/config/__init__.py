"""The settings of config.yaml, one module per section."""

from pathlib import Path

from pydantic import Field, ValidationError, model_validator

from connectors.errors import InputError
from connectors.kubernetes.settings import KubernetesSettings
from connectors.logs.settings import LogSettings
from connectors.plugins import SourceSettings
from connectors.settings import Section
from connectors.traces.settings import TraceSettings
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.cluster import ClusterSettings
from rca_agent.config.daemon import DaemonSettings
from rca_agent.config.details import DetailSettings
from rca_agent.config.file import read_settings
from rca_agent.config.notifications import NotificationSettings
from rca_agent.config.problems import explain
from rca_agent.config.topology import TopologySettings


class Config(Section):
    sources: tuple[SourceSettings, ...] = ()
    """Where metrics are read from, usually one Prometheus. `--prometheus URL` is short for one source with
    that url.
    """

    topology: TopologySettings = Field(default_factory=TopologySettings)
    """Which service calls which, and on which machine each runs. It adds to what rca-agent finds itself."""

    kubernetes: KubernetesSettings = Field(default_factory=KubernetesSettings)
    """How to read calls, rollouts and other changes from the Kubernetes API server."""

    logs: LogSettings | None = None
    """Where to read the logs of suspected services: Loki, OpenSearch or Elasticsearch. Off by default."""

    traces: TraceSettings | None = None
    """Where to read traces, for calls and for slow operations: Jaeger or Tempo. Off by default."""

    details: DetailSettings = Field(default_factory=DetailSettings)
    """What is looked up after the first answer and added to it, such as the affected route or new log lines.
    """

    analysis: AnalysisSettings = Field(default_factory=AnalysisSettings)
    """How the causal graph is learned."""

    daemon: DaemonSettings = Field(default_factory=DaemonSettings)
    """Settings of `rca-agent serve`. A duration is a number of seconds, or text such as 30s, 5m or 1h30m."""

    notifications: NotificationSettings = Field(default_factory=NotificationSettings)
    """Where the daemon sends its answers."""

    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    """An optional Dask cluster that shares the work of learning and evaluating."""

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, data: object) -> object:
        """YAML reads a section whose lines are all commented out as null."""
        if isinstance(data, dict):
            return {
                key: value for key, value in data.items() if value is not None or key not in cls.model_fields
            }
        return data


def load_config(
    path: Path | str | None = None,
    prometheus: str | None = None,
    *,
    topology: Path | None = None,
    kubeconfig: Path | None = None,
    **daemon: object,
) -> Config:
    """Reads and checks the settings file, or returns the defaults if there is none.

    `prometheus`, `kubeconfig` and the keyword arguments in `daemon` come from the command line and override
    the file. `topology` is added to the file's topology files.
    """
    data = read_settings(Path(path)) if path else {}
    overrides = {key: value for key, value in daemon.items() if value is not None}
    if overrides and isinstance(data.get("daemon") or {}, dict):
        data["daemon"] = {**(data.get("daemon") or {}), **overrides}
    if kubeconfig and isinstance(data.get("kubernetes") or {}, dict):
        data["kubernetes"] = {**(data.get("kubernetes") or {}), "kubeconfig": kubeconfig, "enabled": True}
    if prometheus is not None:
        # Credentials written for one server must not follow the option to another.
        listed = data.get("sources") if isinstance(data.get("sources"), list) else []
        entries = [entry for entry in listed or () if isinstance(entry, dict) and "options" not in entry]
        fitting = (
            entry
            for entry in entries
            if str(entry.get("url", "")).rstrip("/") in ("", prometheus.rstrip("/"))
        )
        data["sources"] = [{**next(fitting, {}), "url": prometheus}]
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        problems = explain(error, Config, data, Path(path) if path else None)
        raise InputError(f"wrong setting in {path or 'the command line'}: {problems}") from None
    return config.model_copy(update={"topology": config.topology.loaded(topology)})
