"""A graph for the terminal and for Graphviz."""

from collections import Counter
from collections.abc import Sequence

from connectors.names import quote
from rca_agent.discovery.dependency import Dependency
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.report import sentences, words

Columns = dict[str, list[str]]  # cells by heading

_BASES = {
    "confirmed": "confirmed",
    "declared": "declared",
    "found": "found",
    "incident": "seen in incidents",
    "learned": "learned",
}


def summary(graph: Graph) -> str:
    size = f"{words.count(len(between_series(graph)), 'edge')} among {len(graph.series):,} series"
    return f"{size}, learned by {graph.method} from {words.count(graph.rows, 'row')}."


def map_summary(dependencies: Sequence[Dependency]) -> str:
    entities = {end for one in dependencies for end in one.pair}
    bases = Counter(_BASES[one.basis] for one in dependencies)
    size = words.count(len(dependencies), "dependency", "dependencies")
    kinds = ", ".join(f"{count:,} {basis}" for basis, count in bases.most_common())
    return f"{size} among {len(entities):,} entities: {kinds}."


def basis_words(one: Dependency) -> str:
    """How a dependency is known, with its confidence unless that is 1."""
    confidence = [words.share(one.confidence)] * (one.confidence < 1)
    return ", ".join([_BASES[one.basis], *confidence, *["direction unknown"] * (not one.directed)])


def between_series(graph: Graph) -> list[Edge]:
    """The edges between different series. Nearly every series also depends on its own past."""
    return strongest_first([edge for edge in graph.edges if edge.cause != edge.effect])


def strongest_first(edges: Sequence[Edge]) -> list[Edge]:
    return sorted(edges, key=lambda edge: (-(edge.support or 0), -abs(edge.weight), edge.cause, edge.effect))


def left_out(graph: Graph) -> dict[str, str]:
    """Why each series that the graph lacks is missing."""
    return {name: f"duplicate of {kept}" for name, kept in graph.duplicates.items()} | graph.set_aside


def check_tables(series: Sequence[SeriesCheck], pairs: Sequence[PairCheck]) -> dict[str, Columns]:
    """The checks of the assumptions, by a heading that says how to read them."""
    tables = {}
    if series:
        tables["Checks of series (W near 1: Gaussian noise, which hides direction)"] = {
            "series": [check.series for check in series],
            "Shapiro-Wilk W": [f"{check.shapiro_w:.3f}" for check in series],
            "p": [f"{check.shapiro_p:.3g}" for check in series],
            "Dickey-Fuller": [f"{check.dickey_fuller:.1f}" for check in series],
            "stationary": ["yes" if check.stationary else "no" for check in series],
        }
    if pairs := sorted(pairs, key=lambda check: -check.hsic):
        tables["Checks of pairs (a large HSIC hints at a hidden common cause)"] = {
            "series": [check.first for check in pairs],
            "and": [check.second for check in pairs],
            "HSIC": [f"{check.hsic:.3f}" for check in pairs],
            "p": [f"{check.hsic_p:.4g}" for check in pairs],
            "partial correlation": [f"{check.partial_correlation:+.3f}" for check in pairs],
        }
    return tables


def graph_text(graph: Graph) -> str:
    lines = []
    if graph.dependencies:
        lines += [map_summary(graph.dependencies), "", *_dependency_table(graph.dependencies), ""]
    lines.append(summary(graph))
    if edges := between_series(graph):
        lines += ["", *_edge_table(edges)]
        lines += ["", "Weights are in standard deviations, lags in time steps."]
        if not all(edge.directed for edge in edges):
            lines.append("-- marks an edge whose direction the data leaves open.")
    else:
        lines.append("No series depends on another. More rows, or another --method, may find some.")
    for heading, columns in check_tables(graph.series_checks, graph.pair_checks).items():
        lines += ["", heading, *_aligned(columns)]
    if missing := left_out(graph):
        lines += ["", "Set aside", *(f"  {name}: {reason}" for name, reason in missing.items())]
    return "".join(words.printable(line).rstrip() + "\n" for line in lines)


def graph_dot(graph: Graph) -> str:
    """Nodes are numbered, so that a name is only ever a label."""
    ends = [name for edge in graph.edges for name in (edge.cause, edge.effect)]
    number = {name: index for index, name in enumerate(dict.fromkeys([*graph.series, *ends]))}
    lines = ["rankdir=LR;", "node [shape=box, style=rounded];"]
    lines += [f"n{index} [label={_label([name])}];" for name, index in number.items()]
    for edge in between_series(graph):
        facts = [", ".join(sentences.edge_facts(edge.lag, edge.weight, edge.support)), *edge.marks]
        style = ", dir=none" * (not edge.directed) + ", style=dashed" * bool(edge.marks)
        lines.append(f"n{number[edge.cause]} -> n{number[edge.effect]} [label={_label(facts)}{style}];")
    lines += _dependency_cluster(graph.dependencies)
    return "digraph causes {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _dependency_cluster(dependencies: Sequence[Dependency]) -> list[str]:
    """Draws the map with arrows from callee to caller, the way that faults travel."""
    number = {
        name: index for index, name in enumerate(sorted({end for one in dependencies for end in one.pair}))
    }
    lines = [f"e{index} [label={_label([name])}];" for name, index in number.items()]
    for one in dependencies:
        style = ", dir=none" * (not one.directed) + ", style=dashed" * (one.confidence < 1)
        lines.append(
            f"e{number[one.callee]} -> e{number[one.caller]} [label={_label([basis_words(one)])}{style}];"
        )
    heading = 'label="Dependencies, from callee to caller";'
    return ["subgraph cluster_map {", *(f"  {line}" for line in (heading, *lines)), "}"] if lines else []


def _label(lines: Sequence[str]) -> str:
    # Graphviz reads HTML entities even in a plain label.
    return quote("\n".join(map(words.printable, lines)).replace("&", "&amp;"))


def _dependency_table(dependencies: Sequence[Dependency]) -> list[str]:
    columns = {
        "caller": [one.caller for one in dependencies],
        "": ["depends on" if one.directed else "is linked to" for one in dependencies],
        "callee": [one.callee for one in dependencies],
        "basis": [basis_words(one) for one in dependencies],
        "why": ["; ".join(one.reasons) for one in dependencies],
    }
    return _aligned(columns)


def _edge_table(edges: Sequence[Edge]) -> list[str]:
    columns = {
        "cause": [edge.cause for edge in edges],
        "": ["->" if edge.directed else "--" for edge in edges],
        "effect": [edge.effect for edge in edges],
        "lag": [str(edge.lag) for edge in edges],
        "weight": [f"{edge.weight:+.3f}" for edge in edges],
        "support": ["" if edge.support is None else words.share(edge.support) for edge in edges],
        "diagnostics": ["; ".join(edge.marks) for edge in edges],
    }
    return _aligned(columns)


def _aligned(columns: Columns) -> list[str]:
    filled = [[heading, *map(words.printable, cells)] for heading, cells in columns.items() if any(cells)]
    widths = [max(map(len, column)) for column in filled]
    return ["  ".join(map(str.ljust, cells, widths)) for cells in zip(*filled, strict=True)]
