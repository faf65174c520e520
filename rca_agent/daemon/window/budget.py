"""Keeps the daemon within its memory and CPU budgets, and explains what was given up for that."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from connectors.context import SeriesInfo
from rca_agent.config.daemon import BudgetSettings
from rca_agent.window.series import Series, describe

_FIXED_BYTES = 420 * 2**20  # two interpreters with their libraries and kernels
_BYTES_PER_SERIES = 9_000  # name, labels, query and edges, in both
_BYTES_PER_SAMPLE = 9 * 4  # copies of a float32, while a refresh, an analysis and a fit are all under way

# The kinds of series that an entity keeps longest. Other known kinds follow, and unknown ones are last.
_PRIORITY = ("errors", "latency", "cpu", "memory", "traffic")


def series_limit(budget: BudgetSettings, rows: int) -> int:
    return max(1, (budget.memory - _FIXED_BYTES) // (_BYTES_PER_SERIES + _BYTES_PER_SAMPLE * rows))


class Admission:
    """Chooses the series that the window holds.

    A signal is left out with all of its replicas, and for as long as it exists. If it came and went with the
    budget, the ranking would take that for a series that appeared or vanished.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.refused: dict[str, float] = {}  # when each refused signal was last seen, by its shared name

    def admit(
        self, names: Collection[str], now: float, forget_after: float, stated: Mapping[str, SeriesInfo] = {}
    ) -> tuple[list[str], Counter[str]]:
        """The names to keep, and how many series of each metric are left out."""
        self.refused = {name: seen for name, seen in self.refused.items() if now - seen < forget_after}
        if len(names) <= self.limit and not self.refused:
            return list(names), Counter()
        series = describe(names, stated)
        wanted = [one for one in series if one.shared_name not in self.refused]
        refused = {*self.refused, *(one.shared_name for one in _by_priority(wanted)[self.limit :])}
        left_out = [one for one in series if one.shared_name in refused]
        self.refused = self.refused | {one.shared_name: now for one in left_out}
        kept = [one.name for one in series if one.shared_name not in refused]
        return kept, Counter(one.metric for one in left_out)


def _by_priority(series: list[Series]) -> list[Series]:
    """Every entity's most useful signal, then its second, so that each keeps some while there is room."""
    ranks: dict[str, dict[str, int]] = {}
    for one in sorted(series, key=lambda one: (_priority(one.kind), one.shared_name)):
        own = ranks.setdefault(one.entity, {})
        own.setdefault(one.shared_name, len(own))
    return sorted(
        series, key=lambda one: (ranks[one.entity][one.shared_name], _priority(one.kind), one.shared_name)
    )


def _priority(kind: str) -> int:
    return _PRIORITY.index(kind) if kind in _PRIORITY else len(_PRIORITY) + (kind == "unknown")


def explain_left_out(left_out: Counter[str]) -> list[str]:
    if not left_out:
        return []
    most = ", ".join(f"{count:,} of {metric}" for metric, count in left_out.most_common(5))
    return [
        f"{left_out.total():,} series were left out to keep within daemon.budget.memory ({most}"
        f"{', ...' if len(left_out) > 5 else ''}). Raise it, or shorten daemon.window."
    ]


class Throttle:
    """Spaces out a job so that it averages half of the CPU budget. Refreshing and learning have one each."""

    def __init__(self, work: str, clock: Callable[[], float]) -> None:
        self.note: str | None = None
        self._work, self._clock = work, clock
        self._since = self._pause = 0.0

    def is_due(self) -> bool:
        return not 0 <= self._clock() - self._since < self._pause

    def wait(self, seconds: float) -> None:
        self._since, self._pause = self._clock(), seconds

    def spent(self, cpu_seconds: float, interval: float, budget: BudgetSettings) -> None:
        period, self.note = cpu_seconds / (budget.cpus / 2), None
        if period > interval:
            self.wait(period - min(cpu_seconds, period))
            self.note = (
                f"{self._work} runs every {period:.0f} s instead of every {interval:g} s, "
                "to keep within daemon.budget.cpus."
            )
