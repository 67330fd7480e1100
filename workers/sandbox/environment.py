"""The variables that a command sees."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from tierwork.workers.sandbox.toolchains import homes, search_path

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
    *("*NPM_*REGISTRY*", "YARN_REGISTRY", "GOPROXY", "GOPRIVATE", "GOSUMDB", "CARGO_REGISTRIES_*_INDEX"),
)


def inherited(pass_env: list[str], *, network: bool, setup: bool) -> dict[str, str]:
    """The worker's variables that may be passed on. None of them leads to a file that an agent wrote."""
    patterns = ALWAYS + (ONLINE if network else ()) + (INDEXES if setup else ())
    passed = {
        name: value
        for name, value in os.environ.items()
        if name in pass_env or any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
    }
    return passed | homes() | {"PATH": os.pathsep.join(search_path())}


def private(
    temp: Path, home: Path, packages: Path, imports: list[Path], *, network: bool, setup: bool
) -> dict[str, str]:
    """The variables that point a command at its own folders."""
    downloads = packages if setup else home / ".cache"  # these three cannot use a cache without writing to it
    variables = {
        "HOME": home,
        "TMPDIR": temp,
        "PIP_CACHE_DIR": downloads / "pip",
        "UV_CACHE_DIR": downloads / "uv",
        "npm_config_cache": downloads / "npm",
        "UV_PYTHON_INSTALL_DIR": packages / "python",
        "CARGO_HOME": packages / "cargo",
        "GOMODCACHE": packages / "go",
        "UV_LINK_MODE": "copy",  # through a link, an edit in one environment would reach all later ones
    }
    if not network:  # use what setup installed, and fail at once rather than retry
        variables |= {"UV_NO_SYNC": "1", "UV_OFFLINE": "1", "PIP_RETRIES": "0", "npm_config_offline": "true"}
    if imports:
        variables["PYTHONPATH"] = os.pathsep.join(map(str, imports))
    return {name: str(value) for name, value in variables.items()}
