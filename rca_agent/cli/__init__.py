"""The `rca-agent` command. Each command imports its heavy libraries only when it runs."""

import sys
from typing import Annotated

import typer

from connectors.errors import RcaError
from rca_agent.cli.analyze import analyze
from rca_agent.cli.cases import cases
from rca_agent.cli.change import change
from rca_agent.cli.check import check
from rca_agent.cli.demo import demo
from rca_agent.cli.evaluate import evaluate
from rca_agent.cli.export import export
from rca_agent.cli.graph import graph
from rca_agent.cli.incidents import incidents
from rca_agent.cli.mcp import mcp
from rca_agent.cli.process import tune_process
from rca_agent.cli.serve import serve

app = typer.Typer(
    help="Find what caused an alert, from the metrics in Prometheus. To try it, run `rca-agent demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, check, serve, incidents, cases, change, analyze, graph, export, evaluate, mcp):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rca-agent {version('rca-agent')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    tune_process(sys.argv[1] if sys.argv[1:] else None)
    try:
        app(prog_name="rca-agent")
    except RcaError as error:
        print(f"rca-agent: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
