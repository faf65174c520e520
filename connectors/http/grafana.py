"""Links into Grafana."""

import json
from collections.abc import Mapping
from urllib.parse import quote


def explore_url(
    ui_url: str, kind: str, uid: str, query: Mapping[str, object], start: float, end: float
) -> str:
    """Returns a link that opens `query` in Explore (Grafana 10 and later), on the given data source."""
    pane = {
        "datasource": uid,
        "queries": [{"refId": "A", "datasource": {"type": kind, "uid": uid}, **query}],
        "range": {"from": str(int(start * 1000)), "to": str(int(end * 1000))},
    }
    return f"{ui_url}/explore?schemaVersion=1&panes={quote(json.dumps({'a': pane}, separators=(',', ':')))}"
