"""What a job needs to know of the user's git attributes: which line ends files have, and which filters they pass."""

import json
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.git import index
from tierwork.orchestrator.git.clone import Clone, rebased
from tierwork.orchestrator.git.command import Git, quoted, terminated

FILE_NAME = ".gitattributes"
LFS = "lfs"
# This outranks every .gitattributes, and leaves only `text` and `eol` in force.
_ONLY_LINE_ENDS = "* -ident !filter !working-tree-encoding !diff !merge !conflict-marker-size"


class Attributes(BaseModel, frozen=True):
    """What the files of a snapshot do not tell."""

    above: dict[str, str]  # by its folder, the text of each attributes file above the workspace, outermost first
    encrypted: list[str]  # the ids of the blobs that an encrypting filter stored
    unnormalized: list[str]  # patterns for files that were committed with CRLF in spite of their attributes

    def inherited(self, prefix: str) -> list[str]:
        """The lines from above the workspace, rewritten to mean the same inside it."""
        return [
            " ".join([pattern, *words[1:]])
            for folder, text in self.above.items()
            for words in _lines(text)
            for pattern in rebased(words[0], PurePosixPath(prefix).relative_to(folder).parts)
        ]


@dataclass(frozen=True)
class Filter:
    """A filter's commands in the user's git config. Those that are not set are empty."""

    name: str
    clean: str
    smudge: str
    process: str

    @classmethod
    def configured(cls, git: Git, name: str) -> "Filter":
        keys = (f"filter.{name}.{key}" for key in ("clean", "smudge", "process"))
        return cls(name, *(git.text("config", "--get", key, ok=(0, 1)) for key in keys))

    @property
    def is_missing(self) -> bool:
        return not (self.clean or self.process)

    @property
    def may_encrypt(self) -> bool:
        """A filter that only cleans, as one that strips notebooks does, stores files in a form that is fit for use."""
        return self.name != LFS and (self.is_missing or bool(self.process) or self.smudge not in ("", "cat"))

    def require(self, paths: Collection[str], outcome: str) -> None:
        """Git itself would pass over a missing filter, and store the files as they are."""
        if self.is_missing:
            raise TierworkError(
                "git",
                f"The git filter {self.name!r} is not set up here, and is needed for {index.named(sorted(paths))}. "
                f"{outcome} Set it up, as `git lfs install` or `git-crypt unlock` does, and try again. "
                f"To store such files unfiltered, set filter.{self.name}.clean to `cat` with `git config`.",
            )


def filter_names(git: Git, paths: Iterable[str], *options: str) -> dict[str, str]:
    """The filter of each of these paths that has one."""
    answers = git.records("check-attr", *options, "--stdin", "filter", stdin=terminated(paths))
    named = zip(answers[::3], answers[2::3], strict=True)
    return {path: name for path, name in named if name not in ("unspecified", "unset", "set", "")}


def requiring_filters(git: Git, paths: Iterable[str]) -> Git:
    """Git that fails, where it would otherwise read one of these files without its filter."""
    names, env = filter_names(git, paths), dict(git.env)
    for number, name in enumerate(sorted(set(names.values())), int(env.get("GIT_CONFIG_COUNT", 0))):
        Filter.configured(git, name).require([path for path in names if names[path] == name], "No job was started.")
        env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = f"filter.{name}.required", "true"
        env["GIT_CONFIG_COUNT"] = str(number + 1)
    return Git(git.folder, env)


def read(git: Git, clone: Clone) -> Attributes:
    """`git` runs in the workspace, with the snapshot as its index."""
    files = {str(folder): clone.git.folder / folder / FILE_NAME for folder in folders_above(clone.prefix)}
    above = {folder: file.read_text("utf-8-sig", errors="replace") for folder, file in files.items() if file.is_file()}
    records = (record.partition("\t") for record in git.records("ls-files", "--stage"))
    blobs = {path: about.split()[1] for about, _, path in records if about.startswith("100")}
    names = filter_names(git, blobs)
    encrypting = {name for name in set(names.values()) if Filter.configured(git, name).may_encrypt}
    encrypted = {blobs[path] for path, name in names.items() if name in encrypting}
    encrypted.discard(git.text("hash-object", "--stdin"))  # Every empty file has this id.
    return Attributes(above=above, encrypted=sorted(encrypted), unnormalized=_unnormalized(git, blobs))


def folders_above(prefix: str) -> list[PurePosixPath]:
    return list(reversed(PurePosixPath(prefix).parents))


def _unnormalized(git: Git, paths: Iterable[str]) -> list[str]:
    """With their attributes in force, git would take these files for changed as soon as they were checked out."""
    values = git.records("check-attr", "--stdin", "text", "eol", stdin=terminated(paths))[2::3]
    pairs = set(zip(values[::2], values[1::2], strict=True))
    if not any(text == "set" or (text == "unspecified" and eol in ("lf", "crlf")) for text, eol in pairs):
        return []  # This spares reading every file.
    records = (record.partition("\t") for record in git.records("ls-files", "--eol"))
    return [
        _pattern(path) for about, _, path in records if re.match(r"i/(crlf|mixed|-text) .*attr/text(?!=auto)", about)
    ]


def _pattern(path: str) -> str:
    """A byte that is not UTF-8 becomes a question mark, which matches it."""
    return "/" + re.sub(r"[*?[\\]", r"\\\g<0>", path).encode(errors="replace").decode()


def honour_line_ends(git_folder: Path, attributes: Attributes, prefix: str, submodules: Iterable[str]) -> None:
    """Makes a new git folder convert line ends as the user's repository does. It still runs no filter."""
    inherited = git_folder / "info/inherited-attributes"
    inherited.write_text("\n".join(attributes.inherited(prefix)), encoding="utf-8")
    as_stored = [*attributes.unnormalized, *(f"{_pattern(path)}/**" for path in submodules)]
    lines = [_ONLY_LINE_ENDS, *(f"{quoted(pattern)} -text !eol" for pattern in as_stored)]
    (git_folder / "info/attributes").write_text("\n".join(lines), encoding="utf-8")
    with (git_folder / "config").open("ab") as config:
        config.write(os.fsencode(f"[core]\nattributesFile = {json.dumps(str(inherited), ensure_ascii=False)}\n"))


def is_attributes_file(path: str) -> bool:
    """On a file system that ignores case, git reads the file under any spelling."""
    return path.rpartition("/")[2].lower() == FILE_NAME


def filter_lines(text: str, others: Iterable[str]) -> list[str]:
    """The lines of an attributes file that set or unset a filter, by name or through a macro of any of these files."""
    macros = [words for one in (text, *others) for words in _lines(one) if words[0].startswith("[attr]")]
    names = {"filter"}

    def names_one(words: list[str]) -> bool:
        return any(word.lstrip("-!").partition("=")[0] in names for word in words[1:])

    for _ in macros:  # One macro may use another.
        names |= {words[0].removeprefix("[attr]") for words in macros if names_one(words)}
    return [" ".join(words) for words in _lines(text) if names_one(words)]


def _lines(text: str) -> list[list[str]]:
    """The words of each line that is not blank or a comment."""
    lines = (re.findall(r"[^ \t\r]+", line) for line in text.removeprefix("\ufeff").split("\n"))
    return [words for words in lines if words and not words[0].startswith("#")]
