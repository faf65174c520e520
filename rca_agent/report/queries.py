"""Adds PromQL to a report's charts. A chart that joins replicas gets a query that joins them too."""

import re
from collections.abc import Sequence
from dataclasses import replace

from connectors.context import Context
from rca_agent.report.model import Chart, Report
from rca_agent.window.replicas import aggregation_of
from rca_agent.window.series import describe

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_EQUALITY = re.compile(r"(?<![!=<>])=\Z")
_SPECIAL = re.compile(r"\\\\|[.+*?()|\[\]{}^$]")  # within a string, where a backslash is two


def with_queries(report: Report, context: Context) -> Report:
    charts = {
        name: replace(chart, origin=context.origins.get(name), joined_query=_joined(name, chart, context))
        for name, chart in report.charts.items()
    }
    return replace(report, charts=charts)


def _joined(name: str, chart: Chart, context: Context) -> str | None:
    if not chart.joined or name not in context.origins:
        return None
    metric = name.partition("{")[0]
    alike = describe([other for other in context.origins if other.startswith(metric)], context.series)
    own = next(one for one in alike if one.name == name)
    queries = {context.origins[one.name].query for one in alike if one.shared_name == own.shared_name}
    if len(queries) == 1:
        return None
    if chart.joined == "worst":
        function = "min" if own.harmful < 0 else "max"
    else:
        function = "sum" if aggregation_of(own.kind) == "sum" else "avg"
    # An idle replica's 0/0 is NaN, which would spread to the sum. No comparison lets it through.
    return f"{function}(({_union(sorted(queries))}) >= -Inf)"


def _union(queries: Sequence[str]) -> str:
    """Merges queries with regular expressions if only their label values differ, or else with `or`."""
    pieces = [_STRING.split(query) for query in queries]  # text and strings, in turn
    each = " or ".join(f"({query})" for query in queries)
    if any(one[::2] != pieces[0][::2] for one in pieces):
        return each
    text = pieces[0][0]
    for place in range(1, len(pieces[0]), 2):
        values = sorted({one[place] for one in pieces})
        if len(values) == 1:
            text += f'"{values[0]}"'
        elif _EQUALITY.search(text):
            text += '~"{}"'.format("|".join(_SPECIAL.sub(r"\\\\\g<0>", value) for value in values))
        else:
            return each
        text += pieces[0][place + 1]
    return text
