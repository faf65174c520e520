"""Tell retries from a surge: both raise the load, but retries follow failures rather than cause them."""

from rca_agent.ranking.arrows.arrow import POSSIBLE
from rca_agent.ranking.arrows.known import Structure
from rca_agent.ranking.arrows.sizes import Sizes
from rca_agent.ranking.blame.explain import Parents, ancestors, sufficiency
from rca_agent.ranking.evidence.kinds import BACKLOG, DOWN, ERRORS, LATENCY, TRAFFIC
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT, STRONG
from rca_agent.ranking.evidence.signals import Key, Signals, strongest


def caused_by_retries(
    signals: Signals, parents: Parents, structure: Structure, sizes: Sizes, target: Key | None
) -> set[Key]:
    """The added traffic and what it strains, if it meets failing services and came in at no entry."""
    risen = {
        key for key, signal in signals.items() if key.kind == TRAFFIC and signal.rose and signal.force > FAINT
    }
    entries = {target.entity} if target else structure.mapped - {callee for _, callee in structure.calls}
    surge = any(key.entity in entries and signals[key].credibility > POSSIBLE for key in risen)
    failing = max((strongest(signals, key.entity, (ERRORS,)) for key in risen), default=0.0)
    if surge or failing < STRONG:
        return set()
    strained = _strained(risen, signals, parents)
    # What retries overload also fills up, and turns some requests away.
    overloaded = {key.entity for key in strained if key.kind == LATENCY and signals[key].strength > CLEAR}
    shedding = overloaded & sizes.minor_failures({key.entity for key in risen})
    echoes = {Key(entity, kind) for entity in overloaded for kind in BACKLOG}
    return risen | strained | echoes | {Key(entity, ERRORS) for entity in shedding}


def _strained(risen: set[Key], signals: Signals, parents: Parents) -> set[Key]:
    """A few retries cannot account for a long delay. That came first, and its timeouts are the failures."""

    def load_on(key: Key) -> float:
        return max((signals[one].force for one in risen & ancestors(key, parents, POSSIBLE)), default=0.0)

    possible = {
        key: shares
        for key, shares in parents.items()
        if key.kind not in (ERRORS, DOWN) and sufficiency(load_on(key), signals[key].force) == 1
    }
    return {key for key in possible if not risen.isdisjoint(ancestors(key, possible, POSSIBLE))}


def without_feedback(parents: Parents, retried: set[Key]) -> Parents:
    """What retries caused explains nothing but the rest of what they caused."""
    kept = {
        effect: {cause: share for cause, share in shares.items() if cause not in retried or effect in retried}
        for effect, shares in parents.items()
    }
    return {effect: shares for effect, shares in kept.items() if shares}
