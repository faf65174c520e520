"""What `rca-agent check` finds, on one screen or in full."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import wrap

import pandas as pd

from connectors.context import Context
from connectors.errors import SourceError
from connectors.kubernetes.source import Kubernetes
from connectors.protocol import Batch
from connectors.sources import Sources, connect
from connectors.survey import CALLS, RuleRequest, RuleSurvey, SourceSurvey
from rca_agent.cli.check_calls import Coverage, coverage, few_calls
from rca_agent.cli.check_rules import every_rule, rule_counts, rule_failures
from rca_agent.config import Config
from rca_agent.daemon.alerts.route import alertmanager_route
from rca_agent.daemon.notifications.channels import channels_by_receiver
from rca_agent.details.checks import StoreCheck, check_stores
from rca_agent.report.sentences import gap_words
from rca_agent.report.words import count, duration, listing, quantity
from rca_agent.window.series import Guess, catalogue, guesses
from rca_agent.window.topology import match_topology

_RECENT_SECONDS = 3600
_WIDTH = 100
_SCREEN_LINES = 24
_MIN_PROBLEM_LINES = 8  # lines for what is missing, however many sources there are
_UNREAD = "Left out because they are unrecognised or excluded. To analyse one, add it under `queries`"
_PASSED_OVER = "Also left out: other metrics of runtimes, known exporters, recording rules and monitoring"
_SECOND_LOOK = {
    True: "After a first answer, the second look searches these metrics of the suspects.",
    False: "No analysis reads them, since details.second_look is off.",
}
_SECOND_LOOK_SKIPS = (
    " It skips metrics listed under `exclude`, recording rules, histogram buckets, timestamps, ids, *_info,"
    " kube_* and the monitoring system's own metrics."
)


@dataclass(frozen=True)
class ClusterFindings:
    """What the Kubernetes API server adds for the services that have metrics."""

    calls: int
    pods: int
    zones: int
    changes: int  # in the last `_RECENT_SECONDS`


@dataclass(frozen=True)
class CheckReport:
    sources: list[SourceSurvey]
    calls: list[tuple[str, str]]
    topology: list[str]  # notes on declared names that match no entity exactly
    guesses: list[Guess]
    alertmanager: str
    stores: list[StoreCheck]  # of logs and traces
    coverage: Coverage
    alert_rules: list[RuleSurvey]
    kubernetes: list[str]  # what could not be read from Kubernetes
    second_look: bool  # whether the second look is on
    kubernetes_found: ClusterFindings | None  # None if no cluster was read


def examine(settings: Config, rules: Sequence[str] | None = ()) -> CheckReport:
    """Surveys all sources. `rules` has name patterns of the alert rules to check: () is all, None is none."""
    channels_by_receiver(settings.notifications)  # refuses what would keep the daemon from starting
    connector, kubernetes = connect(settings.sources), Kubernetes(settings.kubernetes)
    kubernetes.start()
    sources = list(connector.survey().sources)
    if all(source.error for source in sources):
        raise SourceError(" ".join(source.error or "" for source in sources))
    batch, declared = _fetch_newest(connector, sources), settings.topology.declared
    failures = kubernetes.read_once()
    context = declared.over(kubernetes.state.added_to(batch.context, math.inf, math.inf))
    series, entities = catalogue(batch.frame.columns, context.series)
    matched = match_topology(context, series, entities)
    covered = coverage(matched.context, series, entities, settings.traces)
    if context.calls or covered.known:
        sources = [
            replace(each, missing=tuple(missing for missing in each.missing if missing != CALLS))
            for each in sources
        ]
    request = RuleRequest(settings.daemon.window, settings.daemon.incidents.ignore_alerts, tuple(rules or ()))
    return CheckReport(
        sources,
        sorted(set(matched.context.calls)),
        list(matched.notes()) if declared.calls or declared.placement else [],
        list(guesses(batch.frame.columns, context.series)),
        alertmanager_route(settings.daemon),
        check_stores(settings),
        covered,
        [] if rules is None else connector.survey_rules(request),
        failures,
        settings.details.second_look,
        _cluster_findings(kubernetes, batch.context),
    )


def _cluster_findings(kubernetes: Kubernetes, metrics: Context) -> ClusterFindings | None:
    bare = Context(series=metrics.series)
    found = kubernetes.state.added_to(bare, time.time() - _RECENT_SECONDS, math.inf)
    if found is bare:  # no object was read
        return None
    zones = set(found.zones.values())
    return ClusterFindings(len(found.calls), len(found.placement), len(zones), len(found.changes))


def brief(found: CheckReport) -> Iterator[str]:
    rest = ["", "Found"]
    for source in found.sources:
        rest += _wrapped("  ", f"{source.name}: {_summary(source)}", 2)
    for text in _other_sources(found):
        rest += _wrapped("  ", text, 2)
    services = sorted({name for source in found.sources for name in source.services})
    guessed = [f"{each.metric} ({_guessed_kind(each)})" for each in found.guesses]
    calls = [" → ".join(name.rpartition("/")[2] for name in call) for call in found.calls]
    for label, names in (("Services", services), ("Calls", calls), ("Guessed", guessed)):
        if names:
            rest += _wrapped(f"  {label:<10}", _short_list(names), 2)
    if unread := _unread(found.sources):
        rest += _wrapped(f"  {'Left out':<10}", f"{unread}. {_SECOND_LOOK[found.second_look]}", 4)
    if found.alert_rules:
        rest += _wrapped(f"  {'Alerts':<10}", rule_counts(found.alert_rules), 4)
    rest += ["", "Add --all for every metric, call, guess and rule, and for the Alertmanager route to paste."]
    items = [_wrapped("  - ", item, 3) for item in _problems(found)]
    room = max(_SCREEN_LINES - len(rest) - 2, _MIN_PROBLEM_LINES)
    shown = [item for at, item in enumerate(items, 1) if sum(map(len, items[:at])) <= room]
    yield "Missing" if items else "Nothing is missing."
    yield from (line for item in shown for line in item)
    if len(shown) < len(items):
        yield f"  and {len(items) - len(shown)} more"
    yield from rest


def in_full(found: CheckReport) -> Iterator[str]:
    problems = _problems(found)
    yield "Missing" if problems else "Nothing is missing."
    yield from (line for item in problems for line in _wrapped("  - ", item))
    for source in found.sources:
        yield from ("", source.name)
        for label, text in _facts(source):
            yield from _wrapped(f"  {label:<10}", text)
        for family in source.families:
            size = f"{family.series:,} series" if family.series else "changes"
            yield f"  {family.title} ({family.name}): {size}, sampled every {duration(family.interval)}"
            yield from _wrapped("      ", ", ".join(family.signals))
        for heading, names in ((_UNREAD, source.unread), (_PASSED_OVER, source.passed_over)):
            if names:
                yield from (f"  {heading}", *_wrapped("      ", ", ".join(names)))
        if source.left_out or source.unread or source.passed_over:
            yield from _wrapped(
                "  ", _SECOND_LOOK[found.second_look] + _SECOND_LOOK_SKIPS * found.second_look
            )
    for text in _other_sources(found):
        yield from ("", *_wrapped("", text))
    for survey in found.alert_rules:
        yield from ("", *_wrapped("", f"Alert rules of {survey.source}: {rule_counts([survey])}"))
        for heading, rules in every_rule(survey):
            yield f"  {heading}"
            yield from (line for rule in rules for line in _wrapped("    - ", rule))
    callees = defaultdict(list)
    for caller, callee in found.calls:
        callees[caller].append(callee)
    if callees:
        yield from ("", "Calls")
        yield from (
            line for one, others in callees.items() for line in _wrapped(f"  {one} → ", ", ".join(others))
        )
    if found.coverage.unlinked:
        yield from ("", "Services with no known call", *_wrapped("  ", ", ".join(found.coverage.unlinked)))
    if found.guesses:
        yield from (
            "",
            "Guessed from the metrics' names. To correct a guess, describe the metric under `queries`",
        )
        for each in found.guesses:
            worse = "either way may be bad" if each.harmful == "both" else f"{each.harmful} is bad"
            yield f"  {each.metric}: {', '.join(filter(None, (_guessed_kind(each), each.unit, worse)))}"
    yield from ("", "To get an answer for each alert, merge this into alertmanager.yml:", "")
    yield from found.alertmanager.splitlines()


def _fetch_newest(connector: Sources, sources: Sequence[SourceSurvey]) -> Batch:
    """Fetches the last few samples, which is enough to learn the series' names."""
    step, now = max(source.step or 0 for source in sources), time.time()
    age = max(source.data_age or 0 for source in sources)
    try:
        return connector.fetch(now - age - 4 * step, now, step)
    except SourceError:  # the survey has already reported the error
        return Batch(pd.DataFrame())


