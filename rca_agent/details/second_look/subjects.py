"""Chooses the entities that the second look searches."""

from collections.abc import Sequence

from connectors.protocol import Batch
from rca_agent.dependencies import join
from rca_agent.details.focus import Focus
from rca_agent.discovery.dependency import Memory
from rca_agent.window.series import catalogue
from rca_agent.window.topology import match_topology

_MAX_ENTITIES = 30


def subjects(focus: Focus, batch: Batch, alerting: Sequence[str]) -> list[list[str]]:
    """Returns two lists of the source's names: the suspects and alerting entities, and their neighbours."""
    report, context = focus.report, batch.context
    series, entities = catalogue(batch.frame.columns, context.series)
    matched = match_topology(context, series, entities).context
    calls = [one.pair for one in join(Memory(), matched, series, entities).dependencies]
    source_names = {
        one.entity: info.entity for one in series if (info := context.series.get(one.name)) and info.entity
    }
    target = [chart.entity] if (chart := report.charts.get(report.target or "")) else []
    first = dict.fromkeys([*(one.entity for one in focus.suspects), *target, *alerting])

    # A database without measured calls could serve anyone, but most likely serves its own namespace.
    moved = {one.entity for one in report.evidence}
    namespaces = {source_names[name].rpartition("/")[0] for name in first if name in source_names}
    uncalled = (
        source_names.keys() - {callee for _, callee in calls} - {one.entity for one in series if one.machine}
    )
    others = [
        *(callee for caller, callee in calls if caller in first),
        *(caller for caller, callee in calls if callee in first),
        *(entities.find(one.node) for one in matched.placement if entities.find(one.entity) in first),
        *sorted(
            uncalled,
            key=lambda name: (
                name not in moved,
                source_names[name].rpartition("/")[0] not in namespaces,
                name,
            ),
        ),
    ]
    chosen = [name for name in dict.fromkeys([*first, *others]) if name in source_names][:_MAX_ENTITIES]
    return [
        [source_names[name] for name in chosen if (name in first) == is_first] for is_first in (True, False)
    ]
