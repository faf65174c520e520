"""A report or a graph in any of its formats. Each format's libraries load only when it is asked for."""

import os
from collections.abc import Mapping, Sequence
from typing import TextIO

from connectors.context import SeriesInfo
from connectors.errors import InputError
from rca_agent.discovery.graph import Graph
from rca_agent.report.graph_text import graph_dot, graph_text
from rca_agent.report.markdown import report_markdown
from rca_agent.report.model import Report
from rca_agent.report.record import Record
from rca_agent.report.text import report_text

FORMATS = ("text", "json", "markdown", "html")
GRAPH_FORMATS = ("text", "json", "dot", "html", "topology")


def render(report: Report, format: str = "text", color: bool = False, record: Record | None = None) -> str:
    """Pass `record` to include the incident that the report belongs to."""
    match format:
        case "text":
            return report_text(report, color, record)
        case "json":
            return _json({"incident": record, **vars(report)} if record else report)
        case "markdown":
            return report_markdown(report, record)
        case "html":
            from rca_agent.report.html import report_html

            return report_html(report, record=record)
    raise _unknown(format, FORMATS)


def render_graph(graph: Graph, format: str = "text", stated: Mapping[str, SeriesInfo] | None = None) -> str:
    """`stated` describes the series, like `Context.series`."""
    match format:
        case "text":
            return graph_text(graph)
        case "json":
            return _json(graph)
        case "dot":
            return graph_dot(graph)
        case "html":
            from rca_agent.report.html import graph_html

            return graph_html(graph, stated)
        case "topology":
            from rca_agent.report.topology import topology_yaml

            return topology_yaml(graph.dependencies)
    raise _unknown(format, GRAPH_FORMATS)


def wants_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _json(value: object) -> str:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def _unknown(format: str, choices: Sequence[str]) -> InputError:
    return InputError(f"unknown format {format!r}. Choose one of: {', '.join(choices)}.")
