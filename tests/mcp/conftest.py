import json
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import anyio.from_thread
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.ui.conftest import daemon  # noqa: F401


class Agent:
    """The SDK's own client, for tests that are not async."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def result(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def call(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result
        assert len(result.model_dump_json(by_alias=True, exclude_none=True).encode()) < 8000
        return json.loads(result.content[0].text)

    def error(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result
        return result.content[0].text


@asynccontextmanager
async def _client(transport, url, token, **options):
    async with AsyncExitStack() as stack:
        if transport == "stdio":
            environment = {**os.environ, "RCA_AGENT_TOKEN": token or ""}
            arguments = ["-m", "rca_agent", "mcp", "--url", url]
            server = StdioServerParameters(command=sys.executable, args=arguments, env=environment)
        else:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            http = httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False)
            server = streamable_http_client(f"{url}/mcp", http_client=await stack.enter_async_context(http))
        yield await stack.enter_async_context(Client(server, **options))


@pytest.fixture(scope="session")
def connect():
    @contextmanager
    def connected(url, transport="http", token=None, **options):
        with (
            anyio.from_thread.start_blocking_portal() as portal,
            portal.wrap_async_context_manager(_client(transport, url, token, **options)) as client,
        ):
            yield Agent(portal, client)

    return connected


@pytest.fixture
def agent(connect, daemon):  # noqa: F811
    with connect(daemon.url) as agent:
        yield agent
