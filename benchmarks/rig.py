"""What the contenders share: the scripted model, the servers, and the count of everybody's CPU."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, Self

import psutil
from support.processes import Postgres, Redis

from benchmarks import toolchains
from benchmarks.graphs import Graph, delay
from tierwork.workers.providers import replay_server

LONG_AGENT_TURNS = 200
Run = Callable[[Graph], float]  # runs a graph, and returns the seconds that it took


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float


class Rig(ExitStack):
    def __enter__(self) -> Self:
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="tierwork-benchmark-")))
        self._roots = [psutil.Process()]
        for name in [name for name in os.environ if name.startswith(("TIERWORK_", "ANTHROPIC_"))]:
            del os.environ[name]
        os.environ["ANTHROPIC_BASE_URL"] = self.enter_context(_model())
        os.environ |= {"ANTHROPIC_API_KEY": "none", "TIERWORK_HOME": str(self.folder / "home")}
        return self

    def redis(self) -> str:
        server = Redis(self.folder)
        self.callback(server.stop)
        return str(server.url)

    def postgres(self) -> str:
        server = Postgres(durable=True)
        self.callback(server.remove)
        self._roots.append(psutil.Process(int(Path(server.folder, "postmaster.pid").read_text().split()[0])))
        return str(server.new_database())

    def measure(self, run: Run, graph: Graph) -> Sample:
        before = self.cpu_seconds()
        seconds = run(graph)
        return Sample(seconds, self.cpu_seconds() - before)

    def cpu_seconds(self) -> float:
        """Of this process, the servers and all their descendants, living or reaped."""
        total = 0.0
        for process in (member for root in self._roots for member in (root, *root.children(recursive=True))):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total


def spread(values: list[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


@contextmanager
def _model() -> Iterator[str]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs,))
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def _serve(pipe: Connection) -> None:
    pipe.send(replay_server.Server(_respond).url)
    pipe.recv()


def _respond(request: replay_server.Request) -> replay_server.Response:
    node, turn = request.speaker, len(request.body["messages"]) // 2
    time.sleep(delay(node))
    files = {f"{node}.txt": node} if node.startswith("edit") else toolchains.files_of(node)
    calls: list[tuple[str, Any]] = [("write_file", {"path": path, "content": text}) for path, text in files.items()]
    calls.append(("finish", {"summary": "Done."}))
    if node.startswith("review of"):
        calls = [("submit_verdict", {"passed": True, "findings": []})]
    elif node == "long" and turn < LONG_AGENT_TURNS - 1:
        calls = [("todo", {"items": [{"text": f"Step {turn:03}. " * 50}]})]
    content = [
        {"type": "tool_use", "id": f"call{turn}_{index}", "name": name, "input": given}
        for index, (name, given) in enumerate(calls)
    ]
    return replay_server.Response(
        "".join(replay_server.events(content, "tool_use", {"input_tokens": 100, "output_tokens": 10}))
    )
