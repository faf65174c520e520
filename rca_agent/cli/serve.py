"""`rca-agent serve`."""

from pathlib import Path
from typing import Annotated

import typer

from rca_agent.cli.options import ConfigFile, Kubeconfig, PrometheusUrl, Topology


def serve(
    config: ConfigFile = None,
    prometheus: PrometheusUrl = None,
    kubeconfig: Kubeconfig = None,
    topology: Topology = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="The address of the API and the web pages. By default 127.0.0.1:8790."
        ),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the daemon's data. By default rca-agent-data."),
    ] = None,
) -> None:
    """Run the daemon: receive alerts, rank their causes, and serve the API and the web pages."""
    from rca_agent.daemon.memory import save_memory

    save_memory()
    from rca_agent.daemon.worker import Worker

    worker = Worker()
    worker.launch()  # it loads its libraries while this process loads its own
    from rca_agent.config import load_config
    from rca_agent.daemon.server import run

    run(
        lambda: load_config(
            config, prometheus, topology=topology, kubeconfig=kubeconfig, listen=listen, data_dir=data_dir
        ),
        worker,
    )
