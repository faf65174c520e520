"""The rankers that are compared: the product, the product with less of a graph, and a plain baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from connectors.protocol import Batch
from rca_agent.analysis import analyze
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.graph import Graph
from rca_agent.evaluation.cases import Case
from rca_agent.evaluation.parts import Setup
from rca_agent.evaluation.replay import replay, settings_for
from rca_agent.report.model import Report
from rca_agent.window.series import describe

DEPTH = 5  # no score looks further down a ranking
SIGMAS = 3

# Each way of calling `analyze` with less of a graph, as its further arguments.
LESSER: dict[str, dict[str, Any]] = {
    "topology-only": {"graph": Graph("none", (), ())},
    "no-graph": {"use_graph": False},
}
VARIANTS = {"full": {}, **LESSER}


@dataclass(frozen=True)
class Answer:
    entities: tuple[str, ...] = ()  # best first; none unless a cause was found
    confidence: float | None = None
    onset: float | None = None


def answers(
    case: Case, batch: Batch, setup: Setup | None, settings: AnalysisSettings, relearn_interval: float
) -> dict[str, Answer]:
    """By ranker."""
    settings = settings_for(setup, settings)
    reports = {"full": replay(batch, case.target, case.at, settings, setup, relearn_interval)} | {
        name: analyze(batch.frame, case.target, case.at, context=batch.context, settings=settings, **options)
        for name, options in LESSER.items()
    }
    return {name: answer_of(report) for name, report in reports.items()} | {
        "n-sigma": n_sigma(batch, case.onset)
    }


def answer_of(report: Report) -> Answer:
    if report.verdict != "cause_found":
        return Answer()
    entities = tuple(cause.entity for cause in report.causes[:DEPTH])
    return Answer(entities, report.causes[0].confidence, report.onset.timestamp() if report.onset else None)


def n_sigma(batch: Batch, onset: float | None) -> Answer:
    """Entities by their highest z-score after the onset.

    It cannot find an onset, so it is told the true one. Without that it takes the last tenth of the rows.
    """
    frame = batch.frame
    split = len(frame) * 9 // 10 if onset is None else int(np.sum(frame.index < onset))
    before, after = frame.iloc[:split], frame.iloc[split:]
    spread = before.std()
    scores = ((after.max() - before.mean()) / spread.where(spread > 0)).to_numpy()
    series = describe(frame.columns, batch.context.series)
    abnormal = (
        series[index].entity for index in np.argsort(-scores, kind="stable") if scores[index] > SIGMAS
    )
    return Answer(tuple(dict.fromkeys(abnormal))[:DEPTH])
