"""How people and programs reach the daemon: the HTTP API, the pages, the MCP tools, and their client."""
