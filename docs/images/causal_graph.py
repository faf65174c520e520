"""Draws the pictures of tutorials/causal-graph.md by running the code on that page."""

import re
import tempfile
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd

IMAGES = Path(__file__).resolve().parent
POSITIONS = {"a": (0, 0), "b": (1, 0.5), "c": (2, 0.5), "d": (1.5, -0.5), "e": (3, 0), "f": (3, -0.6)}
MARKED, PLAIN = "#d9480f", "#5c677d"


def draw_series(table: pd.DataFrame, name: str) -> None:
    """The last 150 rows of each column, on one scale. A column whose level shifts is marked."""
    figure, axes = plt.subplots(2, 3, figsize=(8, 3.2), sharex=True, sharey=True, layout="constrained")
    for axis, column in zip(axes.flat, table, strict=True):
        values = table[column].to_numpy()
        shifted = abs(values[-30:].mean() - values[:-30].mean()) > 1
        axis.plot(range(450, 600), values[-150:], color=MARKED if shifted else PLAIN, linewidth=1)
        axis.set_title(column, loc="left", fontweight="bold")
        axis.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("row", fontsize=10)
    figure.savefig(IMAGES / name)


def draw_graph(matrices: list[np.ndarray], names: list[str], path: list[str]) -> None:
    """`matrices` has one (effects, causes) matrix for each lag."""
    labels = {
        (names[cause], names[effect]): f"{matrix[effect, cause]:+.2f}" + (f", lag {lag}" if lag else "")
        for lag, matrix in enumerate(matrices)
        for effect, cause in np.argwhere(matrix)
    }
    graph = nx.DiGraph(list(labels))
    graph.add_nodes_from(names)
    figure, axis = plt.subplots(figsize=(7, 2.6), layout="constrained")
    nx.draw(
        graph,
        POSITIONS,
        axis,
        with_labels=True,
        font_color="white",
        node_size=800,
        node_color=[MARKED if name in path else PLAIN for name in graph],
        edge_color=[MARKED if edge in pairwise(path) else PLAIN for edge in graph.edges],
        width=1.5,
        arrowsize=16,
    )
    nx.draw_networkx_edge_labels(graph, POSITIONS, labels, ax=axis, rotate=False)
    axis.margins(0.05, 0.1)
    figure.savefig(IMAGES / "graph.png")


def main() -> None:
    page = (IMAGES.parent / "tutorials/causal-graph.md").read_text("utf-8")
    names: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    draw_series(names["table"], "series.png")
    draw_series(names["residuals"], "residuals.png")
    draw_graph([names["B0"], names["B1"]], list(names["table"]), names["cause"].path)


if __name__ == "__main__":
    main()
