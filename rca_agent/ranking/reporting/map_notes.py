"""Notes on the map: callees out of sight, calls that were doubted, and calls that would settle the answer."""

from dataclasses import replace

from rca_agent.config.analysis import AnalysisSettings
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.parameters import SURE, Parameters
from rca_agent.ranking.rank import Ranking, weigh
from rca_agent.report import words
from rca_agent.report.model import RIVAL, Report
from rca_agent.window.listing import listed


def map_notes(report: Report, ranking: Ranking, settings: AnalysisSettings, p: Parameters) -> list[str]:
    if not report.causes or not (structure := ranking.observations.structure):
        return []
    notes, troubled = _deciding_calls(ranking, settings, p), {one.entity for one in report.evidence}
    if callees := ranking.hypotheses.unscraped.get(suspected := report.causes[0].entity):
        notes.insert(
            0,
            f"{words.name(suspected)} calls {listed([*map(words.name, callees)])}, which stopped reporting. "
            "The fault may lie there, out of sight.",
        )
    elif _may_be_waiting(ranking):
        notes.append(
            f"{words.name(suspected)} shows only symptoms, and not all of its calls are known. "
            "It may be waiting for something that is not measured."
        )
    if doubted := [" → ".join(call) for call in structure.contradicted if troubled.issuperset(call)]:
        notes.append(
            f"Known calls that were not used, as the data seems to contradict them: {listed(doubted)}. "
            "Check that callers come first."
        )
    return notes


def _may_be_waiting(ranking: Ranking) -> bool:
    first, found = ranking.posterior.suspects[0], ranking.hypotheses
    return (
        first.entity in found.entities
        and found.unseen[first.span, found.entities.index(first.entity)] > RIVAL
    )


def _deciding_calls(ranking: Ranking, settings: AnalysisSettings, p: Parameters) -> list[str]:
    """Rank again with each call that might join the two best suspects, or the alert and the best.

    Return a sentence for each call that would make the answer sure.
    """
    observations, (first, *others) = ranking.observations, ranking.posterior.suspects
    if (
        round(first.confidence, 2) >= SURE
        or first.origin is not None
        or not (structure := observations.structure)
    ):
        return []
    calls = [pair for one in others[:1] for pair in ((one.entity, first.entity), (first.entity, one.entity))]
    if len(observations.question.entities) == 1:
        calls.append((min(observations.question.entities), first.entity))
    sentences: dict[str, str] = {}
    for caller, callee in calls:
        if _is_open(caller, callee, structure):
            supposed = replace(observations, structure=structure.supposing(caller, callee))
            best = weigh(supposed, ranking.signals, settings, p).posterior.suspects[0]
            if best.confidence >= SURE:
                sentences.setdefault(
                    best.entity,
                    f"If {words.name(caller)} calls {words.name(callee)}, declare that in the topology: "
                    f"{words.name(best.entity)} would then be the likely cause.",
                )
    return list(sentences.values())


def _is_open(caller: str, callee: str, structure: Structure) -> bool:
    known = (structure.calls.get(ends) for ends in ((caller, callee), (callee, caller)))
    settled = any(one and one.confidence == 1 for one in known)
    settled |= (caller, callee) in structure.map.absent or caller in structure.map.stores
    return caller != callee and not settled and structure.machines.isdisjoint((caller, callee))