def _problems(found: CheckReport) -> list[str]:
    """Lists what is missing: first unknown calls, which cost most accuracy, then failures, then tips."""
    few = [few_calls(found.coverage)] if found.coverage.few else []
    failures, suggestions = [], []
    for source in found.sources:
        prefix = f"{source.name}: " if len(found.sources) > 1 else ""
        failures += [prefix + text for text in (source.error, *source.problems) if text]
        failures += [prefix + gap_words(gap) for gap in source.past_gaps]
        missing = [each for each in source.missing if not (few and each == CALLS)]
        suggestions += [f"{prefix}{each.what}. {each.remedy}" for each in missing]
    failures += [f"The {one.holds} cannot be read: {one.remark}" for one in found.stores if not one.answers]
    failures += [f"Kubernetes: {failure}" for failure in found.kubernetes]
    for survey in found.alert_rules:
        prefix = f"{survey.source}: " if len(found.sources) > 1 else ""
        failures += [prefix + text for text in rule_failures(survey)]
    return [*few, *found.topology, *failures, *suggestions]


def _unread(sources: Sequence[SourceSurvey]) -> str:
    own = list(dict.fromkeys(name for source in sources for name in (*source.unread, *source.left_out)))
    rest = {name for source in sources for name in source.passed_over}
    parts = [f"{count(len(own), 'metric')} of applications ({listing(own)})"] if own else []
    parts += [f"{count(len(rest), 'metric')} of runtimes, known exporters and the like"] if rest else []
    return "; ".join(parts)


