"""A team's MCP server, on the SDK. It notes its process and each ticket in FOLDER. With a port, it serves HTTP."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import PIL.Image
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

FOLDER = Path(sys.argv[1])
server = MCPServer("tracker", log_level="ERROR")
tickets = []


def note(file, line):
    with (FOLDER / file).open("a") as notes:
        print(line, file=notes)


@server.tool()
def create(title: str, then_hang: bool = False) -> str:
    """Creates a ticket."""
    tickets.append(title)
    note("tickets", title)
    time.sleep(900 if then_hang else 0)
    return f"Ticket {len(tickets)}"


@server.tool(name="about.me")
def about(context: Context) -> str:
    request = context.request_context.request
    return json.dumps({"cwd": os.getcwd(), **os.environ, **dict(request.headers if request else {})})


@server.tool()
def refuse() -> str:
    raise ToolError("The project is archived.")


@server.tool()
def flood() -> str:
    return "ticket\n" * 300_000


@server.tool()
def chart():
    PIL.Image.new("RGB", (9, 9)).save(png := io.BytesIO(), "PNG")
    return [Image(data=png.getvalue(), format="png"), Image(data=b"damaged", format="png")]


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
def delete_all() -> str:
    return "Deleted."


if sys.argv[2:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    note("processes", os.getpid())
    note("processes", subprocess.Popen(["sleep", "900"]).pid)
    server.run()
