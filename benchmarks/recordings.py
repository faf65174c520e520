"""Accuracy on recorded incidents: the folder of cases that RCA_AGENT_CASES names."""

import os
from collections.abc import Iterator

from benchmarks.measure import Row, main
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.evaluation.cases import read_cases
from rca_agent.evaluation.run import evaluate
from rca_agent.executor import LocalExecutor

# Field of Scores -> its name, and the range that is aimed at.
GOALS = {
    "top_1": ("top-1", 0.88, 1),
    "top_3": ("top-3", 0.97, 1),
    "silence": ("silence", 0, 0.1),
    "false_blame": ("false blame", 0, 0.1),
    "confident_share": ("sure", 0.5, 1),
    "confident_right": ("right when sure", 0.85, 1),
    "brier": ("Brier score", 0, 0.15),
}
GRAPH_GAIN = 0.08


def run(quick: bool) -> Iterator[Row]:
    """The overall figures of `rca-agent evaluate`."""
    if not (folder := os.environ.get("RCA_AGENT_CASES")):
        yield Row("Recorded incidents", None, note="set RCA_AGENT_CASES to a folder of cases")
        return
    cases = read_cases(folder)[:: 20 if quick else 1]
    overall = {
        name: its.overall
        for name, its in evaluate(cases, AnalysisSettings(), LocalExecutor()).rankers.items()
    }
    full, task = overall["full"], f"{len(cases)} recorded cases"
    for field, (name, low, high) in GOALS.items():
        if (value := getattr(full, field)) is not None:
            peer, goal = getattr(overall["n-sigma"], field), f"at least {low}" if low else f"at most {high}"
            note = "95% interval {:.2f} to {:.2f}".format(*full.intervals[field])
            rival = "" if peer is None else "N-sigma"
            yield Row(task, value, name, rival, peer, goal, low <= value <= high, note=note)
    if full.top_1 is not None and (plain := overall["no-graph"].top_1) is not None:
        yield Row(
            task,
            full.top_1,
            "top-1",
            "no graph",
            plain,
            f"{GRAPH_GAIN} more",
            full.top_1 - plain >= GRAPH_GAIN,
        )


if __name__ == "__main__":
    main(run)
