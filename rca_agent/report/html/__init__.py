"""Reports and graphs as single HTML files. The daemon's pages are built from the same parts."""

from collections.abc import Sequence
from datetime import datetime

from rca_agent.discovery.graph import Graph
from rca_agent.report.html.environment import environment
from rca_agent.report.model import Report


def report_html(report: Report, alert_name: str = "", alerted_at: datetime | None = None) -> str:
    page = environment().get_template("report_file.html")
    return page.render(report=report, alert_name=alert_name, alerted_at=alerted_at)


def graph_html(graph: Graph, calls: Sequence[tuple[str, str]] = ()) -> str:
    from rca_agent.report.html.entities import group_by_entity

    entities = group_by_entity(graph, calls)
    anchors = {name: f"#entity-{index}" for index, name in enumerate(entities.by_name)}
    page = environment().get_template("graph_file.html")
    return page.render(graph=graph, entities=entities, address=anchors.get)
