from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from rca_agent.config.topology import TopologySettings
from rca_agent.discovery.dependency import Dependency, DependencyMap
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.report.html.entities import group_by_entity
from rca_agent.report.render import render_graph
from tests.report import samples


def test_text_lists_edges_checks_and_what_was_set_aside():
    lines = [" ".join(line.split()) for line in render_graph(samples.graph()).splitlines()]
    db, orders, front = samples.graph().series
    assert lines[0] == "2 edges among 3 series, learned by pc from 100 rows."
    assert f"{db} -> {orders} 1 +0.500 90% residuals depend on each other" in lines
    assert f"{orders} -- {front} 0 -0.250 60%" in lines
    assert f"{db} 0.912 0.001 -8.0 yes" in lines
    assert f"{db} {orders} 0.123 0.002 +0.400" in lines
    assert 'limit{service="db"}: constant' in lines


def test_text_stays_aligned_on_long_names():
    heading, first, second = render_graph(samples.graph("database-" * 8)).splitlines()[2:5]
    assert heading.index("effect") == first.index("-> ") + 4 == second.index("-- ") + 4
    assert heading.index("weight") == first.index("+0.500") == second.index("-0.250")


def test_dot_quotes_names_and_leaves_open_directions_open():
    lines = render_graph(samples.graph("a&b"), "dot").splitlines()
    assert r'  n0 [label="cpu{service=\"a&amp;b\"}"];' in lines
    assert '  n1 -> n2 [label="weight -0.25, 60% support", dir=none];' in lines


def with_calls(graph, *calls):
    return graph.with_map(DependencyMap(tuple(Dependency(*call, basis="declared") for call in calls)))


def test_the_map_decides_the_ties_and_series_are_their_evidence():
    doubtful = Dependency("front", "cache", directed=False, confidence=0.4)
    graph = samples.graph().with_map(DependencyMap((doubtful, Dependency("db", "orders", basis="found"))))
    assert [
        (connection.cause, connection.effect, connection.style, len(connection.edges), connection.forward)
        for connection in group_by_entity(graph).connections
    ] == [
        ("orders", "db", "known", 1, True),
        ("cache", "front", "learned doubtful", 0, False),
    ]
    lines = [" ".join(line.split()) for line in render_graph(graph).splitlines()]
    assert lines[0] == "2 dependencies among 4 entities: 1 learned, 1 found."
    assert lines[3:5] == [
        "front is linked to cache learned, 40%, direction unknown",
        "db depends on orders found",
    ]
    assert '    e3 -> e1 [label="found"];' in render_graph(graph, "dot").splitlines()


def test_a_topology_file_gives_back_the_directed_calls_whatever_their_names(tmp_path):
    calls = [(name, "db") for name in ("no", "1.10", "# a", 'a"], b', "a\nb\x1b", "é😀 " * 60)]
    found = (*(Dependency(*call) for call in calls), Dependency("a\n- [b, c]", "d", directed=False))
    path = tmp_path / "topology.yaml"
    for dependencies, expected in ((found, [(a.strip(), b) for a, b in calls]), ((), [])):
        path.write_text(render_graph(samples.graph().with_map(DependencyMap(dependencies)), "topology"))
        assert list(TopologySettings().loaded(path).declared.calls) == expected


pairs = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), max_size=120)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(pairs, pairs)
def test_any_graph_is_drawn_small_and_without_overlap(learned, calls):
    names = tuple(samples.series("cpu", f"s{index}" * (1 + index % 9)) for index in range(41))
    graph = Graph("pc", names, tuple(Edge(names[a], names[b], weight=a / 40) for a, b in learned))
    entities = group_by_entity(with_calls(graph, *{(f"s{a}", f"s{b}") for a, b in calls if a != b}))
    busiest = max(entities.by_name.values(), key=lambda entity: len(entity.connections))
    assert {connection for connection, _ in entities.around(busiest).lines} == set(busiest.connections[:12])
    for diagram in (entities.overview(), entities.around(busiest)):
        assert bool(diagram.lines) == bool(entities.connections) and len(diagram.lines) <= 32
        assert {box.name for box in diagram.boxes} == {
            n for connection, _ in diagram.lines for n in (connection.cause, connection.effect)
        }
        assert all(box.width / 2 <= box.x <= diagram.width - box.width / 2 for box in diagram.boxes)
        for one, other in combinations(diagram.boxes, 2):
            assert abs(one.y - other.y) > one.height or abs(one.x - other.x) > (one.width + other.width) / 2


def test_unconnected_parts_of_a_map_are_each_drawn_with_their_own_calls():
    calls = [("g", "c"), ("a", "d"), ("b", "e"), ("c", "e"), ("f", "g"), ("g", "e")]
    entities = group_by_entity(with_calls(samples.graph(), *calls))
    assert sorted(
        (connection.effect, connection.cause) for connection, _ in entities.overview().lines
    ) == sorted(calls)


def test_two_services_that_call_each_other_show_both_calls():
    calls = [("front", "orders"), ("orders", "front"), ("orders", "db")]
    graph = with_calls(samples.graph(), *calls)
    [connection] = group_by_entity(graph).by_name["front"].connections
    assert connection.forward and connection.backward
    page = render_graph(graph, "html")
    assert (
        "front depends on orders" in page and "orders depends on front" in page and "db depends" not in page
    )
