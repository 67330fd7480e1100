"""The disk runs out of space or of inodes."""

import pytest
from support.model import Gate, bash, write
from support.processes import until
from support.small_disk import mounted
from support.user import Answer, subtask

pytestmark = pytest.mark.slow

# As pip does, these remove what they wrote before they fail.
NEEDS = {
    "space": "head -c 10M /dev/zero > big; code=$?; rm big; exit $code",
    "inodes": "mkdir many; (cd many && seq 1200 | xargs touch); code=$?; rm -r many; exit $code",
}


@pytest.fixture
def disk(user):
    """Tierwork's home, with the database, the caches and the checkouts, on a small disk of its own."""
    with mounted(user.home, "size=16m,nr_inodes=2000") as disk:
        yield disk or pytest.skip("this user may not mount a tmpfs")


def cache_of_another_project(disk, megabytes=0, files=0):
    (folder := disk.path / "cache/packages/other").mkdir(parents=True)
    (folder / "wheel").write_bytes(bytes(megabytes * 2**20))
    for number in range(files):
        (folder / str(number)).touch()
    return folder


@pytest.mark.parametrize("full", ["database", "checkouts"])
def test_a_job_sits_out_a_full_disk(user, model, disk, full):
    gate = Gate(bash("seq 99999 >> a.txt"))
    model.script("A", gate)
    elsewhere = {"TIERWORK_DATABASE_URL": f"sqlite:///{user.folder}/jobs.db"} if full == "checkouts" else {}
    running = user.start("run", *user.flags(subtask("A")), "--json", **elsewhere)
    gate.reached()

    disk.fill()
    gate.open()
    until(lambda: "disk is full" in running.stderr)
    disk.clear()

    job = Answer(running.wait())
    assert (job["state"], job.attempts("A"), len(model.calls)) == ("succeeded", ["low accepted"], 2)
    assert len(user.delivered(job)["a.txt"].split()) == 99999


@pytest.mark.parametrize(("what", "taken"), [("space", {"megabytes": 8}), ("inodes", {"files": 1000})])
def test_idle_caches_make_way_for_a_setup_that_cleans_up_after_itself(user, disk, what, taken):
    cache = cache_of_another_project(disk, **taken)

    job = user.run(subtask("A"), plan={"setup": NEEDS[what]})

    assert (job["state"], job.attempts("A"), cache.exists()) == ("succeeded", ["low accepted"], False)


def test_work_that_does_not_fit_waits_unblamed_and_goes_on_once_there_is_room(user, model, disk):
    model.script("A", bash("head -c 20M /dev/zero > big && rm big && echo fits > a.txt"))

    job = user.run(subtask("A"), retry_count=0, fault_tolerance_policy="skip")

    assert (job["state"], job["waiting_for"]) == ("waiting", "admin")
    assert "No space left" in job["reason"]
    assert str(disk.path) in job["reason"]
    disk.resize("size=64m")
    job = user("resume", job.id)
    assert (job["state"], job.attempts("A"), len(model.calls)) == ("succeeded", ["low accepted"], 2)
    assert user.delivered(job)["a.txt"] == "fits\n"


def test_an_agent_whose_command_writes_without_end_starts_afresh_on_retry(user, model, disk):
    model.script("A", bash("yes > endless.txt"))
    job = user.run(subtask("A"))
    assert "--retry A" in user.shell("status", job.id).stdout

    model.script("A", write("a.txt"))
    job = user("resume", job.id, "--retry", "A")

    assert (job["state"], job.attempts("A")) == ("succeeded", ["low cancelled", "low accepted"])


def test_a_setup_that_fills_its_package_cache_leaves_the_disk_to_others(user, disk):
    job = user.run(subtask("A"), plan={"setup": 'mkdir -p "$PIP_CACHE_DIR" && yes > "$PIP_CACHE_DIR/wheel"'})

    assert (job["waiting_for"], "No space left" in job["reason"]) == ("admin", True)
    assert not any((disk.path / "cache/packages").iterdir())


@pytest.mark.parametrize("what", ["space", "inodes"])
def test_gc_frees_caches_on_a_disk_too_full_to_open_the_database(user, disk, what):
    cache = cache_of_another_project(disk, megabytes=4, files=100)
    assert user("gc", "--dry-run")["folders"] == [str(cache)]
    disk.fill(what)

    assert user("gc")["folders"] == [str(cache)]
    assert not cache.exists()


def test_a_job_can_start_on_a_disk_that_a_package_cache_has_filled(user, disk):
    cache_of_another_project(disk, megabytes=8)
    disk.fill()

    assert user.run(subtask("A"))["state"] == "succeeded"
