"""The rankers that are compared: the product, the product with less of a graph, and the baselines."""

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

# Each way of calling `analyze` with less of a graph, as its further arguments.
ABLATIONS: dict[str, dict[str, Any]] = {
    "topology-only": {"graph": Graph("none", (), ())},
    "no-graph": {"use_graph": False},
}


@dataclass(frozen=True)
class Answer:
    entities: tuple[str, ...] = ()  # best first; none unless a cause was found
    confidence: float | None = None
    onset: float | None = None
    kind: FaultKind | None = None  # of the first


def answers(
    case: Case, batch: Batch, setup: Setup | None, settings: AnalysisSettings, relearn_interval: float
) -> dict[str, Answer]:
    """By ranker."""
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
