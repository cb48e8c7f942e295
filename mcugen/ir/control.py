"""Loops and branches.

Their regions are graphs without states. A region reads nothing from outside but the node's operands, which are its
input ports. A region belongs to one node.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from mcugen.ir.graph import Graph, Node, Port
from mcugen.ir.op import Op, require
from mcugen.ir.types import BOOL, Array, TensorType, record, record_type

ASSUMED_TURNS = 8  # of a loop whose turns depend on the input, for estimates and tuning
MOST_TURNS = 100_000  # of such loops in one run, after which the C gives up

RunRegion: TypeAlias = Callable[[Graph, Sequence[Array]], Sequence[Array]]


def region(inputs: Sequence[Node], outputs: Sequence[Node]) -> Graph:
    return Graph(tuple(Port("", node) for node in inputs), tuple(Port("", node) for node in outputs))


def _types(ports: Sequence[Port]) -> tuple[TensorType, ...]:
    return tuple(port.node.type for port in ports)


def _is_flag(kind: TensorType) -> bool:
    return (kind.count, kind.dtype) == (1, BOOL)


@dataclass(frozen=True, eq=False)
class Control(Op):
    regions: tuple[Graph, ...]

    folds = False

    @abstractmethod
    def run(self, run_region: RunRegion, operands: Sequence[Array]) -> Array: ...

    @property
    @abstractmethod
    def runs(self) -> tuple[float, ...]:
        """How often each region runs, as far as that can be known."""

    def evaluate(self, *inputs: Array) -> Array:
        raise AssertionError("regions need an Evaluator")

    def macs(self, *inputs: TensorType) -> int:
        pairs = zip(self.runs, self.regions, strict=True)
        return round(sum(runs * node.macs for runs, graph in pairs for node in graph.nodes))

    @cached_property
    def key(self) -> Hashable:
        return object()


@dataclass(frozen=True, eq=False)
class Loop(Control):
    """The body gives the next values of the first operands, which it carries. The results are their last values.

    The regions are a condition and the body, or only the body if the number of `turns` is fixed.
    """

    turns: int | None = None

    @property
    def body(self) -> Graph:
        return self.regions[-1]

    @property
    def runs(self) -> tuple[float, ...]:
        return (ASSUMED_TURNS + 1, ASSUMED_TURNS) if self.turns is None else (self.turns,)

    def with_ends(self, position: int, source: Node, result: Node | None = None) -> "Loop":
        """Of fixed turns, with another input of its body at this position, and perhaps another result."""
        inputs, outputs = ([port.node for port in ports] for ports in (self.body.inputs, self.body.outputs))
        inputs[position] = source
        if result:
            outputs[position] = result
        return replace(self, regions=(region(inputs, outputs),))

    def infer(self, *inputs: TensorType) -> TensorType:
        carried = _types(self.body.outputs)
        require(all(_types(graph.inputs) == inputs for graph in self.regions), "its regions take other operands")
        require(bool(carried) and carried == inputs[: len(carried)], "its body does not give what it carries")
        flags = [_is_flag(kind) for graph in self.regions[:-1] for kind in _types(graph.outputs)]
        require(flags == [True] * (self.turns is None), "its condition is not one bool")
        return record_type(*carried)

    def run(self, run_region: RunRegion, operands: Sequence[Array]) -> Array:
        values, count, turn = list(operands), len(self.body.outputs), 0
        while run_region(self.regions[0], values)[0].item() if self.turns is None else turn < self.turns:
            values[:count] = run_region(self.body, values)
            turn += 1
        return record(*values[:count])


@dataclass(frozen=True, eq=False)
class Branch(Control):
    """Runs the first region on the other operands if the first operand is true, and else the second."""

    @property
    def runs(self) -> tuple[float, ...]:
        return 0.5, 0.5

    def infer(self, *inputs: TensorType) -> TensorType:
        then, otherwise = (_types(graph.outputs) for graph in self.regions)
        require(_is_flag(inputs[0]), "its condition is not one bool")
        require(all(_types(graph.inputs) == inputs[1:] for graph in self.regions), "its regions take other operands")
        require(bool(then) and then == otherwise, "its branches give different results")
        return record_type(*then)

    def run(self, run_region: RunRegion, operands: Sequence[Array]) -> Array:
        return record(*run_region(self.regions[not operands[0].item()], operands[1:]))


def all_nodes(graph: Graph, runs: float = 1) -> Iterator[tuple[Node, float]]:
    """The nodes of a graph and of all regions in it, each with how often it runs."""
    for node in graph.nodes:
        yield node, runs
        if isinstance(node.op, Control):
            for inner, share in zip(node.op.regions, node.op.runs, strict=True):
                yield from all_nodes(inner, runs * share)


def is_open_ended(op: Op) -> bool:
    """Whether it is a loop whose turns depend on the input."""
    return isinstance(op, Loop) and op.turns is None
