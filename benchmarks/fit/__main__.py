"""Fit the ranker's weights to labelled cases and simulations, and score it with each source left out."""

import argparse
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from benchmarks.fit.ablations import ABLATIONS, Ablation
from benchmarks.fit.likelihood import FITTED, HEALTHY, Example, Label, fit
from benchmarks.fit.trials import Trial, lengthened, nameless, recorded, simulated, tables, unasked
from benchmarks.measure import markdown
from rca_agent.analysis import PreparedAnalysis, finish_analysis, prepare_analysis
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.evaluation.rankers import answer_of
from rca_agent.evaluation.scores import CONFIDENT, Outcome, best_ranked, summarise
from rca_agent.ranking import parameters
from rca_agent.ranking.parameters import DEFAULTS, Parameters
from rca_agent.ranking.rank import rank

SETTINGS = AnalysisSettings()
HEADINGS = ("Top-1", "False blame", "Faults called no anomaly", "Faults with a sure answer", "Sure and right")


@dataclass(frozen=True)
class Seen:
    """A trial, as far as no fitted weight bears on it."""

    id: str
    label: Label
    onset: float | None
    prepared: PreparedAnalysis

    @classmethod
    def of(cls, trial: Trial) -> "Seen":
        prepared = prepare_analysis(trial.frame, trial.target, trial.at, trial.context, SETTINGS)
        return cls(trial.id, trial.label, trial.onset, prepared)


@dataclass(frozen=True)
class Scored(Outcome):
    verdict: str


@dataclass(frozen=True)
class Fit:
    ablation: Ablation
    whole: Parameters
    folds: dict[str, Parameters]  # by the source that is left out

    @classmethod
    def of(cls, trials: Iterable[Seen], ablation: Ablation) -> "Fit":
        start = replace(DEFAULTS, **ablation.parameters, **dict.fromkeys(ablation.terms, 0.0))
        examples = [
            Example.of(one.label, rank(observations, SETTINGS, start))
            for one in trials
            if (observations := ablation.applied(one.prepared).observations)
        ]
        whole = fit(examples, start, ablation.terms)
        folds = {
            source: fit([one for one in examples if one.label.source != source], whole, ablation.terms)
            for source in {one.label.source for one in examples}
        }
        return cls(ablation, whole, folds)

    def outcome(self, one: Seen) -> Scored:
        p = self.folds.get(one.label.source, self.whole)
        answer = answer_of(report := finish_analysis(self.ablation.applied(one.prepared), SETTINGS, p))
        cause = best_ranked(one.label.causes, answer)
        return Scored(one.id, one.label.suite, cause, one.onset, None, answer, report.verdict)


def figures(outcomes: Sequence[Scored]) -> list[str]:
    """Under `HEADINGS`. In top-1 each suite counts once."""
    scores, faults = summarise(outcomes).overall, [one for one in outcomes if one.cause is not None]
    sure = [one for one in outcomes if (one.answer.confidence or 0) >= CONFIDENT]
    return [
        *("-" if share is None else f"{share:.3f}" for share in (scores.top_1, scores.false_blame)),
        f"{sum(one.verdict == 'no_anomaly' for one in faults)} of {len(faults)}",
        f"{sum(one.cause is not None for one in sure)} of {len(faults)}",
        f"{sum(one.right for one in sure)} of {len(sure)}",
    ]


def by_suite(outcomes: Mapping[str, Sequence[Scored]]) -> str:
    """One line for each variant: its figures, and its top-1 in each suite."""
    suites = sorted({one.suite for some in outcomes.values() for one in some if one.cause} - {HEALTHY})
    lines = [
        (name, *figures(some), *(figures([o for o in some if o.suite == suite])[0] for suite in suites))
        for name, some in outcomes.items()
    ]
    return markdown([("", *HEADINGS, *suites), *lines])


def _variants(model: Fit, trials: list[Seen], without: Iterable[str]) -> Iterator[tuple[str, Fit]]:
    yield "the model", model
    yield "fitted to all", replace(model, folds={})
    for name in without:
        yield f"without {name}", Fit.of(trials, ABLATIONS[name])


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
        "--without",
        nargs="*",
        choices=ABLATIONS,
        metavar="PART",
        help="parts of the model to do without; all, if none is named",
    )
    options.add_argument("--vary", metavar="CASES", help="also use these cases nameless, and lengthened")
    options.add_argument("--write", action="store_true", help="put the weights into parameters.py")
    arguments = options.parse_args()
    same = dict(arguments.same)
    sets: dict[str, Iterable[Trial]] = {folder: recorded(folder, same) for folder in arguments.folders}
    every = (one for folder in arguments.folders for one in recorded(folder, same))
    sets["with no target"] = filter(None, map(unasked, every))
    if varied := arguments.vary:
        sets["without names"] = map(nameless, recorded(varied, same))
        sets["lengthened"] = filter(None, map(lengthened, recorded(varied, same)))
    sets |= {"simulator": simulated(), "tables": tables()}
    seen = {name: [*map(Seen.of, trials)] for name, trials in sets.items()}

    model = Fit.of(chain(*seen.values()), Ablation())
    print(", ".join(f"{name} = {getattr(model.whole, name)}" for name in FITTED), flush=True)
    if arguments.write:
        write(model.whole)
    without = [] if arguments.without is None else arguments.without or ABLATIONS
    outcomes: dict[str, dict[str, list[Scored]]] = {name: {} for name in seen}
    for variant, one in _variants(model, [*chain(*seen.values())], without):
        for name, trials in seen.items():
            outcomes[name][variant] = [*map(one.outcome, trials)]
    for name, some in outcomes.items():
        print(f"\n{name}, each source left out\n\n{by_suite(some)}")


if __name__ == "__main__":
    main()
