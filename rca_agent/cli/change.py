"""`rca-agent change`."""

from typing import Annotated

import typer

from rca_agent.cli.options import ConfigFile, DaemonUrl


def change(
    entity: Annotated[str, typer.Argument(help="The service or machine, as NAME or NAMESPACE/NAME.")],
    kind: Annotated[str, typer.Argument(help="What happened to it, such as deploy, flag or config.")],
    detail: Annotated[str, typer.Argument(help="Optional text, such as the new version.")] = "",
    time: Annotated[
        str | None,
        typer.Option(help="When it happened: a date and time, Unix seconds or '10m ago'. By default now."),
    ] = None,
    url: DaemonUrl = None,
    config: ConfigFile = None,
) -> None:
    """Report a deploy or another change to a running daemon.

    A service that changed just before an incident is a more likely cause. The daemon's token is read from
    RCA_AGENT_TOKEN.
    """
    from rca_agent.config import load_config
    from rca_agent.daemon.interfaces.client import Client

    moment = None
    if time is not None:  # pandas is slow to import
        from connectors.files import Spelling
        from rca_agent.cli.inputs import read_moment

        moment = read_moment("--time", time, Spelling())
    daemon = Client.of(url, load_config(config).daemon)
    daemon.change({"entity": entity, "kind": kind, "detail": detail, "time": moment})
    print("The change is stored.")
