"""The rankers that are compared: the full analysis, its ablations, and the baselines."""

from dataclasses import dataclass
from typing import Any

from connectors.protocol import Batch
from rca_agent.analysis import analyze
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.graph import Graph
from rca_agent.evaluation.baselines import BASELINES
from rca_agent.evaluation.cases import Case
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.evaluation.replay import replay, settings_for
from rca_agent.report.model import FaultKind, Report

DEPTH = 5  # no score looks further down a ranking

# The arguments that make `analyze` do without the learned graph, or without any graph.
ABLATIONS: dict[str, dict[str, Any]] = {
    "topology-only": {"graph": Graph("none", (), ())},
    "no-graph": {"use_graph": False},
}


@dataclass(frozen=True)
class Answer:
    """The part of a ranker's result that is scored."""

    entities: tuple[str, ...] = ()  # best first; none unless a cause was found
    confidence: float | None = None
    onset: float | None = None
    kind: FaultKind | None = None  # the diagnosis of the first entity


def answers(
    case: Case, batch: Batch, setup: Setup | None, settings: AnalysisSettings, relearn_interval: float
) -> dict[str, Answer]:
    """Return every ranker's answer to a case, by the ranker's name."""
    settings = settings_for(setup, settings)
    reports = {"full": replay(batch, case.target, case.at, settings, setup, relearn_interval)} | {
        name: analyze(batch.frame, case.target, case.at, context=batch.context, settings=settings, **options)
        for name, options in ABLATIONS.items()
    }
    return {name: answer_of(report) for name, report in reports.items()} | baseline_answers(batch, case.onset)


def answer_of(report: Report) -> Answer:
    if (first := report.top_cause) is None:
        return Answer()
    entities = tuple(cause.entity for cause in report.causes[:DEPTH])
    onset = report.onset.timestamp() if report.onset else None
    return Answer(entities, first.confidence, onset, first.diagnosis.kind if first.diagnosis else None)


def baseline_answers(batch: Batch, onset: float | None) -> dict[str, Answer]:
    return {name: Answer(tuple(rank(batch, onset)[:DEPTH])) for name, rank in BASELINES.items()}
