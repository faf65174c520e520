"""The sentences of a report, which all formats share."""

import re
from datetime import datetime

from connectors.context import Change, Gap
from rca_agent.report import saturation, words
from rca_agent.report.model import Cause, Evidence, FaultKind, Link, Report
from rca_agent.report.series_rows import Row, chain, evidence_on, measure_words, measurement, signal

LIKELY, POSSIBLE = 0.8, 0.5  # the confidence from which a cause is called likely, or possible
_STALE_SECONDS = 60
_CHANGES = {"config": "config change", "flag": "flag change", "dependent": "stuck pod"}
_HEDGES = {"likely": "", "possible": "probably ", "guess": "possibly "}
_ROLES = {"likely": "the likely cause", "possible": "a possible cause", "guess": "the best guess"}
_LINK_BASES = {
    "known": "known dependency",
    "learned": "learned from history",
    "same_entity": "same entity",
    "assumed": "assumed from timing",
}


def headline(report: Report, confirmed: str | None = None, kind: FaultKind | None = None) -> str:
    """What broke, when, what it affected and how sure that is. `confirmed` and `kind` are feedback."""
    if confirmed:
        return words.printable(f"{title(report, confirmed)}. {beside_confirmed(report, confirmed, kind)}")
    return words.printable(f"{title(report)}{finding(report)}")


def title(report: Report, confirmed: str | None = None) -> str:
    """The start of the headline."""
    if confirmed:
        return f"{words.name(confirmed)} is the confirmed cause"
    if report.verdict == "insufficient_data":
        return "Too little data to name a cause"
    if report.verdict == "cause_unknown":
        return "The cause is not known"
    if report.top_cause:
        return "".join(title_parts(report.top_cause))
    if report.target_change == "none":
        return "This series did not change"
    if symptom := evidence_on(report, report.target):
        return "This series is back to normal" if symptom.ended else "No cause was found"
    if not report.unrelated:
        return "Nothing is abnormal"
    return "This series did not clearly change" if report.target else "No fault stands out"


def overruled(report: Report, confirmed: str | None, kind: FaultKind | None = None) -> bool:
    """Whether a user has confirmed another cause or, if `kind` is given, another kind of fault."""
    if not confirmed or not (cause := report.top_cause):
        return False
    return cause.entity != confirmed or bool(kind and cause.diagnosis and cause.diagnosis.kind != kind)


def beside_confirmed(report: Report, confirmed: str, kind: FaultKind | None = None) -> str:
    """The text after a confirmed cause: its confirmed kind, and what the analysis had found."""
    named = f"The kind of fault is confirmed as {kind}. " if kind else ""
    if (cause := report.top_cause) is None:
        return f"{named}The analysis had found no cause."
    if overruled(report, confirmed):
        return f"{named}The analysis had suspected {words.name(cause.entity)} instead."
    text = _what_happened(report) if kind else account(report)
    if cause.diagnosis and fault_phrase(cause) and not overruled(report, confirmed, kind):
        text = f"it {_hedged(cause.diagnosis.summary, 1 if kind else cause.diagnosis.confidence)}: {text}"
    return named + words.sentence(text)


def chain_heading(report: Report, confirmed: str | None, end: str = "alert") -> str:
    if overruled(report, confirmed):
        return "What the analysis had suspected"
    return f"From cause to {end}" if report.target else "Cause"


def title_parts(cause: Cause) -> tuple[str, str]:
    """The two halves of the title: the entity's name, and what is said about it."""
    return words.name(cause.entity), f" {fault_phrase(cause) or f'is {role(cause)}'}"


def role(cause: Cause) -> str:
    return _ROLES[certainty(cause.confidence)]


def fault_phrase(cause: Cause) -> str:
    """What went wrong, as words to follow the entity's name. It is hedged if entity or kind is unsure."""
    if (diagnosis := cause.diagnosis) is None or diagnosis.kind == "unknown":
        return ""
    return _hedged(diagnosis.summary, cause.confidence * diagnosis.confidence)


