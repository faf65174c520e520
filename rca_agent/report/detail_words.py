"""The sentences about a report's details, which all formats share."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from connectors.logs.model import LogPattern
from connectors.traces.results import OperationChange, OperationComparison
from rca_agent.report import words
from rca_agent.report.details import Details, Logs, Part, Recurrence
from rca_agent.report.label_roles import labels_in_words
from rca_agent.report.model import Report
from rca_agent.report.series_rows import signal

_SOLE_SHARE = 0.95  # a part with this share of the change may be the only one affected
_UNAFFECTED_RATIO = 0.1  # the rest is unaffected if it changed this much less per request
_DAYS = {1: "yesterday", 7: "a week ago"}
_SOURCES = {
    "second_look": "the suspects' other series",
    "look_back": "the same hour on earlier days",
    "parts": "the affected part",
    "logs": "the logs",
    "traces": "the traces",
}


def summary(report: Report) -> list[str]:
    """One short sentence for each finding about the first suspect. None holds text from a log."""
    lines = recurrences(report)
    part, logs, traces = of_first_suspect(report.details)
    if part:
        lines.append(part_sentence(part))
    if logs:
        found = words.count(len(logs.comparison.patterns), "new or far more frequent pattern")
        lines.append(f"The logs of {words.name(logs.entity)} have {found}.")
    if traces:
        lines.append(words.sentence(f"in traces, {traces.changes[0].summary}"))
    return list(map(words.printable, lines))


def of_first_suspect(details: Details | None) -> tuple[Part | None, Logs | None, OperationComparison | None]:
    """The affected part, logs and traces of the first suspect, which are shown beside the headline."""
    if details is None:
        return None, None, None
    first = next(iter(details.suspects), None)
    return (
        next((one for one in details.parts if one.entity == first), None),
        next((one for one in details.logs if one.entity == first and one.comparison.patterns), None),
        next((one for one in details.traces if one.entity == first and one.changes), None),
    )


def part_title(part: Part) -> str:
    return f"{'Only' if _is_alone(part) else 'Mostly'} {labels_in_words(part.labels)}"


def _is_alone(part: Part) -> bool:
    """Whether only this part is affected. Its share of the change is not enough, as it may just be busy."""
    traffic = part.traffic_share or 0
    return part.share >= _SOLE_SHARE and (1 - part.share) * traffic <= _UNAFFECTED_RATIO * part.share * (
        1 - traffic
    )


def part_figures(part: Part) -> str:
    """Such as `latency 12 ms → 480 ms, on 20% of the requests`."""
    name = "mean latency" if part.is_mean else signal(part.series, part.entity)
    usual, current = words.quantities(part.usual, part.current, part.unit)
    text = f"{name} {current}" if part.usual is None else f"{name} {usual} → {current}"
    if part.traffic_share is not None:
        text += f", on {words.sureness(part.traffic_share)} of the requests"
    return text if _is_alone(part) else f"{text}; {words.share(part.share)} of the change"


def part_sentence(part: Part) -> str:
    return f"{part_title(part)}, in {words.name(part.entity)}: {part_figures(part)}."


def pattern_title(pattern: LogPattern) -> str:
    if pattern.is_new:
        return "new"
    return f"{words.quantity(pattern.ratio, '', 2)} times as frequent" if pattern.ratio else "perhaps new"


def pattern_counts(pattern: LogPattern) -> str:
    about = "" if pattern.exact else "about "
    unseen = "none" if pattern.is_new else "none seen"
    before = f"{about}{pattern.quiet_count:,}" if pattern.quiet_count else unseen
    first = words.clock(pattern.first_time)
    return f"{about}{words.count(pattern.count, 'line')}, {before} before; first at {first} UTC"


def log_remarks(logs: Logs) -> Sequence[str]:
    found = logs.comparison
    if found.patterns or found.notes:
        return found.notes
    return [f"Nothing is new or far more frequent in {words.count(found.incident_lines, 'line')}."]


def trace_remarks(traces: OperationComparison) -> Sequence[str]:
    if traces.changes or traces.note:
        return [traces.note] if traces.note else []
    return [f"No operation clearly changed in {words.count(traces.traces_during, 'trace')}."]


def example_links(change: OperationChange) -> list[tuple[str, str | None]]:
    """Each example trace, with its address if it has one."""
    return [
        (
            f"{one.id[-7:] if one.url else one.id} ({words.quantity(one.seconds, 'seconds')})",
            words.web_address(one.url),
        )
        for one in change.examples
    ]


def compared(details: Details) -> str:
    incident, quiet = (" to ".join(map(words.clock, span)) for span in (details.incident, details.quiet))
    return f"{incident} UTC, against {quiet}"


def recurrences(report: Report) -> list[str]:
    """What the look-back found, in one sentence for each entity and outcome."""
    found = report.details.look_back if report.details else []
    suspects = report.details.suspects if report.details else {}
    shown = [one for one in found if one.target == "well" or one.move.entity in suspects]
    if not any(one.target == "moved" for one in shown):
        shown += [one for one in found if one.move.series == report.target and one not in shown]

    def key(one: Recurrence) -> tuple[str, str, list[int]]:
        return one.target, one.move.entity, one.days_ago

    return [_recurrence(list(group)) for _, group in groupby(sorted(shown, key=key), key)]


def _recurrence(alike: Sequence[Recurrence]) -> str:
    first, entity = alike[0], alike[0].move.entity
    signals = words.listing(list(dict.fromkeys(signal(one.move.series, entity) for one in alike)))
    days = " and ".join(_DAYS[days] for days in first.days_ago)
    fact = f"the {signals} of {words.name(entity)} moved like this at the same hour {days}"
    if first.symptom is None:
        return f"This may be routine: {fact}."
    whose = first.symptom.entity
    symptom = f"the {signal(first.symptom.series, whose)} of {words.name(whose)}"
    if first.target == "well":
        return f"Treated as a coincidence: {fact}, while {symptom} stayed normal."
    if first.target == "unknown":
        return f"This may be routine: {fact}. What {symptom} did then is not clear."
    period = "every day" if 1 in first.days_ago else "every week"
    opening = f"This happens {period}" if len(first.days_ago) > 1 else f"This may happen {period}"
    has_target = any(one.move == first.symptom for one in alike)
    return f"{opening}: {fact}{'' if has_target else f', and so did {symptom}'}."


def missing(report: Report) -> list[str]:
    """What could not be read, and what is still being read."""
    return list(_missing(report.details)) if report.details else []


def _missing(details: Details) -> Iterator[str]:
    for one in details.missing:
        whose = f" of {words.name(one.entity)}" if one.entity else ""
        yield words.sentence(f"could not read {_SOURCES[one.source]}{whose}: {one.reason}")
    if details.unsearched:
        yield f"The second look left out {details.unsearched:,} series, because it reached its limits."
    if details.pending:
        yield f"Still reading {words.listing([_SOURCES[source] for source in details.pending], 4)}."
