"""Checks the operator's data files before a job starts, so that an error in them does not stop it halfway."""

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.files import bad_override, data_folders
from tierwork.routing import roles, rulebook
from tierwork.routing.project import paths
from tierwork.routing.strategies import strategies


def check_overrides() -> None:
    """Raises a `TierworkError` that names the first invalid file."""
    packaged, own = ({path.name for path in folder.glob("[!.]*.toml")} for folder in data_folders())
    for name in sorted(own - packaged):
        raise bad_override(name, f"no data file has this name.{suggestion(name, packaged)} Rename it, or remove it.")
    for read in (paths.kinds, roles.catalogue, roles.families, rulebook.facts):
        read()
    for category, strategy in strategies().items():
        for field, names in (("reviewers", strategy.reviewers), ("roles", strategy.roles)):
            try:
                for name in names:
                    roles.find_role(name)
            except TierworkError as error:
                raise bad_override("strategies.toml", f"{category}.{field}: {error}") from error
