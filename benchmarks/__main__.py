"""Runs every contender and every footprint, each in a new process, and prints the figures as Markdown."""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import deployments, footprints, graphs, peers
from benchmarks.graphs import Graph
from benchmarks.rig import Rig, Run, spread

Figures = list[float]  # one row of the table, from one round
DBOS = "DBOS queues, PostgreSQL"
CONTENDERS: dict[str, Callable[[Rig], Run]] = {
    "bare asyncio": peers.bare_asyncio,
    "LangGraph": peers.langgraph,
    DBOS: peers.dbos_queues,
    "Tierwork, embedded": deployments.embedded,
    "Tierwork, Redis and SQLite": deployments.on_redis,
    "Tierwork, Redis and PostgreSQL": deployments.on_redis_and_postgres,
}
FOOTPRINTS = [
    footprints.waiting_agents,
    footprints.large_repository,
    footprints.long_agent,
    footprints.start_up,
    footprints.scale,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plan", type=Path, help="a real plan file, whose graph is run as well")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="only names with one of these in them")
    arguments = parser.parse_args()
    shapes = [
        graphs.chain(50),
        graphs.fan(500),
        graphs.uneven(),
        *([graphs.real(arguments.plan)] if arguments.plan else []),
    ]
    chosen = [name for name in CONTENDERS if any(word in name for word in arguments.only)]
    # In rounds, so that a machine whose speed drifts favours nobody.
    rounds = [{name: _apart(_race, CONTENDERS[name], shapes) for name in chosen} for _ in range(arguments.repeats)]
    _print_table(shapes, rounds)
    for footprint in FOOTPRINTS:
        if any(word in footprint.__name__ for word in arguments.only):
            print(f"- {_apart(footprint)}.", flush=True)


def _apart(measure: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_on_a_rig, measure, *arguments).result()


def _on_a_rig(measure: Callable[..., Any], *arguments: Any) -> Any:
    with Rig() as rig:
        return measure(rig, *arguments)


def _race(rig: Rig, contender: Callable[[Rig], Run], shapes: list[Graph]) -> Figures:
    run = contender(rig)
    run(graphs.fan(graphs.AT_ONCE))  # to warm up
    (chain, fan, *delayed), (chain_run, fan_run, *others) = shapes, [rig.measure(run, graph) for graph in shapes]
    return [
        1000 * chain_run.seconds / len(chain.deps),
        1000 * fan_run.seconds / len(fan.deps),
        1000 * fan_run.cpu_seconds / len(fan.deps),
        *(sample.seconds / graph.critical_path for graph, sample in zip(delayed, others, strict=True)),
    ]


def _print_table(shapes: list[Graph], rounds: list[dict[str, Figures]]) -> None:
    columns = [("Chain, ms per node", 1), ("Fan, ms per node", 1), ("Fan, CPU ms per node", 1)]
    columns += [(f"{graph.name.title()}, times its critical path", 2) for graph in shapes[2:]]
    print("|", "|", " | ".join(title for title, _ in columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in rounds[0]:
        cells = (spread([one[name][index] for one in rounds], digits) for index, (_, digits) in enumerate(columns))
        print("|", " | ".join([name, *cells]), "|")
    print(flush=True)
    for name in (name for name in rounds[0] if name.startswith("Tierwork") and DBOS in rounds[0]):
        chain, cpu = (spread([one[name][index] / one[DBOS][index] for one in rounds], 2) for index in (0, 2))
        print(f"- {name} against DBOS: {chain} times the chain's time, {cpu} times the fan's CPU.", flush=True)


if __name__ == "__main__":
    main()
