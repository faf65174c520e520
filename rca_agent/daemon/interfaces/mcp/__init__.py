"""The Model Context Protocol (MCP) server, through which an LLM agent reads what the daemon knows."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from connectors.errors import InputError

if TYPE_CHECKING:
    from rca_agent.daemon.interfaces.mcp.server import Server
    from rca_agent.daemon.interfaces.mcp.tools import Daemon


class MissingExtra(InputError):
    """The SDK is not installed."""


def create_server(daemon: "Daemon") -> "Server":
    if find_spec("mcp") is None:
        raise MissingExtra("MCP needs its SDK. Run: pip install 'rca-agent[mcp]'")
    from rca_agent.daemon.interfaces.mcp.server import Server

    return Server(daemon)
