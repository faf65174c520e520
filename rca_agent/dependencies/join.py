"""One map from all that is known. People overrule known calls, and those overrule learning."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from connectors.context import Context, Intervention
from rca_agent.dependencies.interventions import with_interventions
from rca_agent.dependencies.memory import beliefs, last_changes
from rca_agent.discovery.dependency import LIKELY, Basis, Dependency, DependencyMap, Memory, Pair
from rca_agent.window.series import Entities, Series

Calls = dict[Pair, Dependency]

_POSSIBLE = 0.05
_SUREST = 0.99
_DECIDED = 0.55  # of the probability of a link, which one direction must have
_ODDS_IF_EXPLAINED = 0.03  # of a learned call beside known ones, relative to its odds alone
_UNSEEN, _UNSEEN_IF_KNOWN = 0.3, 0.05  # calls of an entity that leave no trace at all


# The inputs and the result of the last join. A daemon asks for the same map at alert after alert.
_latest: list[tuple[tuple[object, ...], DependencyMap]] = []


def join(memory: Memory, context: Context, series: Sequence[Series], entities: Entities) -> DependencyMap:
    """Join the learned calls with the known ones. The context must have been through `match_topology`."""
    present = set(map(attrgetter("entity"), series))
    measured = {(one.client or "", one.entity) for one in filter(attrgetter("client"), series)}
    inputs = (
        memory, entities, present, measured, context.calls, context.traced_calls, context.edits,
        context.stores, context.interventions and (context.interventions, context.changes, context.placement),
    )  # fmt: skip
    for earlier, found in _latest:
        if earlier == inputs:
            return found
    found = _joined(memory, context, present, measured, entities)
    _latest[:] = [(inputs, found)]
    return found


def _joined(
    memory: Memory, context: Context, present: set[str], measured: set[Pair], entities: Entities
) -> DependencyMap:
    denials = (edit for edit in context.edits if not edit.exists)
    removed = {pair for edit in denials for pair in entities.find_calls(edit.caller, edit.callee)}
    stores = frozenset(map(entities.find, context.stores))
    known = {
        pair: one for pair, one in _known(context, present, measured, entities).items() if pair not in removed
    }
    # The same evidence must not bring a removed link back the other way round.
    ruled_out = {either for pair in (*removed, *known) for either in (pair, pair[::-1])}
    learned = (
        (one, chance)
        for one, chance in _given_stores(memory, stores)
        if chance >= _POSSIBLE and one.pair not in ruled_out and present.issuperset(one.pair)
    )
    changes = (replace(change, entity=entities.find(change.entity)) for change in context.changes)
    calls = with_interventions(
        _beside(known, learned) | known, _incidents(context, entities, stores), last_changes(memory, changes)
    )
    likely, possible = _decided({pair: one for pair, one in calls.items() if pair not in removed})
    completeness = _completeness(likely, possible)
    return DependencyMap(
        tuple(likely), tuple(possible), completeness, tuple(sorted(removed)), tuple(sorted(stores))
    )


def _given_stores(memory: Memory, stores: frozenset[str]) -> Iterator[tuple[Dependency, float]]:
    """The learned calls, given that no store makes one. By Bayes's rule, that favours the other direction."""
    learned = list(zip(memory.estimates, beliefs(memory), strict=True))
    impossible = {one.pair: chance for one, chance in learned if one.caller in stores}
    for one, chance in learned:
        if one.caller not in stores:
            yield one, chance / max(1 - impossible.get((one.callee, one.caller), 0), chance / _SUREST)


def _incidents(context: Context, entities: Entities, stores: frozenset[str]) -> Iterator[Intervention]:
    """Those that passed from one entity to another, and not from a machine to what runs on it.

    A store that suffers was brought down by a caller, and does not depend on it.
    """
    find = entities.find
    hosts = {(find(one.entity), find(one.node)) for one in context.placement if context.interventions}
    for one in context.interventions:
        victim, cause = find(one.victim), find(one.cause)
        if victim != cause and victim not in stores and hosts.isdisjoint([(victim, cause), (cause, victim)]):
            yield replace(
                one,
                victim=victim,
                cause=cause,
                suffering=tuple(each for each in one.suffering if each not in stores),
            )


def _known(context: Context, names: set[str], measured: set[Pair], entities: Entities) -> Calls:
    unique = names - {name.rpartition("/")[2] for name in names if "/" in name}  # these need no search

    def named(written: Iterable[Pair]) -> Iterator[Pair]:
        for call in written:
            yield from [call] if unique.issuperset(call) else entities.find_calls(*call)

    sources: list[tuple[Iterable[Pair], Basis, tuple[str, ...]]] = [
        (named(context.calls), "declared", ()),
        (named(context.traced_calls), "found", ("seen in traces",)),
        (measured, "found", ("measured by a series",)),
        (named((edit.caller, edit.callee) for edit in context.edits if edit.exists), "confirmed", ()),
    ]
    return {
        (caller, callee): Dependency(caller, callee, True, basis, 1.0, reasons)
        for pairs, basis, reasons in sources
        for caller, callee in pairs
        if caller != callee
    }


def _beside(known: Calls, learned: Iterable[tuple[Dependency, float]]) -> Calls:
    """Calls were learned as if none were known. Those that are explain much of the same evidence.

    A topology or a tracer lists calls wholesale. Confirming one call says nothing about the others.
    """
    called = {one.callee for one in known.values() if one.basis != "confirmed"}
    measured = {one.caller for one in known.values() if one.basis == "found"}
    calls = {}
    for one, chance in learned:
        weight = chance * (_ODDS_IF_EXPLAINED if one.callee in called or one.caller in measured else 1)
        if (confidence := round(weight / (weight + 1 - chance), 3)) >= _POSSIBLE:
            calls[one.pair] = one.with_confidence(confidence)
    return calls


def _decided(calls: Mapping[Pair, Dependency]) -> tuple[list[Dependency], list[Dependency]]:
    """Those on the map and those that are merely possible. A learned link has one direction, or none."""
    likely, possible = [], []
    for pair in sorted(calls):
        one = calls[pair]
        back = calls.get((one.callee, one.caller))
        rival = back.confidence if back and one.basis == "learned" else 0
        either = one.confidence + rival
        if (
            back
            and back.basis == "learned"
            and either >= LIKELY
            and max(one.confidence, rival) < _DECIDED * either
        ):
            if (one.confidence, back.pair) > (rival, pair):
                likely.append(replace(one, directed=False, confidence=round(min(either, 0.9), 3)))
        elif one.confidence >= max(LIKELY, rival):
            # The two directions were judged apart, but exclude each other.
            likely.append(one.with_confidence(round(one.confidence / either, 3)) if either > 1 else one)
        elif one.confidence >= _POSSIBLE:
            possible.append(one)
    return likely, possible


def _completeness(likely: Sequence[Dependency], possible: Sequence[Dependency]) -> dict[str, float]:
    """The expected share of each entity's calls that are on the map."""
    shown: dict[str, float] = defaultdict(float)
    missing: dict[str, float] = defaultdict(float)
    for totals, some in ((shown, likely), (missing, possible)):
        for one in some:
            for end in one.pair:
                totals[end] += one.confidence
    known = {end for one in likely if one.basis in ("declared", "found") for end in one.pair}
    return {
        entity: round(
            total / (total + missing[entity] + (_UNSEEN_IF_KNOWN if entity in known else _UNSEEN)), 2
        )
        for entity, total in sorted(shown.items())
    }
