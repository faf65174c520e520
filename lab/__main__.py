"""`python -m lab`: record a stack under faults, or replay the recordings."""

import importlib
import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from lab import stacks
from lab.experiment import plan
from lab.experiment.record import Experiment
from lab.experiment.recording import RECORDINGS, Recording, read_cases
from lab.programs import MissingProgram
from lab.rig import sandbox
from lab.rig.monitoring import Monitoring
from lab.rig.site import Site

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def record(
    stack: Annotated[str, typer.Argument(metavar="|".join(stacks.NAMES))],
    seed: int = 1,
    minutes: float = 30,
    history: Annotated[float, typer.Option(help="Quiet seconds before the first fault.")] = 180,
    fault: Annotated[list[str] | None, typer.Option(help="Only these kinds, at full strength.")] = None,
    into: Path = RECORDINGS,
) -> None:
    """Start a stack, break it again and again, keep what its monitoring saw, and stop."""
    recording = Recording(into.resolve() / f"{stack}-{seed}")
    if stack not in stacks.NAMES:
        raise typer.BadParameter(f"the stacks are {', '.join(stacks.NAMES)}.")
    if recording.folder.exists():
        raise typer.BadParameter(f"{recording.folder} exists. Choose another --seed or --into.")
    sandbox.enter()
    with Site() as site:
        built = importlib.import_module(f"lab.stacks.{stack}").build(site, seed)
        episodes: Iterable[plan.Episode] = plan.episodes(built, seed)
        if fault:
            episodes = [
                plan.Episode((next(each for each in built.faults if each.kind == kind),), 1) for kind in fault
            ]
        monitoring = Monitoring(site, built.rules, built.probe, None)
        Experiment(stack, seed, built, monitoring, recording).record(
            episodes, history, math.inf if fault else 60 * minutes, list(site.targets)
        )


@app.command()
def replay(
    names: Annotated[list[str] | None, typer.Argument(help="Stacks or recordings; by default all.")] = None,
    sealed: Annotated[bool, typer.Option("--sealed", help="Open the sealed ones instead.")] = False,
    config: Annotated[Path | None, typer.Option(help="Settings for the daemon.")] = None,
    source: Annotated[Path, typer.Option("--from")] = RECORDINGS,
) -> None:
    """Play the recordings through Prometheus and the daemon, and score the answers."""
    from lab.experiment.score import score
    from rca_agent.evaluation.scores import Outcome, standing
    from rca_agent.evaluation.text import tables

    cases = [
        case
        for case in read_cases(source)
        if case.sealed == sealed and (not names or {case.suite, case.recording}.intersection(names))
    ]
    if not cases:
        raise typer.BadParameter(f"no {'sealed' if sealed else 'unsealed'} recording has such a name.")
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for name in dict.fromkeys(case.recording for case in cases):
        print(f"Replaying {name}", file=sys.stderr)
        its_cases = [case for case in cases if case.recording == name]
        for ranker, its in score(Recording(source / name), its_cases, config).items():
            outcomes[ranker] += its
    print(tables({ranker: standing(its) for ranker, its in outcomes.items()}))
    faults = [case for case in cases if case.cause]
    print(f"No alert fired for {sum(not case.alerts for case in faults)} of {len(faults)} faults.")


if __name__ == "__main__":
    try:
        app(prog_name="python -m lab")
    except MissingProgram as missing:
        sys.exit(f"{missing}. `lab/install` and `make test` install what the lab runs.")
