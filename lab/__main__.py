"""`python -m lab`: record a stack under faults, or replay the recordings."""

import importlib
import math
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from connectors.errors import InputError
from lab import stacks
from lab.experiment import plan
from lab.experiment.record import Experiment
from lab.experiment.recording import RECORDINGS, Recording, read_cases
from lab.programs import MissingProgram
from lab.rig import sandbox
from lab.rig.monitoring import Monitoring
from lab.rig.site import Site

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Format(StrEnum):
    text = "text"
    json = "json"


@app.command()
def record(
    stack: Annotated[str, typer.Argument(metavar="|".join(stacks.FAULTS))],
    seed: int = 1,
    minutes: float = 30,
    history: Annotated[float, typer.Option(help="Quiet seconds before the first fault.")] = 180,
    fault: Annotated[list[str] | None, typer.Option(help="Only these kinds, at full strength.")] = None,
    into: Path = RECORDINGS,
) -> None:
    """Start a stack, break it again and again, keep what its monitoring saw, and stop."""
    recording = Recording(into.resolve() / f"{stack}-{seed}")
    if stack not in stacks.FAULTS:
        raise typer.BadParameter(f"the stacks are {', '.join(stacks.FAULTS)}.")
    plan.require_known(fault or (), stacks.FAULTS[stack])
    if recording.folder.exists():
        raise typer.BadParameter(f"{recording.folder} exists. Choose another --seed or --into.")
    sandbox.enter()
    with Site() as site:
        built = importlib.import_module(f"lab.stacks.{stack}").build(site, seed)
        plan.require_known(
            [event.kind for event in built.faults], stacks.FAULTS[stack]
        )  # keeps the list whole
        episodes: Iterable[plan.Episode] = plan.episodes(built, seed)
        if fault:
            episodes = plan.chosen(built, fault)
        monitoring = Monitoring(site, built.rules, built.probe, None)
        Experiment(stack, seed, built, monitoring, recording).record(
            episodes, history, math.inf if fault else 60 * minutes, list(site.targets)
        )


@app.command()
def replay(
    names: Annotated[list[str] | None, typer.Argument(help="Stacks or recordings; by default all.")] = None,
    sealed: Annotated[bool, typer.Option("--sealed", help="Open the sealed ones instead.")] = False,
    config: Annotated[Path | None, typer.Option(help="Settings for the daemon.")] = None,
    export: Annotated[Path | None, typer.Option(help="Also save each question, for `evaluate`.")] = None,
    source: Annotated[Path, typer.Option("--from")] = RECORDINGS,
    format: Annotated[Format, typer.Option(help="json has every range and every miss.")] = Format.text,
) -> None:
    """Play the recordings through Prometheus and the daemon, and score the answers."""
    from lab.experiment.review import review  # a recording needs none of the product's heavy imports

    cases = [
        case
        for case in read_cases(source)
        if case.sealed == sealed and (not names or {case.suite, case.recording}.intersection(names))
    ]
    unknown = set(names or ()) - {name for case in cases for name in (case.suite, case.recording)}
    if unknown or not cases:
        raise typer.BadParameter(f"no {'sealed' if sealed else 'unsealed'} recording: {' '.join(unknown)}")
    print(review(source, cases, config, export, as_json=format is Format.json))


if __name__ == "__main__":
    try:
        app(prog_name="python -m lab")
    except (InputError, FileNotFoundError) as error:
        sys.exit(str(error))
    except MissingProgram as missing:
        sys.exit(f"{missing}. `lab/install` and `make test` install what the lab runs.")
