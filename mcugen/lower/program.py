"""How a model runs: layers, the steps that call them, and where every byte lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from mcugen.codegen.function import Function
from mcugen.ir import Array, Branch, Control, Graph, Node
from mcugen.kernels import Candidate
from mcugen.memory import Buffer
from mcugen.targets import Target

T = TypeVar("T")


class Space(Enum):
    ARENA = auto()
    STATE = auto()
    CONSTANT = auto()
    INPUT = auto()  # external ports
    OUTPUT = auto()


@dataclass(frozen=True)
class Address:
    space: Space
    offset: int  # bytes
    index: int = 0  # which constant or external port

    def __add__(self, distance: int) -> "Address":
        return Address(self.space, self.offset + distance, self.index)


@dataclass(frozen=True, eq=False)
class Flow(Generic[T]):
    """A loop or a branch over consecutive layers."""

    node: Node
    regions: tuple[range, ...]  # the layers of each; only a condition may have none
    flag: T | None  # the bool that decides: first as a tensor, and then as an address

    @property
    def op(self) -> Control:
        assert isinstance(self.node.op, Control)
        return self.node.op

    @property
    def layers(self) -> range:
        return range(self.regions[0].start, self.regions[-1].stop)

    @property
    def decided(self) -> range:
        """The layers that run if the flag is true."""
        return self.regions[0 if isinstance(self.op, Branch) else -1]


@dataclass(frozen=True, eq=False)
class Layer:
    """A node with the kernel that computes it."""

    index: int
    node: Node
    candidate: Candidate
    cycles: int  # estimated for a whole run, on the target's part
    stream: int | None = None  # layers with the same number pass bands of rows to each other
    region: Graph | None = None  # the innermost one that it lies in
    runs: float = 1  # in a run of the model, as far as that can be known

    @property
    def macs(self) -> int:
        return round(self.runs * self.node.macs)

    @property
    def function(self) -> Function:
        rows = self.candidate.rows
        return self.candidate.function(rows.granule if rows and self.stream is not None else None)

    def __str__(self) -> str:
        origins = ", ".join(map(str, self.node.origins)) or "a copy"
        return f"layer {self.index} ({origins}): {', '.join(str(x.type) for x in self.node.inputs)} -> {self.node.type}"


@dataclass(frozen=True)
class RowShift:
    """Before a band is written, the rows that are still needed move `distance` bytes down to `start`."""

    start: Address
    distance: int
    size: int


@dataclass(frozen=True)
class Step:
    """One call of a layer: all of it, or one band of rows in a stream."""

    layer: Layer
    inputs: tuple[Address, ...]
    output: Address
    scratch: Address | None
    rows: range | None = None
    shift: RowShift | None = None
    further_outputs: tuple[Address, ...] = ()  # of a layer with several results

    @property
    def outputs(self) -> tuple[Address, ...]:
        return self.output, *self.further_outputs


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    target: Target
    layers: tuple[Layer, ...]
    steps: tuple[Step, ...]  # in the order of the code, so those of a loop once
    inputs: tuple[Address, ...]
    outputs: tuple[Address, ...]
    constants: tuple[Array, ...]  # tensors that steps read as inputs; weights belong to the candidates
    buffers: Mapping[Buffer, int]  # offsets in the arena; a buffer's times are layer numbers, -1 before the run
    arena_size: int
    alignment: int
    states: tuple[Address, ...]  # for each of the graph's states
    state_size: int
    constant_size: int  # exact bytes of all constants in flash
    code_size: int  # estimated
    external_ports: bool
    peak_layers: range  # the layer or stream that needs the most of the arena
    flows: tuple[Flow[Address], ...] = ()  # outer ones first

    @property
    def cycles(self) -> tuple[int, ...]:
        """The estimate for each layer."""
        return tuple(layer.cycles for layer in self.layers)
