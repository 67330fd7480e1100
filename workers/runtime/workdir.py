"""A checkout in use: made when it is first needed, set up before its first command."""

import errno
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from tierwork.orchestrator.briefs.fitting import ATTACHMENTS
from tierwork.orchestrator.git import cleaning, index
from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.git.repository import Pack, Repository
from tierwork.orchestrator.ops import cleanup
from tierwork.orchestrator.plans.programs import scripts
from tierwork.orchestrator.store import steps
from tierwork.orchestrator.store.fencing import Interrupted
from tierwork.routing.check_output import condense
from tierwork.routing.diff.scope import Bounds, is_lock_of
from tierwork.routing.paths import is_a, matches
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.sandbox.sandbox import CUT_ADVICE, Command, CommandResult

_RESTORED = (
    "The setup changed tracked files: {}. They were put back, so that the checks run on what is delivered. "
    "Commit what the setup writes, or stop tracking those files."
)


class Workdir(ExitStack):
    """Starts as exactly `commit`. To git inside it, that looks like uncommitted work on `base`."""

    def __init__(self, context: TaskContext, purpose: str, commit: str, base: str | None = None) -> None:
        super().__init__()
        self.context, self.commit = context, commit
        self.attachments: Mapping[str, str] = {}
        self.tree: str | None = None  # once files have been touched
        self._purpose, self._base = purpose, base
        self._checkout: Checkout | None = None
        self._touched = False
        self._edited: set[str] = set()
        self._setup_due = bool(context.job.plan_settings.setup)
        self.left_by_setup: dict[str, tuple[int, int] | None] = {}

    def __enter__(self) -> Self:
        return self

    @property
    def checkout(self) -> Checkout:
        # Before Python 3.12, a `cached_property` would let a worker make only one checkout at a time.
        self._checkout = self._checkout or self._check_out()
        return self._checkout

    @property
    def bounds(self) -> Bounds:
        """Which paths may be changed here. `widen` can add to them at any turn."""
        return self.context.bounds

    @property
    def repository(self) -> Repository:
        return self.context.cache.repository

    def _check_out(self) -> Checkout:
        checkout = self.enter_context(self.context.cache.checkout(self._purpose))
        checkout.reset(self.commit, self._base)
        folder = checkout.path / ATTACHMENTS
        if self.attachments and os.path.realpath(folder) == str(folder):  # never through a link
            with suppress(FileExistsError, NotADirectoryError):  # the workspace's own files come first
                folder.mkdir(parents=True)
                for path, text in {**self.attachments, f"{ATTACHMENTS}/.gitignore": "*"}.items():
                    (checkout.path / path).write_text(text + "\n", encoding="utf-8")
        return checkout

    @cached_property
    def _temp(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="tierwork-"))  # short, as the path of a socket must be
        self.callback(cleaning.remove, folder)
        return folder

    def touch(self) -> None:
        """Says that files may have changed."""
        self._touched = True

    def set_up(self) -> CommandResult | None:
        """Runs the plan's `setup`, if it has not run since a manifest last changed. Tracked files stay as they were."""
        setup = self.context.job.plan_settings.setup
        if setup:
            self._record()
        if not setup or not self._setup_due:
            return None
        result = self.run(setup, setup=True)
        self._setup_due = False
        left = self.checkout.changed()
        tracked = self.checkout.tracked(left)
        if rewritten := sorted(tracked - self.joining_locks(tracked)):
            self.checkout.restore(rewritten)
            left = self.checkout.changed()
            steps.warn_once(self.context.lease, _RESTORED.format(index.named(rewritten)))
        self.left_by_setup = {path: self._stamp(path) for path in left}
        return result

    def joining_locks(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that are lock files of a manifest that the work here has changed."""
        protected = self.context.job.plan_settings.protected
        locks = [path for path in paths if is_a("locks", path) and not matches(path, protected)]
        earlier = self.repository.changes(self._base, self.commit) if locks and self._base else []
        changed = {*self._edited, *(change.path for change in earlier)}
        return {path for path in locks if is_lock_of(path, changed, "manifests", "locks")}

    def run(
        self, text: str, timeout: float | None = None, *, setup: bool = False, cut_advice: str = CUT_ADVICE
    ) -> CommandResult:
        context, job = self.context, self.context.job
        command = Command(
            text,
            checkout=self.checkout.path,
            temp=self._temp,
            objects=self.checkout.repository.objects,
            packages=cleanup.packages_of(job.source.path),
            workspace=Path(job.source.path),
            timeout=min(timeout or job.settings.command_timeout, job.settings.command_timeout),
            network=job.plan_settings.network,
            setup=setup,
            cut_advice=cut_advice,
        )
        result = context.worker.sandbox.run(command, context.lease.stop)
        if context.lease.stop.is_set():
            raise Interrupted
        if result.exit_code and cleanup.disk_is_full():  # then the failure says nothing about the work
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return result

    def capture(self) -> Pack | None:
        """Commits what has changed since the last capture, without what `setup` left."""
        self._record()
        if not self.tree or self.tree == self.checkout.repository.tree(self.commit):
            return None
        pack = self.checkout.repository.commit(self.tree, self.commit, "Work in progress")
        self.commit = pack.commit
        return pack

    def _record(self) -> None:
        if not self._touched:
            return
        left = self.left_by_setup
        paths = [path for path in self.checkout.changed() if path not in left or left[path] != self._stamp(path)]
        self.tree = self.checkout.capture(paths)
        self._edited.update(paths)
        self._touched = False
        run = scripts([self.context.job.plan_settings.setup or ""])
        self._setup_due |= any(is_a("manifests", path) or is_a("locks", path) or path in run for path in paths)

    def _stamp(self, path: str) -> tuple[int, int] | None:
        try:
            status = (self.checkout.path / path).lstat()
        except OSError:
            return None
        return status.st_ctime_ns, status.st_size


def describe(result: CommandResult, output: str | None = None) -> str:
    """A command's result as an agent or a person should read it. Unless `output` is given, it is condensed."""
    output = condense(result.full_output) if output is None else output
    ending = f"timed out after {result.seconds:.0f} s" if result.timed_out else f"exit status {result.exit_code}"
    return f"{output.rstrip()}\n[{ending}]".lstrip()
