"""A report as a file to keep."""

from datetime import datetime

from fastapi import Response

from rca_agent.report.html import report_html
from rca_agent.report.model import Report
from rca_agent.report.render import render

_ENDINGS = {"html": "html", "markdown": "md", "json": "json", "text": "txt"}


def download(
    report: Report, format: str, name: str, alert_name: str = "", alerted_at: datetime | None = None
) -> Response:
    text = report_html(report, alert_name, alerted_at) if format == "html" else render(report, format)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{_ENDINGS[format]}"'}
    return Response(text, media_type="application/octet-stream", headers=headers)
