"""Follows a model's variables through its operators, and turns those that last between runs into states."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mcugen.frontend import tensors
from mcugen.frontend.model import Model, Operator, Tensor
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, INT8, Array, Const, Input, Node, Shape, State, TensorType, require
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import EVERY_INT8
from mcugen.ops.movement import Reshape


@dataclass(frozen=True)
class Resource:
    """A resource variable. Every VAR_HANDLE with these names means the same one."""

    container: str
    name: str


Variable: TypeAlias = Tensor | Resource


def reset_value(tensor: Tensor, shape: Shape | None = None) -> Array:
    """What a variable holds after a reset, unless CALL_ONCE says otherwise: its zero point if it has 8 bits, or 0."""
    fill = tensors.graph_zero_points(tensor)[0] if tensor.type in ("int8", "uint8") else 0
    return np.full(tensor.shape if shape is None else shape, fill, tensors.graph_dtype(tensor))


class Variables:
    def __init__(self, model: Model) -> None:
        operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators]
        self._handles = {
            handle: Resource(operator.options.get("Container", ""), operator.options.get("SharedName", ""))
            for operator in operators
            if operator.name == "VAR_HANDLE"
            for handle in operator.outputs
        }
        # The resources that a run changes, each with a tensor that is assigned to it. The others are constants.
        main = model.subgraphs[0].operators
        assignments = list(filter(None, map(self._assignment, main)))
        self._assigned = dict(reversed(assignments))
        # Converters often leave a variable in float between quantized layers. It can then be kept as int8.
        sources = {
            tensor: op.inputs[0] for op in main if op.name == "DEQUANTIZE" and op.inputs for tensor in op.outputs
        }
        self._dequantized_from: dict[Variable, Tensor | None] = {key: sources.get(last) for key, last in assignments}
        self._narrowed: dict[Variable, Quantize] = {}
        self._initial: dict[Variable, Array] = {}
        self._before: dict[Variable, Node] = {}
        self._latest: dict[Variable, Node] = {}
        self._claimed: set[Variable] = set()
        self.is_initializing = False

    def _assignment(self, operator: Operator) -> tuple[Resource, Tensor] | None:
        handle, value = (*operator.inputs, None, None)[:2]
        if operator.name != "ASSIGN_VARIABLE" or handle is None or value is None or handle not in self._handles:
            return None
        return self._handles[handle], value

    def resource(self, handle: Tensor) -> Resource:
        if handle not in self._handles:
            raise Blocked("its variable does not come from VAR_HANDLE. Keep the variable inside the exported model.")
        return self._handles[handle]

    @contextmanager
    def initializing(self) -> Iterator[None]:
        """Meanwhile, assignments give the values that a reset restores."""
        self.is_initializing = True
        try:
            yield
        finally:
            self.is_initializing = False

    def read(self, variable: Variable) -> Node:
        if variable in self._claimed:
            raise Blocked("it reads the state of another operator. Read that operator's output instead.")
        if self.is_initializing:
            return Node(Const(self._first_value(variable)))
        if variable in self._latest:
            return self._latest[variable]
        initial = self._first_value(variable)
        if isinstance(variable, Tensor) or variable in self._assigned:
            return self._declare_narrowed(variable, initial) or self._declare(variable, initial)
        return self._latest.setdefault(variable, Node(Const(initial)))

    def claim(self, variable: Tensor, initial: Array) -> Node:
        """For an operator that keeps its state in another form than the model's, which no other may then read."""
        if variable in self._latest or self.is_initializing:
            raise Blocked("its state is also used elsewhere. Give the operator a state of its own.")
        self._claimed.add(variable)
        return self._declare(variable, initial)

    def _declare(self, variable: Variable, initial: Array) -> Node:
        """Make the variable a state, and give its value before the run."""
        if not initial.size:
            raise Blocked("its variable has no elements. Remove that variable before the export.")
        self._initial[variable] = initial
        self._latest[variable] = self._before[variable] = Node(Input(TensorType(initial.shape, initial.dtype)))
        return self._before[variable]

    def _declare_narrowed(self, variable: Variable, initial: Array) -> Node | None:
        """Make an int8 state for a float variable, if that holds every value that the variable will have."""
        source = self._dequantized_from.get(variable)
        if source is None or source.type != "int8" or source.scales.size != 1 or initial.dtype != FLOAT32:
            return None
        quant = tensors.graph_quant(source)
        narrow, widen = Quantize(quant, INT8), Dequantize(quant)
        values = np.append(widen.evaluate(EVERY_INT8), initial)
        if widen.evaluate(narrow.evaluate(values)).tobytes() != values.tobytes():
            return None
        self._narrowed[variable] = narrow
        self._latest[variable] = Node(widen, (self._declare(variable, narrow.evaluate(initial)),))
        return self._latest[variable]

    def write(self, variable: Variable, value: Node) -> None:
        if self.is_initializing:
            if value.constant is None or variable in self._latest:
                raise Blocked("it does not give a variable a constant before its first use. Initialize with constants.")
            self._initial[variable] = value.constant
            return
        if variable in self._before:
            before = self._latest[variable]
            fits = (value.type.count, value.type.dtype) == (before.type.count, before.type.dtype)
            require(fits, f"it puts {value.type} in a variable of {before.type}")
        self._latest[variable] = value

    def _first_value(self, variable: Variable) -> Array:
        if variable in self._initial:
            return self._initial[variable]
        if isinstance(variable, Tensor):
            return reset_value(variable)
        if variable not in self._assigned:
            raise Blocked(f"it is corrupt: nothing assigns the variable {variable.name!r}. Export the model again.")
        return reset_value(self._assigned[variable])

    def states(self) -> tuple[State, ...]:
        def state(variable: Variable, before: Node) -> State:
            after = self._latest[variable]
            if narrow := self._narrowed.get(variable):
                after = after.inputs[0] if isinstance(after.op, Dequantize) else after.derive(narrow, after)
            if after.type != before.type:
                after = after.derive(Reshape(before.type.shape), after)
            return State(variable.name, before, after, self._initial[variable])

        return tuple(state(variable, before) for variable, before in self._before.items())
