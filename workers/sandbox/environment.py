"""The variables that a command sees."""

import os
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from tierwork.config.secrets import is_withheld
from tierwork.workers.sandbox.toolchains import PYENV_HOOKS, homes, local_bin_on_path, real, search_path, shim_managers

ALWAYS = (
    *("HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_*", "TZ", "PYTHONDONTWRITEBYTECODE"),
    *("PYENV_ROOT", "PYENV_VERSION", "RBENV_ROOT", "RBENV_VERSION", "NVM_DIR", "RUSTUP_TOOLCHAIN"),
    *("JAVA_HOME", "GOROOT", "DEVELOPER_DIR", "SDKROOT"),
)
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("PIP_CERT", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
ONLINE = (*CERTIFICATES, "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
INDEXES = (
    *("PIP_*INDEX*", "PIP_FIND_LINKS", "PIP_TRUSTED_HOST", "UV_*INDEX*", "UV_FIND_LINKS", "UV_INSECURE_HOST"),
    *("*NPM_*REGISTRY*", "YARN_REGISTRY", "CARGO_REGISTRIES_*_INDEX"),
    *("GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE"),
)
# The folders of a package cache: those that only `setup` uses, and those that later commands read too.
DOWNLOADS, INSTALLED = ("pip", "uv", "npm", "bun"), ("python", "cargo", "go")


def inherited(pass_env: list[str], *, network: bool, setup: bool) -> dict[str, str]:
    """The worker's variables that may be passed on. None of them leads to a file that an agent wrote."""
    patterns = ALWAYS + (ONLINE if network else ()) + (INDEXES if setup else ())
    passed = {
        name: value
        for name, value in os.environ.items()
        if name in pass_env or any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
        if not is_withheld(value)
    }
    return passed | homes() | {"PATH": os.pathsep.join(search_path())}


def private(
    temp: Path, home: Path, packages: Path, imports: list[Path], *, network: bool, setup: bool
) -> dict[str, str]:
    """The variables that point a command at its own folders."""
    downloads = packages if setup else home / ".cache"  # these cannot use a cache without writing to it
    variables = {
        "HOME": home,
        "TMPDIR": temp,
        "PIP_CACHE_DIR": downloads / "pip",
        "UV_CACHE_DIR": downloads / "uv",
        "npm_config_cache": downloads / "npm",
        "BUN_INSTALL_CACHE_DIR": downloads / "bun",
        "UV_PYTHON_INSTALL_DIR": packages / "python",
        "CARGO_HOME": home / ".cargo-home",  # it holds settings and programs; ~/.cargo/bin may be read-only
        "GOMODCACHE": packages / "go",
        "UV_LINK_MODE": "copy",  # through a link, an edit in one environment would reach all later ones
    }
    if not network:  # use what setup installed, and fail at once rather than retry
        variables |= {"UV_NO_SYNC": "1", "UV_OFFLINE": "1", "PIP_RETRIES": "0", "npm_config_offline": "true"}
        variables |= {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off"}
    if imports:
        variables["PYTHONPATH"] = os.pathsep.join(map(str, imports))
    return {name: str(value) for name, value in variables.items()}


def node_headers(path: str) -> dict[str, str]:
    """To build an addon, node-gyp would download them, and a worker may reach only a registry."""
    top = real(node).parent.parent if (node := shutil.which("node", path=path)) else None
    return {"npm_config_nodedir": str(top)} if top and os.path.exists(top / "include/node/node.h") else {}


def with_cargo_links(setup: str, packages: Path) -> str:
    """Cargo has no variable for its downloads alone, so the private CARGO_HOME gets links to them and to their locks.

    The command makes them itself, since the worker must not write through a link that an agent left in the home folder.
    """
    folders = shlex.join(f"{packages}/cargo/{name}" for name in ("registry", "git"))
    locks = shlex.join(f"{packages}/cargo/{name}" for name in (".package-cache", ".package-cache-mutate"))
    return f'mkdir -p "$CARGO_HOME" {folders} && ln -sfn {folders} {locks} "$CARGO_HOME/"; {setup}'


def confined(temp: Path, home: Path, pass_env: list[str], *, namespaces: bool) -> dict[str, str]:
    """The variables that let toolchains work in the built-in sandbox, where their own folders are read-only."""
    variables: dict[str, str] = {}
    if "PYTHONUSERBASE" not in homes():  # pip installs there when it cannot write to the interpreter
        base = home / (".python" if local_bin_on_path() else ".local")  # a folder on PATH is read-only too
        variables |= {"PYTHONUSERBASE": str(base), "PATH": os.pathsep.join([f"{base}/bin", *search_path()])}
    if shim_managers():
        variables["PYENV_HOOK_PATH"] = str(real(PYENV_HOOKS))
    if not namespaces:  # the JVM ignores TMPDIR and HOME, and announces this variable at every start
        variables["JAVA_TOOL_OPTIONS"] = f'-Djava.io.tmpdir="{temp}" -Duser.home="{home}"'
    return {name: value for name, value in variables.items() if name not in pass_env or name not in os.environ}
