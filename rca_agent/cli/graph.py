"""`rca-agent graph`: the causal graph of any table or of live data."""

import logging
import os
from typing import Annotated

import typer

from rca_agent.cli import options

log = logging.getLogger(__name__)


@options.with_request
def graph(
    request: options.Request,
    bootstrap: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=10_000,
            help="Also learn from N resamples, and show the share that has each edge (its support).",
        ),
    ] = 0,
    diagnose: Annotated[
        bool,
        typer.Option("--diagnose", help="Test the method's assumptions, and mark the edges that fail them."),
    ] = False,
    format: Annotated[
        str,
        typer.Option(
            metavar="text|json|dot|html|topology",
            help="The output format. `topology` writes the calls as a file for --topology.",
        ),
    ] = "text",
) -> None:
    """Learn the causal graph of the series and the calls between services, from files or Prometheus."""
    from rca_agent.cli.inputs import configure, load
    from rca_agent.executor import make_executor
    from rca_agent.learning import discover
    from rca_agent.learning.knowledge import matches
    from rca_agent.report.progress import progress
    from rca_agent.report.render import GRAPH_FORMATS, render_graph
    from rca_agent.window.series import catalogue
    from rca_agent.window.topology import match_topology

    format = options.choice("--format", format, GRAPH_FORMATS)
    settings = configure(request)
    question = load(request, settings, need_time=False)
    frame, context = question.batch.frame, question.batch.context
    matched = match_topology(context, *catalogue(frame.columns, context.series))
    context = matched.context
    for note in matched.notes():
        log.warning("%s", note)
    for rule in (*settings.analysis.required, *settings.analysis.forbidden):
        for pattern in (rule.cause, rule.effect):
            if not matches(pattern, list(frame.columns)).any():
                log.warning("No series matches %r, so its rule does nothing.", pattern)
    with progress("Learning the graph"):
        if question.source != "files":
            from rca_agent.quiet import quiet_history

            frame = quiet_history(frame, context)  # what the daemon learns on
        learned = discover(
            frame,
            settings=settings.analysis,
            context=context,
            logarithms=question.source != "files",
            bootstrap=bootstrap,
            diagnose=diagnose,
            executor=make_executor(settings.cluster, threads=os.cpu_count() or 1),
        )
    options.write(render_graph(learned, format, context.series), request.output)
