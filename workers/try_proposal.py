"""Runs the commands that `init` proposes, in the sandbox and on a snapshot, as a job would."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from tierwork.config.errors import TierworkError
from tierwork.config.files import home, operator_file
from tierwork.config.loading import load_settings
from tierwork.orchestrator.git import snapshot
from tierwork.orchestrator.git.checkout import Checkout
from tierwork.orchestrator.git.repository import Repository
from tierwork.orchestrator.ops import cleanup
from tierwork.routing.project.project_commands import Proposal
from tierwork.workers.sandbox.environment import with_cargo_links
from tierwork.workers.sandbox.sandbox import Command, Sandbox

OUTPUT_LINES = 15


@dataclass(frozen=True)
class Tried:
    command: str
    passed: bool
    seconds: float
    output: str  # its last lines


@dataclass(frozen=True)
class ProposalTrial:
    commands: list[Tried] = field(default_factory=list)
    error: str | None = None  # why they could not be tried


def try_proposal(workspace: Path, proposal: Proposal) -> ProposalTrial:
    try:
        with cleanup.worker_folder() as folder, cleanup.using_caches(str(workspace.resolve())):
            return ProposalTrial(_run(workspace.resolve(), proposal, folder))
    except (TierworkError, OSError) as error:
        return ProposalTrial(error=str(error))


def _run(workspace: Path, proposal: Proposal, folder: Path) -> list[Tried]:
    """The checks share one checkout, and do not run if the setup fails."""
    settings = load_settings(workspace)
    sandbox, taken = Sandbox(settings), snapshot.take(workspace, [home(), operator_file()], settings.job.history)
    repository = Repository(folder / "repository", taken.packs.__getitem__, taken.pack.commit, taken.source)
    checkout, temp = Checkout(repository, folder / "checkout"), Path(mkdtemp())
    checkout.reset(taken.pack.commit)

    def run(text: str, *, setup: bool = False) -> Tried:
        packages = cleanup.packages_of(taken.source.path)
        command = Command(
            with_cargo_links(text, packages) if setup else text,
            checkout=checkout.path,
            temp=temp,
            objects=repository.objects,
            packages=packages,
            workspace=workspace,
            timeout=settings.job.command_timeout,
            network=settings.job.network,
            setup=setup,
        )
        result = sandbox.run(command, threading.Event())
        lines = [*result.output.strip().splitlines()[-OUTPUT_LINES:], *(["[timed out]"] if result.timed_out else [])]
        return Tried(text, not result.exit_code, round(result.seconds, 1), "\n".join(lines))

    tried = [run(proposal.setup_command, setup=True)] if proposal.setup_command else []
    return [*tried, *map(run, proposal.checks)] if all(one.passed for one in tried) else tried
