"""Adds PromQL to a report's charts. A chart that joins replicas gets a query that joins them too."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from connectors.context import Context
from rca_agent.report.model import Chart, Report
from rca_agent.window.replicas import aggregation_of
from rca_agent.window.series import Series, describe

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_EQUALITY = re.compile(r"(?<![!=<>])=\Z")
_SPECIAL = re.compile(r"\\\\|[.+*?()|\[\]{}^$]")  # within a string, where a backslash is two


def with_queries(report: Report, context: Context) -> Report:
    joined = [name for name, chart in report.charts.items() if chart.joined and name in context.origins]
    replicas = _replicas(joined, context)
    charts = {
        name: replace(
            chart,
            origin=context.origins.get(name),
            joined_query=_joined(chart, replicas[name], context) if name in replicas else None,
        )
        for name, chart in report.charts.items()
    }
    return replace(report, charts=charts)


def _replicas(names: Sequence[str], context: Context) -> dict[str, list[Series]]:
    """For each name, its series and that series' replicas. Only those of the same entities are parsed."""
    if not names:
        return {}

    def entity(name: str) -> str | None:
        return info.entity if (info := context.series.get(name)) else None

    metrics, entities = tuple({name.partition("{")[0] for name in names}), set(map(entity, names))
    nearby = [name for name in context.origins if name.startswith(metrics) and entity(name) in entities]
    by_shared_name, found = defaultdict[str, list[Series]](list), {}
    for one in describe(nearby, context.series):
        found[one.name] = by_shared_name[one.shared_name]
        found[one.name].append(one)
    return {name: found[name] for name in names}


def _joined(chart: Chart, replicas: Sequence[Series], context: Context) -> str | None:
    own, queries = replicas[0], {context.origins[one.name].query for one in replicas}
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
