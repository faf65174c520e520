"""Directions for a skeleton: those that are known, then v-structures, then Meek's rules."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from connectors.arrays import Mask


class Pattern:
    """A partly directed graph that never gains a directed cycle."""

    def __init__(self, size: int, links: Iterable[tuple[int, int]]) -> None:
        self.links = list(links)
        self.parents: list[set[int]] = [set() for _ in range(size)]
        self.undirected: list[set[int]] = [set() for _ in range(size)]
        for a, b in self.links:
            self.undirected[a].add(b)
            self.undirected[b].add(a)
        self.adjacent = [set(neighbours) for neighbours in self.undirected]

    def direct(self, cause: int, effect: int) -> bool:
        """Direct an undirected edge, unless that closes a cycle."""
        if effect not in self.undirected[cause] or self._leads(effect, cause):
            return False
        self.undirected[cause].remove(effect)
        self.undirected[effect].remove(cause)
        self.parents[effect].add(cause)
        return True

    def collide(self, a: int, middle: int, b: int) -> None:
        """Make a -> middle <- b, unless half of it is already the other way round."""
        if middle not in self.parents[a] and middle not in self.parents[b]:
            self.direct(a, middle)
            self.direct(b, middle)

    def propagate(self) -> None:
        """Apply Meek's rules until none fits. Where they disagree, the earlier link goes first."""
        changed = True
        while changed:
            changed = False
            for a, b in self.links:
                if b in self.undirected[a]:
                    forward, backward = self._implied(a, b), self._implied(b, a)
                    if forward != backward:
                        changed |= self.direct(a, b) if forward else self.direct(b, a)

    def matrix(self) -> Mask:
        """[effect, cause], with an undirected edge set both ways."""
        result = np.zeros((len(self.parents), len(self.parents)), bool)
        for effect, parents in enumerate(self.parents):
            result[effect, list(parents | self.undirected[effect])] = True
        return result

    def _leads(self, start: int, goal: int) -> bool:
        """networkx would make PC a tenth slower, and takes longer to import than most fits take."""
        seen, frontier = set(), {goal}
        while frontier and start not in frontier:
            seen |= frontier
            frontier = set().union(*(self.parents[node] for node in frontier)) - seen
        return start in frontier

    def _implied(self, a: int, b: int) -> bool:
        """Whether b -> a would force a cycle or a new v-structure (Meek, 1995, rules 1 to 4)."""
        into_b, beside_a = self.parents[b], self.undirected[a]
        return (
            bool(self.parents[a] - self.adjacent[b])
            or any(a in self.parents[c] for c in into_b)
            or any(d not in self.adjacent[c] for c, d in combinations(into_b & beside_a, 2))
            or any((self.parents[c] & beside_a) - self.adjacent[b] - {b} for c in into_b & self.adjacent[a])
        )


def extend_to_dag(pattern: Mask) -> Mask:
    """Direct the undirected edges without a cycle, and without a new v-structure where that is possible.

    Takes sinks off one by one (Dor and Tarsi, 1992). Both matrices are [effect, cause].
    """
    rest, dag = pattern.copy(), np.zeros_like(pattern)
    left = np.ones(len(pattern), bool)
    while left.any():
        adjacent = rest | rest.T | np.eye(len(rest), dtype=bool)
        sinks = np.flatnonzero(left & ~(rest & ~rest.T).any(axis=0))
        harmless = (s for s in sinks if adjacent[np.ix_(rest[:, s], rest[s])].all())
        sink = next(harmless, sinks[0])
        dag[sink] = rest[sink]
        rest[sink] = rest[:, sink] = left[sink] = False
    return dag
