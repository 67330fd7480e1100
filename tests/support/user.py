"""A user with a repository, a shell and the `tierwork` command."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.model import FACTORS, KEY, TIERS
from support.processes import PYTHONPATH, Command, Redis


def subtask(id, **fields):
    """An agent's subtask with a check that passes, so that no verdict is due."""
    return {"id": id, "brief": f"Do {id}.", "checks": ["true"], **fields}


class Answer(dict):
    """A command's JSON document."""

    def __init__(self, command):
        assert command.stdout, command.stderr
        super().__init__(json.loads(command.stdout))
        self.code, self.stderr = command.code, command.stderr

    @property
    def id(self):
        return self["job"]

    @property
    def states(self):
        return {subtask["id"]: subtask["state"] for subtask in self["subtasks"]}

    @property
    def error(self):
        assert self.code == 2, self
        return self["error"]["message"]

    def attempts(self, id):
        """Each as `tier outcome`."""
        (attempts,) = (subtask["attempts"] for subtask in self["subtasks"] if subtask["id"] == id)
        return [f"{attempt['tier']} {attempt['outcome']}" for attempt in attempts]


class User:
    def __init__(self, folder, model):
        self.folder, self.workspace, self.home = folder, folder / "shop", folder / "home"
        self.config = folder / "operator.toml"
        self.commands, self.redis = [], None
        self.env = {
            # A version manager's shim costs more than the command that it starts.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": PYTHONPATH,
            "HOME": str(folder),
            "SSL_CERT_DIR": str(folder / "certificates"),  # none: reading the system's takes longer than a subtask
            "TIERWORK_HOME": str(self.home),
            "TIERWORK_CONFIG": str(self.config),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": model.server.url,
        }
        lines = []
        for tier, usd in TIERS.items():
            self.env[f"TIERWORK_TIERS__{tier.upper()}__MODEL"] = f"{tier}-model"
            for name in ("model", "backup"):
                lines += [f"[prices.{tier}-{name}]", *(f"{kind} = {usd * factor}" for kind, factor in FACTORS.items())]
        self.config.write_text("\n".join(lines) + "\n")
        self.workspace.mkdir()
        self.git("init", "-b", "main")
        self.commit({"README.md": "# Shop\n"})

    def __call__(self, *arguments):
        """Runs a command with --json."""
        return Answer(self.shell(*arguments, "--json"))

    def shell(self, *arguments):
        command = self.start(*arguments).wait()
        assert "Traceback" not in command.stderr, command.stderr
        return command

    def start(self, *arguments, **environment):
        logs = self.folder / f"command-{len(self.commands)}"
        self.commands.append(Command(arguments, self.workspace, self.env | environment, logs))
        return self.commands[-1]

    def plan(self, *subtasks, **fields):
        """A plan file."""
        file = self.folder / f"plan-{os.urandom(4).hex()}.json"
        file.write_text(json.dumps({"goal": "Tidy the shop", "subtasks": subtasks, **fields}))
        return file

    def flags(self, *subtasks, plan=None, **settings):
        """`plan` has the plan's other fields, and the keywords are job settings."""
        overrides = [f"--set={key}={value}" for key, value in settings.items()]
        return ["--plan", self.plan(*subtasks, **plan or {}), "--yes", *overrides]

    def run(self, *subtasks, **options):
        return self("run", *self.flags(*subtasks, **options))

    def submit(self, *subtasks, **options):
        return self("submit", *self.flags(*subtasks, **options)).id

    def events(self, job, kind):
        return [event for event in self("log", job)["events"] if event["event"] == kind]

    def git(self, *arguments):
        identity = ["-c", "user.name=User", "-c", "user.email=user@example.com"]
        command = ["git", *identity, *arguments]
        return subprocess.run(
            command, cwd=self.workspace, env=self.env, text=True, capture_output=True, check=True
        ).stdout

    def write(self, files):
        for name, content in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_text(content)

    def commit(self, files):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-m", "Change the shop")

    def delivered(self, job):
        """The text files on the job's branch; none if it has no branch."""
        paths = self.git("ls-tree", "-rz", "--name-only", job["branch"]).split("\0")[:-1] if job["branch"] else []
        return {path: self.git("show", f"{job['branch']}:{path}") for path in paths}

    def use_fleet(self, database_url=None, *redis_options):
        self.redis = Redis(self.folder, *redis_options)
        self.env["TIERWORK_BROKER_URL"] = self.redis.url
        self.env["TIERWORK_DATABASE_URL"] = database_url or f"sqlite:///{self.folder}/fleet.db"

    def worker(self, queues=None, slots=4):
        """With a home of its own, as on another machine."""
        flags = ["--concurrency", slots, *(["--queue", queues] if queues else [])]
        return self.start("worker", *flags, TIERWORK_HOME=str(self.folder / f"worker-{len(self.commands)}"))

    def leave(self):
        for command in self.commands:
            command.kill()
        if self.redis:
            self.redis.stop()
