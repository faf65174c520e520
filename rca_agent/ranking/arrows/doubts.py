"""How far a declared map can be relied on: calls get left out, and written the wrong way round."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf, tanh

from rca_agent.ranking.arrows.arrow import PLAUSIBLE, POSSIBLE, Arrow, dependency
from rca_agent.ranking.arrows.findings import Finding
from rca_agent.ranking.arrows.known import Structure
from rca_agent.ranking.arrows.learned import VOTES, callee_votes
from rca_agent.ranking.arrows.sizes import Sizes
from rca_agent.ranking.evidence.kinds import SYMPTOMS
from rca_agent.ranking.evidence.shifts import CLEAR
from rca_agent.ranking.evidence.signals import Key, Signals

# The learned direction and usual latency have a vote each. Either is too often wrong to overrule a person.
_DECLARED = 2
_UNRELIABLE = 1 / 3  # of the calls that can be checked: with more contradicted, none of the map is used

Calls = frozenset[tuple[str, str]]


def check_calls(
    structure: Structure, found: Iterable[Finding], sizes: Sizes, target: Key | None
) -> tuple[Calls, Calls]:
    """The calls to do without, as they seem to run the other way, and those that may run either way."""
    ties = defaultdict(list)
    for finding in found:
        ties[frozenset((finding.cause.entity, finding.effect.entity))].append(finding)

    def votes_for(caller: str, callee: str) -> float:
        if (callee, caller) in structure.calls:  # each may call the other, but what is measured comes first
            return -inf if (callee, caller) in structure.measured else 0.0
        return (
            tanh(callee_votes(callee, ties.get(frozenset((caller, callee)), ())))
            + sizes.usual_vote(callee, caller)
            + VOTES["size of symptoms"] * sizes.vote(callee, caller)
        )

    votes = {call: vote for call in structure.calls - structure.measured if (vote := votes_for(*call))}
    clear = [vote for vote in votes.values() if abs(vote) > POSSIBLE]
    if sum(vote < 0 for vote in clear) > max(1, _UNRELIABLE * len(clear)):
        return structure.calls - structure.measured, frozenset()
    # A call that the alert does not lead to helps little if right, and hides the cause if reversed.
    below = structure.called_by(target.entity) if target else structure.mapped
    contradicted = frozenset(
        call for call, vote in votes.items() if vote < -(_DECLARED if call[0] in below else POSSIBLE)
    )
    return contradicted, frozenset(call for call, vote in votes.items() if vote < POSSIBLE) - contradicted


def other_way(calls: Calls) -> Iterator[Arrow]:
    """Trouble may travel against these calls, though it is not taken to."""
    for caller, callee in sorted(calls):
        yield from dependency(caller, callee, "assumed", PLAUSIBLE, 0.0)


def covers(structure: Structure, signals: Signals, target: Key) -> bool:
    """Whether the map may be taken as complete for this alert."""
    troubled = target in signals and signals[target].strength > CLEAR
    return target.entity in structure.mapped and (
        not troubled or accounts_for(structure, signals, target.entity)
    )


def accounts_for(structure: Structure, signals: Signals, entity: str) -> bool:
    """Whether the map offers a reason for its symptoms, in or below it. If not, a call may be missing."""
    below = structure.called_by(entity)
    return any(caller == entity for caller, _ in structure.measured) or any(
        key.entity in below and signal.strength > CLEAR and (key.entity != entity or key.kind not in SYMPTOMS)
        for key, signal in signals.items()
    )
