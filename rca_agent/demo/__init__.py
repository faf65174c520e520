"""An incident recorded from the lab by `python -m lab.demo`, and its replay."""

from connectors.replay import Replay
from rca_agent.analysis import analyze
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.details import DetailSettings
from rca_agent.demo.recorded_sources import RECORDING as RECORDING
from rca_agent.demo.recorded_sources import recorded_finders
from rca_agent.details.complete import with_details
from rca_agent.evaluation.cases import Case, load_case, read_cases
from rca_agent.report.model import Report

ALERT = {"alertname": "FrontendSlow", "job": "frontend"}
FIRING_SECONDS = 30  # how long the recording goes on after the alert


def recorded_incident() -> tuple[Case, Replay]:
    [case] = read_cases(RECORDING)
    return case, Replay(load_case(case))


def answer(settings: AnalysisSettings) -> Report:
    case, replay = recorded_incident()
    batch = replay.fetch(case.start, case.at, replay.step())
    report = analyze(batch.frame, case.target, case.at, context=batch.context, settings=settings)
    return with_details(report, recorded_finders(), DetailSettings().suspects)
