"""Converts a model's operators in order, and collects everything that is in the way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

import mcugen.frontend.converters  # noqa: F401 (fills CONVERTERS)
from mcugen.errors import ModelError
from mcugen.frontend import tensors
from mcugen.frontend.call import CONVERTERS, Call
from mcugen.frontend.model import Model, Operator, Tensor
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Const, Graph, Input, Node, Origin, Port, ShapeError, TensorType, require
from mcugen.ops.elementwise import FlipSign


@dataclass(frozen=True)
class Imported:
    graph: Graph
    operators: tuple[Origin, ...]  # every operator of the model
    results: Mapping[Origin, tuple[Node, ...]]


def import_model(model: Model) -> Imported:
    return _Importer(model).run()


class _Importer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.nodes: dict[Tensor, Node] = {}
        self.blockers: list[str] = []

    def run(self) -> Imported:
        main = self.model.subgraphs[0]
        inputs = tuple(map(self._input_port, main.inputs))
        origins = tuple(Origin(index, operator.name) for index, operator in enumerate(main.operators))
        results = {origin: self._convert(op, origin) for op, origin in zip(main.operators, origins, strict=True)}
        if self.blockers:
            raise ModelError("\n  ".join(["the model cannot be compiled:", *self.blockers]))
        graph = Graph(inputs, tuple(map(self._output_port, main.outputs)))
        needed = set(graph.nodes)
        computed = (node for nodes in results.values() for node in nodes if node.constant is None)
        graph = replace(graph, unused=tuple(node for node in computed if node not in needed))
        return Imported(graph, origins, results)

    def _input_port(self, tensor: Tensor) -> Port:
        node = Node(Input(TensorType(tensor.shape, tensors.stored_dtype(tensor))))
        self.nodes[tensor] = Node(FlipSign(), (node,)) if tensor.type == "uint8" else node
        return Port(tensor.name, node, tensors.port_quant(tensor), self.model.input_names.get(tensor))

    def _output_port(self, tensor: Tensor) -> Port:
        node = self._node_of(tensor)
        if tensor.type == "uint8":
            node = Node(FlipSign(), (node,))
        return Port(tensor.name, node, tensors.port_quant(tensor), self.model.output_names.get(tensor))

    def _node_of(self, tensor: Tensor) -> Node:
        if tensor not in self.nodes:
            tensors.stored_dtype(tensor)
            data = tensors.graph_data(tensor)
            if data is None:
                raise Blocked(f"it is corrupt: tensor {tensor.name!r} is read before it is written.")
            self.nodes[tensor] = Node(Const(data))
        return self.nodes[tensor]

    def _convert(self, operator: Operator, origin: Origin) -> tuple[Node, ...]:
        try:
            results = self._results(Call(operator, origin, self._node_of))
        except (Blocked, ShapeError) as problem:
            self.blockers.append(f"{origin}: {problem}")
            # Stand-ins let the operators after this one be checked too.
            results = tuple(
                Node(Input(TensorType(tensor.shape, _stand_in_dtype(tensor)))) for tensor in operator.outputs
            )
        self.nodes.update(zip(operator.outputs, results, strict=True))
        return results

    def _results(self, call: Call) -> tuple[Node, ...]:
        operator = call.operator
        converter = None if operator.is_custom else CONVERTERS.get(operator.name)
        if converter is None:
            raise Blocked("this operator is not supported. Replace it with those in docs/operators.md.")
        if converter.types and (kind := call.tensor(converter.typed_input).type) not in converter.types:
            raise Blocked(f"it takes {', '.join(converter.types)}, not {kind}. Export it with int8 quantization.")
        converted = converter.convert(call)
        results = (converted,) if isinstance(converted, Node) else tuple(converted)
        require(len(results) == len(operator.outputs), f"it has {len(operator.outputs)} outputs, not {len(results)}")
        for node, tensor in zip(results, operator.outputs, strict=True):
            require(node.type.dtype == tensors.graph_dtype(tensor), f"it gives {node.type.dtype}, not {tensor.type}")
        return results


def _stand_in_dtype(tensor: Tensor) -> np.dtype[np.generic]:
    try:
        return tensors.graph_dtype(tensor)
    except Blocked:
        return np.dtype(np.int8)
