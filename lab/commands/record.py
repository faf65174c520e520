"""`python -m lab record`."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from lab import stacks
from lab.experiment import plan
from lab.experiment.record import Experiment
from lab.experiment.recording import RECORDINGS, Recording
from lab.rig import sandbox
from lab.rig.monitoring import Monitoring
from lab.rig.site import Site


def record(
    stack: Annotated[str, typer.Argument(metavar="|".join(stacks.NAMES))],
    seed: int = 1,
    minutes: float = 30,
    history: Annotated[float, typer.Option(help="Quiet seconds before the first fault.")] = 180,
    fault: Annotated[list[str] | None, typer.Option(help="Only these kinds, at full strength.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="No faults: only harmless events.")] = False,
    into: Path = RECORDINGS,
) -> None:
    """Start a stack, break it again and again, keep what its monitoring saw, and stop."""
    recording = Recording(into.resolve() / f"{stack}-{seed}")
    if stack not in stacks.NAMES:
        raise typer.BadParameter(f"the stacks are {', '.join(stacks.NAMES)}.")
    if quiet and fault:
        raise typer.BadParameter("--quiet runs no fault, so it does not go with --fault.")
    module = stacks.load(stack)
    plan.require_known(fault or (), module.FAULTS)
    if recording.folder.exists():
        raise typer.BadParameter(f"{recording.folder} exists. Choose another --seed or --into.")
    sandbox.enter()
    with Site() as site:
        built = module.build(site, seed)
        plan.require_known([event.kind for event in built.faults], module.FAULTS)  # every fault needs a kind
        episodes: Iterable[plan.Episode] = (plan.quiet if quiet else plan.episodes)(built, seed)
        if fault:
            episodes = plan.chosen(built, fault)
        monitoring = Monitoring(site, built.rules, built.probe, None)
        Experiment(stack, seed, site, built, monitoring, recording).record(
            episodes, history, math.inf if fault else 60 * minutes
        )
