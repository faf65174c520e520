"""Orient a skeleton: by prior knowledge first, then by v-structures, then by Meek's rules.

A pattern is a partly directed graph, as a square mask indexed [effect, cause] in which an undirected edge
is set both ways. No step here gives it a directed cycle.
"""

import numpy as np

from connectors.arrays import Indices, Mask
from rca_agent.discovery.jit import helper, kernel
from rca_agent.discovery.skeleton import Neighbours


@kernel
def orient(pattern: Mask, neighbours: Neighbours, links: Indices, known: Indices, colliders: Indices) -> None:
    """Direct the edges of `pattern` in place. Where two directions conflict, the earlier row wins.

    `links` has a row (a, b) for each edge, `known` rows (cause, effect), and `colliders` rows (a, middle, b)
    that stand for a -> middle <- b.
    """
    queue, seen = np.zeros(len(pattern), np.int64), np.zeros(len(pattern), np.bool_)
    for row in range(len(known)):
        _direct(pattern, neighbours, known[row, 0], known[row, 1], queue, seen)
    for row in range(len(colliders)):
        a, middle, b = colliders[row, 0], colliders[row, 1], colliders[row, 2]
        if pattern[middle, a] and pattern[middle, b]:
            _direct(pattern, neighbours, a, middle, queue, seen)
            _direct(pattern, neighbours, b, middle, queue, seen)
    changed = True
    while changed:
        changed = False
        for row in range(len(links)):
            a, b = links[row, 0], links[row, 1]
            if pattern[a, b] and pattern[b, a]:
                forward, backward = _implied(pattern, neighbours, a, b), _implied(pattern, neighbours, b, a)
                if forward != backward:
                    cause, effect = (a, b) if forward else (b, a)
                    changed |= _direct(pattern, neighbours, cause, effect, queue, seen)


@helper
def _direct(
    pattern: Mask, neighbours: Neighbours, cause: int, effect: int, queue: Indices, seen: Mask
) -> bool:
    """Direct an undirected edge, unless its effect is an ancestor of its cause. Returns whether it did.

    `queue` and `seen` are scratch space for the search of the ancestors. `seen` is left all false.
    """
    if not (pattern[effect, cause] and pattern[cause, effect]):
        return False
    queue[0], head, tail = cause, 0, 1
    while head < tail and not seen[effect]:
        node = queue[head]
        head += 1
        for entry in range(neighbours.starts[node], neighbours.starts[node + 1]):
            other = neighbours.variables[entry]
            if not seen[other] and not pattern[other, node]:
                queue[tail], seen[other] = other, True
                tail += 1
    pattern[cause, effect] = seen[effect]
    for position in range(tail):
        seen[queue[position]] = False
    return not pattern[cause, effect]


@helper
def _implied(pattern: Mask, neighbours: Neighbours, a: int, b: int) -> bool:
    """Whether b -> a would force a cycle or a new v-structure (Meek, 1995)."""
    first, last = neighbours.starts[a], neighbours.starts[a + 1]
    for i in range(first, last):
        c = neighbours.variables[i]
        if not (pattern[c, a] or pattern[b, c] or pattern[c, b]):
            return True  # rule 1: c -> a, and c is not adjacent to b
        if not pattern[b, c] or pattern[c, b]:
            continue
        if not pattern[a, c]:
            return True  # rule 2: a -> c -> b
        for j in range(first, last):
            d = neighbours.variables[j]
            if d in (b, c) or not (pattern[a, d] and pattern[d, a]):
                continue
            if pattern[c, a] and pattern[b, d] and not (pattern[d, b] or pattern[c, d] or pattern[d, c]):
                return True  # rule 3: a - c -> b and a - d -> b, and c is not adjacent to d
            if pattern[c, d] and not (pattern[d, c] or pattern[b, d] or pattern[d, b]):
                return True  # rule 4: a - d -> c -> b, and d is not adjacent to b
    return False


def extend_to_dag(pattern: Mask) -> Mask:
    """Direct the undirected edges without a cycle, and without a new v-structure where that is possible.

    Sinks are removed one by one (Dor and Tarsi, 1992).
    """
    rest, dag = pattern.copy(), np.zeros_like(pattern)
    left = np.ones(len(pattern), bool)
    while left.any():
        adjacent = rest | rest.T | np.eye(len(rest), dtype=bool)
        sinks = np.flatnonzero(left & ~(rest & ~rest.T).any(axis=0))
        admissible = (s for s in sinks if adjacent[np.ix_(rest[:, s], rest[s])].all())
        sink = next(admissible, sinks[0])
        dag[sink] = rest[sink]
        rest[sink] = rest[:, sink] = left[sink] = False
    return dag
