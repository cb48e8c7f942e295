"""What the templates know about the C interface."""

import math
from dataclasses import dataclass
from typing import Any

from mcugen.codegen.spelling import c_type
from mcugen.emit.numbering import step_count
from mcugen.ir import Port, TensorType
from mcugen.ir.control import MOST_TURNS, is_open_ended
from mcugen.lower import Address, Layer, Program
from mcugen.ops.custom import Custom, UserFunction


@dataclass(frozen=True)
class CPort:
    """A port as C sees it."""

    model: str
    side: str  # "input" or "output"
    index: int
    port: Port
    address: Address

    @property
    def variable(self) -> str:
        return f"{self.side}{self.index}"

    @property
    def prefix(self) -> str:
        return f"{self.model}_{self.variable}"

    @property
    def type(self) -> TensorType:
        return self.port.node.type

    @property
    def element(self) -> str:
        return c_type(self.type.dtype)

    @property
    def parameter(self) -> str:
        """Its declaration where the caller owns the buffer."""
        return f"{'const ' if self.side == 'input' else ''}{self.element} *{self.variable}"

    @property
    def can_quantize(self) -> bool:
        """QUANTIZE takes floats to 8 and 16 bits only."""
        return self.port.quant is not None and self.type.dtype.itemsize <= 2

    @property
    def channels(self) -> int:
        return self.type.shape[self.port.channel_axis]

    @property
    def channel_stride(self) -> int:
        return math.prod(self.type.shape[self.port.channel_axis + 1 :])

    @property
    def is_image(self) -> bool:
        """Grey, RGB or RGBA, as far as the shape shows."""
        has_channels = "C" in self.port.layout and self.type.rank >= 3 if self.port.layout else self.type.rank == 4
        wide = [size for axis, size in enumerate(self.type.shape) if size > 1 and axis != self.port.channel_axis]
        return has_channels and self.channels in (1, 3, 4) and len(wide) >= 2


def user_functions(program: Program) -> dict[UserFunction, list[Layer]]:
    """Each with the layers that call it."""
    callers: dict[UserFunction, list[Layer]] = {}
    for layer in program.layers:
        if isinstance(layer.node.op, Custom):
            callers.setdefault(layer.node.op.function, []).append(layer)
    return callers


def interface(program: Program, name: str) -> dict[str, Any]:
    """The variables that every top-level template gets."""

    def ports(side: str, graph_ports: tuple[Port, ...], addresses: tuple[Address, ...]) -> list[CPort]:
        return [CPort(name, side, index, *pair) for index, pair in enumerate(zip(graph_ports, addresses, strict=True))]

    return {
        "program": program,
        "most_turns": any(is_open_ended(flow.op) for flow in program.flows) and MOST_TURNS,
        "user_functions": user_functions(program),
        "step_count": step_count(program),
        "name": name,
        "NAME": name.upper(),
        "input_ports": ports("input", program.graph.inputs, program.inputs),
        "output_ports": ports("output", program.graph.outputs, program.outputs),
    }
