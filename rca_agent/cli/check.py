"""`rca-agent check`: what the sources lack, what they hold, and how to send alerts here."""

from typing import Annotated

import typer

from connectors.errors import SourceError
from rca_agent.cli.options import ConfigFile, Output, PrometheusUrl, check_output, choice, write


def check(
    prometheus: PrometheusUrl = None,
    config: ConfigFile = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also every metric, call and guess, and the Alertmanager route.")
    ] = False,
    format: Annotated[str, typer.Option(metavar="text|json", help="Form of the result.")] = "text",
    output: Output = None,
) -> None:
    """Show what is missing in Prometheus, and what was found."""
    import msgspec

    from rca_agent.cli.check_report import brief, examine, in_full
    from rca_agent.config import load_config
    from rca_agent.report.progress import progress
    from rca_agent.report.words import printable

    format = choice("--format", format, ("text", "json"))
    check_output(output, [config])
    settings = load_config(config, prometheus)
    with progress("Looking at the sources"):
        found = examine(settings)
    if format == "json":
        text = msgspec.json.encode(found).decode() + "\n"
    else:
        text = "".join(f"{printable(line)}\n" for line in (in_full if everything else brief)(found))
    write(text, output)
    unusable = [source.name for source in found.sources if source.error or source.series == 0]
    unusable += [store.address for store in found.stores if not store.answers]
    if unusable:
        raise SourceError(f"nothing can be read from {', '.join(unusable)}. See what is said of it above.")
