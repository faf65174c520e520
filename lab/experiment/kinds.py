"""Each case's answers side by side, and how many are right for each true kind of fault."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from lab.experiment.recording import LabCase
from rca_agent.evaluation.scores import CONFIDENT, Outcome
from rca_agent.evaluation.text import aligned

Columns = Mapping[str, Mapping[str, Outcome]]  # by the column's name, then by the case's id
_OWN = "first", "last"  # the daemon's columns: a baseline has no confidence, and names no kind


def by_case(cases: Sequence[LabCase], columns: Columns) -> list[dict[str, object]]:
    """Of those that were asked about."""
    rows = []
    for case in cases:
        outcomes = {name: column[case.id] for name, column in columns.items() if case.id in column}
        row = {key: getattr(case, key) for key in ("id", "suite", "cause", "fault", "kind", "second_kind")}
        for name, outcome in outcomes.items():
            row[f"{name}_named"] = next(iter(outcome.answer.entities), None)
            row[f"{name}_right"] = outcome.right
            if name in _OWN:
                row[f"{name}_sure"] = (outcome.answer.confidence or 0) >= CONFIDENT
                row[f"{name}_kind"] = outcome.answer.kind
                row[f"{name}_kind_right"] = outcome.kind_right
        if outcomes:
            rows.append(row)
    return rows


def by_kind(cases: Sequence[LabCase], columns: Columns) -> dict[str, dict[str, int]]:
    """How many faults were asked about, how many each column has right, and how many with their kind too."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        if case.cause and case.id in columns["first"]:
            kind = "two at once" if case.second_cause else case.kind or "not stated"
            counts[kind].update(["cases", *(name for name in columns if columns[name][case.id].right)])
            counts[kind].update(f"{name}_kind" for name in _OWN if columns[name][case.id].kind_right)
    rows = dict(sorted(counts.items())) | {"all": sum(counts.values(), Counter[str]())}
    names = "cases", *columns, *(f"{name}_kind" for name in _OWN)
    return {kind: {name: row[name] for name in names} for kind, row in rows.items()}


def table(kinds: Mapping[str, Mapping[str, int]]) -> str:
    headings = "right by true kind", *(name.replace("n_", "n-").replace("_", " ") for name in kinds["all"])
    rows = [(f"  {kind}", *map(str, row.values())) for kind, row in kinds.items()]
    return "\n".join(aligned([headings, *rows], left=1))
