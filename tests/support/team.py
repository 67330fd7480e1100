"""A team whose fleet watches a repository. Every task there is a simple one, which adds a line to work.txt."""

import time

from sqlalchemy import select

from support import processes
from support.model import bash
from support.records import open_store
from tierwork.orchestrator import Client
from tierwork.orchestrator.store.tables import Watch
from tierwork.orchestrator.tickets.upkeep import LEAST_QUIET_SECONDS


def until(condition):
    """Longer than other tests wait, since one step here may be a whole job. Each look may be a request to the forge."""
    return processes.until(lambda: condition() or time.sleep(0.2), 180)


class Team:
    def __init__(self, user, model, forge):
        self.user, self.model, self.forge = user, model, forge
        forge.watch()
        forge.publish({"tierwork.toml": '[job]\nchecks = ["test -s README.md"]\n'})
        model.profile(category="simple")
        model.script("*", bash("echo changed >> work.txt"))
        self.store = open_store(user.env["TIERWORK_DATABASE_URL"])
        self.client = Client(_store=self.store)

    def configure(self, **settings):
        with self.user.config.open("a") as file:
            file.writelines(f"{key} = {value}\n" for key, value in ({"poll_seconds": 1} | settings).items())

    def start(self, queues=None, **settings):
        self.configure(**settings)
        return self.user.worker(queues)

    @property
    def told(self):
        return "\n".join(call.prompt for call in self.model.calls)

    def ticket(self):
        """The first."""
        return until(self.client.tickets)[-1]

    def reaches(self, state, **fields):
        wanted = {"state": state, **fields}.items()
        return until(lambda: wanted <= vars(ticket := self.ticket()).items() and ticket)

    def pull(self):
        return until(self.forge.pull_requests)[0]

    def pushed(self, pull, before):
        """The branch's next tip."""
        return until(lambda: (tip := self.forge.tip(pull)) != before and tip)

    def hears(self, number, words):
        is_pull = number in [pull.number for pull in self.forge.pull_requests()]
        until(
            lambda: any(words in post.replace("\\", "") for post in self.forge.posts(number, on_pull_request=is_pull))
        )

    def lets_polls_pass(self):
        """Until the fleet would have started on anything that the forge shows now."""
        start = self._cursor()
        until(lambda: self._cursor() > start + LEAST_QUIET_SECONDS + 2)

    def _cursor(self):
        return until(lambda: self.store.run(lambda tx: tx.first(select(Watch.cursor)), write=False))

    def metric(self, name):
        return next(
            (one["value"] for one in self.user("metrics")["metrics"] if one["name"] == f"tierwork_{name}"), None
        )
