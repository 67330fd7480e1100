"""Roles: a family, which fixes the tools, plus a card, which only adds knowledge."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, get_args

import yaml
from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from tierwork.config.errors import TierworkError, suggestion
from tierwork.config.files import PACKAGED, data_folders, entries, read_text, read_toml
from tierwork.config.schema import AnyCase, Family, OneOrMany, StrictModel, Tier, explain

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Names = Annotated[list[Name], OneOrMany]

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


class Role(StrictModel):
    name: Name = Field(description="What subtasks call it, such as backend-dev.")
    family: Annotated[Family, AnyCase] = Field(
        description="Fixes the tools. Only executor changes files; tester runs commands but keeps no change; "
        "explorer, analyst, librarian and reviewer only read."
    )
    card: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = Field(
        description="The start of its prompt, addressed to it: the stack it knows, its goal, its scope, "
        "what good work looks like and the mistakes to avoid. It grants no tool."
    )
    tier: Annotated[Tier, AnyCase] = Field(default="low", description="The tier that its work usually needs.")
    summary: str = Field(default="", description="What it is for, in one line.")
    aliases: Names = Field(default=[], description="Other names for it.")
    finds: Names = Field(
        default=[],
        description="Specialist reviewers only: the kind of finding that brings it in, such as security, "
        "then any phrases that do so wherever they appear in a finding.",
    )

    @property
    def writes(self) -> bool:
        return self.family == "executor"

    @property
    def runs_commands(self) -> bool:
        return self.writes or "bash" in tools(self.family, self.tier, False)


@cache
def _family_tools() -> list[str]:
    return sorted({name for family in read_toml(PACKAGED / "families.toml").values() for name in family["tools"]})


def _known_tool(name: str) -> str:
    """An operator may give a family any tool that one of the packaged families has."""
    if name not in _family_tools():
        raise ValueError(f"there is no tool {name!r}. The tools are: {', '.join(_family_tools())}")
    return name


class _FamilyEntry(StrictModel):
    tools: list[Annotated[str, AfterValidator(_known_tool)]]
    web_tiers: list[Tier]
    rules: str


@cache
def catalogue() -> Mapping[str, Role]:
    """The packaged roles and the operator's, by name. Of two with one name, the operator's wins."""
    paths = [path for folder in data_folders() for path in sorted(folder.glob("roles/[!.]*.md"))]
    return {role.name: role for role in map(_read_role, paths)}


def _read_role(path: Path) -> Role:
    parts = _FRONT_MATTER.match(read_text(path, "invalid-settings"))
    try:
        fields = parts and yaml.load(parts[1], yaml.CSafeLoader)
        if not parts or not isinstance(fields, dict):
            raise TierworkError(
                "invalid-settings", f"{path} must start with front matter: `---`, `family: …`, `---`, a line each."
            )
        return Role.model_validate({"name": path.stem, **fields, "card": parts[2]})
    except ValidationError as error:
        raise TierworkError("invalid-settings", f"{path} is not a valid role:\n{explain(error)}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise TierworkError("invalid-settings", f"The front matter of {path} is not valid YAML: {error}") from error


def find_role(name: str, own: Sequence[Role] = ()) -> Role:
    """The role with this name or alias, among a plan's `own` first."""
    wanted = name.strip().lower()
    known = _by_any_name(own)
    if role := known.get(wanted) or catalogue().get(wanted):
        return role
    known |= _by_any_name(catalogue().values())
    if wanted not in known:
        raise TierworkError(
            "invalid-plan",
            f"There is no role {name!r}.{suggestion(wanted, known)} "
            "`tierwork roles` lists them, and a plan may add its own under `roles`.",
        )
    return known[wanted]


def offered(names: Iterable[str], families: Collection[Family]) -> list[Role]:
    """The roles that a planner is told of: those of its strategy, and the operator's own. It may use any other too."""
    own = map(_read_role, sorted(data_folders()[-1].glob("roles/[!.]*.md")))
    roles = {role.name: role for role in (*map(find_role, names), *own)}
    return [role for role in roles.values() if role.family in families]


def _by_any_name(roles: Iterable[Role]) -> dict[str, Role]:
    named = {role.name: role for role in roles}
    return {alias: role for role in named.values() for alias in role.aliases} | named


def specialists(findings: Iterable[str]) -> list[str]:
    """The reviewer roles that these findings call for, each once. One that is marked as minor calls for none."""
    texts = [text for text in map(str.lower, findings) if not re.match(r"[\W\d]*\w+ \(minor\)", text)]
    reviewers = (role for role in catalogue().values() if role.family == "reviewer" and role.finds)
    return [role.name for role in reviewers if any(_calls_for(role, text) for text in texts)]


def _calls_for(role: Role, finding: str) -> bool:
    # A kind such as "api" turns up in findings of any sort, so it counts only as their label.
    kind, *phrases = map(re.escape, role.finds)
    label = rf"^[\W\d]*{kind}( \(\w+\))?[*` ]*(:|\]|- )"
    return bool(re.search("|".join([label, *(rf"\b{phrase}s?\b" for phrase in phrases)]), finding))


def tools(family: Family, tier: Tier, web: bool) -> list[str]:
    """The family's tools on this tier, beyond those that every agent has. `web` is the plan's permission."""
    entry = families()[family]
    return [*entry.tools, *(("web_search", "web_fetch") if web and tier in entry.web_tiers else ())]


def rules(family: Family) -> str:
    """The family's paragraph of the system prompt: what it may do and what it must deliver."""
    return families()[family].rules.strip()


@cache
def families() -> Mapping[str, _FamilyEntry]:
    return entries("families.toml", get_args(Family), _FamilyEntry)
