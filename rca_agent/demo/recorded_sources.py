"""Serves the recording's labelled series and log lines, in place of Prometheus and a log store."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from connectors.logs.comparison import compare_entries
from connectors.logs.model import LogComparison, LogEntry, Period, Subject
from rca_agent.details.finders import Finders, find_logs, find_parts
from rca_agent.details.parts import Breakdown, Values
from rca_agent.details.terms import terms_of
from rca_agent.report.details import Move, Span

RECORDING = Path(__file__).parent / "recording"
TERMS, LOGS = RECORDING / "shop.terms.csv.gz", RECORDING / "shop.logs.csv.gz"


def recorded_finders(delay: float = 0) -> Finders:
    """`delay` is by how many seconds the replay comes after the recording."""
    terms, logs = pd.read_csv(TERMS, header=[0, 1, 2], index_col=0), pd.read_csv(LOGS)
    recorded = _Recorded(terms.set_axis(terms.index + delay), logs.assign(time=logs["time"] + delay))
    return {
        "parts": partial(find_parts, break_down=recorded.break_down),
        "logs": partial(find_logs, compare=recorded.compare_logs),
    }


@dataclass(frozen=True)
class _Recorded:
    terms: pd.DataFrame  # a row for each second; the columns are (series, numerator or denominator, labels)
    logs: pd.DataFrame

    def break_down(self, move: Move, quiet: Span, incident: Span) -> Breakdown | None:
        if move.series not in self.terms:
            return None
        terms = terms_of(move.origin.query)[0]

        def values(term: str, span: Span) -> Values:
            rows = self.terms[move.series][term].loc[span[0] : span[1]].dropna(axis=1, how="all")
            return dict((rows.sum() if terms.denominator else rows.mean()).items())

        names = ("numerator", "denominator") if terms.denominator else ("numerator",)
        return Breakdown(terms, *((values(name, quiet), values(name, incident)) for name in names))

    def compare_logs(self, subject: Subject, quiet: Period, incident: Period) -> LogComparison:
        own = self.logs[self.logs["service"] == subject.name]
        return compare_entries(map(LogEntry, own["time"], own["text"]), quiet, incident)
