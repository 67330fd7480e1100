"""Every tool that agents can be given by name. config/families.toml says which family of roles gets which."""

from typing import Never

from tierwork.workers.tools import control, files, search, shell, web
from tierwork.workers.tools.tool import Tool

_BUILT_IN: list[Tool[Never]] = [
    files.read_file,
    files.write_file,
    files.edit_file,
    search.grep,
    search.glob,
    shell.bash,
    web.web_fetch,
    control.todo,
    control.widen,
    control.split,
    control.ask,
    control.promote,
    control.finish,
]
TOOLS = {tool.name: tool for tool in _BUILT_IN}


def named(*names: str) -> list[Tool[Never]]:
    return [TOOLS[name] for name in names]
