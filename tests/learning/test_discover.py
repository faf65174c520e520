"""`discover` on awkward data."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.edges import f1, links
from benchmarks.simulator import simulate
from rca_agent import Graph, InputError, discover

CHAIN = {("a", "b"), ("b", "c")}


def test_lags_and_weights(chain):
    graph = discover(chain)
    assert [(edge.cause, edge.effect, edge.lag) for edge in graph.edges] == [("a", "b", 0), ("b", "c", 1)]
    for edge in graph.edges:
        assert edge.weight * graph.spread[edge.effect] / graph.spread[edge.cause] == pytest.approx(
            0.8, abs=0.08
        )


def test_a_graph_survives_json(chain):
    graph = discover(chain, bootstrap=3, diagnose=True)
    assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph) == graph


def holes(frame, share):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


def ramp(frame):
    return np.linspace(0, 1, len(frame))[:, None]


DISTORTIONS = {
    "units": lambda f: f * [1e12, 1e-9, 1, 1e250] + [1e15, 0, -5, 0],
    "trend": lambda f: f + ramp(f) * [50, 80, -30, 60],
    "cycle": lambda f: f + 5 * np.sin(5 * ramp(f)),
    "shared step": lambda f: f + (ramp(f) > 0.63) * [20, 10, 30, 15],
    "incident": lambda f: f + (abs(ramp(f) - 0.5) < 0.05) * [20, 10, 30, 15],
    "smoothed step": lambda f: DISTORTIONS["shared step"](f).rolling(4).mean(),
    "smoothing": lambda f: f.rolling(4).mean(),
    "gaps": lambda f: holes(f, 0.05),
    "infinities": lambda f: holes(f, 0.01).fillna(np.inf),
    "blanked stretch": lambda f: f.mask(np.broadcast_to(abs(ramp(f) - 0.5) < 0.15, f.shape)),
    "missing rows": lambda f: f.drop(f.index[5::9]),
    "rows out of order": lambda f: f.sample(frac=1, random_state=0),
    "datetimes": lambda f: f.set_axis(pd.to_datetime(f.index, unit="s")),
    "no times": lambda f: f.reset_index(drop=True),
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_the_graph_survives(chain, distortion):
    assert links(discover(DISTORTIONS[distortion](chain)).edges) == CHAIN


@pytest.mark.parametrize("size", [30, 1e4])
def test_one_shared_spike_is_no_link_and_hides_none(chain, size):
    chain.iloc[300, [2, 3]] += size
    assert links(discover(chain).edges) == CHAIN


def test_series_that_only_have_similar_periods_are_rarely_linked():
    random = np.random.default_rng(0)
    heaps = (np.arange(720)[:, None] / random.uniform(10, 40, 40) + random.random(40)) % 1
    frame = pd.DataFrame(heaps + 0.1 * random.normal(size=heaps.shape))
    assert len(links(discover(frame).edges)) <= 12


@pytest.mark.parametrize("seed", range(6))
def test_useless_columns_are_reported_in_any_order(chain, seed):
    frame = chain.assign(
        zero=0.0,
        flat=0.1,
        empty=np.nan,
        brief=chain.d.where(np.arange(600) < 20),
        ramp=np.arange(600.0),
        blip=np.arange(600) == 7,
        copy=chain.a,
        scaled=holes(1e6 - 1e9 * chain.a, 0.05),
        total=chain.c + 2 * chain.d,
    )
    graph = discover(frame.sample(frac=1, axis="columns", random_state=seed))
    reasons = dict(graph.set_aside)
    assert reasons.pop("zero") == reasons.pop("flat") == "is constant"
    assert reasons.pop("empty") == reasons.pop("brief") == "has too few samples"
    assert reasons.pop("blip") == "varies in too few rows"
    assert "trend" in reasons.pop("ramp")
    [(dependent, reason)] = reasons.items()
    assert dependent in ("c", "d", "total")
    assert "linear function" in reason
    [original] = set(graph.duplicates.values())
    assert {original, *graph.duplicates} == {"a", "copy", "scaled"}
    assert (original, "b") in links(graph.edges)
    assert sorted([*graph.series, *graph.set_aside, *graph.duplicates]) == sorted(frame.columns)


def test_copies_are_found_among_many_series():
    frame = pd.DataFrame(np.random.default_rng(0).random((40, 900))).add_prefix("x")
    copies = (-3 * frame.iloc[:, ::9]).add_suffix("_copy").join(frame[["x0"]].add_suffix("_again"))
    graph = discover(frame.join(copies))
    assert graph.duplicates == {name: name.split("_")[0] for name in copies}


@pytest.mark.parametrize("rows", [0, 1, 5, 15])
def test_too_few_rows_give_reasons(chain, rows):
    graph = discover(chain.head(rows), bootstrap=2, diagnose=True)
    assert not graph.edges
    assert set(graph.set_aside) == set(chain)


@pytest.mark.parametrize("rows", [20, 30, 100])
def test_more_columns_than_rows_invent_few_edges(rows):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 150)))
    frame[1] = frame[0] + 0.1 * frame[1]
    found = links(discover(frame).edges)
    assert found & {("0", "1"), ("1", "0")}
    assert len(found) <= 4


CELLS = st.sampled_from(
    [
        lambda r, n: r.normal(size=n),
        lambda r, n: r.normal(size=n).cumsum(),
        lambda r, n: np.arange(n) % 2,
        lambda r, n: np.arange(n) == 0,
        lambda r, n: np.arange(n) == n - 1,
        lambda r, n: np.arange(n) > n // 2,
        lambda r, n: np.sin(np.arange(n)),
        lambda r, n: r.random(n) < 0.03,
        lambda r, n: r.choice([np.nan, np.inf, 1, 2, 3], n),
        lambda r, n: r.choice([1e308, -1e308, 0], n),
        lambda r, n: r.random(n) * 1e-320,
        lambda r, n: np.where(np.arange(n) % 2, np.nan, r.random(n)),
    ]
)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.lists(CELLS, max_size=12),
    st.integers(10, 130),
    st.sampled_from(["var-lingam", "direct-lingam", "pc", "pc-lagged"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_numbers_give_a_sound_graph(columns, rows, method):
    random = np.random.default_rng(rows)
    frame = pd.DataFrame(
        {f"x{i}": column(random, rows) for i, column in enumerate(columns)}, range(rows), dtype=float
    )
    graph = discover(frame, method, bootstrap=2, diagnose=True)
    assert sorted([*graph.series, *graph.set_aside, *graph.duplicates]) == sorted(frame.columns)
    assert {name for edge in graph.edges for name in (edge.cause, edge.effect)} <= set(graph.series)
    assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph) == graph  # NaN would not come back


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "var-lingam"),
        ({"bootstrap": -1}, "negative"),
        ({"settings": {"max_lag": 0}}, "max_lag"),
    ],
)
def test_bad_options_are_refused(chain, options, message):
    with pytest.raises(InputError, match=message):
        discover(chain, **options)


def test_on_simulated_monitoring_data_it_halves_the_errors_of_plain_var_lingam():
    from benchmarks.edges import stock_links
    from rca_agent.discovery import VARLiNGAM

    simulation = simulate("healthy", services=10, rows=720, gaps=0.02)
    truth, ours = links(simulation.edges), links(discover(simulation.frame).edges)
    plain = stock_links(VARLiNGAM, simulation.frame)
    assert len(ours ^ truth) <= len(plain ^ truth) / 2
    assert f1(ours, truth) > f1(plain, truth)