def _hedged(predicate: str, confidence: float) -> str:
    """Inserts "probably" or "possibly": after a form of "be", or else before the verb."""
    return re.sub(r"^(?:(?:is|was) )?", rf"\g<0>{_HEDGES[certainty(confidence)]}", predicate)


def target_name(report: Report) -> str:
    """The target's name. If its chart joins all replicas, this is the name that they share."""
    chart = report.charts.get(report.target or "")
    if not (chart and chart.joined):
        return report.target or ""
    from rca_agent.window.series import describe  # slow to import, and seldom needed

    return describe([report.target])[0].shared_name


def finding(report: Report) -> str:
    """The rest of the headline, from the punctuation after the title on."""
    if cause := report.top_cause:
        blame = f", and is {role(cause)}" if fault_phrase(cause) else ""
        return f"{blame} ({words.sureness(cause.confidence)} sure): {account(report)}."
    target = words.shorten(target_name(report), 2 * words.NAME_LENGTH)
    if report.verdict in ("no_anomaly", "cause_unknown"):
        if symptom := evidence_on(report, report.target):
            end = f" and ending at {_when(symptom.ended, report)}" if symptom.ended else ""
            return f": {target} {_verb_phrase(symptom, report)}{end}."
        if (
            report.verdict == "no_anomaly"
            and report.target
            and report.times
            and (report.target_change == "none" or report.unrelated)
        ):
            return f": {target}, from {words.stamp(report.times[0])} to {_when(report.times[-1], report)}."
    return f"{f' for {target}' if target else ''} at {words.stamp(report.at)}."


def account(report: Report) -> str:
    """What the first cause did, when, and to whom."""
    diagnosis = report.causes[0].diagnosis
    return _what_happened(report) + "; the kind of fault is unknown" * bool(
        diagnosis and diagnosis.kind == "unknown"
    )


def _what_happened(report: Report) -> str:
    cause = report.causes[0]
    evidence, name = measurement(report, cause), words.name(cause.entity)
    is_own = evidence is None or evidence.entity == cause.entity
    text = f"{_subject(evidence, cause)} {_verb_phrase(evidence, report)}" if evidence else "it changed"
    onset = evidence.onset if evidence else report.onset
    if onset and (before := [change for change in cause.changes if change.time <= onset.timestamp()]):
        whose = "its" if is_own else words.possessive(cause.entity)
        text += f", after {whose} {words.name(_kind_words(max(before)))} at {words.clock(max(before).time)}"
    if names := list(map(words.name, victims(report))):
        text += f", affecting {words.listing(names)}"
    if part := share_words(report, cause):
        text += f"; {'it' if is_own else name} accounts for {part}"
    for one in (evidence, *cause.evidence[:1]):
        if one and one.ended:
            what = "that" if one == evidence else f"the change in {_subject(one, cause)}"
            lasted = words.duration((one.ended - one.onset).total_seconds())
            text += f"; {what} ended at {_when(one.ended, report)}, after {lasted}"
            break
    if further := [words.name(other.entity) for other in report.causes[1:] if other.independent]:
        text += f"; {words.listing(further)} failed independently"
    return text


def _subject(evidence: Evidence, cause: Cause) -> str:
    is_own = evidence.entity == cause.entity
    if evidence.series == evidence.entity:
        return "it" if is_own else words.name(evidence.entity)
    whose = "its" if is_own else words.possessive(evidence.entity)
    return f"{whose} {signal(evidence.series, evidence.entity)}"


def share_words(report: Report, cause: Cause) -> str:
    """How much of the target's move comes from this cause, as in "310 ms of the 380 ms added"."""
    symptom = evidence_on(report, report.target)
    if not cause.share or not symptom or symptom.usual is None or symptom.current is None:
        return ""
    moved = abs(symptom.current - symptom.usual)
    part, whole = (words.quantity(amount, symptom.unit, 2) for amount in (cause.share * moved, moved))
    verb = "added" if symptom.movement == "rose" else "lost"
    return f"{'all' if part == whole else part} of the {whole} {verb}"


