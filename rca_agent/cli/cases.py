"""`rca-agent cases`."""

from typing import Annotated

import typer

from connectors.errors import InputError
from rca_agent.cli.options import ConfigFile, DaemonUrl, Kind


def cases(
    id: Annotated[str | None, typer.Argument(help="The case to change, as the list shows it.")] = None,
    cause: Annotated[str | None, typer.Option(metavar="ENTITY", help="Name another cause for ID.")] = None,
    kind: Kind = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete ID with its samples, for good.")] = False,
    url: DaemonUrl = None,
    config: ConfigFile = None,
) -> None:
    """List, relabel or delete the confirmed cases that a running daemon keeps."""
    from rca_agent.cli.daemon_text import cases_text
    from rca_agent.config import load_config
    from rca_agent.daemon.client import Client

    if (cause is not None) + delete != (id is not None):
        raise InputError("give an ID with one of --cause and --delete, or nothing to list the cases.")
    if kind and cause is None:
        raise InputError("--kind needs a cause: rca-agent cases ID --cause ENTITY --kind KIND.")
    daemon = Client.of(url, load_config(config).daemon)
    if id is not None and cause is not None:
        daemon.relabel_case(id, cause, kind)
    elif id is not None:
        daemon.delete_case(id)
    print(cases_text(daemon.cases()), end="")
