"""A finder reads one source of details: it takes a `Focus`, and yields findings."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from connectors.logs.model import LogComparison, Period, Subject
from connectors.logs.search import compare_logs
from connectors.names import parse_series
from connectors.traces.comparison import compare_operations
from connectors.traces.results import OperationComparison
from connectors.traces.settings import TraceSettings
from rca_agent.config import Config
from rca_agent.details.focus import Focus, Suspect
from rca_agent.details.look_back import look_back
from rca_agent.details.parts import BreakDown, find_part
from rca_agent.details.queries import DetailQueries, TooManySeries
from rca_agent.report.details import Logs, Missing, Part, Recurrence, Source

Finding = Recurrence | Part | Logs | OperationComparison | Missing
Finders = Mapping[Source, Callable[[Focus], Iterator[Finding]]]


def configured_finders(config: Config, queries: DetailQueries) -> Finders:
    finders: dict[Source, Callable[[Focus], Iterator[Finding]]] = {}
    if queries.servers and config.details.look_back:
        finders["look_back"] = partial(look_back, fetch=queries.fetch)
    if queries.servers and config.details.parts:
        finders["parts"] = partial(find_parts, break_down=queries.break_down)
    if config.logs:
        compare = partial(compare_logs, config.logs, policy=config.details.policy)
        finders["logs"] = partial(find_logs, compare=compare)
    if config.traces:
        finders["traces"] = partial(_find_operations, settings=config.traces)
    return finders


def find_parts(focus: Focus, break_down: BreakDown) -> Iterator[Part | Missing]:
    for suspect in focus.suspects:
        try:
            yield from find_part(focus, suspect, break_down)
        except TooManySeries as error:
            yield Missing("parts", suspect.entity, str(error))


def find_logs(focus: Focus, compare: Callable[[Subject, Period, Period], LogComparison]) -> Iterator[Logs]:
    for suspect in focus.suspects:
        yield Logs(
            suspect.entity, compare(_subject(suspect), Period(*focus.baseline), Period(*focus.incident))
        )


def _find_operations(focus: Focus, settings: TraceSettings) -> Iterator[OperationComparison]:
    incident = focus.onset, max(focus.end, focus.onset + 1)  # earlier traces would dilute the means
    for suspect in focus.suspects:
        if not _subject(suspect).is_node:
            yield compare_operations(settings, suspect.entity, focus.baseline, incident, suspect.callers)


def _subject(suspect: Suspect) -> Subject:
    """Reads the namespace from the suspect's series, since an entity's name has one only where two clash."""
    name, labels = suspect.entity.rpartition("/")[2], parse_series(suspect.series)[1]
    end = next((end for end in ("server", "client") if labels.get(end) == name), None)
    namespace = labels.get(f"{end}_namespace") or labels.get("namespace")
    return Subject(name, namespace, is_node=labels.get("node") == name and "service" not in labels)
