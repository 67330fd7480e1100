"""What a `setup` writes when it runs on an agent's files serves that job alone."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.model import bash
from support.user import subtask

pytestmark = pytest.mark.slow

ONCE = {"fault_tolerance_policy": "abort", "max_fix_rounds": 0}
SETUP = {"setup": "sh setup.sh"}
FILL = 'mkdir -p "$PIP_CACHE_DIR" "$GOMODCACHE" && echo {0} | tee -a "$PIP_CACHE_DIR/log" >> "$GOMODCACHE/log"\n'


@pytest.fixture
def project(user):
    user.commit({"setup.sh": FILL.format("user"), "agents.sh": FILL.format("agent")})
    return user


def shared_lines(user):
    return {line for log in user.home.glob("cache/packages/*/*/log") for line in log.read_text().split()}


@pytest.mark.parametrize(("mode", "cache_setup"), [("auto", True), ("auto", False), ("none", True), ("none", False)])
def test_it_starts_from_the_projects_packages_and_adds_only_to_its_own(project, model, mode, cache_setup):
    project.env["TIERWORK_SANDBOX__MODE"] = mode
    has_both = 'grep -q user "${0}/log" && grep -q agent "${0}/log"'
    project.commit({"agents.sh": FILL.format("agent") + has_both.format("PIP_CACHE_DIR")})
    model.script("A", bash("cp agents.sh setup.sh"), bash("true"))

    job = project.run(subtask("A", checks=[has_both.format("GOMODCACHE")]), plan=SETUP, cache_setup=cache_setup, **ONCE)

    assert job["state"] == "succeeded", job
    assert shared_lines(project) == {"user"}


def test_a_setup_that_a_planner_made_up_counts_as_an_agents(project, model):
    model.plan(subtask("A"), setup="sh agents.sh")
    model.script("A", bash("echo a > a.txt"))

    assert project("run", "Add a.txt", "--yes")["state"] == "succeeded"
    assert shared_lines(project) == set()


def test_an_update_and_its_follow_up_start_from_an_agents_files(project, model):
    model.script("A", bash("cp agents.sh setup.sh"))
    model.script("*", lambda call: bash(f"echo {call.job} > other.txt"))
    model.profile(category="simple")
    first = project.run(subtask("A"), plan=SETUP)

    update = project("update", first.id, "Change the other file", "--yes")
    follow_up = project("run", "--plan", project.plan(subtask("B"), **SETUP), "--from", update.id, "--yes")

    assert all(project.events(job.id, "setup") for job in (update, follow_up))
    assert shared_lines(project) == {"user"}


def test_a_private_cache_goes_with_its_idle_build(project, model):
    model.script("A", bash("cp agents.sh setup.sh"))
    project.run(subtask("A"), plan=SETUP)
    [private] = project.home.glob("cache/setups/*/*/packages")
    os.utime(private.parent, (0, 0))

    project.run(subtask("B"), plan={"setup": "true"})

    assert not private.exists()


def test_a_cache_that_an_earlier_release_left_is_not_used(user):
    name = hashlib.sha256(bytes(user.workspace.resolve())).hexdigest()[:16]
    (user.home / "cache/packages" / name / "pip/planted").mkdir(parents=True)

    job = user.run(subtask("A"), plan={"setup": 'test ! -e "$PIP_CACHE_DIR/planted"'})

    assert job["state"] == "succeeded"


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_cargo_shares_its_downloads_but_not_its_settings(user, model):
    user.env.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    user.commit({"Cargo.toml": package.format("library"), "src/lib.rs": "pub const PRICE: u8 = 9;\n"})
    library = user.folder / "library"
    subprocess.run(["git", "clone", "-q", user.workspace, library], check=True)
    user.env["TIERWORK_SANDBOX__READ_PATHS"] = f'["{library}"]'
    manifest = package.format("shop") + f'[dependencies]\nlibrary = {{ git = "file://{library}" }}\n'
    test = "#[test]\nfn price() { assert_eq!(library::PRICE, 9) }\n"
    user.commit({"Cargo.toml": manifest, "src/lib.rs": test, ".gitignore": "target/\nCargo.lock\n"})
    runner = """printf '[target."cfg(all())"]\\nrunner = "true"\\n' > "$CARGO_HOME/config.toml\""""
    model.script("A", bash("echo '# a comment' >> Cargo.toml"))
    model.script("B", bash("sed -i s/9/8/ src/lib.rs"))
    check = ["cargo test --offline --lib"]

    user.run(subtask("other"), plan={"setup": f"cargo fetch && {runner}"})
    shutil.rmtree(library)
    plan = {"setup": "cargo fetch --offline"}
    sound, broken = (user.run(subtask(id, checks=check), plan=plan, **ONCE) for id in "AB")

    assert sound["state"] == "succeeded", sound
    assert "left: 9" in user.events(broken.id, "check")[-1]["output"]