def _other_sources(found: CheckReport) -> Iterator[str]:
    """Yields what was read from Kubernetes and from the stores of logs and traces."""
    if cluster := found.kubernetes_found:
        zones = f" in {count(cluster.zones, 'zone')}" if cluster.zones else ""
        yield (
            f"Kubernetes: {count(cluster.calls, 'call')}, {count(cluster.pods, 'pod')}{zones} and "
            f"{count(cluster.changes, 'change')} in the last hour, for the services that have metrics"
        )
    yield from (f"{one.address} ({one.holds}) {one.remark}" for one in found.stores if one.answers)


def _summary(source: SourceSurvey) -> str:
    if source.error or source.step is None:
        return "cannot be read"
    if source.series is None:
        return f"a sample every {duration(source.step)}"
    if source.history is None or source.data_age is None:
        return "no series with a sample in the last two hours"
    return (
        f"{source.series:,} series of {count(len(source.services), 'service')} and "
        f"{count(len(source.nodes), 'machine')}, a sample every {duration(source.step)}, "
        f"at least {duration(source.history)} of history, ending {duration(source.data_age)} ago"
    )


def _facts(source: SourceSurvey) -> Iterator[tuple[str, str]]:
    yield "Holds", _summary(source)
    for label, names in (
        ("Services", source.services),
        ("Machines", source.nodes),
        ("Left out", source.left_out),
    ):
        if names:
            yield label, ", ".join(names)
    if source.refresh_queries:
        queries = count(source.refresh_queries, "query", "queries")
        size, took = quantity(source.refresh_bytes, "bytes"), quantity(source.refresh_seconds, "seconds")
        yield "Refresh", f"{queries}, {size}, {took}"


def _guessed_kind(guess: Guess) -> str:
    return "a setting, not ranked" if guess.kind == "setting" else guess.kind


def _short_list(names: Sequence[str]) -> str:
    """Lists as many names as fit on two lines."""
    lengths = [len(name) + 2 for name in names[:40]]
    return listing(names, max(1, sum(sum(lengths[:at]) < 140 for at in range(1, len(lengths) + 1))))


def _wrapped(lead: str, text: str, lines: int | None = None) -> list[str]:
    indent = " " * min(len(lead), _WIDTH // 2)
    return wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False, max_lines=lines
    )
