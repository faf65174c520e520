"""`rca-agent export`: a live window, or an incident, as a case."""

import logging
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli import options

if TYPE_CHECKING:
    from connectors.protocol import Batch
    from rca_agent.cli.inputs import Question
    from rca_agent.config import Config
    from rca_agent.evaluation.cases import Case

log = logging.getLogger(__name__)


def export(
    directory: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="The folder to save the case in. It may be new or hold other cases."
        ),
    ],
    target: options.Target = None,
    at: options.At = None,
    cause: Annotated[
        str | None, typer.Option(metavar="ENTITY", help="The true cause, for `evaluate` to score against.")
    ] = None,
    kind: options.Kind = None,
    healthy: Annotated[
        bool, typer.Option("--healthy", help="Label the case as a time when nothing was wrong.")
    ] = False,
    id: Annotated[
        str | None, typer.Option("--id", help="The name of the case. By default its time, or incident-ID.")
    ] = None,
    incident: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Save this incident of a running daemon, as it was analysed."),
    ] = None,
    url: options.DaemonUrl = None,
    topology: options.Topology = None,
    prometheus: options.PrometheusUrl = None,
    kubeconfig: options.Kubeconfig = None,
    window: options.Window = None,
    config: options.ConfigFile = None,
    timezone: options.Timezone = "UTC",
) -> None:
    """Save metrics from Prometheus, or a daemon's incident, as a case.

    `rca-agent analyze` and `rca-agent evaluate` can read the case later, without Prometheus.
    """
    from rca_agent.cli.inputs import load
    from rca_agent.config import load_config
    from rca_agent.daemon.feedback import checked_kind
    from rca_agent.evaluation.cases import INDEX, case_ids, write_case
    from rca_agent.report import words

    if cause and healthy:
        raise InputError("a healthy window has no cause. Keep one of --cause and --healthy.")
    if incident and (target or at or topology or prometheus or window):
        raise InputError(
            "an incident is saved as it was analysed. Leave out --target, --at, --topology, --prometheus "
            "and --window."
        )
    true_kind = checked_kind(kind, cause)
    taken = case_ids(directory)
    if id in taken:
        raise InputError(f"{directory} already has a case {id!r}. Choose another --id.")
    settings = load_config(config, prometheus, kubeconfig=kubeconfig, window=window)
    if incident:
        question, saved = _download_incident(incident, url, settings)
        name, cause = f"incident-{incident}", cause or (None if healthy else saved.cause)
        true_kind = true_kind or (saved.kind if cause == saved.cause else None)
    else:
        question = load(options.Request(at=at, topology=topology, timezone=timezone), settings, target)
        assert question.live
        found, _ = question.live.answer(
            question.batch, question.target
        )  # the analysis may need a longer window
        question = replace(question, batch=found.batch, target=found.name)
        name = f"{words.utc(question.at or 0):%Y%m%dT%H%M%SZ}"
    id = id or next(
        one for one in (name, *(f"{name}-{n + 2}" for n in range(len(taken)))) if one not in taken
    )
    case = write_case(
        directory,
        question.batch,
        id=id,
        at=question.at,
        target=question.target,
        cause=cause,
        kind=true_kind,
        healthy=healthy,
        setup=question.setup,
    )
    rows, series = question.batch.frame.shape
    size = f"{words.count(series, 'series', 'series')} and {words.count(rows, 'row')}"
    print(words.printable(f"Saved {size} as case {id} in {case.metrics[0]}"))
    if cause:
        _warn_if_unmeasured(cause, question.batch, directory / INDEX)


def _download_incident(incident: str, url: str | None, config: "Config") -> tuple["Question", "Case"]:
    """Downloads an incident from the daemon. The case holds its confirmed cause and kind."""
    from rca_agent.cli.inputs import Question
    from rca_agent.daemon.interfaces.client import Client
    from rca_agent.evaluation.cases import load_case, load_setup, read_cases

    with Client.of(url, config.daemon).incident_case(incident) as archive, TemporaryDirectory() as folder:
        archive.extractall(folder)
        [case] = read_cases(folder)
        return Question(load_case(case), "case", case.at, case.target, setup=load_setup(case)), case


def _warn_if_unmeasured(cause: str, batch: "Batch", index: Path) -> None:
    """Only a warning, since the true cause may be something that no series measures."""
    from rca_agent.window.series import catalogue

    series, entities = catalogue(batch.frame.columns, batch.context.series)
    if entities.find(cause) not in (known := {one.entity for one in series}):
        log.warning(
            "No series belongs to %r, so `evaluate` will count a miss. If you meant another, such as %r, "
            "correct `cause` in %s.",
            cause,
            *get_close_matches(cause, known, n=1, cutoff=0),
            index,
        )
