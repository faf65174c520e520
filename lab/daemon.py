"""rca-agent's own daemon, started as a user would start it."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab.process import Server, free_address
from lab.servers import write_yaml


def daemon(
    folder: Path, *, prometheus: str, address: str | None = None, config: Mapping[str, Any] | None = None
) -> Server:
    """Set up `rca-agent serve`. `prometheus` is a URL, and `config` has the form of config.yaml."""
    address = address or free_address()
    command = [sys.executable, "-m", "rca_agent", "serve", "--prometheus", prometheus, "--listen", address]
    command += ["--data-dir", str(folder / "data")]
    if config:
        command += ["--config", str(write_yaml(folder / "config.yaml", config))]
    return Server(command, address, "/-/ready", folder / "rca-agent.log")
