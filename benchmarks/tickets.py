"""What the fleet adds between a label and its pull request, on a real Gitea."""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from support.gitea import GiteaRepository, GiteaServer
from support.model import FakeModel
from support.processes import until
from support.team import Team
from support.user import User

from benchmarks.rig import spread

POLL_SECONDS = 1


def one_ticket(team: Team) -> tuple[float, float]:
    """The seconds from the label to the pull request, and those of them that the checks took."""
    number = team.forge.issue("Round the totals", by="wen")
    known, started = len(team.client.tickets(states=["open"])), time.monotonic()
    team.forge.label(number)
    while len(tickets := team.client.tickets(states=["open"])) == known:
        time.sleep(0.1)
    seconds, events = time.monotonic() - started, team.client.events(tickets[0].jobs[0])
    runs = {(one.data["command"], one.data["tree"]): one.data["seconds"] for one in events if one.event == "check"}
    return seconds, sum(runs.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    with ExitStack() as stack:
        folder, model = Path(stack.enter_context(tempfile.TemporaryDirectory())), FakeModel()
        stack.enter_context(model.server)
        (folder / "gitea").mkdir()
        stack.callback((server := GiteaServer(folder / "gitea")).stop)
        stack.callback((user := User(folder, model)).leave)
        user.use_fleet()
        team = Team(user, model, GiteaRepository(server, user))
        worker = team.start(poll_seconds=POLL_SECONDS)
        until(lambda: " serves " in worker.stderr)
        rounds = [one_ticket(team) for _ in range(parser.parse_args().repeats)]
    whole, added = [seconds for seconds, _ in rounds], [seconds - checks for seconds, checks in rounds]
    print(f"From the label to the pull request: {spread(whole, 1)} s; the first, with no mirror, {whole[0]:.1f} s")
    print(f"Beyond the checks, with the wait for a poll every {POLL_SECONDS} s counted in: {spread(added, 1)} s")


if __name__ == "__main__":
    main()
