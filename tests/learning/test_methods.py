"""Every method, under the user's rules and the topology."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from benchmarks.edges import links
from rca_agent import InputError, discover
from rca_agent.config import methods
from rca_agent.config.analysis import METHOD_NAMES
from rca_agent.learning.knowledge import matches


@pytest.fixture(params=METHOD_NAMES)
def method(request):
    library = methods.METHODS[request.param].library
    if library and not find_spec(library):
        pytest.skip(f"{library} is not installed")
    return request.param


def rules(*pairs):
    return [{"cause": cause, "effect": effect} for cause, effect in pairs]


def test_each_method_finds_what_it_can_see_and_prints_nothing(chain, method, capsys):
    graph = discover(chain, method, bootstrap=1)
    found = links(graph.edges)
    assert graph.method == method
    assert (("a", "b") in found) == (method != "granger")  # which sees only lagged links
    if methods.METHODS[method].lagged:
        assert ("b", "c") in found and ("c", "b") not in found
    assert not any("d" in link for link in found)
    assert capsys.readouterr() == ("", "")


def test_each_method_copes_with_one_series_and_with_few_rows(chain, method):
    assert discover(chain[["d"]], method).series == ("d",)
    assert discover(chain.head(20).assign(flat=1), method).series == tuple("abcd")


def test_rules_bind_each_method(chain, method):
    settings = {"required": rules(("d", "a"), ("b", "a")), "forbidden": rules(("*", "c"), ("a", "b"))}
    found = links(discover(chain, method, settings=settings).edges)
    assert {("d", "a"), ("b", "a")} <= found
    assert not any(effect == "c" or (cause, effect) == ("a", "b") for cause, effect in found)


def test_a_hidden_cause_is_marked():
    pytest.importorskip("causallearn")
    a, b, c, d, hidden = np.random.default_rng(0).normal(size=(5, 2000))
    graph = discover(pd.DataFrame({"a": a, "b": a + b + hidden, "c": c + d + hidden, "d": d}), "fci")
    assert [(e.cause, e.effect, e.directed) for e in graph.edges if e.marks] == [("b", "c", False)]


@pytest.mark.parametrize(("method", "advice"), [("ges", r"rca-agent\[methods\]"), ("rcd", "Python 3.12")])
def test_a_missing_library_says_what_to_install(chain, monkeypatch, method, advice):
    monkeypatch.setattr(methods, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=advice):
        discover(chain, method)


def test_what_a_library_is_too_slow_for_is_refused_with_the_limit(wide):
    pytest.importorskip("causallearn")
    with pytest.raises(InputError, match=r"bootstrap of 1,000 on 200 series\. Use at most 50,"):
        discover(wide[0], "ges", bootstrap=1000)
    with pytest.raises(InputError, match="ges is too slow for 1,001 series, and takes at most 1,000"):
        discover(pd.DataFrame(np.random.default_rng(0).normal(size=(40, 1001))), "ges")


def test_a_topology_is_pairs_or_a_table(chain):
    table = pd.DataFrame({"caller": ["b"], "callee": ["a"]})
    assert discover(chain, topology=table).edges == discover(chain, topology=[("b", "a")]).edges
    for wrong in (["ab"], {"web": ["db"]}, 3):
        with pytest.raises(InputError, match="topology must be"):
            discover(chain, topology=wrong)


def test_rules_bind_across_parts(wide):
    frame, truth = wide
    settings = {"required": rules(("x0", "x199"), ("x5", "x10*")), "forbidden": rules(("x2*", "*"))}
    found = links(discover(frame, settings=settings).edges)
    assert {("x0", "x199"), ("x5", "x10"), ("x5", "x107")} <= found
    assert any(cause.startswith("x2") for cause, _ in truth)
    assert not any(cause.startswith("x2") for cause, _ in found)


def test_a_required_series_stands_for_its_copies(chain):
    graph = discover(chain.assign(twin=chain.d), settings={"required": rules(("twin", "a"))})
    assert graph.duplicates == {"d": "twin"}
    assert ("twin", "a") in links(graph.edges)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"required": rules(("a", "b")), "forbidden": rules(("a", "b"))}, "a -> b is both"),
        ({"required": rules(("a", "b")), "forbidden": rules(("*", "b"))}, "a -> b is both"),
        ({"required": rules(("a", "b"), ("b", "a")), "method": "pc"}, "cycle, (a -> b -> a|b -> a -> b)"),
    ],
)
def test_contradictions_are_refused_by_name(chain, settings, message):
    with pytest.raises(InputError, match=message):
        discover(chain, settings=settings)


def test_only_the_star_is_special_in_a_pattern():
    names = ['up{job="a"}', "up[5m]", "a" * 60]
    assert matches('up{job="*"}', names).tolist() == [True, False, False]
    assert matches("up[5m]", names).tolist() == [False, True, False]
    assert matches("up", names).tolist() == matches("*a" * 25 + "*b", names).tolist() == [False] * 3


@pytest.mark.parametrize("method", ["var-lingam", "pc"])
@pytest.mark.parametrize(("caller", "callee"), [("web", "db"), ("db", "web")])
def test_calls_settle_directions_that_the_data_cannot(method, caller, callee):
    one, other = np.random.default_rng(0).normal(size=(2, 500))
    name = 'latency_seconds{{service="{}"}}'.format
    frame = pd.DataFrame({name("web"): one, name("db"): one + other})
    assert links(discover(frame, method, topology=[(caller, callee)]).edges) == {(name(callee), name(caller))}


def test_calls_may_form_a_cycle():
    values = np.random.default_rng(0).exponential(size=(500, 3)) @ np.triu(np.ones((3, 3)))
    frame = pd.DataFrame(values, columns=[f'latency_seconds{{service="{name}"}}' for name in "abc"])
    assert len(links(discover(frame, topology=[("a", "b"), ("b", "c"), ("c", "a"), ("a", "a")]).edges)) >= 2
