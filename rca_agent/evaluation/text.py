"""An evaluation as plain text."""

from collections.abc import Sequence

from rca_agent.evaluation.run import Evaluation
from rca_agent.evaluation.scores import CONFIDENT, Outcome, Scores
from rca_agent.report.words import count, duration, listing, printable

MISSES_SHOWN = 30
_HEADINGS = ("cases", "top-1", "top-3", "Avg@5", "false blame", "onset error", "sure", "sure, right")


def as_text(evaluation: Evaluation) -> str:
    rows: list[Sequence[str]] = []
    for ranker, standing in evaluation.rankers.items():
        rows.append((f"{ranker} ({evaluation.method})" if ranker == "full" else ranker, *_HEADINGS))
        rows += [(f"  {suite}", *_figures(scores)) for suite, scores in standing.suites.items()]
        rows += [("  overall", *_figures(standing.overall)), ()]
    lines = _aligned(rows, left=1)
    lines.append(
        f"sure: share of answers with a confidence of {CONFIDENT} or more. n-sigma is told the true onset."
    )

    if misses := evaluation.rankers["full"].misses:
        lines += ["", f"The full ranker missed {count(len(misses), 'case')}:"]
        table = [
            ("  case", "fault", "true cause", "its rank", "named first"),
            *map(_miss, misses[:MISSES_SHOWN]),
        ]
        lines += _aligned(table, left=5)
        if len(misses) > MISSES_SHOWN:
            lines.append(f"  and {len(misses) - MISSES_SHOWN} more; --format json lists all")
    if ids := evaluation.unseen_causes:
        lines += ["", printable(f"No series belongs to the `cause` of {listing(ids)}. Check its spelling.")]
    if ids := evaluation.unlabelled:
        lines += ["", printable(f"Skipped for lack of a `cause`: {listing(ids)}.")]
    return "\n".join(lines) + "\n"


def _figures(scores: Scores) -> list[str]:
    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.2f}"

    return [
        str(scores.cases),
        *map(share, (scores.top_1, scores.top_3, scores.avg_5, scores.false_blame)),
        "-" if scores.onset_error is None else duration(scores.onset_error),
        *map(share, (scores.confident_share, scores.confident_right)),
    ]


def _miss(outcome: Outcome) -> tuple[str, ...]:
    entities = outcome.answer.entities
    rank = str(entities.index(outcome.cause) + 1) if outcome.cause in entities else "-"
    named = f"{entities[0]} ({outcome.answer.confidence:.2f})" if entities else "nothing"
    return f"  {outcome.case}", outcome.fault or "-", outcome.cause or "healthy", rank, named


def _aligned(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """The first `left` columns are aligned to the left, and the others to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[column]) if column < left else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
