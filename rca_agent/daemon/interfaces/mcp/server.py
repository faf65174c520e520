"""Serves the tools with the MCP SDK, over standard input and output or over HTTP."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations
from starlette.types import Receive, Scope, Send

from connectors.errors import RcaError
from rca_agent.daemon.interfaces.mcp.results import NOTICE, Result
from rca_agent.daemon.interfaces.mcp.tools import INSTRUCTIONS, Daemon, Tools

_READ_ONLY = ToolAnnotations(
    read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
_THREADS = 4


class _StrictServer(MCPServer):
    """The SDK ignores an unknown argument, so `why(service=...)` would answer another question."""

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context | None = None
    ) -> CallToolResult | InputRequiredResult:
        for tool in await self.list_tools():
            if (
                tool.name == name
                and not arguments.keys() <= (known := tool.input_schema["properties"]).keys()
            ):
                raise ToolError(f"{name} takes only these arguments: {', '.join(known)}.")
        given = {key: value for key, value in arguments.items() if value is not None}  # models send null
        return await super().call_tool(name, given, context)


class Server:
    def __init__(self, daemon: Daemon) -> None:
        self._sdk = _StrictServer(
            "rca-agent",
            version=version("rca-agent"),
            instructions=f"{INSTRUCTIONS} {NOTICE}",
            log_level=None,
            subscriptions=False,
        )
        tools = Tools(daemon)
        # Each group has its own threads, so that slow tools block neither quick ones nor the web pages.
        for group in (
            (tools.list_incidents, tools.get_incident, tools.dependencies),
            (tools.why, tools.find_series),
        ):
            threads = anyio.CapacityLimiter(_THREADS)
            for tool in group:
                self._sdk.add_tool(
                    _in_thread(tool, threads), description=inspect.getdoc(tool), annotations=_READ_ONLY
                )
        self._sdk.streamable_http_app()  # the only public way to the server inside

    def serve_stdio(self) -> None:
        self._sdk.run()

    async def handle_http(self, scope: Scope, receive: Receive, send: Send) -> None:
        """No session outlives its request, so a client holds nothing open and survives a restart."""
        manager = StreamableHTTPSessionManager(
            self._sdk.session_manager.app,
            json_response=True,
            json_cancel_on_disconnect=True,
            stateless=True,
            # The daemon has checked host and origin, and knows which are allowed.
            security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _in_thread(
    tool: Callable[..., Result], threads: anyio.CapacityLimiter
) -> Callable[..., Awaitable[CallToolResult]]:
    @wraps(tool)
    async def call(**arguments: object) -> CallToolResult:
        return await anyio.to_thread.run_sync(_outcome, partial(tool, **arguments), limiter=threads)

    # The SDK makes the schemas from the signature.
    signature = inspect.signature(tool).replace(return_annotation=CallToolResult)
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _outcome(tool: Callable[[], Result]) -> CallToolResult:
    try:
        result, failed = tool(), False
    except RcaError as error:  # its message may quote labels
        result, failed = Result({}, {"error": str(error)}), True
    return CallToolResult(content=[TextContent(type="text", text=result.text())], is_error=failed)
