"""Fit the ranker's weights to folders of labelled cases, and score it with each source left out in turn."""

import argparse
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.fit.ablations import ABLATIONS, Ablation
from benchmarks.fit.likelihood import HEALTHY, Example, Label, fit
from benchmarks.measure import markdown
from rca_agent.analysis import Examined, conclude, examine
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.evaluation.cases import Case, load_case, read_cases
from rca_agent.evaluation.rankers import answer_of
from rca_agent.evaluation.scores import CONFIDENT, Outcome, best_ranked, summarise
from rca_agent.ranking import parameters
from rca_agent.ranking.model.hypotheses import TERMS
from rca_agent.ranking.parameters import DEFAULTS, Parameters
from rca_agent.ranking.rank import rank
from rca_agent.report.progress import progress

SETTINGS = AnalysisSettings()
FITTED = (*TERMS, "least_odds")


@dataclass(frozen=True)
class Trial:
    folder: str
    case: Case
    label: Label
    examined: Examined


def trials_of(folder: str, same: dict[str, str]) -> Iterator[Trial]:
    """A case's source is what stands before the slash in its id, or else its suite."""
    cases = [case for case in read_cases(folder) if case.labelled]
    with progress(f"Reading {folder}", total=len(cases)) as advance:
        for case in cases:
            batch, source = load_case(case), case.id.partition("/")[0] if "/" in case.id else case.suite
            examined = examine(batch.frame, case.target, case.at, batch.context, SETTINGS)
            causes = tuple(filter(None, (case.cause, case.second_cause)))
            yield Trial(folder, case, Label(case.suite, same.get(source, source), causes), examined)
            advance()


def left_out(trials: Sequence[Trial], ablation: Ablation) -> tuple[Parameters, list[Outcome]]:
    """The fit to all, and each case's answer from the fit to the other sources."""
    start = replace(DEFAULTS, **ablation.parameters, **dict.fromkeys(ablation.terms, 0.0))
    trials = [replace(one, examined=ablation.applied(one.examined)) for one in trials]
    examples = [
        Example(one.label, rank(one.examined.observed, SETTINGS, start).hypotheses)
        for one in trials
        if one.examined.observed
    ]
    whole = fit(examples, start, ablation.terms)
    folds = {
        source: fit(
            [one for one in examples if one.label.source != source] or examples, whole, ablation.terms
        )
        for source in {one.label.source for one in trials}
    }
    return whole, [outcome(one, folds[one.label.source]) for one in trials]


def outcome(trial: Trial, p: Parameters) -> Outcome:
    case, answer = trial.case, answer_of(conclude(trial.examined, SETTINGS, p))
    return Outcome(
        case.id, case.suite, best_ranked(trial.label.causes, answer), case.onset, case.fault, answer
    )


def figures(outcomes: Sequence[Outcome]) -> list[str]:
    """Top-1 with each suite counting once, false blame, and how many sure answers are right."""
    scores = summarise(outcomes).overall
    sure = [one for one in outcomes if (one.answer.confidence or 0) >= CONFIDENT]
    faults = sum(one.cause is not None for one in outcomes)
    covered = sum(one.cause is not None for one in sure) / faults if faults else None
    shares = (
        "-" if share is None else f"{share:.3f}" for share in (scores.top_1, scores.false_blame, covered)
    )
    return [*shares, f"{sum(one.right for one in sure)} of {len(sure)}"]


def write(fitted: Parameters) -> None:
    path = Path(parameters.__file__)
    text = path.read_text(encoding="utf-8")
    for name in FITTED:
        text = re.sub(rf"(?m)^(    {name}: float = )\S+", rf"\g<1>{getattr(fitted, name)}", text)
    path.write_text(text, encoding="utf-8")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folders", nargs="+", metavar="CASES")
    options.add_argument("--same", nargs=2, action="append", default=[], metavar=("SOURCE", "AS"))
    options.add_argument(
        "--ablate", action="store_true", help="also do without each part of the model in turn"
    )
    options.add_argument("--write", action="store_true", help="put the weights into parameters.py")
    arguments = options.parse_args()
    trials = [trial for folder in arguments.folders for trial in trials_of(folder, dict(arguments.same))]
    headings = ("Top-1", "False blame", "Faults with a sure answer", "Sure and right")

    def among(outcomes: Sequence[Outcome], folder: str, suite: str | None = None) -> list[str]:
        pairs = zip(trials, outcomes, strict=True)
        return figures([o for t, o in pairs if t.folder == folder and suite in (None, t.case.suite)])

    fitted, outcomes = left_out(trials, Ablation())
    print(", ".join(f"{name} = {getattr(fitted, name)}" for name in FITTED))
    if arguments.write:
        write(fitted)
    shipped = [outcome(one, fitted) for one in trials]
    for folder in arguments.folders:
        suites = sorted(
            {one.case.suite for one in trials if one.folder == folder}, key=lambda s: (s == HEALTHY, s)
        )
        lines = [
            (suite or "all", *among(outcomes, folder, suite), *among(shipped, folder, suite)[:2])
            for suite in (*suites, None)
        ]
        print(f"\n{folder}, each source left out\n")
        print(markdown([("Suite", *headings, "Top-1, fitted to all", "False blame, fitted to all"), *lines]))
    for name, ablation in ABLATIONS.items() if arguments.ablate else ():
        outcomes = left_out(trials, ablation)[1]
        print(f"\nWithout {name}")
        for folder in arguments.folders:
            suites = summarise(
                [o for t, o in zip(trials, outcomes, strict=True) if t.folder == folder]
            ).suites
            each = (f"{suite} {its.top_1:.2f}" for suite, its in suites.items() if its.top_1 is not None)
            print(f"  {folder}:", ", ".join(among(outcomes, folder)), f"({', '.join(each)})", flush=True)


if __name__ == "__main__":
    main()
