"""Edge accuracy of `discover` beside lingam's VARLiNGAM.

Edges are directed, with lags merged and self-edges dropped. An undirected edge counts as both directions.
"""

from importlib.util import find_spec
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, parser, show
from benchmarks.simulator import simulate
from rca_agent import discover

FLEETS = {
    "simulator, 15 s rows, rates over 2": {"step": 15, "smoothing": 2},
    "simulator, 15 s rows, rates over 4": {"step": 15, "smoothing": 4},
    "simulator, 60 s rows, no overlap": {"step": 60, "smoothing": 1},
}
PEER = "lingam VARLiNGAM"


def links(edges):
    found = {(edge.cause, edge.effect) for edge in edges if edge.cause != edge.effect}
    return found | {(edge.effect, edge.cause) for edge in edges if not edge.directed}


def f1(found, truth):
    return 2 * len(found & truth) / (len(found) + len(truth))


def stock_links(estimator, frame):
    """With defaults, on the standardised table. It would fail on gaps and constants, so those go first."""
    table = frame.interpolate(limit_direction="both")
    table = ((table - table.mean()) / table.std()).dropna(axis="columns")
    edges = np.abs(estimator().fit(table.to_numpy()).adjacency_matrices_).any(axis=0)
    return {
        (table.columns[cause], table.columns[effect])
        for effect, cause in np.argwhere(edges)
        if cause != effect
    }


def run(quick: bool, tables: Path | None = None):
    """Errors and F1 of the learned edges, on known graphs."""
    if not find_spec("lingam"):
        yield Row("edge accuracy", None, note="lingam is not installed")
        return
    from lingam import VARLiNGAM

    for name, options in list(FLEETS.items())[: 1 if quick else None]:
        scores = []
        for seed in range(1 if quick else 3):
            fleet = simulate("healthy", services=10, rows=720, gaps=0.02, seed=seed, **options)
            frame = fleet.frame.sort_index(axis="columns").iloc[:, : 30 if quick else None]
            truth = {link for link in links(fleet.edges) if set(link) <= set(frame)}
            found = links(discover(frame).edges), stock_links(VARLiNGAM, frame), set()
            scores.append([(len(one ^ truth), f1(one, truth)) for one in found])
        (errors, score), (peer_errors, peer_score), (true_edges, _) = np.mean(scores, axis=0)
        note = f"{true_edges:.0f} true edges"
        yield Row(name, errors, "errors", PEER, peer_errors, "at most half", errors <= peer_errors / 2, note)
        yield Row(name, score, "F1", PEER, peer_score, "higher", score > peer_score)

    for path in sorted(tables.glob("*-edges.csv")) if tables else ():
        name = path.name.removesuffix("-edges.csv")
        frame = pd.read_csv(path.with_name(f"{name}.csv"), index_col=0)
        truth = set(pd.read_csv(path).itertuples(index=False, name=None))
        ours, theirs = f1(links(discover(frame).edges), truth), f1(stock_links(VARLiNGAM, frame), truth)
        guess = f1(set(permutations(frame.columns, 2)), truth)
        yield Row(name, ours, "F1", PEER, theirs, note=f"guessing every pair: {guess:.2f}")


if __name__ == "__main__":
    options = parser(run.__doc__)
    options.add_argument(
        "--tables", type=Path, help="a folder of NAME.csv, each with NAME-edges.csv (cause,effect)"
    )
    arguments = options.parse_args()
    show(run(arguments.quick, arguments.tables), arguments.json)
