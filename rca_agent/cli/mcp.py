"""`rca-agent mcp`."""

from rca_agent.cli.options import ConfigFile, DaemonUrl


def mcp(url: DaemonUrl = None, config: ConfigFile = None) -> None:
    """Give an LLM agent read access to a running daemon.

    It speaks the Model Context Protocol (MCP) over standard input and output. The daemon's token is read from
    RCA_AGENT_TOKEN.
    """
    from rca_agent.config import load_config
    from rca_agent.daemon.interfaces.client import Client
    from rca_agent.daemon.interfaces.mcp import create_server

    create_server(Client.of(url, load_config(config).daemon)).serve_stdio()
