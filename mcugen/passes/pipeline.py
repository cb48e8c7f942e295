"""Runs exactly the passes that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from mcugen.ir import Graph
from mcugen.targets import Target


@dataclass(frozen=True)
class PassContext:
    """The options of the build that passes act on."""

    target: Target
    fold_edges: bool = True


class Pass(ABC):
    """Maps a graph to a new graph that gives the same bytes."""

    name: ClassVar[str]

    @abstractmethod
    def run(self, graph: Graph, context: PassContext) -> Graph: ...


def run_passes(graph: Graph, passes: Sequence[Pass], context: PassContext) -> Graph:
    for step in passes:
        graph = step.run(graph, context)
    return graph
