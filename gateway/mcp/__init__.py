"""The MCP server: stateless Streamable HTTP, with tools only."""
