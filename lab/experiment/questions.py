"""Drives a replay, and collects each request to the daemon with its first answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lab.experiment.alerts import Firing, firings
from lab.experiment.recording import LabCase, Recording
from lab.experiment.replay import Replay
from lab.rig.events import BYSTANDER
from lab.rig.rules import LATENCY
from rca_agent.daemon.answers.analyzer import AnalysisRequest
from rca_agent.report.model import Report


@dataclass(frozen=True)
class AskedQuestion:
    case: LabCase
    number: int  # among the alerts of its case, from 1
    question: AnalysisRequest
    report: Report | None  # None if no answer came at once


def questions(replay: Replay, recording: Recording, cases: Sequence[LabCase]) -> Iterator[AskedQuestion]:
    """Yield a question for each alert of a fault, and one for each healthy window."""
    webhooks = recording.webhooks()
    for case in cases:
        if case.cause is None:
            yield _about_window(replay, case)
            continue
        for number, firing in enumerate(firings(webhooks, case.onset, case.end, replay.stretch), 1):
            yield _about_alert(replay, case, number, firing)


def _about_alert(replay: Replay, case: LabCase, number: int, firing: Firing) -> AskedQuestion:
    replay.play(firing.delivered)
    alert, service = firing.alert, replay.service
    if number == 1:
        replay.last_answers.follow(case, alert)
    id = service.store.incident_of(alert.fingerprint, at=alert.starts_at.timestamp())
    report = service.store.incident(id, alert=alert.fingerprint).report if id else None
    return AskedQuestion(
        case, number, service.investigation.request_for_alerts([alert], firing.delivered, lookups={}), report
    )


def _about_window(replay: Replay, case: LabCase) -> AskedQuestion:
    """Ask about the front end's latency if an unrelated service is faulty, and otherwise "what broke?"."""
    replay.play(case.end)
    replay.service.refresh()
    investigation = replay.service.investigation
    bystander_is_faulty = case.harmless and case.harmless.startswith(BYSTANDER)
    question = investigation.request_for_series(LATENCY if bystander_is_faulty else None, case.end)
    return AskedQuestion(case, 1, question, investigation.answer(question))
