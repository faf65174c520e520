"""`rca-agent check`: what the sources hold, what they lack, and how to send alerts here."""

from collections.abc import Iterator
from textwrap import wrap
from typing import Annotated

import typer

from connectors.errors import SourceError
from connectors.survey import Family, SourceSurvey
from rca_agent.cli.options import ConfigFile, Output, PrometheusUrl, check_output, choice, write

_WIDTH = 100


def check(
    prometheus: PrometheusUrl = None,
    config: ConfigFile = None,
    format: Annotated[str, typer.Option(metavar="text|json", help="Form of the result.")] = "text",
    output: Output = None,
) -> None:
    """Show what was found in Prometheus, what is missing, and the Alertmanager route to paste."""
    import msgspec

    from connectors.sources import connect
    from rca_agent.config import load_config
    from rca_agent.daemon.alerts.route import alertmanager_route
    from rca_agent.report.progress import progress
    from rca_agent.report.words import printable

    format = choice("--format", format, ("text", "json"))
    check_output(output, [config])
    settings = load_config(config, prometheus)
    with progress("Looking at the sources"):
        sources = connect(settings.sources).survey().sources
    if all(source.error for source in sources):
        raise SourceError(" ".join(source.error or "" for source in sources))
    route = alertmanager_route(settings.daemon)
    if format == "json":
        text = msgspec.json.encode({"sources": sources, "alertmanager": route}).decode() + "\n"
    else:
        lines = "\n".join(printable(line) for source in sources for line in _describe(source))
        text = f"{lines}\nTo get an answer for each alert, merge this into alertmanager.yml:\n\n{route}"
    write(text, output)
    if unusable := [source.name for source in sources if source.error or source.series == 0]:
        raise SourceError(f"nothing can be read from {', '.join(unusable)}. See what is said of it above.")


def _describe(source: SourceSurvey) -> Iterator[str]:
    yield source.name
    for label, text in _facts(source):
        yield from _wrapped(f"  {label:<10}", text)
    if source.families:
        yield from ("", "Found")
        yield from _families(source.families)
    for heading, items in (
        ("Missing", [f"{each.what}. {each.remedy}" for each in source.missing]),
        ("Problems", source.problems),
    ):
        if items:
            yield from ("", heading)
            yield from (line for item in items for line in _wrapped("  - ", item))
    yield ""


def _facts(source: SourceSurvey) -> Iterator[tuple[str, str]]:
    from rca_agent.report.words import count, duration, listing, quantity

    if source.error or source.step is None:
        yield "Failed", source.error or ""
    elif source.series is None:
        yield "Step", duration(source.step)
    elif source.history is None or source.data_age is None:
        yield "Series", "none with a sample in the last two hours"
    else:
        yield "Series", f"{source.series:,}, a sample every {duration(source.step)}"
        for label, names in (("Services", source.services), ("Machines", source.nodes)):
            yield label, f"{len(names):,}: {listing(names, 10)}" if names else "none"
        yield "Calls", f"{source.calls:,} known"
        yield "History", f"at least {duration(source.history)}, ending {duration(source.data_age)} ago"
        queries, size = count(source.refresh_queries, "query", "queries"), source.refresh_bytes
        yield (
            "Refresh",
            f"{queries}, {quantity(size, 'bytes')}, {quantity(source.refresh_seconds, 'seconds')}",
        )


def _families(families: tuple[Family, ...]) -> Iterator[str]:
    from rca_agent.report.words import duration

    for family in families:
        size = f"{family.series:,} series" if family.series else "changes"
        yield f"  {family.title} ({family.name}): {size}, sampled every {duration(family.interval)}"
        yield from _wrapped("      ", ", ".join(family.signals))


def _wrapped(lead: str, text: str) -> list[str]:
    indent = " " * len(lead)
    return wrap(text, _WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)
