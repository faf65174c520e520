"""Chooses which of the applications' own metrics to read: the most useful first, and fairly among jobs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

from connectors.http.errors import Refused, TooSlow
from connectors.prometheus.api.client import Client
from connectors.prometheus.discovery.conventions import MetricFamily, may_be_native
from connectors.prometheus.profiles.spelling import Spelling
from connectors.prometheus.promql import select, with_label

MAX_FAMILIES = 60  # each costs up to four queries in every refresh
_MAX_CANDIDATES = 400
_AT_ONCE = 40
_AGE = 600.0
_JOB_LABELS = ("job", "exported_job", "namespace", "service", "app")  # one job may scrape many applications

Job = tuple[str, ...]
SelectionSnapshot = tuple[dict[str, frozenset[Job]], set[str]]


class Selection:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._jobs: dict[str, tuple[float, frozenset[Job]]] = {}  # by selector: when asked, and who has it
        self._chosen: set[str] = set()

    def choose(
        self, families: Sequence[MetricFamily], at: float
    ) -> tuple[list[MetricFamily], list[MetricFamily]]:
        """Return the families to read, and those that are left out because there are too many."""
        by_prefix = defaultdict(list)
        for family in sorted(families, key=lambda family: family.rank):
            by_prefix[family.metric.partition("_")[0]].append(family)
        mixed = _round_robin(list(by_prefix.values()))
        mixed.sort(key=lambda family: _selector(family) not in self._chosen)
        candidates, crowded = mixed[:_MAX_CANDIDATES], len(mixed) > MAX_FAMILIES
        doubtful = [family for family in candidates if crowded or family.exporter_markers]
        self._ask([*map(_selector, doubtful), *chain(*map(_markers, doubtful))], at)
        by_job = defaultdict(list)
        for family in sorted(candidates, key=lambda family: (family.rank, family.metric)):
            for job in self._applications_with(family):
                by_job[job].append(family)
        fair = _round_robin([by_job[job] for job in sorted(by_job)])
        # Families that are being read stay, or a new metric would end another's series. A new job still gets
        # its share.
        kept = [family for family in fair if _selector(family) in self._chosen]
        chosen = list(dict.fromkeys((*kept, *fair[:MAX_FAMILIES])))[: MAX_FAMILIES * 3 // 2]
        self._chosen = set(map(_selector, chosen))
        return chosen, [family for family in (*fair, *mixed[_MAX_CANDIDATES:]) if family not in chosen]

    def native_histograms(self, spelling: Spelling, at: float) -> set[str]:
        """Return the metrics that are native histograms. Only their samples tell them from gauges."""
        queries = {
            f"histogram_count({spelling.spell(select(name))})": name
            for name in may_be_native(spelling)[:_MAX_CANDIDATES]
        }
        self._ask(list(queries), at, "{}")
        return {name for query, name in queries.items() if self._jobs[query][1]}

    def snapshot(self) -> SelectionSnapshot:
        return {selector: jobs for selector, (_, jobs) in self._jobs.copy().items()}, self._chosen

    def restore(self, snapshot: SelectionSnapshot, at: float) -> None:
        jobs, self._chosen = snapshot
        self._jobs = {selector: (at, known) for selector, known in jobs.items()}

    def _applications_with(self, family: MetricFamily) -> frozenset[Job]:
        jobs = self._jobs.get(_selector(family), (0, frozenset()))[1]
        if family.exporter_markers:
            return jobs.difference(*(self._jobs[marker][1] for marker in _markers(family)))
        return jobs or frozenset({()})

    def _ask(self, selectors: list[str], at: float, form: str = "last_over_time({}[10m])") -> None:
        """Find out which jobs have each selector, unless that is known from a recent query."""
        self._jobs = {selector: known for selector, known in self._jobs.items() if abs(at - known[0]) < _AGE}
        unknown = [selector for selector in dict.fromkeys(selectors) if selector not in self._jobs]
        for first in range(0, len(unknown), _AT_ONCE):
            group, jobs = unknown[first : first + _AT_ONCE], defaultdict(set)
            query = " or ".join(
                with_label(f"count by({', '.join(_JOB_LABELS)})({form.format(selector)})", "family", number)
                for number, selector in enumerate(group)
            )
            try:
                answer = self._client.instant(query, at)
            except (Refused, TooSlow):  # the families then count as those of one job
                answer = []
            for each in answer:
                jobs[int(each.metric["family"])].add(tuple(each.metric.get(name, "") for name in _JOB_LABELS))
            self._jobs |= {selector: (at, frozenset(jobs[number])) for number, selector in enumerate(group)}


def _selector(family: MetricFamily) -> str:
    return family.spelling.spell(select(family.metric))


def _markers(family: MetricFamily) -> list[str]:
    return list(filter(family.spelling.has, family.exporter_markers))


def _round_robin(queues: list[list[MetricFamily]]) -> list[MetricFamily]:
    turns = (sorted(filter(None, turn), key=lambda family: family.rank) for turn in zip_longest(*queues))
    return list(dict.fromkeys(chain(*turns)))
