"""Runs every ranker on every labelled case."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.evaluation.cases import Case, load_case, load_setup
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.evaluation.rankers import Answer, answers
from rca_agent.evaluation.replay import RELEARN_INTERVAL, settings_for
from rca_agent.evaluation.scores import Outcome, Summary, best_ranked, summarise
from rca_agent.executor import Executor
from rca_agent.window.series import catalogue


@dataclass(frozen=True)
class Evaluation:
    method: str
    rankers: dict[str, Summary]
    unlabelled: list[str]  # ids of the cases that were skipped
    unseen_causes: list[str]  # ids of the cases whose cause has no series, perhaps through a typo


def evaluate(
    cases: Sequence[Case],
    settings: AnalysisSettings,
    executor: Executor,
    advance: Callable[[], None] = lambda: None,
    relearn_interval: float = RELEARN_INTERVAL,
) -> Evaluation:
    """Score all rankers on the labelled cases. `advance` is called after each case, to show progress."""
    labelled = [case for case in cases if case.labelled]
    if not labelled:
        raise InputError(
            "no case has a label. In cases.jsonl, set `cause` to the entity at fault, or to null if healthy."
        )
    outcomes, unseen, methods = defaultdict(list), [], set()

    def load(case: Case) -> tuple[Case, Batch, Setup | None]:
        setup = load_setup(case)
        methods.add(settings_for(setup, settings).method)
        return case, load_case(case), setup

    # Files are read here, since the workers of a cluster may not see them.
    for by_ranker, seen in executor.map(partial(_run_case, settings, relearn_interval), map(load, labelled)):
        for ranker, outcome in by_ranker.items():
            outcomes[ranker].append(outcome)
        if not seen:
            unseen.append(by_ranker["full"].case)
        advance()
    rankers = {ranker: summarise(results) for ranker, results in outcomes.items()}
    unlabelled = [case.id for case in cases if not case.labelled]
    return Evaluation(", ".join(sorted(methods)), rankers, unlabelled, unseen)


def _run_case(
    settings: AnalysisSettings, relearn_interval: float, loaded: tuple[Case, Batch, Setup | None]
) -> tuple[dict[str, Outcome], bool]:
    """Return each ranker's outcome, and whether every true cause has a series in the data."""
    case, batch, setup = loaded
    try:
        by_ranker = answers(case, batch, setup, settings, relearn_interval)
    except InputError as error:
        raise InputError(f"case {case.id!r}: {error}") from error
    series, entities = catalogue(batch.frame.columns, batch.context.series)
    faults = (case.cause, case.kind), (case.second_cause, case.second_kind)
    kinds = {entities.find(cause): kind for cause, kind in faults if cause}

    def outcome(answer: Answer) -> Outcome:
        cause = best_ranked(list(kinds), answer)
        return Outcome(
            case.id, case.suite, cause, case.onset, case.fault, answer, kind=kinds.get(cause or "")
        )

    outcomes = {ranker: outcome(answer) for ranker, answer in by_ranker.items()}
    return outcomes, {one.entity for one in series}.issuperset(kinds)
