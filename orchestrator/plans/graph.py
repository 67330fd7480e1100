"""The order of a plan's subtasks. Nothing here recurses, so a chain may be as long as a plan."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.plans.schema import SubtaskSpec
from tierwork.routing.project.diff.scope import unshared
from tierwork.routing.project.paths import overlap

_NEIGHBOURS = 20  # how many similar paths each one is compared with; a pair that is missed still takes turns


def layers(subtasks: Sequence[SubtaskSpec], met: Collection[str] = ()) -> list[list[str]]:
    """Ids by depth, in plan order within a layer. Dependencies in `met` count as satisfied.

    A repeated id, an unknown dependency or a cycle is a `TierworkError`.
    """
    refuse_repeated_ids(subtasks)
    position = {subtask.id: index for index, subtask in enumerate(subtasks)}
    satisfied = set(met)
    needs = {subtask.id: [dep for dep in subtask.deps if dep not in satisfied] for subtask in subtasks}
    for id, deps in needs.items():
        for dep in deps:
            if dep not in position:
                raise _unknown(id, dep, [*position, *met])
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        raise _cycle(error.args[1][::-1], subtasks, position) from None
    result = []
    while ready := sorter.get_ready():
        result.append(sorted(ready, key=position.__getitem__))
        sorter.done(*ready)
    return result


def refuse_repeated_ids(subtasks: Sequence[SubtaskSpec]) -> None:
    for id, count in Counter(subtask.id for subtask in subtasks).items():
        if count > 1:
            raise TierworkError("invalid-plan", f"{count} subtasks have the id {id}. Give each an id of its own.")


def _unknown(id: str, dep: str, known: list[str]) -> TierworkError:
    others = {other.lower(): other for other in known if other != id}
    if "," in dep:
        way_out = f"Write several dependencies as a list: [{dep}]."
    elif near := get_close_matches(dep.lower(), others, n=1):
        way_out = f"Did you mean {others[near[0]]!r}?"
    else:
        way_out = "Add that subtask, or remove the dependency."
    return TierworkError("invalid-dependencies", f"{id} depends on {dep!r}, which is not in the plan. {way_out}")


def _cycle(ring: list[str], subtasks: Sequence[SubtaskSpec], position: dict[str, int]) -> TierworkError:
    """`ring` starts and ends with the same id, and each id depends on the next."""

    def signs_of_mistake(edge: tuple[str, str]) -> tuple[bool, bool]:
        one, dep = (subtasks[position[id]] for id in edge)
        unread = bool(one.inputs and dep.outputs) and not overlap(one.inputs, dep.outputs)
        return unread, position[dep.id] > position[one.id]

    id, dep = max(pairwise(ring), key=signs_of_mistake)
    if id == dep:
        return TierworkError("invalid-dependencies", f"{id} depends on itself. Remove {id} from its own deps.")
    why = f"{id} reads none of its outputs" if signs_of_mistake((id, dep))[0] else "it comes later in the plan"
    shown = " -> ".join(ring if len(ring) <= 12 else [*ring[:6], f"({len(ring) - 9} more)", *ring[-3:]])
    return TierworkError(
        "invalid-dependencies",
        f"These subtasks wait for each other in a cycle: {shown}. "
        f"To cut it, you could remove {dep} from the deps of {id}: {why}.",
    )


def ranks(subtasks: Sequence[SubtaskSpec]) -> dict[str, int]:
    """How many subtasks lie on the longest path that starts at each one, itself included."""
    rank = {subtask.id: 1 for subtask in subtasks}
    needs = {subtask.id: [dep for dep in subtask.deps if dep in rank] for subtask in subtasks}
    for id in reversed(list(TopologicalSorter(needs).static_order())):
        for dep in needs[id]:
            rank[dep] = max(rank[dep], rank[id] + 1)
    return rank


def warnings(subtasks: Sequence[SubtaskSpec], shared: Sequence[str] = ()) -> list[str]:
    """What the author of a valid plan may not expect, in one line for each kind."""
    unchecked = [s for s in subtasks if not (s.run or s.checks or s.interim_checks)]
    found = {
        "Outputs overlap, so these take turns": sharing_outputs(subtasks, shared),
        "An input is written in the same layer, so a dependency may be missing": [
            case for layer in _grouped(subtasks) for case in _reading_early(layer)
        ],
        "No check, so a model's verdict decides": [s.id for s in unchecked if s.review != "never"],
        "No check and no review, so any result may be accepted": [s.id for s in unchecked if s.review == "never"],
    }
    return [f"{warning}: {_few(list(dict.fromkeys(cases)))}." for warning, cases in found.items() if cases]


def sharing_outputs(subtasks: Sequence[SubtaskSpec], shared: Sequence[str]) -> list[str]:
    """Pairs in one layer that must take turns at a path, each as `A and B (path)`."""
    return [pair for layer in _grouped(subtasks) for pair in _overlapping(layer, shared)]


def _grouped(subtasks: Sequence[SubtaskSpec]) -> list[list[SubtaskSpec]]:
    """By layer. An edited plan may also depend on subtasks that have started and that it no longer lists."""
    by_id = {subtask.id: subtask for subtask in subtasks}
    started = {dep for subtask in subtasks for dep in subtask.deps} - by_id.keys()
    return [[by_id[id] for id in layer] for layer in layers(subtasks, met=started)]


def _overlapping(layer: list[SubtaskSpec], shared: Sequence[str]) -> Iterator[str]:
    """Two patterns can meet only if the text before one's first wildcard starts the other's."""
    outputs = [
        (path.split("*")[0].split("?")[0], path, subtask.id)
        for subtask in layer
        for path in unshared(subtask.outputs, shared)
    ]
    above: list[tuple[str, str, str]] = []
    for stem, path, id in sorted(outputs):
        while above and not stem.startswith(above[-1][0]):
            above.pop()
        for _, other_path, other in above[:_NEIGHBOURS]:
            if other != id and overlap([path], [other_path]):
                yield f"{other} and {id} ({path})"
                break
        above.append((stem, path, id))


def _reading_early(layer: list[SubtaskSpec]) -> Iterator[str]:
    writers = {path: subtask.id for subtask in layer for path in subtask.outputs}
    for subtask in layer:
        for path in subtask.inputs:
            if path in writers and path not in subtask.outputs:
                yield f"{subtask.id} reads {path} from {writers[path]}"


def _few(cases: list[str]) -> str:
    return ", ".join(cases[:5]) + (f" and {len(cases) - 5:,} more" if len(cases) > 5 else "")
