"""Says which of the model's tensors each buffer of the arena holds."""

from collections import defaultdict
from typing import Any

from mcugen.api import Build
from mcugen.lower import Address, Space
from mcugen.memory import Buffer
from mcugen.verify.tensors import held_tensors


def layer_tensors(build: Build) -> list[str | None]:
    """For each layer, the name of the model's tensor that it gives, if the model has one."""
    held = held_tensors(build._program.graph, build._imported)
    names = ([name for tensor in held.get(layer.node, ()) for name in tensor.names] for layer in build._program.layers)
    return [next(filter(None, each), None) for each in names]


def named_buffers(build: Build, tensors: list[str | None]) -> list[dict[str, Any]]:
    """`tensors` is by layer. A concatenation's buffer holds several."""
    program = build._program
    writes: dict[int, list[tuple[Address, str | None]]] = defaultdict(list)  # by time
    writes[-1] = [(at, port.name) for at, port in zip(program.inputs, program.graph.inputs, strict=True)]
    for step in program.steps:
        writes[step.layer.index].append((step.output, tensors[step.layer.index]))
    names: dict[Buffer, dict[str, None]] = defaultdict(dict)
    alive = defaultdict(list)
    for buffer, start in program.buffers.items():
        for time in range(buffer.first, buffer.last + 1):
            alive[time].append((buffer, start))
    for time, entries in sorted(writes.items()):
        for address, name in entries:
            homes = [buffer for buffer, start in alive[time] if start <= address.offset < start + buffer.size]
            if name and homes and address.space is Space.ARENA:
                # Where an output lies over its input, it is the one that was born later.
                names[max(homes, key=lambda buffer: buffer.first)][name] = None
    return [
        {
            "name": ", ".join(names[buffer]) or buffer.name,
            "type": buffer.name,
            "offset": offset,
            "size": buffer.size,
            "first": buffer.first,
            "last": buffer.last,
        }
        for buffer, offset in program.buffers.items()
    ]
