"""The structure's caches change no result."""

from dataclasses import replace

import numpy as np
import pytest

from connectors.context import Context, Placement
from rca_agent.discovery.dependency import Dependency, DependencyMap
from rca_agent.ranking.model.structure import Structure, build_structure
from rca_agent.window.series import catalogue


def partition(components):
    return {frozenset(one for one in components if components[one] == own) for own in components.values()}


@pytest.mark.parametrize("seed", range(30))
def test_a_supposed_call_gives_the_indexes_of_a_map_that_has_it(seed):
    random = np.random.default_rng(seed)
    (caller, callee), *pairs = dict.fromkeys(
        tuple(f"s{end}" for end in random.choice(12, 2, replace=False)) for _ in range(10)
    )
    sources = [("declared", 1.0), ("found", 1.0), ("learned", 0.6)]
    calls = [Dependency(*pair, True, *sources[random.integers(3)]) for pair in pairs]
    calls += [Dependency(caller, callee, bool(seed % 2), "learned", 0.5)] * (seed % 3 > 0)

    amended = Structure(DependencyMap(tuple(calls))).supposing(caller, callee)
    built = replace(amended)

    assert (amended.calls, amended.traced) == (built.calls, built.traced)
    assert {one: set(own) for one, own in amended.steps.items()} == {
        one: set(own) for one, own in built.steps.items()
    }
    assert partition(amended.components) == partition(built.components)


def test_a_context_that_its_owner_has_changed_is_read_again():
    series, entities = catalogue(['cpu_cores{service="db"}'])
    context = Context(placement=[Placement("db", "db-0", "node-1")], zones={})
    hosted = [build_structure(series, entities, context, DependencyMap()).hosted]
    context.placement[0] = replace(context.placement[0], node="node-2")
    hosted.append(build_structure(series, entities, context, DependencyMap()).hosted)
    assert hosted == [{"node-1": {"db"}}, {"node-2": {"db"}}]
