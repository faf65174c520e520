"""What `rca-agent check` finds, on one screen or in full."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import wrap

import pandas as pd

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

_WIDTH = 100
_SCREEN = 24
_LEAST_ROOM = 8  # lines for what is missing, however many sources there are
_UNREAD = "Not in the window, as no profile or usual name fits, or as excluded. Add any under queries"
_PASSED_OVER = "Not in it either: the rest of runtimes, known exporters, recording rules and the monitoring"
_LOOKED_AT = {
    True: "After a first answer, the second look reads them for the suspects, counters without _total too.",
    False: "No analysis reads them, since details.second_look is off.",
}
_NEVER = (
    " It skips metrics that exclude names, recording rules, buckets, clocks, ids, *_info, kube_*"
    " and the monitoring's own work."
)


@dataclass(frozen=True)
class CheckReport:
    sources: list[SourceSurvey]
    calls: list[tuple[str, str]]
    topology: list[str]  # what is amiss with the declared names
    guesses: list[Guess]
    alertmanager: str
    stores: list[StoreCheck]  # of logs and traces
    coverage: Coverage
    alert_rules: list[RuleSurvey]
    kubernetes: list[str]  # what could not be read of it
    second_look: bool  # whether it reads what the window leaves out


def examine(settings: Config, rules: Sequence[str] | None = ()) -> CheckReport:
    """`rules` are patterns for the names of the alert rules to check: all if empty, and none if None."""
    channels_by_receiver(settings.notifications)  # refuses what would keep the daemon from starting
    connector, kubernetes = connect(settings.sources), Kubernetes(settings.kubernetes)
    kubernetes.start()
    sources = list(connector.survey().sources)
    if all(source.error for source in sources):
        raise SourceError(" ".join(source.error or "" for source in sources))
    batch, declared = _newest(connector, sources), settings.topology.declared
    failures = kubernetes.read_once()
    context = declared.over(kubernetes.state.added_to(batch.context, math.inf, math.inf))
    series, entities = catalogue(batch.frame.columns, context.series)
    matched = match_topology(context, series, entities)
    covered = coverage(matched.context, series, entities, settings.traces)
    if context.calls or covered.known:
        sources = [
            replace(each, missing=tuple(wish for wish in each.missing if wish != CALLS)) for each in sources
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
    )


def brief(found: CheckReport) -> Iterator[str]:
    rest = ["", "Found"]
    for source in found.sources:
        rest += _wrapped("  ", f"{source.name}: {_summary(source)}", 2)
    for text in _answering_stores(found):
        rest += _wrapped("  ", text, 2)
    services = sorted({name for source in found.sources for name in source.services})
    guessed = [f"{each.metric} ({_taken_for(each)})" for each in found.guesses]
    calls = [" → ".join(name.rpartition("/")[2] for name in call) for call in found.calls]
    for label, names in (("Services", services), ("Calls", calls), ("Guessed", guessed)):
        if names:
            rest += _wrapped(f"  {label:<10}", _first_of(names), 2)
    if unread := _unread(found.sources):
        rest += _wrapped(f"  {'Left out':<10}", f"{unread}. {_LOOKED_AT[found.second_look]}", 4)
    if found.alert_rules:
        rest += _wrapped(f"  {'Alerts':<10}", rule_counts(found.alert_rules), 4)
    rest += ["", "Add --all for every metric, call, guess and rule, and for the Alertmanager route to paste."]
    items = [_wrapped("  - ", item, 3) for item in _lacking(found)]
    room = max(_SCREEN - len(rest) - 2, _LEAST_ROOM)
    shown = [item for at, item in enumerate(items, 1) if sum(map(len, items[:at])) <= room]
    yield "Missing" if items else "Nothing is missing."
    yield from (line for item in shown for line in item)
    if len(shown) < len(items):
        yield f"  and {len(items) - len(shown)} more"
    yield from rest


def in_full(found: CheckReport) -> Iterator[str]:
    lacking = _lacking(found)
    yield "Missing" if lacking else "Nothing is missing."
    yield from (line for item in lacking for line in _wrapped("  - ", item))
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
            yield from _wrapped("  ", _LOOKED_AT[found.second_look] + _NEVER * found.second_look)
    for text in _answering_stores(found):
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
        yield from ("", "In no known call", *_wrapped("  ", ", ".join(found.coverage.unlinked)))
    if found.guesses:
        yield from ("", "Guessed from the names; state what is wrong under queries")
        for each in found.guesses:
            worse = "either way may be bad" if each.harmful == "both" else f"{each.harmful} is bad"
            yield f"  {each.metric}: {', '.join(filter(None, (_taken_for(each), each.unit, worse)))}"
    yield from ("", "To get an answer for each alert, merge this into alertmanager.yml:", "")
    yield from found.alertmanager.splitlines()


def _newest(connector: Sources, sources: Sequence[SourceSurvey]) -> Batch:
    """A few rows name the series."""
    step, now = max(source.step or 0 for source in sources), time.time()
    age = max(source.data_age or 0 for source in sources)
    try:
        return connector.fetch(now - age - 4 * step, now, step)
    except SourceError:  # the survey has said why
        return Batch(pd.DataFrame())


def _lacking(found: CheckReport) -> list[str]:
    """What is broken comes before what would help, but nothing costs more answers than unknown calls."""
    few = [few_calls(found.coverage)] if found.coverage.few else []
    failures, wishes = [], []
    for source in found.sources:
        whose = f"{source.name}: " if len(found.sources) > 1 else ""
        failures += [whose + text for text in (source.error, *source.problems) if text]
        failures += [whose + gap_words(gap) for gap in source.past_gaps]
        missing = [each for each in source.missing if not (few and each == CALLS)]
        wishes += [f"{whose}{each.what}. {each.remedy}" for each in missing]
    failures += [f"The {one.holds} cannot be read: {one.remark}" for one in found.stores if not one.answers]
    failures += [f"Kubernetes: {failure}" for failure in found.kubernetes]
    for survey in found.alert_rules:
        whose = f"{survey.source}: " if len(found.sources) > 1 else ""
        failures += [whose + text for text in rule_failures(survey)]
    return [*few, *found.topology, *failures, *wishes]


def _unread(sources: Sequence[SourceSurvey]) -> str:
    own = list(dict.fromkeys(name for source in sources for name in (*source.unread, *source.left_out)))
    rest = {name for source in sources for name in source.passed_over}
    parts = [f"{count(len(own), 'metric')} of applications ({listing(own)})"] if own else []
    parts += [f"{count(len(rest), 'metric')} of runtimes, known exporters and the like"] if rest else []
    return "; ".join(parts)


def _answering_stores(found: CheckReport) -> list[str]:
    return [f"{one.address} ({one.holds}) {one.remark}" for one in found.stores if one.answers]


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


def _taken_for(guess: Guess) -> str:
    return "a setting, not ranked" if guess.kind == "setting" else guess.kind


def _first_of(names: Sequence[str]) -> str:
    """As many as two lines hold."""
    lengths = [len(name) + 2 for name in names[:40]]
    return listing(names, max(1, sum(sum(lengths[:at]) < 140 for at in range(1, len(lengths) + 1))))


def _wrapped(lead: str, text: str, lines: int | None = None) -> list[str]:
    indent = " " * min(len(lead), _WIDTH // 2)
    return wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False, max_lines=lines
    )
