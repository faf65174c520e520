"""What the daemon answered to each case of a recording, beside N-sigma on the same series."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from connectors.protocol import Batch
from lab.experiment.alerts import Firing, firings
from lab.experiment.recording import LabCase, Recording
from lab.experiment.replay import Replay, replaying
from lab.rig.events import BYSTANDER
from lab.rig.rules import LATENCY
from rca_agent.daemon.incident import utc
from rca_agent.evaluation.rankers import Answer, answer_of, n_sigma
from rca_agent.evaluation.scores import Outcome
from rca_agent.report.model import Report

FIRST_ALERT, EVERY_ALERT, N_SIGMA = "rca-agent", "every alert", "n-sigma"
_RECOVERY_SECONDS = 20


def score(recording: Recording, cases: Sequence[LabCase], config: Path | None) -> dict[str, list[Outcome]]:
    """By ranker. A fault is asked about by its alerts, so one without any has no outcome."""
    outcomes, webhooks = defaultdict(list), recording.webhooks()
    with replaying(recording, config) as replay:
        for case in cases:
            fired = firings(webhooks, case.onset, case.end) if case.cause else []
            if case.cause and not fired:
                continue
            replay.play(fired[0].delivered if fired else case.end)
            history = _without_earlier_faults(replay.service.history(), case, cases)
            reports = [_first_report(replay, each) for each in fired] or [_ask(replay, case)]
            answers = [answer_of(report) if report else Answer() for report in reports]
            outcomes[FIRST_ALERT].append(_outcome(case, answers[0]))
            outcomes[EVERY_ALERT] += [_outcome(case, answer) for answer in answers]
            outcomes[N_SIGMA].append(_outcome(case, n_sigma(history, case.onset)))
    return outcomes


def _first_report(replay: Replay, firing: Firing) -> Report | None:
    """An answer that does not come at once is none."""
    replay.play(firing.delivered)
    alert = firing.alert
    return next(iter(replay.service.store.answers(alert.fingerprint, alert.starts_at.timestamp())), None)


def _ask(replay: Replay, case: LabCase) -> Report:
    """About the front's latency if a bystander is really ill, and otherwise "what broke?"."""
    ill = case.harmless and case.harmless.startswith(BYSTANDER)
    return replay.service.analyze(LATENCY if ill else None, utc(case.end))


def _without_earlier_faults(batch: Batch, case: LabCase, cases: Sequence[LabCase]) -> Batch:
    """N-sigma is told when they were, as they would widen its baseline."""
    times, frame = batch.frame.index, batch.frame.copy()
    for earlier in cases:
        if earlier.cause and earlier.end < case.onset:
            frame.loc[
                (times >= earlier.onset) & (times < min(earlier.end + _RECOVERY_SECONDS, case.onset))
            ] = None
    return replace(batch, frame=frame)


def _outcome(case: LabCase, answer: Answer) -> Outcome:
    """Of two causes at once, either is right."""
    named = [entity for entity in answer.entities if entity in (case.cause, case.second_cause)]
    return Outcome(case.id, case.suite, next(iter(named), case.cause), case.onset, case.fault, answer)
