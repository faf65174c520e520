"""Scores the daemon's answers to the lab's cases, and those of the baselines on the same series."""

from dataclasses import dataclass, field, replace

from connectors.entity_names import address_of
from connectors.protocol import Batch
from lab.experiment import kinds
from lab.experiment.last_answers import LastAnswers
from lab.experiment.questions import AskedQuestion
from lab.experiment.recording import LabCase
from rca_agent.evaluation.rankers import Answer, answer_of, baseline_answers
from rca_agent.evaluation.scores import Outcome, Summary, best_ranked, summarise
from rca_agent.evaluation.text import tables
from rca_agent.report.model import Report

_RECOVERY_SECONDS = 20
# The tables that have one answer for each case, with their names as columns.
_COLUMNS = {
    "first alert": "first",
    "last answer": "last",
    "n-sigma": "n_sigma_first",
    "n-sigma last": "n_sigma_last",
    "prism": "prism_first",
    "prism last": "prism_last",
}
_TABLES = "first alert", "last answer", "every alert", "n-sigma", "n-sigma last", "prism", "prism last"


@dataclass(frozen=True)
class Scoreboard:
    stretch: float = 1
    cases: list[LabCase] = field(default_factory=list)
    outcomes: dict[str, list[Outcome]] = field(default_factory=lambda: {name: [] for name in _TABLES})

    def add(self, asked: AskedQuestion) -> None:
        case, batch = asked.case, asked.question.batch
        self._add_report("every alert", case, asked.report)
        if asked.number == 1:
            self._add_report("first alert", case, asked.report)
            self._add_baselines("", case, batch)
        if case.cause is None:  # asked once, so that all tables have the same cases
            self._add_report("last answer", case, asked.report)
            self._add_baselines(" last", case, batch)

    def add_last(self, last_answers: LastAnswers) -> None:
        for case, report in last_answers.found.items():
            self._add_report("last answer", case, report)
            self._add_baselines(" last", case, last_answers.rows[case])

    def changed(self, right: bool) -> list[str]:
        """List the cases whose last answer differs from the first in being right, or else in being wrong."""
        first = {one.case: one.right for one in self.outcomes["first alert"]}
        return [one.case for one in self.outcomes["last answer"] if one.right == right != first[one.case]]

    def summaries(self) -> dict[str, Summary]:
        return {name: summarise(outcomes) for name, outcomes in self.outcomes.items()}

    def columns(self) -> kinds.Columns:
        return {column: {one.case: one for one in self.outcomes[name]} for name, column in _COLUMNS.items()}

    def __str__(self) -> str:
        by_kind = kinds.table(kinds.by_kind(self.cases, self.columns()))
        faults = [case for case in self.cases if case.cause]
        silent = f"No alert fired for {sum(not case.alerts for case in faults)} of {len(faults)} faults."
        worse, better = (len(self.changed(right)) for right in (False, True))
        turned = f"By the last answer, {worse} went from right to wrong, and {better} the other way."
        return f"{tables(self.summaries())}\n{by_kind}\n\n{silent}\n{turned}"

    def _add_report(self, table: str, case: LabCase, report: Report | None) -> None:
        self.outcomes[table].append(outcome(case, answer_of(report) if report else Answer()))

    def _add_baselines(self, suffix: str, case: LabCase, batch: Batch) -> None:
        for name, answer in baseline_answers(self._without_earlier_faults(batch, case), case.onset).items():
            self.outcomes[name + suffix].append(outcome(case, answer))

    def _without_earlier_faults(self, batch: Batch, case: LabCase) -> Batch:
        """Blank the rows of earlier faults, which would inflate the baselines' standard deviations."""
        times, frame = batch.frame.index, batch.frame.copy()
        for earlier in self.cases:
            if earlier.recording == case.recording and earlier.cause and earlier.end < case.onset:
                recovered = min(earlier.end + _RECOVERY_SECONDS * self.stretch, case.onset)
                frame.loc[(times >= earlier.onset) & (times < recovered)] = None
        return replace(batch, frame=frame)


def bare(entity: str) -> str:
    """Strip the namespace that the product adds where two entities have the same name."""
    return address_of(entity)[2]


def outcome(case: LabCase, answer: Answer) -> Outcome:
    answer = replace(answer, entities=tuple(map(bare, answer.entities)))
    faults = (case.cause, case.kind), (case.second_cause, case.second_kind)
    true_kinds = {bare(cause): kind for cause, kind in faults if cause}
    cause = best_ranked(list(true_kinds), answer)
    return Outcome(
        case.id, case.suite, cause, case.onset, case.fault, answer, kind=true_kinds.get(cause or "")
    )
