"""Tell retries from a surge: both raise the load, but retries follow failures rather than cause them."""

from rca_agent.ranking.arrows import POSSIBLE
from rca_agent.ranking.explain import Parents, ancestors
from rca_agent.ranking.kinds import DOWN, ERRORS, TRAFFIC
from rca_agent.ranking.known import Structure
from rca_agent.ranking.signals import FAINT, STRONG, Key, Signals, strongest


def caused_by_retries(
    signals: Signals, parents: Parents, structure: Structure, target: Key | None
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
    # A signal as abnormal as the failures is more than their echo.
    milder = {
        key: shares
        for key, shares in parents.items()
        if key.kind not in (ERRORS, DOWN) and signals[key].strength < failing
    }
    return risen | {key for key in milder if not risen.isdisjoint(ancestors(key, milder, POSSIBLE))}


def without_feedback(parents: Parents, retried: set[Key]) -> Parents:
    """What retries caused explains nothing but the rest of what they caused."""
    kept = {
        effect: {cause: share for cause, share in shares.items() if cause not in retried or effect in retried}
        for effect, shares in parents.items()
    }
    return {effect: shares for effect, shares in kept.items() if shares}