def victims(report: Report) -> list[str]:
    """The entities that moved no sooner than the first cause, those nearest to the target first."""
    cause = report.causes[0]
    moved: list[Row | Evidence] = [*reversed(chain(report, cause)), *report.affected]
    after = (one.entity for one in moved if one.onset and report.onset and one.onset >= report.onset)
    return [entity for entity in dict.fromkeys(after) if entity != cause.entity]


def certainty(confidence: float) -> str:
    shown = round(confidence, 2)
    return "likely" if shown >= LIKELY else "possible" if shown >= POSSIBLE else "guess"


def advice(report: Report, confirmed: str | None = None) -> str:
    """What to do next, where the answer alone does not say."""
    if confirmed:
        return ""
    if report.verdict == "insufficient_data":
        return "Ask again with more history before the incident, and check that the series have samples."
    if report.verdict == "cause_unknown":
        first = "the alert's own series" if report.target or not report.unrelated else "the series below"
        return " ".join([*report.notes[:1], f"Look at {first} first."])
    if report.top_cause is None:
        return _advice_without_cause(report)
    return " ".join(filter(None, (_caveat(report), _target_remark(report))))


def _advice_without_cause(report: Report) -> str:
    symptom, sentences = evidence_on(report, report.target), []
    if symptom and symptom.ended:
        sentences.append(f"To see what caused that, ask about {words.stamp(symptom.ended)}.")
    if names := [words.name(other.evidence.entity) for other in report.unrelated]:
        sentences.append(f"Series of {words.listing(names)} did change. Ask about one of those.")
    elif symptom and not symptom.ended:
        sentences.append("If that is not normal for it, add the metrics of what it depends on.")
    return " ".join(sentences) or (
        "If something is wrong, ask about the series or the time that shows it, "
        "or add the metrics that would."
    )


def _caveat(report: Report) -> str:
    first, *others = report.causes
    slowed = (c for c in others for one in c.evidence[:1] if (one.entity, one.kind) == (c.entity, "latency"))
    dependent = (c for c in slowed if not c.independent)
    if adding := [c for c in dependent if share_words(report, c)]:
        return (
            f"{words.name(adding[0].entity)} adds {share_words(report, adding[0])} itself, "
            "by a fault of its own or because requests queue there: look at it too."
        )
    if close := [c.entity for c in others if not c.independent and c.confidence > first.confidence / 2]:
        return (
            f"It is a close call: look at {words.listing(list(map(words.name, close)))} too before you act."
        )
    return "The evidence is weak: check it before you act." if certainty(first.confidence) == "guess" else ""


def _target_remark(report: Report) -> str:
    """Warns if the target's timing does not match that of the first cause."""
    symptom = evidence_on(report, report.target)
    if report.target_change == "faint":
        return "The series asked about did not clearly move, so this fault may be unrelated to it."
    if symptom is None or report.onset is None:
        return ""
    if symptom.onset < report.onset:
        return (
            f"The series asked about began to move before this cause did, at {_when(symptom.onset, report)}."
        )
    if symptom.ended:
        return f"The series asked about was back to normal at {_when(symptom.ended, report)}."
    return (
        "The series asked about is not back to normal."
        if any(one.ended for one in report.causes[0].evidence[:1])
        else ""
    )


def suspicion(report: Report, cause: Cause) -> str:
    """Describes another suspect: its fault, its path to the target, and its recent changes."""
    route = list(dict.fromkeys(step.entity for step in chain(report, cause)))
    parts = [fault_phrase(cause)] if fault_phrase(cause) else []
    parts += ["an independent fault"] * cause.independent + [" → ".join(route)] * (len(route) > 1)
    parts += [f"accounts for {part}"] if (part := share_words(report, cause)) else []
    return "; ".join([*parts, *map(change_words, cause.changes)])


