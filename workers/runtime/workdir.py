"""A checkout in use: made when it is first needed, set up before its first command."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.briefs.fitting import ATTACHMENTS
from tierwork.orchestrator.engine import steps
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.git import cleaning, index
from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.git.checkpoints import Checkpoints
from tierwork.orchestrator.git.packs import Pack
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.model.states import EventKind
from tierwork.orchestrator.ops import cleanup, disk
from tierwork.orchestrator.plans.programs import scripts
from tierwork.routing.project.check_output import condense
from tierwork.routing.project.diff.scope import Bounds, is_lock_of
from tierwork.routing.project.installs import is_install
from tierwork.routing.project.paths import is_a, matches
from tierwork.workers.runtime import bytecode, conda, package_cache, services
from tierwork.workers.runtime.context import TaskContext
from tierwork.workers.runtime.package_cache import Packages
from tierwork.workers.runtime.servers import project_tools
from tierwork.workers.runtime.setup_cache import Built, Entry, Record, SetupCache, expiry, is_users_own, obtain
from tierwork.workers.runtime.setup_inputs import Watch
from tierwork.workers.sandbox.environment import with_cargo_links
from tierwork.workers.sandbox.launch import CUT_ADVICE
from tierwork.workers.sandbox.sandbox import Command, CommandResult, Listener

_RESTORED = (
    "The setup changed tracked files: {}. They were put back, so that the checks run on what is delivered. "
    "Commit what the setup writes, or stop tracking those files."
)
_LEFT_RUNNING = "The setup left {} running, which ended with it. A server that the checks need belongs in `services`."


class Workdir(ExitStack):
    """Starts as exactly `commit`. To git inside it, that looks like uncommitted work on `base`."""

    def __init__(self, context: TaskContext, purpose: str, commit: str, base: str | None = None) -> None:
        super().__init__()
        self.context, self.commit = context, commit
        self.attachments: Mapping[str, str | bytes] = {}
        self.tree: str | None = None  # once files have been touched
        self.has_local_files = False  # whether it may hold files that no checkpoint has
        self._purpose, self._base = purpose, base
        self._checkout: Checkout | None = None
        self._checkpoints = Checkpoints(commit, f"Work in progress on {context.subtask.id}")
        self._touched = False
        self._edited: set[str] = set()
        self._setup_due = bool(context.commands.setup)
        self._entry: Entry | None = None
        self._private_packages: Path | None = None  # in place of the project's package cache
        self._set_up_for: str | None = None  # the tree that the entry was last compared with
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

    @property
    def visible_path(self) -> Path:
        """Where commands see the checkout."""
        return self.context.worker.sandbox.visible_path(self.checkout.path, Path(self.context.job.source.path))

    @property
    def mounted(self) -> Path | None:
        """The folder of installed files that commands see in the checkout, though they are not in its own folder."""
        return self._entry.mounted if self._entry and self.context.worker.sandbox.backend.overlays else None

    def _check_out(self) -> Checkout:
        if needs_slot(self.context):
            folder, self._temp = self.enter_context(cleanup.slot())
            checkout = Checkout(self.repository, folder / "checkout")
        else:
            checkout = self.enter_context(self.context.cache.checkout(self._purpose))
        checkout.reset(self.commit, self._base)
        self._attach(checkout)
        return checkout

    def _attach(self, checkout: Checkout) -> None:
        folder = checkout.path / ATTACHMENTS
        if self.attachments and os.path.realpath(folder) == str(folder):  # never through a link
            with suppress(FileExistsError, NotADirectoryError):  # the workspace's own files come first
                folder.mkdir(parents=True)
                for path, data in {**self.attachments, f"{ATTACHMENTS}/.gitignore": "*"}.items():
                    (checkout.path / path).write_bytes(data if isinstance(data, bytes) else f"{data}\n".encode())

    @cached_property
    def _temp(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="tierwork-"))  # short, as the path of a socket must be
        self.callback(cleaning.remove, folder)
        return folder

    @property
    def temp(self) -> Path:
        """The folder that holds the commands' own HOME and TMPDIR."""
        self.checkout  # noqa: B018 - a checkout in a slot brings its own
        return self._temp

    def touch(self) -> None:
        """Says that files may have changed."""
        self._touched = self.has_local_files = True

    def set_up(self, *, final: bool = False) -> CommandResult | None:
        """Gives the checkout what the plan's `setup` builds, unless it has that. Tracked files stay as they were.

        Returns the setup's result if it had to run. With `final`, the build is one that `suits_final_checks`.
        """
        job = self.context.job
        if not (setup := self.context.commands.setup):
            return None
        self._record()
        if self._entry and not self._setup_due and self.tree not in (None, self._set_up_for):
            self._setup_due = self._entry.record.inputs.outdated_by(self.repository.entries(self._as_commit()))
        self._set_up_for = self.tree
        if not self._setup_due:
            return None
        if not job.settings.cache_setup:
            self.enter_context(cleanup.using_caches(job.source.project))
            result: CommandResult | None = self._run_in_place(setup, "cache_setup is off")
        elif self._entry and needs_slot(self.context):  # a build here would wipe what the agent has done
            result = self._run_in_place(setup, "the agent changed a file that it reads")
        else:
            exact = final and not is_install(setup)
            tools = project_tools(self.context)
            built = obtain(self.context, self._cache, self._as_commit(), self._slot, tools, self._build, exact=exact)
            self._use(built.entry)
            result = built.result
        self._setup_due = False
        self._restore_tracked()
        return result

    @property
    def suits_final_checks(self) -> bool:
        """Access times miss some of what a setup depends on, so they vouch only for a package manager's install."""
        if not self._entry or is_install(str(self.context.commands.setup)):
            return True
        return self._entry.record.built_from == self.repository.fingerprint(self.commit)

    @cached_property
    def _cache(self) -> SetupCache:
        return self.enter_context(SetupCache(self.context.job.source.project, self.context.job.id))

    @property
    def _slot(self) -> Path | None:
        return self.checkout.path if needs_slot(self.context) else None

    def _as_commit(self) -> str:
        """The files as they are now, in a commit that may stay on this worker."""
        if self.tree in (None, self.repository.tree(self.commit)):
            return self.commit
        return self.repository.commit(str(self.tree), self.commit, "Work in progress").commit

    def _run_in_place(self, setup: str, why: str) -> CommandResult:
        if self.has_local_files or not is_users_own(self.context, self.commit):
            self._private_packages = self.checkout.path.with_name(f"{self.checkout.path.name}.packages")
            self.callback(cleaning.remove, self._private_packages)
        return self._run_setup(setup, why, self._private_packages)

    def _run_setup(self, setup: str, why: str, private_packages: Path | None) -> CommandResult:
        steps.set_activity(self.context.lease, f"setup: {setup}")
        with package_cache.for_setup(self.context, private_packages) as packages:
            result = self.run(with_cargo_links(setup, packages.folder), setup=packages)
        self.record(EventKind.SETUP, setup, result, why)
        if result.left_running:
            steps.warn_once(self.context.lease, _LEFT_RUNNING.format(", ".join(result.left_running)))
        return result

    def _build(self, key: str, commit: str, why: str) -> Built:
        """In a fresh checkout: another one if that has the same path, and else this one, which no command has used."""
        if not self._slot:
            with Workdir(self.context, "check", commit) as fresh:
                return fresh._build_here(self._cache, key, commit, why)
        own = self._as_commit()
        self.checkout.reset(commit)
        built = self._build_here(self._cache, key, commit, why)
        cleaning.empty(self._temp)
        self.checkout.reset(own, self._base or self.commit)
        self._attach(self.checkout)
        return built

    def _build_here(self, cache: SetupCache, key: str, commit: str, why: str) -> Built:
        job, checkout, entries = self.context.job, self.checkout, self.repository.entries(commit)
        entry = cache.begin(key, None if is_users_own(self.context, commit) else job.id, checkout.path)
        watch = Watch(checkout.path, entries, self.repository.fingerprint(commit))
        result = self._run_setup(str(self.context.commands.setup), why, entry.packages)
        watch.stop()
        rewritten = sorted(checkout.tracked(checkout.changed()))
        locks = [path for path in index.sizes(checkout.path, rewritten) if is_a("locks", path)]
        if others := [path for path in rewritten if path not in locks]:
            checkout.restore(others)  # first, so that nothing which took their place counts as a product
        products = checkout.untracked()
        record = Record(
            inputs=watch.inputs([*products, *rewritten]),
            job=entry.record.job,
            failed=bool(result.exit_code),
            products=products,
            rewritten=others,
            expires_at=expiry(entries),
            built_from=self.repository.fingerprint(commit),
        )
        return Built(cache.save(entry.folder, record, checkout.path, self._temp, locks), result)

    def _use(self, entry: Entry) -> None:
        overlay, before = self.context.worker.sandbox.backend.overlays, self._entry
        if before:  # the agent may have changed, or put links in place of, what the earlier entry brought
            self.checkout.discard_untracked([*before.record.products, *entry.record.products])
        if not overlay:
            cleaning.empty(self._temp)
        entry.copy_to(self.checkout.path, self._temp, overlay=overlay)
        self._entry, self._private_packages = entry, entry.packages
        if entry.record.rewritten:
            steps.warn_once(self.context.lease, _RESTORED.format(index.named(entry.record.rewritten)))

    def _restore_tracked(self) -> None:
        left = self.checkout.changed()
        tracked = self.checkout.tracked(left)
        if rewritten := sorted(tracked - self.joining_locks(tracked)):
            self.checkout.restore(rewritten)
            left = self.checkout.changed()
            steps.warn_once(self.context.lease, _RESTORED.format(index.named(rewritten)))
        self.left_by_setup = {path: self._stamp(path) for path in left}

    def joining_locks(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that are lock files of a manifest that the work here has changed."""
        protected = self.context.job.plan_settings.protected
        locks = [path for path in paths if is_a("locks", path) and not matches(path, protected)]
        earlier = self.repository.changes(self._base, self.commit) if locks and self._base else []
        changed = {*self._edited, *(change.path for change in earlier)}
        return {path for path in locks if is_lock_of(path, changed, "manifests", "locks")}

    def try_services(self, probe: str = "true") -> str:
        """The output of a command that cannot fail by itself. Raises `no-service` if a service does not start."""
        result = self.run(probe)
        if result.exit_code and self.context.environment.services:
            raise TierworkError("no-service", result.output.strip() or "The services did not start in time.")
        return result.output

    def run(
        self,
        text: str,
        timeout: float | None = None,
        *,
        setup: Packages | None = None,
        cut_advice: str = CUT_ADVICE,
        listener: Listener | None = None,
        bare: bool = False,
    ) -> CommandResult:
        """`setup` makes it a setup, with the package cache that it may write, and with no services.

        A `bare` command is Tierwork's own, and gets none of the project's tools, variables and services.
        """
        context, job = self.context, self.context.job
        self.has_local_files = True
        packages = setup or Packages(self._private_packages or cleanup.packages_of(job.source.project))
        tools = [] if bare else project_tools(context)
        own = self._setup_variables() if setup else {"CI": "true"}
        variables = {} if bare else conda.variables(tools) | own | context.environment.env
        entry = self._entry if self.mounted else None
        command = Command(
            text,
            checkout=self.checkout.path,
            temp=self._temp,
            objects=self.checkout.repository.objects,
            packages=packages.folder,
            lower_packages=packages.lower,
            workspace=Path(job.source.path),
            timeout=min(timeout or job.settings.command_timeout, job.settings.command_timeout),
            network=job.plan_settings.network,
            setup=bool(setup),
            cut_advice=cut_advice,
            lower=([*bytecode.layers(entry), entry.mounted], [entry.temp]) if entry else None,
            listener=listener,
            variables=variables,
            tools=tuple(tools),
        )
        with disk.Watch() as watch:
            if bare or setup or not context.environment.services:
                result = context.worker.sandbox.run(command, context.lease.stop)
            else:
                result = services.run(context, command)
        if context.lease.stop.is_set():
            raise Interrupted
        watch.raise_if_ran_out(result.exit_code, result.full_output)  # then the result says nothing about the work
        return result

    def _setup_variables(self) -> dict[str, str]:
        """Where no check will leave its bytecode, uv compiles every package, as pip does. Or each check would."""
        is_kept = self.context.job.settings.cache_setup and bytecode.checks_to_keep(self.context, self.commit)
        return {} if is_kept else {"UV_COMPILE_BYTECODE": "1"}

    def keep_bytecode(self, check: str) -> None:
        """After a check that was the only command here."""
        if self._entry and check in bytecode.checks_to_keep(self.context, self.commit):
            bytecode.keep(self._entry, check, self.checkout.path)

    def record(self, kind: EventKind, command: str, result: CommandResult, why: str = "") -> None:
        data = event_data(command, result, self.commit, self.repository.tree(self.commit))
        text = event_text(command, result)
        if why:
            text, data["why"] = f"{text} ({why})", why
        steps.record_evidence(self.context.lease, kind, text, **data)

    def capture(self) -> Pack | None:
        """Commits what has changed since the last capture, without what `setup` left."""
        self._record()
        if not self.tree or self.tree == self.checkout.repository.tree(self.commit):
            return None
        pack = self._checkpoints.commit(self.checkout.repository, self.tree)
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
        run = scripts([self.context.commands.setup or ""])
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


def event_text(command: str, result: CommandResult, *, reused: bool = False) -> str:
    how = "timed out" if result.timed_out else f"failed with {result.exit_code}" if result.exit_code else "passed"
    return f"`{command}` {how} " + ("on the same files before" if reused else f"in {result.seconds:.1f} s")


def event_data(command: str, result: CommandResult, commit: str, tree: str) -> dict[str, Any]:
    """Delivery gives the commit a new id, but keeps its tree."""
    ran = {"command": command, "exit_code": result.exit_code, "seconds": round(result.seconds, 3)}
    return {**ran, "output": result.output, "commit": commit, "tree": tree}


def needs_slot(context: TaskContext) -> bool:
    """Whether what `setup` builds can only be used again at the very path where it was built."""
    job = context.job
    return bool(context.commands.setup) and job.settings.cache_setup and not context.worker.sandbox.backend.namespaces
