"""Processes are killed, stopped and cut off from what they need."""

import os
import signal

import psutil
import pytest
import redis
from support.model import Gate, bash, finish, tool, verdict, write
from support.processes import until
from support.user import Answer, subtask

READ = tool("read_file", path="README.md")


class Sleeper:
    """A command that never ends, with a child that leaves its session."""

    def __init__(self):
        self._seconds = f"900.{int.from_bytes(os.urandom(4))}"
        self.command = f"setsid sleep {self._seconds} & sleep {self._seconds}"

    @property
    def processes(self):
        return sum(one.info["cmdline"] == ["sleep", self._seconds] for one in psutil.process_iter(["cmdline"]))


@pytest.mark.quick
def test_resume_takes_planner_agent_and_reviewer_on_from_their_last_reply(user, model):
    temp = user.folder / "temp"
    temp.mkdir()
    user.env["TMPDIR"] = str(temp)
    plan = tool("submit_plan", goal="Log", subtasks=[subtask("A", checks=[])])
    gates = {"@plan": Gate(plan), "A": Gate(finish()), "review of A": Gate(verdict(True))}
    for speaker, gate in gates.items():
        model.script(speaker, bash("echo once >> a.txt") if speaker == "A" else READ, gate)

    command = ["run", "Keep a log", "--yes"]
    for gate in gates.values():
        running = user.start(*command)
        gate.reached()
        running.kill()
        command = ["resume", model.calls[0].job]
    stopped, job = user("status", command[1]), user(*command)

    assert (stopped["state"], stopped["waiting_for"]) == ("waiting", "admin")
    assert (job["state"], job.attempts("A")) == ("succeeded", ["low lost", "low accepted"])
    assert user.delivered(job)["a.txt"] == "once\n"
    assert [[call.turn for call in model.of(speaker)] for speaker in gates] == [[0, 1, 1]] * 3
    assert job["estimated_usd"] > 0
    assert "error:" not in job.stderr
    assert not [*temp.iterdir(), *(user.home / "cache" / "workers").iterdir()]


def test_ctrl_c_stops_commands_and_calls_and_counts_no_loss(user, model):
    sleeper, gate = Sleeper(), Gate(finish())
    model.script("B", write("b.txt"), gate)
    running = user.start("run", *user.flags({"id": "A", "run": sleeper.command}, subtask("B")), "--json")
    gate.reached()
    until(lambda: sleeper.processes == 2)

    os.killpg(running.pid, signal.SIGINT)
    stopped = Answer(running.wait())

    assert (stopped.code, sleeper.processes) == (130, 0)
    assert f"tierwork resume {stopped.id}" in stopped.stderr
    job = user("resume", stopped.id, "--skip", "A")
    assert (job.attempts("B"), user.delivered(job)["b.txt"]) == (["low accepted"], "x\n")


def test_cancel_ends_a_command_a_check_and_a_stream_and_keeps_what_was_accepted(user, model):
    sleeper, gate = Sleeper(), Gate(finish())
    model.script("done", write("done.txt"))
    model.script("command", bash(sleeper.command))
    model.script("stream", gate)
    later = [subtask(id, deps=["done"]) for id in ("command", "stream")] + [subtask("check", checks=[sleeper.command])]
    running = user.start("run", *user.flags(subtask("done"), *later), "--json")
    gate.reached()
    until(lambda: sleeper.processes == 4)

    user("cancel", model.calls[0].job)
    job = Answer(running.wait())

    assert (job.code, job["state"], sleeper.processes) == (1, "cancelled", 0)
    assert "done.txt" in user.delivered(job)


def test_a_draining_worker_finishes_its_turn_and_another_goes_on(fleet, model):
    gate = Gate(bash("echo once >> a.txt"))
    model.script("A", gate, finish())
    draining, id = fleet.worker(), fleet.submit(subtask("A"))
    gate.reached()

    draining.signal(signal.SIGTERM)
    until(lambda: "Finishing the turns" in draining.stderr)
    gate.open()

    assert (draining.wait().code, len(model.calls)) == (0, 1)
    fleet.worker()
    job = fleet("wait", id)
    assert (job.attempts("A"), fleet.delivered(job)["a.txt"]) == (["low accepted"], "once\n")
    assert [call.turn for call in model.calls] == [0, 1]


def test_long_agents_starve_neither_planning_nor_review_in_one_worker(fleet, model):
    gate = Gate(finish())
    model.script("long", gate)
    model.plan(subtask("planned"))
    fleet.worker(slots=1)
    busy = fleet.submit(*(subtask(id) for id in ("short", "long", "third", "fourth")))
    gate.reached()

    assert fleet("run", "Plan something else")["waiting_for"] == "approval"
    until(lambda: fleet("status", busy).states["short"] == "done")
    assert not model.of("third")
    gate.open()
    assert fleet("wait", busy)["state"] == "succeeded"


def test_messages_that_arrive_twice_change_nothing(fleet, model):
    model.script("*", bash("echo once >> a.txt"))
    id = fleet.submit({"id": "A", "brief": "Do A."}, subtask("B", deps=["A"], checks=[]))
    with redis.Redis(port=fleet.redis.port, host="127.0.0.1") as broker:
        (message,) = broker.lrange("low", 0, -1)
        broker.lpush("low", message, message)

    fleet.worker()
    job = fleet("wait", id)

    assert fleet.delivered(job)["a.txt"] == "once\nonce\n"
    assert [call.speaker for call in model.calls] == ["A", "A", "review of A", "B", "B", "review of B"]


def test_a_database_that_is_away_for_longer_than_a_lease_costs_nothing(user, model, postgres):
    gate = Gate(write("a.txt"))
    model.script("A", gate)
    url = postgres.new_database()
    running = user.start("run", *user.flags(subtask("A"), heartbeat_timeout=1), "--json", TIERWORK_DATABASE_URL=url)
    gate.reached()

    postgres.stop()
    try:
        gate.open()
        until(lambda: "Waiting for the database" in running.stderr)
    finally:
        postgres.start()

    job = Answer(running.wait())
    assert (job["state"], job.attempts("A"), len(model.calls)) == ("succeeded", ["low accepted"], 2)


def test_a_result_that_redis_was_not_there_for_costs_the_worker_no_slot(fleet, model):
    gate = Gate(finish())
    model.script("A", gate)
    worker, id = fleet.worker(slots=1), fleet.submit(subtask("A"), subtask("B"))
    gate.reached()

    fleet.redis.stop()
    gate.open()
    until(lambda: "did not take a result" in worker.stderr)
    fleet.redis.start()

    assert fleet("wait", id).states == {"A": "done", "B": "done"}
    assert len(model.calls) == 2


def test_a_worker_outlasts_a_redis_that_refuses_writes_and_can_leave_one_that_is_frozen(fleet, model):
    gate = Gate(finish())
    model.script("A", gate)
    worker, id = fleet.worker(), fleet.submit(subtask("A"))
    gate.reached()
    with redis.Redis(port=fleet.redis.port, host="127.0.0.1") as broker:
        broker.config_set("min-replicas-to-write", 1)
        gate.open()
        until(lambda: "NOREPLICAS" in worker.stderr)
        broker.config_set("min-replicas-to-write", 0)
    assert fleet("wait", id).attempts("A") == ["low accepted"]

    fleet.redis.process.send_signal(signal.SIGSTOP)
    worker.signal(signal.SIGTERM)
    assert worker.wait().code == 0
