"""Reports and graphs as single HTML files. The daemon's pages are built from the same parts."""

import base64
import zlib
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

import msgspec

from connectors.context import SeriesInfo
from rca_agent.discovery.graph import Graph
from rca_agent.report.html.environment import environment
from rca_agent.report.model import Report
from rca_agent.report.record import Record


def report_html(
    report: Report, alert_name: str = "", alerted_at: datetime | None = None, record: Record | None = None
) -> str:
    if record and record.alerts:
        alert_name, alerted_at = record.alerts[0].labels.get("alertname", ""), record.alerts[0].starts_at
    page = environment().get_template("report_file.html")
    return page.render(report=report, alert_name=alert_name, alerted_at=alerted_at, incident=record)


def graph_html(graph: Graph, stated: Mapping[str, SeriesInfo] | None = None) -> str:
    from rca_agent.report.html.entities import describe_series, group_by_entity

    entities = group_by_entity(graph, describe_series(graph, stated))
    anchors = {name: f"#entity-{index}" for index, name in enumerate(entities.by_name)}
    page = environment().get_template("graph_file.html")
    return page.render(graph=graph, entities=entities, address=anchors.get, packed=_packed)


def _packed(view: Callable[[object], str], entities: Sequence[object]) -> str:
    """Compresses the entities' HTML. page.js unpacks it when one is opened."""
    pages = msgspec.json.encode([str(view(entity)) for entity in entities])
    return base64.b64encode(zlib.compress(pages)).decode()
