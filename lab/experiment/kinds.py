"""Tabulates the answers by case, and counts the right ones by the true kind of fault."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from lab.experiment.recording import LabCase
from rca_agent.evaluation.scores import CONFIDENT, Outcome
from rca_agent.evaluation.text import aligned

Columns = Mapping[str, Mapping[str, Outcome]]  # by the column's name, then by the case's id
_DAEMON_COLUMNS = "first", "last"  # only these have a confidence and a diagnosis


def by_case(cases: Sequence[LabCase], columns: Columns) -> list[dict[str, object]]:
    """Return a row for each case that was analysed, with every column's answer."""
    rows = []
    for case in cases:
        outcomes = {name: column[case.id] for name, column in columns.items() if case.id in column}
        row = {key: getattr(case, key) for key in ("id", "suite", "cause", "fault", "kind", "second_kind")}
        for name, outcome in outcomes.items():
            row[f"{name}_named"] = next(iter(outcome.answer.entities), None)
            row[f"{name}_right"] = outcome.right
            if name in _DAEMON_COLUMNS:
                row[f"{name}_sure"] = (outcome.answer.confidence or 0) >= CONFIDENT
                row[f"{name}_kind"] = outcome.answer.kind
                row[f"{name}_kind_right"] = outcome.kind_right
        if outcomes:
            rows.append(row)
    return rows


def by_kind(cases: Sequence[LabCase], columns: Columns) -> dict[str, dict[str, int]]:
    """Count for each true kind its faults, each column's right entities, and the daemon's right kinds."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        if case.cause and case.id in columns["first"]:
            kind = "two at once" if case.second_cause else case.kind or "not stated"
            counts[kind].update(["cases", *(name for name in columns if columns[name][case.id].right)])
            counts[kind].update(
                f"{name}_kind" for name in _DAEMON_COLUMNS if columns[name][case.id].kind_right
            )
    rows = dict(sorted(counts.items())) | {"all": sum(counts.values(), Counter[str]())}
    names = "cases", *columns, *(f"{name}_kind" for name in _DAEMON_COLUMNS)
    return {kind: {name: row[name] for name in names} for kind, row in rows.items()}


def table(kinds: Mapping[str, Mapping[str, int]]) -> str:
    headings = "right by true kind", *(name.replace("n_", "n-").replace("_", " ") for name in kinds["all"])
    rows = [(f"  {kind}", *map(str, row.values())) for kind, row in kinds.items()]
    return "\n".join(aligned([headings, *rows], left=1))
