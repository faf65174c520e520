"""Joins all sources into one map. People's edits overrule known calls, and those overrule learned ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from connectors.context import Context, Intervention
from rca_agent.dependencies.interventions import with_interventions
from rca_agent.dependencies.memory import last_changes, pooled_confidences
from rca_agent.discovery.dependency import LIKELY, Basis, Dependency, DependencyMap, Memory, Pair
from rca_agent.window.memo import remember_last
from rca_agent.window.series import Entities, Series

Calls = dict[Pair, Dependency]

_MIN_CONFIDENCE = 0.05
_MAX_CONFIDENCE = 0.99
_DIRECTED_SHARE = 0.55  # the share of a link's probability that one direction needs
_ODDS_IF_EXPLAINED = 0.03  # the factor on the odds of a learned call that known calls can explain
_UNSEEN, _UNSEEN_IF_KNOWN = 0.3, 0.05  # the expected number of an entity's calls that leave no trace


def join(memory: Memory, context: Context, series: Sequence[Series], entities: Entities) -> DependencyMap:
    """Join the learned calls with the known ones. The context must have been through `match_topology`."""
    present = set(map(attrgetter("entity"), series))
    measured = {(one.client or "", one.entity) for one in filter(attrgetter("client"), series)}
    read = ["calls", "traced_calls", "edits", "stores"]
    read += ["interventions", "changes", "placement"] if context.interventions else []
    # They are copied, since a caller may change a list.
    known: dict[str, Any] = {name: tuple(getattr(context, name)) for name in read}
    return _joined(memory, Context(**known), present, measured, entities)


@remember_last
def _joined(
    memory: Memory, context: Context, present: set[str], measured: set[Pair], entities: Entities
) -> DependencyMap:
    denials = (edit for edit in context.edits if not edit.exists)
    removed = {pair for edit in denials for pair in entities.find_calls(edit.caller, edit.callee)}
    stores = frozenset(map(entities.find, context.stores))
    known = {
        pair: one
        for pair, one in _known_calls(context, present, measured, entities).items()
        if pair not in removed
    }
    # The same evidence must not bring a removed link back the other way round.
    ruled_out = {either for pair in (*removed, *known) for either in (pair, pair[::-1])}
    learned = (
        (one, probability)
        for one, probability in _given_stores(memory, stores)
        if probability >= _MIN_CONFIDENCE and one.pair not in ruled_out and present.issuperset(one.pair)
    )
    changes = (replace(change, entity=entities.find(change.entity)) for change in context.changes)
    calls = with_interventions(
        _discounted(known, learned) | known,
        _incidents(context, entities, stores),
        last_changes(memory, changes),
    )
    likely, possible = _with_directions({pair: one for pair, one in calls.items() if pair not in removed})
    completeness = _completeness(likely, possible)
    return DependencyMap(
        tuple(likely), tuple(possible), completeness, tuple(sorted(removed)), tuple(sorted(stores))
    )


def _given_stores(memory: Memory, stores: frozenset[str]) -> Iterator[tuple[Dependency, float]]:
    """Yield the learned calls with their probabilities, given that no data store makes a call.

    By Bayes's rule, ruling out one direction of a link makes the other more probable.
    """
    learned = list(zip(memory.estimates, pooled_confidences(memory), strict=True))
    impossible = {one.pair: probability for one, probability in learned if one.caller in stores}
    for one, probability in learned:
        if one.caller not in stores:
            yield (
                one,
                probability
                / max(1 - impossible.get((one.callee, one.caller), 0), probability / _MAX_CONFIDENCE),
            )


def _incidents(context: Context, entities: Entities, stores: frozenset[str]) -> Iterator[Intervention]:
    """Yield the past incidents that passed between two entities, other than a machine and its guest.

    A data store that suffers was brought down by a caller, and does not depend on that caller.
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


def _known_calls(context: Context, names: set[str], measured: set[Pair], entities: Entities) -> Calls:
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


def _discounted(known: Calls, learned: Iterable[tuple[Dependency, float]]) -> Calls:
    """Lower the confidence of the learned calls whose evidence the `known` calls can explain.

    A topology or a tracer lists all of an entity's calls, whereas a confirmed call says nothing about the
    others.
    """
    called = {one.callee for one in known.values() if one.basis != "confirmed"}
    measured = {one.caller for one in known.values() if one.basis == "found"}
    calls = {}
    for one, probability in learned:
        weight = probability * (_ODDS_IF_EXPLAINED if one.callee in called or one.caller in measured else 1)
        if (confidence := round(weight / (weight + 1 - probability), 3)) >= _MIN_CONFIDENCE:
            calls[one.pair] = one.with_confidence(confidence)
    return calls


def _with_directions(calls: Mapping[Pair, Dependency]) -> tuple[list[Dependency], list[Dependency]]:
    """Split the calls into those on the map and those that are merely possible.

    A learned link gets its likelier direction, or stays undirected if the two are close.
    """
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
            and max(one.confidence, rival) < _DIRECTED_SHARE * either
        ):
            if (one.confidence, back.pair) > (rival, pair):
                likely.append(replace(one, directed=False, confidence=round(min(either, 0.9), 3)))
        elif one.confidence >= max(LIKELY, rival):
            # The two directions were judged apart, but exclude each other.
            likely.append(one.with_confidence(round(one.confidence / either, 3)) if either > 1 else one)
        elif one.confidence >= _MIN_CONFIDENCE:
            possible.append(one)
    return likely, possible


def _completeness(likely: Sequence[Dependency], possible: Sequence[Dependency]) -> dict[str, float]:
    """Return the expected share of each entity's calls that are on the map."""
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
