"""Follows a command into the project's own scripts, to tell whether it can run in a sandbox."""

import re

from tierwork.routing.project.project_commands.folder import Folder, table, variables

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
MAX_SCRIPTS = 20
_CALL = re.compile(r"\b(?:npm|pnpm|yarn|bun(?= run))(?: run)? ([\w:.-]++)(?!/)")
# It needs a container, a browser or the network, or acts on the world.
_CANNOT = re.compile(
    r"\b(?:docker(?:-compose)?|podman|sudo|playwright test|cypress|tox|nox|(?:m|uv) build"
    r"|(?:npm|pnpm|yarn|bun|pip3?) (?:install|ci))"
    r"(?![\w./-])|(?<!migrate[ :])(?<![\w./$-])(?:deploy|publish|release|twine|semantic-release|git push)(?![\w/-])"
)


def node_scripts(folder: Folder) -> dict[str, str]:
    scripts = variables(table(folder.json("package.json"), "scripts"))
    return {name: text for name, text in scripts.items() if "no test specified" not in text}  # npm's placeholder


def spelled_out(command: str, folder: Folder) -> str:
    """The command with the text of the package scripts, make targets and shell scripts that it reaches."""
    scripts, found = node_scripts(folder), [command]
    for text in found:
        called = [scripts.get(when + name, "") for name in _CALL.findall(text) for when in ("pre", "", "post")]
        called += [
            _recipe(folder, name) for names in re.findall(r"\bmake ([\w -]+)", text) for name in names.split()[:9]
        ]
        called += [folder.read(word) for word in text.split() if word.endswith(".sh")]
        code = (re.sub(r"(?m)^[ \t]*@?(?:#|echo ).*", "", one) for one in dict.fromkeys(called))
        found += [one for one in code if one and one not in found][: MAX_SCRIPTS - len(found)]
    return "\n".join(found)


def can_run(command: str, folder: Folder) -> bool:
    return not _CANNOT.search(spelled_out(command, folder))


def runnable_parts(command: str, folder: Folder) -> list[str]:
    """The command if it can run. Otherwise, those tests that can of a package script that chains several."""
    if can_run(command, folder):
        return [command]
    script = node_scripts(folder).get(found[1], "") if (found := _CALL.fullmatch(command)) else ""
    parts = [part.strip() for part in script.split("&&")][:MAX_SCRIPTS]
    tests = [part for part in parts if re.fullmatch(r"(?:npm|pnpm|yarn|bun|node) [\w :-]*(?:test|unit)[\w :-]*", part)]
    return [part for part in tests if can_run(part, folder)]


def _recipe(folder: Folder, target: str) -> str:
    found = re.search(rf"(?m)^{re.escape(target)}:(.*)((?:\n\t.*)*)", folder.text(*MAKEFILES))
    return f"make {found[1]}{found[2]}" if found else ""
