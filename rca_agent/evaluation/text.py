"""Formats an evaluation as plain text."""

from collections.abc import Iterator, Mapping, Sequence

from rca_agent.evaluation.run import Evaluation
from rca_agent.evaluation.scores import CONFIDENT, LEVEL, Interval, Outcome, Scores, Summary
from rca_agent.report.words import count, duration, listing, printable

_MAX_MISSES = 30
_MEANS = {
    "top_1": "top-1",
    "top_3": "top-3",
    "avg_5": "Avg@5",
    "silence": "silence",
    "false_blame": "false blame",
    "confident_share": "sure",
    "confident_right": "sure, right",
    "brier": "Brier",
    "kind_right": "kind",
}
_LEGEND = (
    f"sure: share of answers with a confidence of {CONFIDENT} or more. Baselines are told the true onset.",
    "kind: of the faults whose cause is named first, the share whose kind is right too.",
    f"A range is a {LEVEL:.0%} interval. --format json has one for every mean.",
)


def as_text(evaluation: Evaluation) -> str:
    full = f"full ({evaluation.method})"
    text = tables({full if name == "full" else name: summary for name, summary in evaluation.rankers.items()})
    if ids := evaluation.unseen_causes:
        text += (
            "\n"
            + printable(f"No series belongs to the `cause` of {listing(ids)}. Check its spelling.")
            + "\n"
        )
    if ids := evaluation.unlabelled:
        text += "\n" + printable(f"Skipped for lack of a `cause`: {listing(ids)}.") + "\n"
    return text


def tables(rankers: Mapping[str, Summary]) -> str:
    """Format each ranker's scores by suite and by fault, then the first ranker's calibration and misses."""
    name, first = next(iter(rankers.items()))
    parts = [
        [*aligned(list(_by_suite(rankers)), left=1), *_LEGEND],
        _by_fault(rankers),
        _calibration(name, first),
        _misses(name, first.misses),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _by_suite(rankers: Mapping[str, Summary]) -> Iterator[Sequence[str]]:
    for ranker, summary in rankers.items():
        yield ranker, "cases", *_MEANS.values(), "onset error"
        for suite, scores in [*summary.suites.items(), ("overall", summary.overall)]:
            error = "-" if scores.onset_error is None else duration(scores.onset_error)
            yield f"  {suite}", str(scores.cases), *(_share(getattr(scores, mean)) for mean in _MEANS), error
        yield "    range", "", *(_range(summary.overall.intervals.get(mean)) for mean in _MEANS), ""
        yield ()


def _by_fault(rankers: Mapping[str, Summary]) -> list[str]:
    def top_1(scores: Scores) -> str:
        return f"{_share(scores.top_1)} ({_range(scores.intervals['top_1'])})"

    rows = [
        (f"  {fault}", str(scores.cases), *(top_1(summary.faults[fault]) for summary in rankers.values()))
        for fault, scores in next(iter(rankers.values())).faults.items()
    ]
    return aligned([("top-1 by fault", "cases", *rankers), *rows], left=1) if rows else []


def _calibration(ranker: str, summary: Summary) -> list[str]:
    rows = [
        (
            f"  {band.low:.1f} to {band.high:.1f}",
            str(band.answers),
            _share(band.confidence),
            _share(band.right),
            _range(band.interval),
        )
        for band in summary.calibration
    ]
    headings = f"confidence of {ranker}", "answers", "mean", "right", "range"
    return aligned([headings, *rows], left=1) if rows else []


def _misses(ranker: str, misses: Sequence[Outcome]) -> list[str]:
    if not misses:
        return []
    table = [("  case", "fault", "true cause", "its rank", "named first"), *map(_miss, misses[:_MAX_MISSES])]
    lines = [printable(f"{ranker} missed {count(len(misses), 'case')}:"), *aligned(table, left=5)]
    if len(misses) > _MAX_MISSES:
        lines.append(f"  and {len(misses) - _MAX_MISSES} more; --format json lists all")
    return lines


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _range(interval: Interval | None) -> str:
    return "-".join(map(_share, interval)) if interval else "-"


def _miss(outcome: Outcome) -> tuple[str, ...]:
    entities = outcome.answer.entities
    rank = str(entities.index(outcome.cause) + 1) if outcome.cause in entities else "-"
    named = f"{entities[0]} ({_share(outcome.answer.confidence)})" if entities else "nothing"
    return f"  {outcome.case}", outcome.fault or "-", outcome.cause or "healthy", rank, named


def aligned(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """Pad rows into columns. The first `left` columns are aligned left, and the others right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[column]) if column < left else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
