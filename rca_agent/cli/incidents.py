"""`rca-agent incidents`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli.options import ConfigFile, DaemonUrl, Kind, Output, check_output, choice, write


def incidents(
    id: Annotated[
        str | None,
        typer.Argument(help="The id of the incident to show. Without it, the incidents are listed."),
    ] = None,
    url: DaemonUrl = None,
    status: Annotated[
        str | None,
        typer.Option(metavar="open|resolved|expired", help="List only incidents with this status."),
    ] = None,
    search: Annotated[
        str | None, typer.Option(help="List only incidents that have these words in a label or in the cause.")
    ] = None,
    limit: Annotated[int, typer.Option(help="How many incidents to list, newest first.")] = 20,
    confirm: Annotated[
        str | None,
        typer.Option(metavar="ENTITY", help="Confirm this service or machine as the incident's true cause."),
    ] = None,
    kind: Kind = None,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Save all confirmed incidents in this new folder, for `rca-agent evaluate`."
        ),
    ] = None,
    format: Annotated[
        str, typer.Option(help="The output format: text or json, and for one incident also markdown or html.")
    ] = "text",
    output: Output = None,
    config: ConfigFile = None,
) -> None:
    """List a running daemon's incidents, show one, or confirm its cause.

    The daemon's token is read from RCA_AGENT_TOKEN.
    """
    from rca_agent.cli.daemon_text import confirmation_notes, incident_text, list_text
    from rca_agent.config import load_config
    from rca_agent.daemon.interfaces.client import Client
    from rca_agent.report.render import FORMATS, wants_color
    from rca_agent.report.words import printable

    format = choice("--format", format, FORMATS if id else ("text", "json"))
    check_output(output, [config])
    if confirm is not None and id is None:
        raise InputError("--confirm needs an incident: rca-agent incidents ID --confirm ENTITY.")
    if kind and confirm is None:
        raise InputError("--kind needs a cause: rca-agent incidents ID --confirm ENTITY --kind KIND.")
    if export and id:
        raise InputError("--export saves all confirmed incidents. Leave out the ID.")
    daemon = Client.of(url, load_config(config).daemon)
    if export:
        write(f"Cases saved in {export}: {daemon.export_cases(export)}\n", output)
    elif id is None:
        answer = daemon.incidents_json(status, search, limit)
        write(answer + "\n" if format == "json" else list_text(answer), output)
    else:
        if confirm is not None:
            for line in confirmation_notes(daemon.confirm(id, confirm, kind)):
                print(printable(line), file=sys.stderr)
        answer, color = daemon.incident_json(id), output is None and wants_color(sys.stdout)
        write(answer + "\n" if format == "json" else incident_text(answer, format, color), output)
