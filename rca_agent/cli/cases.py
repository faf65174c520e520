"""`rca-agent cases`."""

from typing import Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli.options import ConfigFile, DaemonUrl, Kind


def cases(
    id: Annotated[
        str | None, typer.Argument(help="The id of the case to change. Without it, the cases are listed.")
    ] = None,
    cause: Annotated[
        str | None,
        typer.Option(metavar="ENTITY", help="Change the case's true cause to this service or machine."),
    ] = None,
    kind: Kind = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the case and its samples. This cannot be undone.")
    ] = False,
    url: DaemonUrl = None,
    config: ConfigFile = None,
) -> None:
    """List, relabel or delete a running daemon's cases.

    A case is an incident whose cause someone confirmed, saved with its samples for `rca-agent evaluate`. The
    daemon's token is read from RCA_AGENT_TOKEN.
    """
    from rca_agent.cli.daemon_text import cases_text
    from rca_agent.config import load_config
    from rca_agent.daemon.interfaces.client import Client

    actions = (cause is not None) + delete
    if actions != (0 if id is None else 1):
        raise InputError("give an ID with one of --cause and --delete, or nothing to list the cases.")
    if kind and cause is None:
        raise InputError("--kind needs a cause: rca-agent cases ID --cause ENTITY --kind KIND.")
    daemon = Client.of(url, load_config(config).daemon)
    if id is not None and cause is not None:
        daemon.relabel_case(id, cause, kind)
    elif id is not None:
        daemon.delete_case(id)
    print(cases_text(daemon.cases()), end="")
