"""`rca-agent export`: a live window as a case."""

import logging
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli import options

log = logging.getLogger(__name__)


def export(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of cases, new or existing.")],
    target: options.Target = None,
    at: options.At = None,
    cause: Annotated[
        str | None, typer.Option(metavar="ENTITY", help="The true cause, for `evaluate` to score against.")
    ] = None,
    healthy: Annotated[
        bool, typer.Option("--healthy", help="Label the window as one without a fault.")
    ] = False,
    id: Annotated[str | None, typer.Option("--id", help="Name of the case. By default its time.")] = None,
    topology: options.Topology = None,
    prometheus: options.PrometheusUrl = None,
    window: options.Window = None,
    config: options.ConfigFile = None,
    timezone: options.Timezone = "UTC",
) -> None:
    """Save a window of Prometheus, with its context, for `analyze` and `evaluate` to read later."""
    from rca_agent.cli.inputs import Request, load
    from rca_agent.config import load_config
    from rca_agent.evaluation.cases import INDEX, case_ids, write_case
    from rca_agent.report import words
    from rca_agent.window.grid import to_grid
    from rca_agent.window.series import catalogue
    from rca_agent.window.window import open_window

    if cause and healthy:
        raise InputError("a healthy window has no cause. Keep one of --cause and --healthy.")
    taken = case_ids(directory)
    if id in taken:
        raise InputError(f"{directory} already has a case {id!r}. Choose another --id.")
    request = Request(prometheus=prometheus, window=window, at=at, topology=topology, timezone=timezone)
    question = load(request, load_config(config, prometheus, window=window))
    frame = question.batch.frame
    if target:  # an unknown one is refused now, while the data can be asked for again
        open_window(to_grid(frame), target)
    if not id:
        stamp = f"{words.utc(question.at or 0):%Y%m%dT%H%M%SZ}"
        id = next(
            name for name in (stamp, *(f"{stamp}-{n + 2}" for n in range(len(taken)))) if name not in taken
        )
    case = write_case(
        directory, question.batch, id=id, at=question.at, target=target, cause=cause, healthy=healthy
    )
    size = f"{words.count(frame.shape[1], 'series', 'series')} and {words.count(len(frame), 'row')}"
    print(words.printable(f"Saved {size} as case {id} in {case.metrics[0]}"))
    if cause:  # only a warning, since the true cause may be something that no series measures
        series, entities = catalogue(frame.columns)
        if entities.find(cause) not in (known := {one.entity for one in series}):
            log.warning(
                "No series belongs to %r, so `evaluate` will count a miss. If you meant another, such as %r, "
                "correct `cause` in %s.",
                cause,
                *get_close_matches(cause, known, n=1, cutoff=0),
                directory / INDEX,
            )
