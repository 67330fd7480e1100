"""Strikes workers, Redis and a real Gitea while tickets are under way. See docs/concepts/failures.md."""

import random
import re
import socket
import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest
from havoc import Havoc
from support.gitea import GiteaRepository, GiteaServer
from support.model import bash, finish, tool
from support.processes import until
from support.team import Team

STUCK_SECONDS = 240
BUDGET = 0.4


class LossyProxy(socketserver.ThreadingTCPServer):
    """Stands before Gitea. It lets the next `losses` writes take effect, and hangs up in place of their replies."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.target, self.losses, self.lost = f"http://127.0.0.1:{self.server_address[1]}", None, 0, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        loses = threading.Event()

        def reply(server):
            with suppress(OSError):
                while (data := server.recv(65536)) and not loses.is_set():
                    client.sendall(data)
                self.lost += loses.is_set()
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            threading.Thread(target=reply, args=[server], daemon=True).start()
            while data := client.recv(65536):
                if self.losses and re.match(rb"(POST|PATCH) (?!\S*git-upload-pack)", data):
                    self.losses -= 1
                    loses.set()
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)


class TicketHavoc(Havoc):
    def __init__(self, team, dice, proxy):
        super().__init__(team.user, team.store, dice, None, None)
        self.gitea, self.proxy = team.forge.server, proxy

    def kinds(self):
        return [self.kill_worker, self.kill_worker, self.wipe_redis, self.kill_gitea, self.lose_replies]

    def kill_gitea(self):
        self.gitea.kill()
        time.sleep(self.dice.uniform(0, 1))
        self.gitea.start()

    def lose_replies(self):
        self.proxy.losses += 2


def work(call):
    """Every fourth ticket's agent asks first, and every fifth never stops. Each has a file of its own."""
    number = int(re.search(r"ticket-(\d+)", call.prompt)[1])
    steps = [bash(f"echo changed | tee -a ticket-{number}.txt"), finish()]
    if number % 5 == 2:
        return replace(bash(f"echo {call.turn} > ticket-{number}.txt"), tokens=8000)
    if number % 4 == 1 and "is red" not in call.prompt:
        steps.insert(0, tool("ask", question="Up or down?"))
    return replace(steps[min(call.turn, len(steps) - 1)], delay=0.2)


class People:
    """They answer, turn CI red once, and merge. A ticket whose budget is used up they label anew, then close."""

    def __init__(self, team):
        self.team, self.gitea, self.issues, self.done = team, team.forge, {}, set()

    def add(self):
        self.issues[self.gitea.ticket(f"Work on ticket-{len(self.issues)}")] = len(self.issues)

    def act(self):
        """Returns the states of all tickets."""
        tickets = {one.issue: one for one in self.team.client.tickets(1000)}
        pulls = {int(re.search(r"#(\d+)", pull.body)[1]): pull for pull in self.gitea.pull_requests()}
        for number, ticket in tickets.items():
            assert self.bill(ticket) <= BUDGET
            assert ticket.state != "failed", ticket.reason
            if (
                ticket.state == "waiting"
                and "budget" in ticket.reason
                and self.once("budget", number, len(ticket.jobs))
            ):
                self.gitea.close(number) if ticket.jobs[1:] else self.gitea.label(number, on=False)
            elif ticket.state == "cancelled" and self.once("label", number):
                self.gitea.label(number)
            elif ticket.state == "waiting" and "Up or down" in ticket.reason and self.once("answer", *ticket.jobs):
                self.gitea.comment(number, "wen", "Half to even.")
            elif ticket.state == "open" and not ticket.rounds and self.once("red", number):
                self.gitea.status(self.gitea.tip(pulls[number]), "unit", "failure", "It is red")
            elif ticket.state == "open" and ticket.rounds:
                self.gitea.try_to_merge(pulls[number])
        return Counter(tickets[number].state if number in tickets else "unseen" for number in self.issues)

    def once(self, *what):
        is_new = what not in self.done
        self.done.add(what)
        return is_new

    def unfinished(self):
        tickets = self.team.client.tickets(1000)
        return len(self.issues) - sum(one.state in ("merged", "cancelled") and len(one.jobs) > 1 for one in tickets)

    def bill(self, ticket):
        return sum(call.cost for call in self.team.model.calls if call.job in ticket.jobs)


@pytest.fixture
def proxy():
    with LossyProxy() as server:
        yield server
        server.shutdown()


@pytest.fixture
def gitea(user, proxy):
    (folder := user.folder / "gitea").mkdir()
    server = GiteaServer(folder, public_url=proxy.url)
    proxy.target = server.port
    yield GiteaRepository(server, user)
    server.stop()


def test_tickets_come_through_unharmed(user, model, gitea, proxy, request):
    least_tickets, least_faults = (32, 110) if request.config.getoption("long") else (3, 10)
    least_faults = request.config.getoption("chaos_faults") or least_faults
    dice = random.Random(request.config.getoption("chaos_seed"))
    user.use_fleet()
    (user.folder / "disk").mkdir()
    user.env |= {"TIERWORK_JOB__HEARTBEAT_TIMEOUT": "3", "TIERWORK_JOB__RETRY_COUNT": "1000"}
    team = Team(user, model, gitea)
    team.store.retry_seconds = 30
    team.configure(ticket_budget_usd=BUDGET, max_tickets=4)
    model.script("*", *[work] * 100)
    havoc, people = TicketHavoc(team, dice, proxy), People(team)

    while len(people.issues) < least_tickets or havoc.faults.total() < least_faults or people.unfinished() > 2:
        while len(people.issues) < min(least_tickets, 1 + least_tickets * havoc.faults.total() / least_faults):
            people.add()
        people.act()
        time.sleep(dice.uniform(0.5, 2) * (1 + people.unfinished() / 2))
        if havoc.faults.total() > 2 * least_faults:
            break
        havoc.strike()
    while left := people.unfinished():
        deadline = time.monotonic() + STUCK_SECONDS
        while people.act() and people.unfinished() == left:
            assert time.monotonic() < deadline, f"stuck: {team.client.tickets(1000)}"
            time.sleep(0.5)

    havoc.check_workers()
    tickets, pulls = team.client.tickets(1000), gitea.pull_requests()
    merged = [one for one in tickets if people.issues[one.issue] % 5 != 2]
    assert sorted(one.issue for one in tickets) == sorted(people.issues)
    assert sorted(int(re.search(r"#(\d+)", pull.body)[1]) for pull in pulls) == sorted(one.issue for one in merged)
    for ticket in tickets:
        until(lambda ticket=ticket: f"Tierwork: {ticket.state.title()}." in "".join(gitea.posts(ticket.issue)))
        assert people.bill(ticket) <= ticket.cost_usd + 1e-5 <= BUDGET + 2e-5
        assert len(ticket.jobs) == 2
    for ticket in merged:
        assert gitea.git("show", f"main:ticket-{people.issues[ticket.issue]}.txt").split() == ["changed"] * 2
        assert (ticket.state, ticket.person_pushed) == ("merged", False)
    posts = [post for number in (*people.issues, *(pull.number for pull in pulls)) for post in gitea.posts(number)]
    assert [marker for marker, count in Counter(post.splitlines()[0] for post in posts).items() if count > 1] == []
    print(
        f"\n{len(tickets)} tickets, {len(merged)} merged, {havoc.faults.total()} faults {dict(havoc.faults)}",
        f"{proxy.lost} replies to writes were lost; {len(pulls)} pull requests and {len(posts)} comments, none doubled",
        f"The dearest ticket cost ${max(one.cost_usd for one in tickets):.3f} of ${BUDGET}",
        sep="\n",
    )
