"""Commits an agent's files after each turn, without keeping every version of a build artefact."""

from dataclasses import dataclass, field, replace

from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.git.repository import Repository

_WORTH_FREEING = 100_000  # bytes


@dataclass
class Checkpoints:
    """A chain of commits on `start`. `message` must set them apart from other subtasks', as they may be deleted."""

    start: str
    message: str
    _sizes: dict[str, int] = field(default_factory=dict)  # of each commit's pack, oldest first

    def commit(self, repository: Repository, tree: str) -> Pack:
        """Adds to the chain, or replaces it with one commit if much of what it holds has been overwritten."""
        pack = repository.commit(tree, next(reversed(self._sizes), self.start), self.message)
        size, stored = sum(map(len, pack.chunks)), sum(self._sizes.values())
        if min(size, stored) >= _WORTH_FREEING:
            squashed = repository.commit(tree, self.start, self.message)
            if (smaller := sum(map(len, squashed.chunks))) <= 0.75 * (stored + size):
                replaced = tuple(commit for commit in self._sizes if commit != squashed.commit)
                pack, size, self._sizes = replace(squashed, replaces=replaced), smaller, {}
        self._sizes[pack.commit] = size
        return pack
