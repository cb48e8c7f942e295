"""NAME.json."""

from typing import Any

from mcugen.ir import Node, Port
from mcugen.lower import Layer, Program
from mcugen.ops.movement import Take, Transpose

FORMAT = 1


def only_reorders(node: Node) -> bool:
    op = node.op
    if isinstance(op, Take):
        return sorted(op.indices) == list(range(node.inputs[0].type.shape[op.axis]))
    return isinstance(op, Transpose)


def manifest(program: Program, name: str, model_sha256: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": name,
        "target": program.target.name,
        "model_sha256": model_sha256,
        "inputs": list(map(_port, program.graph.inputs)),
        "outputs": list(map(_port, program.graph.outputs)),
        "arena_size": program.arena_size,
        "state_size": program.state_size,
        "constant_size": program.constant_size,
        "code_size_estimate": program.code_size,
        "runtime_transposes": sum(only_reorders(layer.node) for layer in program.layers),
        "layers": list(map(_layer, program.layers)),
    }


def _port(port: Port) -> dict[str, Any]:
    return {
        "name": port.name,
        "signature_name": port.signature_name,
        "dtype": str(port.node.type.dtype),
        "shape": list(port.node.type.shape),
        "layout": port.layout,
        "scale": port.quant and port.quant.scale,
        "zero_point": port.quant and port.quant.zero_point,
        "folded_from": port.folded_from,
    }


def _layer(layer: Layer) -> dict[str, Any]:
    return {
        "operator": layer.node.op.name,
        "kernel": layer.candidate.kernel,
        "from": list(map(str, layer.node.origins)),
        "output": str(layer.node.type),
        "macs": layer.node.macs,
    }
