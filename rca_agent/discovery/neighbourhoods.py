"""Gathers overlapping neighbourhoods into parts that are small enough to fit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Indices


@dataclass(frozen=True)
class Part:
    """Series to fit together. It decides the edges of its `core`; the rest are their neighbours."""

    members: Indices  # ascending
    core: frozenset[int]


def grow_parts(neighbours: dict[int, set[int]], width: int) -> Iterator[Part]:
    """Yield parts of at most `width` members, whose cores together hold each key of `neighbours` once.

    A part keeps taking in the series whose neighbourhood adds the least to it, until it is full.
    """
    interested: dict[int, list[int]] = {}
    for target, neighbourhood in neighbours.items():
        for member in neighbourhood:
            interested.setdefault(member, []).append(target)
    left = dict(neighbours)
    seeds = iter(neighbours)
    seed = next(seeds, None)
    while left:
        members: set[int] = set()
        core: set[int] = set()
        missing: Counter[int] = Counter()  # of each adjoining series' neighbourhood
        while left:
            if missing:
                target = min(missing, key=lambda t: (missing[t] / len(left[t]), t))
            else:
                while seed not in left:
                    seed = next(seeds)
                target = seed
            new = left[target] - members
            if members and len(members) + len(new) > width:
                break
            core.add(target)
            members |= new
            del left[target], missing[target]
            for member in new:
                # A hub is everybody's neighbour, which says little about who belongs together.
                for other in interested[member][:width]:
                    if other in left:
                        missing[other] = missing.get(other, len(left[other])) - 1
        yield Part(np.array(sorted(members)), frozenset(core))
