"""`rca-agent check`: what the sources lack, what they hold, and how to send alerts here."""

from pathlib import Path
from typing import Annotated

import typer

from connectors.errors import InputError, SourceError
from rca_agent.cli.options import ConfigFile, Kubeconfig, Output, PrometheusUrl, check_output, choice, write


def check(
    prometheus: PrometheusUrl = None,
    config: ConfigFile = None,
    kubeconfig: Kubeconfig = None,
    everything: Annotated[
        bool,
        typer.Option(
            "--all", help="List every metric, call and alert rule, and the route to add to Alertmanager."
        ),
    ] = False,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Check only these alert rules, such as 'Kube*'. May be repeated."),
    ] = None,
    draft_topology: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the services and known calls to a new YAML file, for you to complete and pass to "
            "--topology. With -, print it instead of the report.",
        ),
    ] = None,
    format: Annotated[str, typer.Option(metavar="text|json", help="The output format.")] = "text",
    output: Output = None,
) -> None:
    """Check the setup: show what can be read from Prometheus and the other sources, and what is missing.

    Run it before `rca-agent serve`. It exits with status 1 if a source cannot be read.
    """
    import msgspec

    from rca_agent.cli.check_report import brief, examine, in_full
    from rca_agent.cli.draft_topology import check_draft_file, draft, write_draft
    from rca_agent.config import load_config
    from rca_agent.report.progress import progress
    from rca_agent.report.words import printable

    format = choice("--format", format, ("text", "json"))
    check_output(output, [config, kubeconfig])
    only_draft = draft_topology == Path("-")
    if draft_topology and not only_draft:
        check_draft_file(draft_topology, output)
    if only_draft and (output or format == "json"):
        raise InputError(
            "--draft-topology - prints YAML alone. Give it a file, or drop --output and --format."
        )
    settings = load_config(config, prometheus, kubeconfig=kubeconfig)
    with progress("Looking at the sources"):
        found = examine(settings, None if only_draft else rule or ())
    if rule and not only_draft and not any(each.rules or each.problems for each in found.alert_rules):
        raise InputError("no alert rule has such a name. To list them, use --all without --rule.")
    if only_draft:
        text = draft(found.coverage, settings.details.policy)
    elif format == "json":
        text = msgspec.json.encode(found).decode() + "\n"
    else:
        text = "".join(f"{printable(line)}\n" for line in (in_full if everything else brief)(found))
    write(text, output)
    if draft_topology and not only_draft:
        write_draft(draft(found.coverage, settings.details.policy), draft_topology)
        typer.echo(f"Wrote {draft_topology}. Correct it, then pass it to serve with --topology.", err=True)
    unusable = [source.name for source in found.sources if source.error or source.series == 0]
    unusable += [store.address for store in found.stores if not store.answers]
    if unusable:
        raise SourceError(f"nothing can be read from {', '.join(unusable)}. The report above says why.")
