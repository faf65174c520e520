"""`rca-agent analyze`: one answer, without a daemon."""

import sys
from typing import Annotated

import typer

from rca_agent.cli import options


def analyze(
    files: options.Files = None,
    target: options.Target = None,
    at: options.At = None,
    topology: options.Topology = None,
    method: options.Method = None,
    format: Annotated[
        str, typer.Option(metavar="text|json|markdown|html", help="Form of the answer.")
    ] = "text",
    output: options.Output = None,
    prometheus: options.PrometheusUrl = None,
    window: options.Window = None,
    config: options.ConfigFile = None,
    timezone: options.Timezone = "UTC",
    context: options.ContextFile = None,
    case: options.CaseId = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    rates: options.Rates = True,
) -> None:
    """Rank the causes of a change, in files or in Prometheus."""
    from rca_agent import analysis
    from rca_agent.cli.inputs import Request, load, with_method
    from rca_agent.config import load_config
    from rca_agent.evaluation.replay import replay
    from rca_agent.report.progress import progress
    from rca_agent.report.render import FORMATS, render, wants_color

    format = options.choice("--format", format, FORMATS)
    request = Request(
        files=files or (),
        target=target,
        prometheus=prometheus,
        window=window,
        at=at,
        topology=topology,
        context=context,
        case=case,
        dates=dates,
        decimal=decimal,
        timezone=timezone,
        rates=rates,
    )
    settings = with_method(load_config(config, prometheus, window=window), method)
    options.check_output(output, [config, *request.paths(), *settings.topology.files])
    question = load(request, settings)
    batch = question.batch
    with progress("Ranking causes"):
        if question.setup and question.at is not None:
            relearn = settings.daemon.relearn_interval
            report = replay(batch, question.target, question.at, settings.analysis, question.setup, relearn)
        else:
            report = analysis.analyze(
                batch.frame, question.target, question.at, context=batch.context, settings=settings.analysis
            )
    options.write(render(report, format, color=output is None and wants_color(sys.stdout)), output)
