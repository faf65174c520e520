"""An answer from the newest rows alone, while the rest of the window is read after a start.

A short past can make a usual burst look new, and hide a cause that began earlier. So this answer is never
sure, never says that nothing was found, and counts for nothing once the window is full.
"""

from contextlib import suppress
from dataclasses import replace

from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.daemon.answers.alert_analysis import AlertAnalysis
from rca_agent.daemon.answers.answer import Answer
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.incident import Inquiry
from rca_agent.report.model import Report
from rca_agent.report.sentences import LIKELY, POSSIBLE

NOTE = "The daemon has just started, and has read only the newest samples. This answer will be revised."
_MOST_CONFIDENCE = round((POSSIBLE + LIKELY) / 2, 2)


def provisional_answer(
    investigation: Investigation, newest: Batch, inquiry: Inquiry, now: float
) -> tuple[AlertAnalysis, Answer] | None:
    """None unless the rows reach well back before the alert, and show a cause."""
    times = newest.frame.index
    if inquiry.alert.starts_at.timestamp() < times[len(times) // 3]:
        return None
    shortened = replace(investigation, window=investigation.window.with_only(newest))
    analysis = AlertAnalysis(shortened, inquiry, now)
    with suppress(InputError):
        answer = analysis.answer()
        if (cause := answer.report.top_cause) and cause.confidence >= POSSIBLE:
            unsure = replace(answer, analysis=_unsure(answer.analysis), complete=False, inputs=None)
            return analysis, unsure.noting(NOTE)
    return None


def without_provisional(inquiry: Inquiry) -> Inquiry:
    return replace(inquiry, report=None) if inquiry.report and NOTE in inquiry.report.notes else inquiry


def _unsure(report: Report) -> Report:
    causes = [replace(one, confidence=min(one.confidence, _MOST_CONFIDENCE)) for one in report.causes]
    return replace(report, causes=causes)
