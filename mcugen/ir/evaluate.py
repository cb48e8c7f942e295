"""Runs a graph in numpy."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from mcugen.ir.graph import Graph, Node
from mcugen.ir.types import Array

# Sees a node, its operands and its result. Gives the result that later nodes are to read.
Watch: TypeAlias = Callable[[Node, Sequence[Array], Array], Array]


class Evaluator:
    """The reference for one graph. It keeps state between runs, as the generated C does."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.reset()

    def reset(self) -> None:
        self._state = {state.current: state.initial for state in self.graph.states}

    def trace(self, *inputs: Array, watch: Watch | None = None) -> dict[Node, Array]:
        """Run once, and give the value of every node."""
        values = {port.node: value for port, value in zip(self.graph.inputs, inputs, strict=True)} | self._state
        for node in self.graph.nodes:
            if node not in values:
                operands = [values[source] for source in node.inputs]
                value = np.asarray(node.op.evaluate(*operands))
                assert (value.shape, value.dtype) == (node.type.shape, node.type.dtype), node
                values[node] = watch(node, operands, value) if watch else value
        self._state = {state.current: values[state.next] for state in self.graph.states}
        return values

    def run(self, *inputs: Array) -> tuple[Array, ...]:
        values = self.trace(*inputs)
        return tuple(values[port.node] for port in self.graph.outputs)
