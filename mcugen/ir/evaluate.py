"""Runs a graph in numpy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from mcugen.errors import RunError
from mcugen.ir.control import Control, is_open_ended
from mcugen.ir.graph import Graph, Node
from mcugen.ir.types import Array

# Sees a node, its operands and its result, each time that it runs. Gives the result that later nodes are to read.
Watch: TypeAlias = Callable[[Node, Sequence[Array], Array], Array]

# Work is counted in multiply-accumulates. This much takes a few seconds.
_PATIENCE = 2_000_000_000
_NODE_WORK, _ELEMENT_WORK = 10_000, 10


class EndlessLoopError(RunError):
    """A loop went on for longer than the evaluator waits."""


class Evaluator:
    """The reference for one graph. It keeps state between runs, as the generated C does.

    `patience` is the share of the usual work that open-ended loops may take in a run. `also` has further nodes to
    evaluate in regions. `stand_in` gives the results of the user's own operators.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        patience: float = 1,
        also: Mapping[Graph, Sequence[Node]] | None = None,
        stand_in: Callable[[Node, Sequence[Array]], Array] | None = None,
    ) -> None:
        self.graph, self._patience, self._stand_in = graph, patience * _PATIENCE, stand_in
        self._regions = {inner: replace(inner, unused=tuple(nodes)) for inner, nodes in (also or {}).items()}
        self._work = 0
        self.reset()

    def reset(self) -> None:
        self._state = {state.current: state.initial for state in self.graph.states}

    def trace(self, *inputs: Array, watch: Watch | None = None) -> dict[Node, Array]:
        """Run once, and give the value of every node outside regions."""
        self._work = 0
        values = self._trace(self.graph, inputs, self._state, watch, None)
        self._state = {state.current: values[state.next] for state in self.graph.states}
        return values

    def run(self, *inputs: Array) -> tuple[Array, ...]:
        values = self.trace(*inputs)
        return tuple(values[port.node] for port in self.graph.outputs)

    def _trace(
        self, graph: Graph, inputs: Sequence[Array], state: dict[Node, Array], watch: Watch | None, loop: Node | None
    ) -> dict[Node, Array]:
        """`loop` is the outermost open-ended loop that is running."""
        values = {port.node: value for port, value in zip(graph.inputs, inputs, strict=True)} | state
        for node in graph.nodes:
            if loop:
                self._spend(node, loop)
            if node not in values:
                operands = [values[source] for source in node.inputs]
                value = np.asarray(self._evaluate(node, operands, watch, loop))
                assert (value.shape, value.dtype) == (node.type.shape, node.type.dtype), node
                values[node] = watch(node, operands, value) if watch else value
        return values

    def _evaluate(self, node: Node, operands: Sequence[Array], watch: Watch | None, loop: Node | None) -> Array:
        op = node.op
        if not isinstance(op, Control):
            return self._stand_in(node, operands) if self._stand_in and not op.folds else op.evaluate(*operands)

        def run_region(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
            open_loop = loop or (node if is_open_ended(op) else None)
            values = self._trace(self._regions.get(graph, graph), inputs, {}, watch, open_loop)
            return [values[port.node] for port in graph.outputs]

        return op.run(run_region, operands)

    def _spend(self, node: Node, loop: Node) -> None:
        is_computed = node.inputs and not isinstance(node.op, Control)
        self._work += _NODE_WORK + _ELEMENT_WORK * node.type.count + node.macs if is_computed else _NODE_WORK // 5
        if self._work > self._patience:
            raise EndlessLoopError(
                f"the loop {', '.join(map(str, loop.origins))} does not end on this input, or takes too many turns to "
                "follow. Give inputs on which it ends, or bound its turns in the model."
            )
