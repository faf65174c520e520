"""`rca-agent mcp`."""

from rca_agent.cli.options import ConfigFile, DaemonUrl


def mcp(url: DaemonUrl = None, config: ConfigFile = None) -> None:
    """Let an LLM agent read a running daemon, by MCP over standard input and output."""
    from rca_agent.config import load_config
    from rca_agent.daemon.client import Client
    from rca_agent.daemon.mcp import create_server

    create_server(Client.of(url, load_config(config).daemon)).serve_stdio()
