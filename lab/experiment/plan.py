"""The schedule of an experiment. It depends on the seed alone, and never on a ranker's results."""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from connectors.errors import InputError
from lab.rig.events import Event, Stack

TWO_AT_ONCE, SOON_AFTER = "two_at_once", "soon_after"
_SHORT_PAUSE, _LONG_PAUSE = 5, 240
_HEALTHY_EVERY = 3  # faults
_HARMLESS_SHARE = 0.4  # share of the faults that come with a harmless event


@dataclass(frozen=True)
class Episode:
    """One step of an experiment. Without faults, it is a healthy window."""

    faults: tuple[Event, ...] = ()
    strength: float = 0.5
    harmless: Event | None = None
    pause: float = 45  # seconds from the end of the last alert

    @property
    def kind(self) -> str | None:
        if len(self.faults) > 1:
            return TWO_AT_ONCE
        return SOON_AFTER if self.pause == _SHORT_PAUSE else next((fault.kind for fault in self.faults), None)


def episodes(stack: Stack, seed: int) -> Iterator[Episode]:
    """Yield episodes without end. Every kind of fault occurs once before any is repeated."""
    draw = random.Random(seed)
    kinds = _shuffled_rounds([*(fault.kind for fault in stack.faults), TWO_AT_ONCE, SOON_AFTER], draw)
    harmless = _shuffled_rounds([event.kind for event in stack.harmless], draw)
    for number in count(1):
        kind = next(kinds)
        if kind == TWO_AT_ONCE:
            first = _pick(stack.faults, draw)
            faults: tuple[Event, ...] = first, _pick(_independent_of(stack.faults, [first]), draw)
        elif kind == SOON_AFTER:
            earlier = (_pick(stack.faults, draw),)
            yield Episode(earlier, draw.random())
            faults = (_pick(_independent_of(stack.faults, earlier), draw),)
        else:
            faults = (_pick(stack.faults, draw, kind),)
        distraction = (
            _pick(_independent_of(stack.harmless, faults), draw) if draw.random() < _HARMLESS_SHARE else None
        )
        yield Episode(
            faults, draw.random(), distraction, _SHORT_PAUSE if kind == SOON_AFTER else Episode.pause
        )
        if number % _HEALTHY_EVERY == 0:
            yield Episode((), draw.random(), _pick(stack.harmless, draw, next(harmless)))


def quiet(stack: Stack, seed: int) -> Iterator[Episode]:
    """Yield only healthy windows, with long pauses between them."""
    draw = random.Random(seed)
    for kind in _shuffled_rounds([event.kind for event in stack.harmless], draw):
        yield Episode((), draw.random(), _pick(stack.harmless, draw, kind), _LONG_PAUSE)


def chosen(stack: Stack, kinds: Sequence[str]) -> list[Episode]:
    """Return one episode for each of `kinds`, at full strength."""
    faults = {fault.kind: fault for fault in reversed(stack.faults)}
    require_known(kinds, faults)
    return [Episode((faults[kind],), strength=1) for kind in kinds]


def require_known(kinds: Sequence[str], known: Collection[str]) -> None:
    if unknown := [kind for kind in kinds if kind not in known]:
        raise InputError(f"this stack has no fault {unknown[0]!r}. It has {', '.join(sorted(known))}.")


def _shuffled_rounds(kinds: Sequence[str], draw: random.Random) -> Iterator[str]:
    distinct = sorted(set(kinds))
    while True:
        yield from draw.sample(distinct, len(distinct))


def _pick(events: Sequence[Event], draw: random.Random, kind: str | None = None) -> Event:
    kind = kind or draw.choice(sorted({event.kind for event in events}))
    return draw.choice([event for event in events if event.kind == kind])


def _independent_of(events: Sequence[Event], others: Sequence[Event]) -> list[Event]:
    """Keep the events that neither share an entity with any of `others` nor mask one."""

    def overlap(one: Event, other: Event) -> bool:
        return one.entity in (other.entity, *other.hides) or other.entity in one.hides

    return [event for event in events if not any(overlap(event, other) for other in others)]
