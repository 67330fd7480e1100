"""Lays a plan out from left to right, a column for each layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from tierwork.orchestrator.store.tables import Subtask

MOST_COLUMNS, MOST_ROWS = 30, 10
WIDTH, HEIGHT = 240, 58
ACROSS, DOWN, TOP = WIDTH + 26, HEIGHT + 18, 26


@dataclass(frozen=True)
class Node:
    subtask: Subtask
    x: int
    y: int


@dataclass(frozen=True)
class Column:
    layer: int
    x: int
    left_out: int


@dataclass(frozen=True)
class Edge:
    source: Node
    target: Node

    @property
    def path(self) -> str:
        """One that skips a column runs between the rows, so that it seems to touch no node on its way."""
        x, y = self.source.x + WIDTH, self.source.y + HEIGHT // 2
        end_x, end_y = self.target.x, self.target.y + HEIGHT // 2
        gap, gutter = ACROSS - WIDTH, y + DOWN // 2
        if end_x - x <= gap:
            return f"M{x} {y} {_bend(gap, end_y - y)}"
        return f"M{x} {y} {_bend(gap, gutter - y)} H{end_x - gap} {_bend(gap, end_y - gutter)}"


class Graph:
    """Of a large plan, it keeps the subtasks of the lowest `rank`, and their layers."""

    node_width, node_height = WIDTH, HEIGHT

    def __init__(self, layers: Sequence[Sequence[Subtask]], rank: Mapping[str, int]) -> None:
        self.nodes: dict[str, Node] = {}
        self.columns: list[Column] = []
        notable = sorted(range(len(layers)), key=lambda number: min(rank[one.id] for one in layers[number]))
        for number in sorted(notable[:MOST_COLUMNS]):
            x, shown = len(self.columns) * ACROSS, sorted(layers[number], key=lambda one: rank[one.id])[:MOST_ROWS]
            for row, subtask in enumerate(sorted(shown, key=self._height_of_sources)):
                self.nodes[subtask.id] = Node(subtask, x, TOP + row * DOWN)
            self.columns.append(Column(number, x, len(layers[number]) - len(shown)))
        self.edges = [Edge(source, node) for node in self.nodes.values() for source in self._sources(node.subtask)]
        self.width = len(self.columns) * ACROSS - (ACROSS - WIDTH)
        self.height = max((node.y for node in self.nodes.values()), default=0) + DOWN

    def _sources(self, subtask: Subtask) -> list[Node]:
        return [self.nodes[id] for id in dict.fromkeys([*subtask.spec.deps, subtask.parent]) if id in self.nodes]

    def _height_of_sources(self, subtask: Subtask) -> tuple[float, int]:
        """In this order, few edges cross."""
        return fmean([node.y for node in self._sources(subtask)] or [0]), subtask.position


def _bend(across: int, down: int) -> str:
    return f"c{across // 2} 0 {across // 2} {down} {across} {down}"
