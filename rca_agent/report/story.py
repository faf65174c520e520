"""What a report says, in the sentences that every format shares."""

from connectors.context import Change, Gap
from rca_agent.report import words
from rca_agent.report.model import Cause, Evidence, Link, Report
from rca_agent.report.series_rows import chain, signal

LIKELY, POSSIBLE = 0.8, 0.5  # confidence from which a cause is called so
_STALE_SECONDS = 60
_BASES = {
    "known": "known dependency",
    "learned": "learned from history",
    "same_entity": "same entity",
    "assumed": "assumed from timing",
}


def headline(report: Report, confirmed: str | None = None) -> str:
    """What broke, since when, what it affected and how sure that is. `confirmed` is a person's answer."""
    if confirmed:
        return words.printable(f"{title(report, confirmed)}. {beside_confirmed(report, confirmed)}")
    return words.printable(f"{title(report)}{finding(report)}")


def title(report: Report, confirmed: str | None = None) -> str:
    """The start of the headline."""
    if confirmed:
        return f"{words.name(confirmed)} is the confirmed cause"
    if report.verdict == "insufficient_data":
        return "Too little data to name a cause"
    return "".join(accusation(report.top_cause)) if report.top_cause else "Nothing is abnormal"


def overruled(report: Report, confirmed: str | None) -> bool:
    return bool(confirmed and report.top_cause and report.top_cause.entity != confirmed)


def beside_confirmed(report: Report, confirmed: str) -> str:
    """What the analysis had made of it."""
    if report.top_cause is None:
        return "The analysis had found no cause."
    if overruled(report, confirmed):
        return f"The analysis had suspected {words.name(report.top_cause.entity)} instead."
    return words.sentence(account(report))


def chain_heading(report: Report, confirmed: str | None, end: str = "alert") -> str:
    if overruled(report, confirmed):
        return "What the analysis had suspected"
    return f"From cause to {end}" if report.target else "Cause"


def accusation(cause: Cause) -> tuple[str, str]:
    """The entity, and what the title says of it."""
    rank = {"likely": "the likely cause", "possible": "a possible cause", "guess": "the best guess"}
    return words.name(cause.entity), f" is {rank[certainty(cause.confidence)]}"


def finding(report: Report) -> str:
    """The rest of the headline, from the punctuation after the title on."""
    if report.top_cause is None:
        subject = f" for {words.shorten(report.target, 2 * words.NAME_LENGTH)}" if report.target else ""
        return f"{subject} at {words.stamp(report.at)}."
    return f" ({words.sureness(report.top_cause.confidence)} sure): {account(report)}."


def account(report: Report) -> str:
    """What the first cause did, when, and to whom."""
    cause = report.causes[0]
    evidence = cause.evidence[0] if cause.evidence else None
    text = f"its {signal(cause.series, cause.entity)} {_verb_phrase(evidence)}"
    if onset := evidence.onset if evidence else report.onset:
        same_day = words.utc(onset).date() == words.utc(report.at).date()
        text += f" at {words.clock(onset)} UTC" if same_day else f" at {words.stamp(onset)}"
    if onset and (before := [change for change in cause.changes if change.time <= onset.timestamp()]):
        text += (
            f", after its {words.name(max(before).kind.replace('_', ' '))} at {words.clock(max(before).time)}"
        )
    downstream = [row.entity for row in reversed(chain(report, cause))]
    victims = dict.fromkeys([*downstream, *(victim.entity for victim in report.affected)])
    if names := [words.name(victim) for victim in victims if victim and victim != cause.entity]:
        text += f", affecting {words.listing(names)}"
    if further := [words.name(other.entity) for other in report.causes[1:] if other.independent]:
        text += f"; {words.listing(further)} failed independently"
    return text


def certainty(confidence: float) -> str:
    shown = round(confidence, 2)
    return "likely" if shown >= LIKELY else "possible" if shown >= POSSIBLE else "guess"


def advice(report: Report, confirmed: str | None = None) -> str:
    """What to do next, where the answer alone does not say."""
    if confirmed:
        return ""
    if report.verdict == "insufficient_data":
        return "Ask again with more history before the incident, and check that the series have samples."
    if report.top_cause is None:
        return (
            "If something is wrong, ask about the series or the time that shows it, "
            "or add the metrics that would."
        )
    first, *others = report.causes
    if rivals := [c.entity for c in others if not c.independent and c.confidence > first.confidence / 2]:
        return (
            f"It is a close call: look at {words.listing(list(map(words.name, rivals)))} too before you act."
        )
    if certainty(first.confidence) == "guess":
        return "The evidence is weak: check it before you act."
    return ""


def suspicion(report: Report, cause: Cause) -> str:
    """How a further suspect would reach the target, and what happened to it."""
    route = list(dict.fromkeys(step.entity for step in chain(report, cause)))
    parts = ["an independent fault"] * cause.independent + [" → ".join(route)] * (len(route) > 1)
    return "; ".join([*parts, *map(change_words, cause.changes)])


def link_words(link: Link) -> str:
    return ", ".join(link_facts(link))


def link_facts(link: Link) -> list[str]:
    """Its basis first."""
    return [_BASES[link.basis], *edge_facts(link.lag, link.weight, link.support), *link.marks]


def edge_facts(lag: int | None, weight: float | None, support: float | None) -> list[str]:
    facts = [f"lag {lag}"] if lag else []
    if weight is not None:
        facts.append(f"weight {weight:+.2f}")
    if support is not None:
        facts.append(f"{words.share(support)} support")
    return facts


def change_words(change: Change) -> str:
    detail = f" ({change.detail})" if change.detail else ""
    return f"{change.kind.replace('_', ' ')} of {change.entity} at {words.clock(change.time)} UTC{detail}"


def limits(report: Report) -> list[str]:
    """Gaps in the data, and whatever else limits the answer."""
    stale = report.data_age >= _STALE_SECONDS
    age = [f"The newest sample was {words.duration(report.data_age)} old."] if stale else []
    return [*(_gap_words(gap) for gap in report.gaps), *age, *report.notes]


def provenance(report: Report) -> str:
    graph = report.graph
    edges = []
    if graph.learned_edges:
        method = f" by {graph.method}" if graph.method else ""
        edges.append(f"{words.count(graph.learned_edges, 'edge')} learned{method}")
    if graph.known_edges:
        edges.append(words.count(graph.known_edges, "known edge"))
    return f"As of {words.stamp(report.at)}, with {' and '.join(edges) or 'no graph'}."


def _gap_words(gap: Gap) -> str:
    subject = words.listing(gap.metrics) if gap.metrics else "Data"
    span = f"{words.clock(gap.start)} to {words.clock(gap.end)} UTC"
    return f"{subject} could not be read from {span}: {gap.reason.rstrip('.')}."


def _verb_phrase(evidence: Evidence | None) -> str:
    if evidence is None:
        return "changed"
    usual, current = words.quantities(evidence.usual, evidence.current, evidence.unit)
    place = f" on {words.name(evidence.instance)}" if evidence.instance else ""
    if evidence.movement == "vanished":
        return f"stopped reporting{place}"
    if evidence.movement == "appeared":
        return f"appeared{place} ({current})"
    return f"{evidence.movement} from {usual} to {current}{place}"
