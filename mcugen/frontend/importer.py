"""Converts a model's operators in order, and collects everything that is in the way."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

import mcugen.frontend.converters  # noqa: F401 (fills CONVERTERS)
from mcugen.frontend import blockers, limits, tensors
from mcugen.frontend.blockers import Blocker
from mcugen.frontend.call import CONVERTERS, Call, Converter
from mcugen.frontend.context import ContextCall, ImportContext
from mcugen.frontend.converters.audio import SPECTRAL_SUBTRACTION
from mcugen.frontend.custom import UserOperators
from mcugen.frontend.departures import Departure, departure_warnings, find_departures
from mcugen.frontend.model import DROPPED, Model, Operator, Subgraph, Tensor
from mcugen.frontend.model_warnings import model_warnings
from mcugen.frontend.per_channel import weight_converter
from mcugen.frontend.selection import cut_before
from mcugen.frontend.subgraphs import with_row_updates
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.variables import Variables
from mcugen.ir import INT8, Const, Graph, Input, Node, Origin, Port, ShapeError, TensorType, require
from mcugen.ops.elementwise import FlipSign


@dataclass(frozen=True)
class Imported:
    graph: Graph
    operators: tuple[Origin, ...]  # every operator of the model
    results: Mapping[Origin, tuple[Node, ...]]
    nodes: Mapping[Tensor, Node]
    departures: tuple[Departure, ...] = ()
    has_chunks: bool = False  # a recurrent layer takes several time steps at once, which costs memory


def import_model(model: Model, user_operators: UserOperators | None = None, allows_chunks: bool = True) -> Imported:
    with np.errstate(all="ignore"):
        return _Importer(model, user_operators or UserOperators(model), allows_chunks).run()


class _BlockedInside(Exception):
    """An operator in a subgraph is blocked, and has said why."""


class _Importer:
    """A blocked operator's results get stand-ins, so that the operators after it are checked too."""

    def __init__(self, model: Model, user_operators: UserOperators, allows_chunks: bool) -> None:
        self.user_operators = user_operators
        self.model, self.main = model, model.subgraphs[0]
        self.variables = Variables(model)
        self.context = ImportContext(
            self.variables, self._run_initializer, self._run_region, model.subgraphs, allows_chunks
        )
        self.initializers = set(range(1, len(model.subgraphs)))  # those that have not run
        self.callers: list[int] = []  # the subgraphs whose import has begun and not ended
        self.inlined_operators = 0
        self.nodes: dict[Tensor, Node] = {}
        self.blockers: list[Blocker] = []
        self.warnings: list[str] = []
        self.departures: list[Departure] = []
        self.unsure_shapes: set[Tensor] = set()  # they depend on a stand-in's stored shape, which may be false
        self.unknown_constants: set[Tensor] = set()  # stand-ins for what would have been constant

    def run(self) -> Imported:
        inputs = self._ports("input", self.main.inputs, self._input_port)
        operators = {Origin(index, op.name): op for index, op in enumerate(self.main.operators) if op is not DROPPED}
        results = {origin: self._convert(operator, origin) for origin, operator in operators.items()}
        outputs = self._ports("output", self.main.outputs, self._output_port)
        if self.blockers:
            raise blockers.refusal(self.blockers, cut_before(self.model, self.blockers))
        graph = Graph(inputs, outputs, self.variables.states())
        self.warnings += departure_warnings(self.departures, self.model.has_buffers_by_offset)
        self.warnings += model_warnings(graph, self.model, len(self.initializers))
        graph = replace(graph, unused=self._unused(graph), warnings=tuple(self.warnings))
        return Imported(graph, tuple(operators), results, self.nodes, tuple(self.departures), self.context.has_chunks)

    def _unused(self, graph: Graph) -> tuple[Node, ...]:
        """Only what no operator reads. A result that its reader absorbed or ignores has vanished for good."""
        read, needed = {tensor for op in self.main.operators for tensor in op.inputs}, set(graph.nodes)
        unread = (self.nodes.get(tensor) for op in self.main.operators for tensor in op.outputs if tensor not in read)
        return tuple(dict.fromkeys(node for node in unread if node and node.constant is None and node not in needed))

    def _ports(self, side: str, ports: tuple[Tensor, ...], convert: Callable[[Tensor], Port]) -> tuple[Port, ...]:
        converted = []
        for index, tensor in enumerate(ports):
            try:
                converted.append(convert(tensor))
                if not converted[-1].node.type.count and tensor not in self.unsure_shapes:
                    raise Blocked("it has no elements. Give every axis a fixed size before the export.")
            except Blocked as problem:
                self.blockers.append(Blocker(f"{side} {index} ('{blockers.printable(tensor.name)}')", str(problem)))
                self._stand_in(tensor)
        return tuple(converted)

    def _input_port(self, tensor: Tensor) -> Port:
        node = Node(Input(TensorType(tensor.shape, tensors.stored_dtype(tensor))))
        self._bind(tensor, Node(FlipSign(), (node,)) if tensor.type == "uint8" else node)
        return Port(tensor.name, node, tensors.port_quant(tensor), self.model.signature.input_names.get(tensor))

    def _output_port(self, tensor: Tensor) -> Port:
        tensors.stored_dtype(tensor)
        node = self._node_of(tensor)
        if tensor.type == "uint8":
            node = Node(FlipSign(), (node,))
        return Port(tensor.name, node, tensors.port_quant(tensor), self.model.signature.output_names.get(tensor))

    def _bind(self, tensor: Tensor, node: Node) -> None:
        self.nodes[tensor] = node
        if tensor.is_variable:
            self.variables.write(tensor, node)

    def _node_of(self, tensor: Tensor) -> Node:
        if tensor.is_variable:
            return self.variables.read(tensor)
        if tensor not in self.nodes:
            self.nodes[tensor] = Node(Const(tensors.graph_data(tensor)))
        return self.nodes[tensor]

    def _stand_in(self, tensor: Tensor) -> None:
        dtype = tensors.graph_dtype(tensor) if tensors.is_supported(tensor) else INT8
        self.nodes[tensor] = Node(Input(TensorType(tensor.shape, dtype)))
        self.unsure_shapes.add(tensor)

    def _convert(self, operator: Operator, origin: Origin) -> tuple[Node, ...]:
        operands = [tensor for tensor in operator.inputs if tensor]
        shape_is_unsure = not self.unsure_shapes.isdisjoint(operands)
        value_is_unknown = not self.unknown_constants.isdisjoint(operands)
        is_constant = bool(operands) and all(map(self._may_be_constant, operands))
        self.unsure_shapes.update(operator.outputs if shape_is_unsure else ())
        self.unknown_constants.update(operator.outputs if is_constant and value_is_unknown else ())
        call = ContextCall(operator, origin, self._node_of, warnings=self.warnings, context=self.context)
        converter = None
        try:
            converter = self._converter(call)
            return self._apply(converter, call)
        except _BlockedInside:
            problem, is_knock_on = "", True
        except Blocked as error:
            problem, is_knock_on = str(error), converter is not None and value_is_unknown
        except ShapeError as error:
            problem, is_knock_on = f"{error}. The file may be corrupt: export it again.", shape_is_unsure
        except ArithmeticError:
            problem, is_knock_on = "its scales or sizes are out of range. Export the model again.", shape_is_unsure
        if not is_knock_on:
            self.blockers.append(Blocker(origin, problem, operator.outputs[0].name if operator.outputs else ""))
        self.unknown_constants.update(operator.outputs if is_constant else ())
        for tensor in operator.outputs:
            self._stand_in(tensor)
        return ()

    def _may_be_constant(self, tensor: Tensor) -> bool:
        if tensor in self.nodes:
            return self.nodes[tensor].constant is not None or tensor in self.unknown_constants
        return not tensor.is_variable

    def _converter(self, call: Call) -> Converter:
        operator = call.operator
        converter = (
            self.user_operators.converter(operator) or weight_converter(operator) or CONVERTERS.get(operator.name)
        )
        if converter is None or operator.is_custom != converter.is_custom:
            raise Blocked(blockers.unsupported(operator))
        for tensor in filter(None, operator.inputs):
            tensors.require_readable(tensor)
        blockers.refuse_hybrid(operator)
        if converter.types and (kind := call.tensor(converter.typed_input).type) not in converter.types:
            raise blockers.wrong_type(kind, converter.types)
        return converter

    def _apply(self, converter: Converter, call: Call) -> tuple[Node, ...]:
        converted = converter.convert(call)
        results = (converted,) if isinstance(converted, Node) else tuple(converted)
        outputs = [tensor for tensor in call.operator.outputs if tensor.type != "resource"]
        require(len(results) == len(outputs), f"it has {len(outputs)} outputs, not {len(results)}")
        for node, tensor in zip(results, outputs, strict=True):
            require(node.type.dtype == tensors.graph_dtype(tensor), f"it gives {node.type.dtype}, not {tensor.type}")
            self._bind(tensor, node)
        found = find_departures(call, results)
        self.departures += (replace(each, shows_in=None) for each in found) if self.callers else found
        return results

    def _run_initializer(self, call: Call, index: int) -> None:
        require(index in self.initializers and not self.variables.is_initializing, f"it cannot call subgraph {index}")
        self.initializers.remove(index)
        subgraph = self.model.subgraphs[index]
        require(not subgraph.inputs, f"subgraph {index} has inputs")
        with self.variables.initializing():
            for operator in subgraph.operators:
                self._convert(operator, Origin(call.origin.index, f"{operator.name} in {call.origin.operator}"))

    def _run_region(self, call: Call, index: int, arguments: Sequence[Node]) -> list[Node]:
        subgraph = self.context.subgraph(index)
        require(index not in self.callers, f"subgraph {index} calls itself")
        require(len(subgraph.inputs) == len(arguments), f"subgraph {index} does not take {len(arguments)} inputs")
        self._admit_region(subgraph)
        self.initializers.discard(index)
        outer, self.nodes, blocked = self.nodes, {}, len(self.blockers)
        self.callers.append(index)
        try:
            for tensor, node in zip(subgraph.inputs, arguments, strict=True):
                require(node.type.dtype == tensors.graph_dtype(tensor), f"subgraph {index} does not take {node.type}")
                self.nodes[tensor] = (
                    call.reshape(node, tensor.shape) if math.prod(tensor.shape) == node.type.count else node
                )
            for operator in with_row_updates(subgraph):
                self._convert(operator, Origin(call.origin.index, f"{operator.name} in {call.origin.operator}"))
            # A stand-in may be left even where no blocker is new.
            if len(self.blockers) > blocked or (blocked and not self.unsure_shapes.isdisjoint(self.nodes)):
                raise _BlockedInside
            return list(map(self._node_of, subgraph.outputs))
        finally:
            self.nodes = outer
            self.callers.pop()

    def _admit_region(self, subgraph: Subgraph) -> None:
        if len(self.callers) == limits.NESTING:
            raise Blocked(f"WHILE and IF are nested more than {limits.NESTING} deep, which is the limit. Flatten them.")
        self.inlined_operators += len(subgraph.operators) + len(subgraph.inputs) + 1
        if self.inlined_operators > limits.OPERATORS:
            raise Blocked(limits.too_large("the sum of all subgraphs that are called", limits.OPERATORS, "operators"))
        operands = (tensor for operator in subgraph.operators for tensor in (*operator.inputs, *operator.outputs))
        has_variable = any(x and (x.is_variable or x.type == "resource") for x in (*operands, *subgraph.outputs))
        if has_variable or any(operator.name in ("CALL_ONCE", SPECTRAL_SUBTRACTION) for operator in subgraph.operators):
            raise Blocked(
                "a variable or a stateful layer inside a loop or a branch is not supported. Read the variable before "
                "it, pass the value through, and assign it afterwards."
            )
