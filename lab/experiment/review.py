"""Replays recordings one after another, and reports on all of them."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from lab.experiment.coverage import Coverage
from lab.experiment.kinds import by_case, by_kind
from lab.experiment.questions import AskedQuestion, questions
from lab.experiment.recording import LabCase, Recording
from lab.experiment.replay import replaying
from lab.experiment.score import Scoreboard
from lab.experiment.stretch import stretch
from lab.invariants import violations
from rca_agent.evaluation.cases import write_case


def review(
    folder: Path,
    cases: Sequence[LabCase],
    config: Path | None,
    export: Path | None,
    factor: float,
    kubernetes: bool,
    as_json: bool,
) -> str:
    """Replay the cases with time stretched by `factor`, and return the scores as text or JSON."""
    scores, coverages, broken_invariants = Scoreboard(factor), [], []
    for recording, recorded_cases in _recordings(folder, cases, factor):
        scores.cases.extend(recorded_cases)
        coverages.append(Coverage(recording.run, factor))
        with replaying(recording, config, stretch=factor, kubernetes=kubernetes) as replay:
            for asked in questions(replay, recording, recorded_cases):
                scores.add(asked)
                coverages[-1].add(asked)
                if asked.report:
                    found = violations(asked.report, asked.question.batch.frame)
                    broken_invariants += [f"{asked.case.id}: {violation}" for violation in found]
                if export:
                    _save(export, asked)
            replay.play(recording.run.end)
            scores.add_last(replay.last_answers)
    if as_json:
        result = {
            "rankers": scores.summaries(),
            "coverage": list(map(str, coverages)),
            "violations": broken_invariants,
            "right_to_wrong": scores.changed(right=False),
            "wrong_to_right": scores.changed(right=True),
            "kinds": by_kind(cases, scores.columns()),
            "cases": by_case(cases, scores.columns()),
        }
        return msgspec.json.format(msgspec.json.encode(result)).decode()
    return "\n".join(map(str, [scores, "", *coverages, *broken_invariants]))


def _recordings(
    folder: Path, cases: Sequence[LabCase], factor: float
) -> Iterator[tuple[Recording, list[LabCase]]]:
    for name in dict.fromkeys(case.recording for case in cases):
        print(f"Replaying {name}", file=sys.stderr)
        recorded = Recording(folder / name), [case for case in cases if case.recording == name]
        with tempfile.TemporaryDirectory() as scratch:
            yield recorded if factor == 1 else stretch(*recorded, factor, Path(scratch))


def _save(folder: Path, asked: AskedQuestion) -> None:
    case, question = asked.case, asked.question
    write_case(
        folder,
        question.batch,
        id=f"{case.id}-alert-{asked.number}" if case.cause else case.id,
        at=question.at,
        target=question.target,
        cause=case.cause,
        second_cause=case.second_cause,
        healthy=case.cause is None,
        suite=case.suite,
        onset=case.onset,
        fault=case.fault,
        kind=case.kind,
        second_kind=case.second_kind,
    )