def link_words(link: Link) -> str:
    return ", ".join(link_facts(link))


def link_facts(link: Link) -> list[str]:
    """How the link is known, followed by its lag, weight, support and failed assumptions."""
    return [_LINK_BASES[link.basis], *edge_facts(link.lag, link.weight, link.support), *link.marks]


def edge_facts(lag: int | None, weight: float | None, support: float | None) -> list[str]:
    facts = [f"lag {lag}"] if lag else []
    if weight is not None:
        facts.append(f"weight {weight:+.2f}")
    if support is not None:
        facts.append(f"{words.share(support)} support")
    return facts


def change_words(change: Change) -> str:
    detail = f" ({change.detail})" if change.detail else ""
    return f"{_kind_words(change)} of {change.entity} at {words.clock(change.time)} UTC{detail}"


def limits(report: Report) -> list[str]:
    """Gaps in the data, and whatever else limits the answer."""
    stale = report.data_age >= _STALE_SECONDS
    age = [f"The newest sample was {words.duration(report.data_age)} old."] if stale else []
    return [
        *(gap_words(gap) for gap in report.gaps),
        *age,
        *_behind_an_exporter(report),
        *report.notes[report.verdict == "cause_unknown" :],
    ]


def _behind_an_exporter(report: Report) -> list[str]:
    """A failed scrape looks the same whether only the exporter stopped, or its service too."""
    cause = report.top_cause
    if not cause or not cause.entity.endswith(("-exporter", "_exporter")):
        return []
    if not any(one.kind == "alive" and one.entity == cause.entity for one in cause.evidence):
        return []
    name = words.name(cause.entity)
    return [f"Nothing is known of what {name} reports on. It may have stopped too, so check that it runs."]


def provenance(report: Report) -> str:
    graph = report.graph
    edges = []
    if graph.learned_edges:
        edges.append(words.count(graph.learned_edges, "learned edge"))
    if graph.known_edges:
        edges.append(words.count(graph.known_edges, "known edge"))
    if graph.method and not edges:
        edges.append(f"a graph of its series learned by {graph.method}")
    return f"As of {words.stamp(report.at)}, with {' and '.join(edges) or 'no graph'}."


def _kind_words(change: Change) -> str:
    return _CHANGES.get(change.kind, change.kind.replace("_", " "))


def gap_words(gap: Gap) -> str:
    subject = words.listing(gap.metrics) if gap.metrics else "Data"
    span = f"{words.clock(gap.start)} to {words.clock(gap.end)} UTC"
    return f"{subject} could not be read from {span}: {gap.reason.rstrip('.')}."


def _verb_phrase(evidence: Evidence, report: Report) -> str:
    usual, current = words.quantities(evidence.usual, evidence.current, evidence.unit)
    place = f" on {words.name(evidence.instance)}" if evidence.instance else ""
    when = _when(evidence.onset, report)
    if evidence.movement == "vanished":
        return f"stopped reporting{place} at {when}"
    if evidence.movement == "appeared":
        return f"appeared{place} at {when}, with {current}{measure_words(evidence)}"
    if evidence.movement == "rose" and saturation.limit_of(report, evidence.series):
        is_said = {"use", "used", "usage"}.intersection(signal(evidence.series, evidence.entity).split())
        used = saturation.amount(report, evidence) + " in use" * (not is_said) + measure_words(evidence)
        return f"reached {used}{place}, up from {usual} since {when}"
    return (
        f"{evidence.movement} from {usual} to {current}{measure_words(evidence)}{place}, starting at {when}"
    )


def _when(moment: datetime | float, report: Report) -> str:
    same_day = words.utc(moment).date() == words.utc(report.at).date()
    return f"{words.clock(moment)} UTC" if same_day else words.stamp(moment)
