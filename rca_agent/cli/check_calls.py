"""Measures how many calls between services are known without learning."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from connectors.context import Context
from connectors.errors import SourceError
from connectors.traces.calls import between_entities, read_calls
from connectors.traces.settings import TraceSettings
from rca_agent.dependencies import join
from rca_agent.discovery.dependency import Memory, Pair
from rca_agent.report.words import count
from rca_agent.window.series import Entities, Series

_FEW = 1 / 3  # calls are few if more than this share of the services has none
# Monitoring services are not expected to have calls.
_MONITORING = re.compile(r"(.*[-_/])?(prometheus|alertmanager|grafana|pushgateway|vmagent|vmalert|rca-agent)")


@dataclass(frozen=True)
class Coverage:
    few: bool  # whether so few calls are known that the user should be warned
    known: list[Pair]  # declared, or seen in metrics or traces
    services: list[str]
    unlinked: list[str]  # the services that neither make nor receive a known call


def coverage(
    context: Context, series: Sequence[Series], entities: Entities, traces: TraceSettings | None
) -> Coverage:
    """Counts the known calls. The context's names must already be matched by `match_topology`."""
    names = {name for one in series for name in (one.entity, one.client) if name}
    if traces:
        with suppress(SourceError):  # `check_stores` reports the error
            traced = between_entities(read_calls(traces, time.time()), names, traces)
            context = replace(context, traced_calls=tuple(traced))
    known = [one.pair for one in join(Memory(), context, series, entities).dependencies]
    linked = {name for call in known for name in call}
    machines = {one.entity for one in series if one.machine}
    services = sorted(name for name in names - machines if name in linked or not _MONITORING.fullmatch(name))
    unlinked = [name for name in services if name not in linked]
    return Coverage(len(unlinked) > max(1, _FEW * len(services)), known, services, unlinked)


def few_calls(found: Coverage) -> str:
    calls, services = count(len(found.known), "call"), count(len(found.services), "service")
    some = f"Few calls are known: {calls}, and none for {len(found.unlinked):,} of {services}."
    lead = some if found.known else f"No call is known between the {services}."
    return (
        f"{lead} A caller may be blamed for the fault of what it calls. "
        "Run with --draft-topology topology.yaml and complete that file, or export client-side metrics."
    )
