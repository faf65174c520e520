"""The tools. Their docstrings and the descriptions of their arguments are what an agent reads."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Protocol

from pydantic import Field

from connectors.errors import InputError
from rca_agent.daemon.incident import Incident, IncidentStatus, spelled_as
from rca_agent.daemon.interfaces.client import DetailLevel, IncidentPage, Match, Matches
from rca_agent.daemon.interfaces.mcp import answers
from rca_agent.daemon.interfaces.mcp.results import Fields, Result, Verbatim, ranked
from rca_agent.discovery.dependency import Dependency, DependencyMap
from rca_agent.report.model import Report

INSTRUCTIONS = (
    "rca-agent ranks the likely root causes of alerts, from the metrics in Prometheus. "
    "Start with list_incidents and get_incident. Where no alert fired, use why. "
    "Pass the verdict and the confidence on to the user, and check a cause with its PromQL where you can."
)
_MAX_DEPENDENCIES = 80
_MAX_QUERY_LENGTH = 1000

Limit = Annotated[int, Field(ge=1, le=50, description="The most to return. Fewer come if they do not fit.")]


class Daemon(Protocol):
    """What the tools read from: `Views` inside the daemon, or a `Client` in another process."""

    def incidents(
        self, status: IncidentStatus | None, search: str | None, limit: int, before: str | None
    ) -> IncidentPage: ...
    def incident(self, id: str, alert: str | None) -> Incident: ...
    def analyze(self, target: str | None, at: datetime | None, details: DetailLevel) -> Report: ...
    def targets(self, words: str, limit: int) -> Matches: ...
    def dependencies(self) -> DependencyMap: ...
    def problems(self) -> list[str]: ...


@dataclass(frozen=True)
class Tools:
    daemon: Daemon

    def list_incidents(
        self,
        status: IncidentStatus | None = None,
        search: Annotated[
            str,
            Field(
                max_length=_MAX_QUERY_LENGTH,
                description='Words or label="value" pairs that must all occur in its alerts or its answer.',
            ),
        ] = "",
        limit: Limit = 10,
        before: Annotated[str | int, Field(description="For older ones, the last id that you got.")] = "",
    ) -> Result:
        """List incidents, newest first, each with its verdict, likeliest cause and confidence.

        An incident is a group of alerts with one cause. A `confirmed_cause` was named by a person, and
        overrides `cause`. An empty list does not show that all is well.
        """
        page = self.daemon.incidents(status, search, limit, str(before) or None)
        facts = {
            "total": page.total,
            "meaning": None if page.total else "No stored alert matches. Use why to look at the metrics.",
        }
        entries = ranked(page.incidents, answers.list_entry, limit)
        return self._with_problems(Result(facts, {"incidents": entries}))

    def get_incident(
        self,
        id: Annotated[str | int, Field(description="From list_incidents.")],
        alert: Annotated[
            str, Field(max_length=200, description="An alert's fingerprint, for that alert's own answer.")
        ] = "",
    ) -> Result:
        """Get one incident: its verdict, ranked causes, their evidence with PromQL, and its alerts.

        A cause's `diagnosis` says what went wrong there, and has `checks` to offer to the user. None was run.
        Where they are known, it also has the part that is affected, log patterns and slow operations.
        `confidence` is the probability that the first cause is the true one. A merged incident has a new id.
        """
        return self._with_problems(answers.of_incident(self.daemon.incident(str(id), alert or None)))

    def why(
        self,
        target: Annotated[
            str,
            Field(
                description="A service, a target from find_series, an alert's name, PromQL, or words such "
                "as 'checkout latency'. Leave it out to ask what broke anywhere."
            ),
        ] = "",
        at: Annotated[
            datetime | None, Field(description="A time at which it was wrong, in RFC 3339. By default now.")
        ] = None,
        logs_and_traces: Annotated[
            bool, Field(description="Also read those of the suspects, if they are set up. It takes longer.")
        ] = False,
    ) -> Result:
        """Find what caused a change, with no need for an alert. The answer is like that of get_incident.

        It analyses all series up to that time. Nothing is stored, and nobody is notified.
        """
        at = at and at.replace(tzinfo=at.tzinfo or UTC)
        report = self.daemon.analyze(target or None, at, "all" if logs_and_traces else "metrics")
        return self._with_problems(answers.of_report(report))

    def find_series(
        self,
        query: Annotated[
            str, Field(max_length=_MAX_QUERY_LENGTH, description="A few words, such as 'checkout errors'.")
        ] = "",
        limit: Limit = 10,
    ) -> Result:
        """Find series and services, best match first, with each series' latest value and PromQL.

        Give a `target` to why. Replicas count as one series, whose `latest` and `promql` are of one replica.
        """
        found = self.daemon.targets(query, limit)
        series = ranked(found.targets, _match, limit, total=found.total)
        return self._with_problems(Result({"total": found.total}, {"series": series}))

    def dependencies(
        self,
        entity: Annotated[str, Field(description="Only the calls to and from this service.")] = "",
        offset: Annotated[int, Field(ge=0, description="How many calls to skip, for paging.")] = 0,
    ) -> Result:
        """List which service calls which, most certain first. Delay and failure travel from callee to caller.

        A `basis` of confirmed, declared or found is known. One of incident or learned is an estimate that
        holds with its `confidence`. A call that is not listed may still exist.
        """
        calls = sorted(self.daemon.dependencies().dependencies, key=lambda one: (-one.confidence, one.pair))
        if entity:
            calls = _calls_of(entity, calls)
        listed = ranked(calls[offset:], _call, _MAX_DEPENDENCIES)
        return self._with_problems(Result({"total": len(calls)}, {"dependencies": listed}))

    def _with_problems(self, result: Result) -> Result:
        """Adds the daemon's own problems, so that a broken source does not look like a healthy system."""
        if not (problems := self.daemon.problems()):
            return result
        warning = "rca-agent itself has problems, so this may be stale or partial. See data.daemon_problems."
        return Result(
            {**result.facts, "warning": warning}, {"daemon_problems": ranked(problems, str, 3), **result.data}
        )


def _match(match: Match) -> Fields:
    return {
        "target": match.target,
        "entity": match.entity,
        "kind": match.kind or "whole entity",
        "latest": match.latest,
        "unit": match.unit,
        "replicas": None if match.replicas == 1 else match.replicas,
        "promql": Verbatim(match.query) if match.query else None,
    }


def _calls_of(entity: str, calls: list[Dependency]) -> list[Dependency]:
    names = {name for call in calls for name in call.pair}
    bare = entity.rpartition("/")[2].casefold()
    # A name carries its namespace only where two would clash.
    same_name = {name for name in names if name.rpartition("/")[2].casefold() == bare}
    exact = {spelled_as(entity, names)} & names
    if not (
        matching := exact
        or (same_name if "/" not in entity else {name for name in same_name if "/" not in name})
    ):
        raise InputError(f"no call to or from {entity!r} is known. Check its name with find_series.")
    return [call for call in calls if matching.intersection(call.pair)]


def _call(call: Dependency) -> Fields:
    return {
        "caller": call.caller,
        "callee": call.callee,
        "direction_unknown": None if call.directed else True,
        "basis": call.basis,
        "confidence": answers.probability(call.confidence) if call.confidence < 1 else 1,
    }
