"""The `daemon` section."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, IPvAnyNetwork, field_validator, model_validator

from connectors.settings import Section

UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?)(ms|[wdhms])"


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(f"(?:{_PART})+", value):
        raise ValueError("write a duration such as 30s, 5m or 1h30m")
    return sum(float(number) * UNIT_SECONDS[unit] for number, unit in re.findall(_PART, value))


DURATION_TEXT = BeforeValidator(_seconds)
Duration = Annotated[float, Field(gt=0, le=3650 * 86_400, strict=True), DURATION_TEXT]


class IncidentSettings(Section):
    group_within: Duration = 600
    """An alert joins an incident with the same cause if it starts within this time of that incident or its
    end.
    """

    revise_interval: Duration = 30
    """The shortest time between two analyses of an incident. It is also the delay before an incident's end is
    notified, in case the alert fires again.
    """

    revise_for: Duration = 900
    """For how long after an alert starts its answer is updated with new samples."""

    expire_after: Duration = 13 * 3_600
    """An open incident is closed as expired if none of its alerts is sent again for this long. Keep it above
    Alertmanager's repeat_interval.
    """

    ignore_alerts: tuple[str, ...] = ("Watchdog", "InfoInhibitor", "DatasourceNoData", "DatasourceError")
    """Alerts with these names open no incident."""

    replica_labels: tuple[str, ...] = ("prometheus_replica", "rule_replica", "replica", "__replica__")
    """Labels to ignore when comparing alerts, so that both servers of a Prometheus pair send the same alert.
    """

    queue_limit: int = Field(default=50_000, ge=1)
    """How many alerts may wait for their first analysis. Beyond that, new ones are refused with HTTP 503, and
    Alertmanager sends them again.
    """

    @property
    def patience(self) -> float:
        """How many seconds to wait for a cause before notifying that none was found."""
        return 1.5 * self.revise_interval


class TriggerSettings(Section):
    poll_alerts: bool = False
    """Ask Prometheus for its firing alerts at every refresh. Use this if you have no Alertmanager."""

    watch: tuple[str, ...] = ()
    """Open an incident when one of these series turns anomalous. Write 'metric' or 'metric{service="web"}'.
    """


class BudgetSettings(Section):
    cpus: float = Field(default=1.0, gt=0, le=1024)
    """How many cores background work may use on average. It runs less often to stay within this, but alerts
    are never delayed.
    """

    memory: ByteSize = Field(default=ByteSize(4 * 2**30), ge=2**29)
    """How much memory the daemon and its worker process may use. Series that do not fit are left out, and the
    status page says so.
    """


class RetentionSettings(Section):
    age: Duration = 90 * 86_400
    """Closed incidents older than this are deleted."""

    size: ByteSize = Field(default=ByteSize(2**30), ge=2**20)
    """When the database grows past this size, the oldest closed incidents are deleted."""

    cases_size: ByteSize | None = Field(default=None, ge=1024)
    """When the saved samples of confirmed incidents grow past this size, the oldest are deleted. By default
    it equals `size`, but is at least 1 GiB.
    """

    @property
    def cases_limit(self) -> int:
        return self.cases_size or max(self.size, 2**30)


class ProxySettings(Section):
    user_header: str | None = Field(default=None, pattern=r"^[A-Za-z0-9-]+$")
    """The header in which the proxy names the signed-in user, such as X-Forwarded-Email. Such users need no
    token.
    """

    addresses: tuple[IPvAnyNetwork, ...] = ()
    """The addresses that the proxy connects from, such as 127.0.0.1 or 10.1.2.0/28. From any other, the
    header is ignored.
    """

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if bool(self.user_header) != bool(self.addresses):
            raise ValueError("set both user_header and addresses, or neither")
        return self


class DaemonSettings(Section):
    listen: str = "127.0.0.1:8790"
    """The HOST:PORT of the API and the web pages. Any address other than loopback requires a token."""

    data_dir: Path = Path("rca-agent-data")
    """The folder in which the daemon keeps its data, such as incidents, graphs and confirmed cases."""

    token_file: Path | None = None
    """A file with the token that allows everything. By default the token is read from RCA_AGENT_TOKEN."""

    send_token_file: Path | None = None
    """A file with a token that can only send alerts and changes. By default it is read from
    RCA_AGENT_SEND_TOKEN.
    """

    read_token_file: Path | None = None
    """A file with a token that can only read and run analyses. By default it is read from
    RCA_AGENT_READ_TOKEN.
    """

    allow_unauthenticated: bool = False
    """Allow listening on any address without a token. Use this only if something else controls access."""

    allowed_hosts: tuple[str, ...] = ()
    """Host names under which requests without a token are accepted, besides localhost and IP addresses."""

    tls_cert_file: Path | None = None
    """A PEM file with the certificate chain. Set it with tls_key_file to serve HTTPS."""

    tls_key_file: Path | None = None
    """A PEM file with the certificate's private key, without a passphrase."""

    max_body: ByteSize = Field(default=ByteSize(16 * 2**20), ge=1024)
    """The largest body of an alert webhook. A larger one is refused with HTTP 413."""

    step: Duration | None = Field(default=None, ge=1)
    """The time between two samples that are read of a series. By default it is the scrape interval."""

    window: Duration | None = None
    """How much history is kept in memory for analyses. By default it is 720 steps, and at least an hour."""

    refresh_interval: Duration = 15
    """How often new samples are fetched. If this is longer than the step, most alerts must wait for a fetch.
    """

    relearn_interval: Duration = 600
    """How often the causal graph is learned again."""

    work_timeout: Duration = 600
    """The time limit for learning one graph or analysing one incident."""

    log_format: Literal["logfmt", "json"] = "logfmt"
    """The format of the log on standard error: logfmt or json."""

    proxy: ProxySettings = Field(default_factory=ProxySettings)
    """A reverse proxy that signs users in, such as oauth2-proxy. Their names are stored with their feedback.
    """

    incidents: IncidentSettings = Field(default_factory=IncidentSettings)
    """How alerts are grouped into incidents, and how long those stay open."""

    triggers: TriggerSettings = Field(default_factory=TriggerSettings)
    """Other ways to open an incident than Alertmanager's webhook."""

    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    """Limits on the daemon's use of CPU and memory."""

    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    """Limits on how much is kept on disk, and for how long."""

    @field_validator("listen")
    @classmethod
    def _has_port(cls, listen: str) -> str:
        match = re.fullmatch(r"(?:\[[0-9a-fA-F:.]+\]|[A-Za-z0-9._-]*):([0-9]{1,5})", listen)
        if not match or int(match[1]) > 65_535:
            raise ValueError("write HOST:PORT, such as 127.0.0.1:8790 or [::1]:8790")
        return listen

    @model_validator(mode="after")
    def _has_certificate_and_key(self) -> Self:
        if (self.tls_cert_file is None) != (self.tls_key_file is None):
            raise ValueError("set both tls_cert_file and tls_key_file, or neither")
        return self

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]") or "0.0.0.0", int(port)

    def url(self, own_name: str) -> str:
        """The daemon's URL for clients. `own_name` is used as the host if it listens on every address."""
        host, port = self.address
        host = own_name if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"{'https' if self.tls_cert_file else 'http'}://{host}:{port}"
