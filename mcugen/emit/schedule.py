"""The statements that run the steps."""

from dataclasses import dataclass

from mcugen.emit.layers import Definitions
from mcugen.emit.text import c_type
from mcugen.lower import Address, Layer, Program, Space, Step


@dataclass(frozen=True)
class Statement:
    """A call that runs one step."""

    index: int
    layer: Layer
    call: str


def statements(program: Program, definitions: Definitions) -> list[Statement]:
    return [Statement(index, step.layer, _call(step, program, definitions)) for index, step in enumerate(program.steps)]


def _call(step: Step, program: Program, definitions: Definitions) -> str:
    layer = step.layer

    def pointer(address: Address, element: str) -> str:
        if address.space is Space.CONSTANT:
            array = definitions.array(f"tensor{address.index}", program.constants[address.index])
            base = f"(const uint8_t *){array}"
        elif address.space is Space.INPUT:
            base = f"(const uint8_t *)input{address.index}"
        elif address.space is Space.OUTPUT:
            base = f"(uint8_t *)output{address.index}"
        else:
            base = "memory" if address.space is Space.ARENA else "(uint8_t *)state"
        return f"MG_AT({element}, {base}, {address.offset})"

    sources = zip(step.inputs, layer.node.inputs, strict=True)
    arguments = [
        *(pointer(address, f"const {c_type(source.type.dtype)}") for address, source in sources),
        pointer(step.output, c_type(layer.node.type.dtype)),
        *(
            definitions.array(f"layer{layer.index}_{name}", values)
            for name, values in layer.candidate.constants.items()
        ),
        *([pointer(step.scratch, "uint8_t")] if step.scratch else []),
    ]
    return f"{definitions.function(layer).name}({', '.join(arguments)})"
