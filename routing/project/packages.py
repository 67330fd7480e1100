"""Which packages of a monorepo a change can affect."""

from collections.abc import Collection, Sequence

from tierwork.config.environment import Package
from tierwork.routing.project.paths import matches, overlap


def affected(packages: Sequence[Package], paths: Collection[str]) -> list[Package]:
    """Those that the paths or globs touch, and those that need them. A path outside all packages affects all."""
    if not all(matches(path, [package.path for package in packages]) for path in paths):
        return list(packages)
    found: list[Package] = []
    reached = list(paths)
    while more := [one for one in packages if one not in found and _is_reached(one, reached)]:
        found, reached = found + more, [one.path for one in more]
    return found


def unaffected_checks(packages: Sequence[Package], checks: Sequence[str], paths: Collection[str]) -> dict[str, str]:
    """The checks of the other packages, each with why it can be left out."""
    touched = affected(packages, paths) if paths else packages
    return {
        check: f"was left out, since the change touches neither {package.path} nor what that needs"
        for check in checks
        if (package := package_of(packages, check)) and package not in touched
    }


def package_of(packages: Sequence[Package], check: str) -> Package | None:
    """By the folder that it runs in, so that a corrected check stays its package's."""
    return next((package for package in packages if check.startswith(package.command(""))), None)


def _is_reached(package: Package, paths: Sequence[str]) -> bool:
    return package.path == "." or overlap([f"{package.path}/", *package.needs], list(paths))
