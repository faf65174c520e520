"""A profile says what to query of one family of metrics, and which labels identify a series' owner."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field

from connectors import context
from connectors.prometheus.profiles.query import Query
from connectors.prometheus.profiles.roles import CLUSTER, TARGET, Role, Roles
from connectors.settings import Section

# With one of these roles, a series that names no known callee belongs to the entity that reports it.
_UNCERTAIN_CALLEE = ("server_hint", "server_system", "mentions", "queue")
_MEANINGS = Path(__file__).with_name("meanings.yaml")


class Requests(Section):
    """A shorthand for the four signals of a server or a call: rate, error ratio, mean latency and p95."""

    total: str | None = None  # a counter; by default the count of `duration`
    failed: str | None = None  # a counter of the failures alone
    errors: list[str] = Field(default_factory=list)  # matchers, any of which marks a failure in `total`
    duration: str | None = None  # a histogram or summary, without suffix
    paired: bool = False  # every target with `duration` has `total` too, which saves a query
    milliseconds: bool = False
    where: str = ""  # matchers for all of them
    prefix: str = ""  # for the signals' names


class Event(Section):
    """A query that finds changes, such as restarts or rollouts."""

    kind: str
    query: str  # each point of its result is one change
    detail: str = ""  # may use $value and the result's labels
    unless: str | None = None  # a metric whose presence makes this query needless
    # If set, `query` selects an info series, and each new value of these labels is a change.
    versions: list[str] = Field(default_factory=list)


def as_query(given: Any) -> Any:
    return Query(query=given) if isinstance(given, str | list) else given


class Profile(Section):
    title: str = ""
    # Which of the recommendations of `rca-agent check` it meets.
    gives: list[str] = Field(default_factory=list)
    labels: Roles = Field(default_factory=lambda: TARGET)
    constants: dict[Role, str] = Field(default_factory=dict)  # roles that no label holds
    role: context.Role | None = None  # of all its signals
    process: bool = False  # it describes the scraped process or its container, and is not read for exporters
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
        """Whether a series may describe a call."""
        return "server" in self.labels or self._callee_is_uncertain

    @property
    def only_calls(self) -> bool:
        """Whether a series that names no callee is to be dropped."""
        return "server" in self.labels and not self._callee_is_uncertain

    @property
    def _callee_is_uncertain(self) -> bool:
        return not {*self.labels, *self.constants}.isdisjoint(_UNCERTAIN_CALLEE)

    @property
    def has_mixed_sources(self) -> bool:
        """Whether its metrics come from different libraries, so that no single metric covers all jobs."""
        if (requests := self.requests) and requests.total and requests.duration and not requests.paired:
            return True
        return "exporter" not in self.labels and any(
            len(each.alternatives) > 1 for each in self.signals.values()
        )

    def meaning(self, signal: str) -> context.SeriesInfo:
        """Return what a signal states about itself, completed by what `meanings.yaml` says of its name."""
        query, prefix = self.signals.get(signal), self.requests.prefix if self.requests else ""
        default = _meanings().get(signal if query else signal.removeprefix(prefix))
        default = context.SeriesInfo(role=self.role).over(default)
        return query.stated.over(default) if query else default


@cache
def _meanings() -> dict[str, context.SeriesInfo]:
    return {
        signal: context.SeriesInfo(**{key: value for key, value in each.items() if key != "signals"})
        for each in yaml.load(_MEANINGS.read_bytes(), yaml.CSafeLoader)
        for signal in each["signals"]
    }
