"""`rca-agent analyze`: one answer, without a daemon."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli import options

if TYPE_CHECKING:
    from rca_agent.cli.inputs import Question
    from rca_agent.config import Config
    from rca_agent.report.model import Report


@options.with_request
def analyze(
    request: options.Request,
    target: options.Target = None,
    format: Annotated[
        str, typer.Option(metavar="text|json|markdown|html", help="The output format.")
    ] = "text",
    details: Annotated[
        bool,
        typer.Option("--details", help="Also read the suspects' logs and traces, and wait for slow sources."),
    ] = False,
) -> None:
    """Rank the likely root causes of an incident, from files or from Prometheus.

    It needs no daemon. For example: rca-agent analyze --prometheus http://localhost:9090 --target checkout
    """
    from rca_agent.cli.inputs import configure, load
    from rca_agent.report.progress import progress
    from rca_agent.report.render import FORMATS, render, wants_color

    format = options.choice("--format", format, FORMATS)
    if details and request.files:
        raise InputError("--details needs a live source. Use --prometheus or --config.")
    config = configure(request)
    question = load(request, config, target)
    with progress("Ranking causes"):
        report = _answer(question, config, details)
    color = request.output is None and wants_color(sys.stdout)
    options.write(render(report, format, color=color), request.output)


def _answer(question: "Question", config: "Config", details: bool) -> "Report":
    from rca_agent import analysis
    from rca_agent.evaluation.replay import replay

    batch, target, at = question.batch, question.target, question.at
    if question.setup and at is not None:
        return replay(batch, target, at, config.analysis, question.setup, config.daemon.relearn_interval)
    if question.live:
        return question.live.answer_with_details(batch, target, wait=details)
    return analysis.analyze(batch.frame, target, at, context=batch.context, settings=config.analysis)
