"""The command that lets another agent hand work to the fleet."""

from tierwork.cli.app import Command, Json, app


@app.command(cls=Command, rich_help_panel="Run a fleet")
def mcp(json: Json = False) -> None:
    """Serve MCP on standard input and output, so that an agent such as Claude Code can submit and follow jobs."""
    from tierwork.server.mcp_server import build  # the SDK is slow to import

    build().run("stdio")
