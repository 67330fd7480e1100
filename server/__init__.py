"""The web console, its JSON API and the MCP server. They reach jobs only through `Client`."""
