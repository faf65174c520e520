"""`rca-agent demo`."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli.options import ConfigFile, Output, check_output, choice, write

INTRODUCTION = (
    "Replaying a real incident: the frontend of a shop with six services turned slow.\n"
    "rca-agent gets only their metrics, not which service calls which. It then reads the suspects' logs.\n"
)


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Then run the daemon on the recording, to try its web pages.")
    ] = False,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The address for --serve. By default 127.0.0.1:8790."),
    ] = None,
    html: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the HTML report.")] = Path(
        "rca-agent-demo.html"
    ),
    format: Annotated[
        str, typer.Option(metavar="text|json|markdown|html", help="The output format.")
    ] = "text",
    output: Output = None,
    config: ConfigFile = None,
) -> None:
    """Analyse a recorded incident, to see what an answer looks like. It needs no Prometheus."""
    from rca_agent.config import load_config
    from rca_agent.demo import ALERT, FIRING_SECONDS, answer
    from rca_agent.report.html import report_html
    from rca_agent.report.progress import progress
    from rca_agent.report.render import FORMATS, render, wants_color

    format = choice("--format", format, FORMATS)
    check_output(output, [config])
    settings = load_config(config).analysis
    print(INTRODUCTION, file=sys.stderr)
    with progress("Analysing (the first run also compiles)"):
        report = answer(settings)
    write(render(report, format, color=output is None and wants_color(sys.stdout)), output)
    sys.stdout.flush()
    page = report_html(report, ALERT["alertname"], report.at - timedelta(seconds=FIRING_SECONDS))
    try:
        html.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {html}: {error.strerror}. Choose another --html.") from error
    print(f"\nThe report with charts: {html.resolve().as_uri()}", file=sys.stderr)
    if serve:
        from rca_agent.demo.serve import serve as serve_demo

        print("Starting the daemon on this recording. Ctrl-C stops it.", file=sys.stderr)
        serve_demo(settings, listen)
