"""Looks for what would keep a job from running. One problem never hides another."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx2

from tierwork.config.environment import package_checks
from tierwork.config.errors import TierworkError, cause_of
from tierwork.config.files import PACKAGED, operator_file, read_toml
from tierwork.config.loading import load_settings
from tierwork.config.providers import Model
from tierwork.config.secrets import redact
from tierwork.config.settings import Settings
from tierwork.config.text import counted
from tierwork.orchestrator.engine.canvas import Canvas
from tierwork.orchestrator.forges.connection import reach
from tierwork.orchestrator.git.command import require_git
from tierwork.orchestrator.store import fleet, maintenance, ticket_list
from tierwork.orchestrator.store.db import address
from tierwork.orchestrator.store.ticket_list import RepositoryStatus
from tierwork.orchestrator.store.transactions import Store
from tierwork.routing.overrides import check_overrides
from tierwork.workers.live_check import LiveCheck
from tierwork.workers.providers.provider import CallFailed
from tierwork.workers.providers.registry import Providers
from tierwork.workers.runtime.machine_tools import on_machine
from tierwork.workers.runtime.setup_inputs import keeps_access_times
from tierwork.workers.sandbox.sandbox import Network, Sandbox, network_for
from tierwork.workers.tools.tool import ToolError

CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
NAMESPACE_REMEDIES = """\
In Docker, allow them with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
--security-opt systempaths=unconfined
On Ubuntu 24.04, also as Docker's host: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
Each loosens a protection of the container or the host."""


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str  # for a failed check, the cause and the remedy


def examine(workspace: Path, *, deep: bool, live: bool = False) -> Iterator[Check]:
    """Leaves out the checks that do not apply, and those that need what has just failed."""
    doctor = _Doctor(workspace)
    yield (configured := _check("settings", doctor.settings))
    yield _check("overrides", doctor.overrides)
    yield _check("git", lambda: f"git {require_git()}")
    yield (sandbox := _check("sandbox", doctor.sandbox))
    if sandbox.ok:
        yield _check("setup cache", doctor.setup_cache)
    if not configured.ok:
        yield _check("key", doctor.key)
        return
    yield _check("workspace", doctor.workspace)
    if sandbox.ok:
        yield _check("services", doctor.services)
    yield _check("tools", doctor.tools)
    yield (database := _check("database", doctor.database))
    if doctor.loaded.broker_url:
        yield _check("broker", doctor.broker)
        if database.ok:
            yield from (_check(f"queue {queue}", partial(doctor.queue, queue)) for queue in doctor.loaded.queues)
    yield from doctor.repositories() if database.ok else ()
    yield _check("key", partial(doctor.key, ask_fleet=database.ok))
    yield from (_check(f"model {one.id}", partial(doctor.model, one)) for one in doctor.callable_models())
    yield (prices := _check("prices", doctor.prices))
    yield from (_check(f"mcp {name}", partial(doctor.mcp_server, name)) for name in doctor.loaded.mcp)
    if deep and database.ok:
        yield from doctor.jobs()
    if live and doctor.has_key and database.ok and prices.ok:
        yield from doctor.live()
    elif live:
        yield Check("live", False, "No call was made. It needs a key on this machine, the database and the prices.")


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except Exception as error:  # whatever it is, the other checks must still run
        detail = cause_of(error)
        return Check(name, False, redact(detail))


def _answers(channel: str) -> bool:
    index = f"{channel.rstrip('/')}/noarch/repodata.json"
    if index.startswith("file://"):
        return Path(unquote(urlsplit(index).path)).is_file()
    try:
        return httpx2.head(index, timeout=10, follow_redirects=True).is_success
    except httpx2.HTTPError:
        return False


class _Doctor:
    """Each check says what it found, or raises."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        # The sandbox can be tried even if the operator's settings do not load.
        self.loaded = Settings(database_url="", **read_toml(PACKAGED / "defaults.toml"))
        self._job_settings = self.loaded.job  # with the workspace's file, once that has loaded
        self.has_key = False

    @cached_property
    def _store(self) -> Store:
        return Store(self.loaded)

    @cached_property
    def _providers(self) -> Providers:
        return Providers(self.loaded)

    def callable_models(self) -> Iterator[Model]:
        for model in self.loaded.models():
            try:
                self._providers.of(model).require_credentials()
            except TierworkError:  # the check of the key says so
                continue
            yield model

    def settings(self) -> str:
        try:
            self.loaded = load_settings()
        except TierworkError as error:
            raise TierworkError(
                error.code, f"{error}\nFix that to have database, broker and models checked."
            ) from error
        return str(operator_file()) if operator_file().exists() else "The defaults. `tierwork init` writes a file."

    def overrides(self) -> str:
        check_overrides()
        return "The roles, strategies and rules load."

    def workspace(self) -> str:
        self._job_settings = load_settings(self._workspace).job
        checks = [*self._job_settings.checks, *package_checks(self._job_settings.packages)]
        return f"Checks: {'; '.join(checks)}" if checks else "No checks are set here. `tierwork init` proposes some."

    def sandbox(self) -> str:
        backend = Sandbox(self.loaded).backend
        if not backend.fallback_cause:
            return backend.description
        why = f"This is a fallback, because namespaces failed. {backend.fallback_cause}"
        return f"{backend.description}\n{why}\n{NAMESPACE_REMEDIES}"

    def setup_cache(self) -> str:
        backend = Sandbox(self.loaded).backend
        if not backend.namespaces:
            sharing = "Without namespaces, `setup` runs once for each checkout that is in use at the same time."
        elif backend.overlays:
            sharing = "`setup` runs once, and checkouts share its result through overlay mounts."
        else:
            sharing = "`setup` runs once. Overlay mounts do not work here, so each checkout gets a full copy."
        if keeps_access_times():
            return sharing
        return f"{sharing} This disk keeps no access times, so any change to the files makes it run again."

    def services(self) -> str:
        """That they cannot run is a fault only in a workspace that names one."""
        has_network = self._job_settings.network and self.loaded.sandbox.allow_network
        network = network_for(has_network, Sandbox(self.loaded).backend)
        if network == Network.PRIVATE:
            return "They can run. Each command gets its own, on the usual ports."
        if network == Network.HOST:
            return "They can run on this machine's own ports, which must be free, so checks take turns."
        problem = "None can run, since commands have no TCP here. Allow user namespaces, or set `network = true`."
        if self._job_settings.services:
            raise TierworkError("no-service", problem)
        return problem

    def tools(self) -> str:
        """The channel is asked only if the workspace names a tool that this machine lacks."""
        sandbox = self.loaded.sandbox
        lacking = ", ".join(tool for tool in self._job_settings.tools if not on_machine(tool))
        source = "the mirror in `sandbox.tools_mirror`" if sandbox.tools_mirror else "conda-forge"
        if not lacking and sandbox.install_tools:
            return f"One that this machine lacks is installed from {source}."
        if not lacking:
            return "None is installed, since `sandbox.install_tools` is false."
        if not sandbox.install_tools:
            raise TierworkError(
                "no-tool", f"This machine lacks {lacking}. Put it on PATH, or set `sandbox.install_tools`."
            )
        if not _answers(sandbox.tools_mirror.get_secret_value() if sandbox.tools_mirror else CONDA_FORGE):
            advice = "Put it on PATH, or set `sandbox.tools_mirror` to a channel that can be reached."
            raise TierworkError("no-tool", f"This machine lacks {lacking}, and {source} does not answer. {advice}")
        return f"This machine lacks {lacking}. It can be installed from {source}."

    def database(self) -> str:
        fleet.queues(self._store)
        return address(self._store.engine)

    def broker(self) -> str:
        Canvas(self.loaded.broker_url).check()
        return "It answers."

    def queue(self, name: str) -> str:
        state = next(state for state in fleet.queues(self._store) if state.queue == name)
        if not state.workers:
            raise TierworkError("no-worker", f"No worker serves it. Start one: tierwork worker --queue {name}")
        return f"{state.running} running in {state.slots} slots, {state.queued} queued"

    def repositories(self) -> Iterator[Check]:
        for known in ticket_list.repositories(self._store):
            yield _check(f"repository {known.name}", partial(self._repository, known))

    def _repository(self, known: RepositoryStatus) -> str:
        """This machine need not have its credentials, so what the fleet has found counts too."""
        settings = self.loaded.repositories.get(known.name)
        found = "Its credentials are not here. Only workers of the forge queue need them."
        given = [os.path.expandvars(one) for one in settings.credentials] if settings else []
        if settings and given and not given[0].startswith("${"):
            forge = reach(settings).forge
            if forge.project().can_push is False:
                raise TierworkError("github", f"The token cannot push to {forge.repository}. Give it write access.")
            found = f"{forge.name} takes the credentials for {forge.repository}."
        if known.problem and self.loaded.broker_url:
            raise TierworkError("github", f"Its tickets wait. {known.problem}")
        return found

    def key(self, *, ask_fleet: bool = False) -> str:
        try:
            self._providers.require_credentials()
        except TierworkError:
            if ask_fleet and self.loaded.broker_url and fleet.workers(self._store):
                return "None here, and only workers need one. To check the models, run `doctor` where they run."
            raise
        self.has_key = True
        names = ", ".join(dict.fromkeys(model.provider for model in self.loaded.models()))
        return "It is set." if names == "anthropic" else f"None is missing for {names}."

    def model(self, model: Model) -> str:
        try:
            known = self._providers.of(model).look_up(model.name)
        except CallFailed as failure:
            address = self.loaded.endpoint(model.provider).address_source
            advice = f"{failure.cause.rstrip('.')}. Check the network and {address}."
            raise TierworkError("model", failure.cause if failure.kind == "account" else advice) from failure
        return "The API knows it." if known else "The server answers, but lists no models. `doctor --live` tries it."

    def prices(self) -> str:
        prices = {model.id: self.loaded.prices[model.id] for model in self.loaded.models()}
        if free := [name for name, price in prices.items() if not price.output and not price.is_free]:
            message = f"The output of {', '.join(free)} is priced at 0, so no budget holds it. Fix [prices]."
            raise TierworkError("invalid-settings", message)
        listed = ", ".join(f"{name} ${price.input:g}/${price.output:g}" for name, price in prices.items())
        note = ". No budget limits a free model." if any(price.is_free for price in prices.values()) else ""
        return f"Per million tokens in/out: {listed}{note}"

    def mcp_server(self, name: str) -> str:
        from tierwork.workers.tools.mcp_connection import Connection  # the SDK is slow to import

        settings = self.loaded.mcp[name]
        with closing(Connection(name, settings)) as server:
            try:
                offered = server.list_tools()
            except ToolError as error:
                raise TierworkError("mcp", f"{error.text} Start it, or fix [mcp.{name}].") from error
        if missing := [tool for tool in settings.tools if tool not in offered]:
            cause = f"It has no tool {', '.join(missing)}. It has: {', '.join(offered) or 'none'}."
            raise TierworkError("mcp", f"{cause} Fix tools under [mcp.{name}].")
        return f"It has {', '.join(settings.tools)}, for these families: {', '.join(settings.families)}."

    def live(self) -> Iterator[Check]:
        """The cost comes first, so that it is shown before anything is spent."""
        checks = {tier: LiveCheck(self._store, self._providers, tier) for tier in self.loaded.tiers}
        likely = math.ceil(100 * sum(check.likely_usd for check in checks.values()))
        most = math.ceil(100 * sum(check.most_usd for check in checks.values()))
        yield Check(
            "live cost", True, f"Two calls on each tier cost about {counted(likely, 'cent')}, and at most {most}."
        )
        yield from (_check(f"live {tier}", check.run) for tier, check in checks.items())

    def jobs(self) -> Iterator[Check]:
        ids = maintenance.job_ids(self._store)
        failed = [check for id in ids if not (check := _check(f"job {id}", partial(self._job, id))).ok]
        yield from failed
        yield Check("jobs", not failed, f"{len(ids) - len(failed)} of {len(ids)} agree with their events.")

    def _job(self, id: str) -> str:
        if problems := maintenance.inconsistencies(self._store, id):
            advice = f"See `tierwork log {id}`. Submit it again, or restore the database from a backup."
            raise TierworkError("damaged-job", "\n".join([*problems[:10], advice]))
        return "It agrees with its events."
