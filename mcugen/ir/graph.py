"""Nodes and graphs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from mcugen.ir.op import Const, Op, Result
from mcugen.ir.types import FLOAT32, Array, Quant, TensorType, parts_of


@dataclass(frozen=True, order=True)
class Origin:
    """An operator of the TFLite model."""

    index: int
    operator: str

    def __str__(self) -> str:
        return f"{ascii(self.operator)[1:-1]} #{self.index}"  # a custom operator's name can hold anything


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operator applied to other nodes. A node also stands for its result, and is equal only to itself."""

    op: Op
    inputs: tuple["Node", ...] = ()
    origins: tuple[Origin, ...] = ()
    type: TensorType = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", self.op.infer(*(node.type for node in self.inputs)))

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.type}>"

    @property
    def constant(self) -> Array | None:
        return self.op.value if isinstance(self.op, Const) else None

    @property
    def macs(self) -> int:
        return self.op.macs(*(node.type for node in self.inputs))

    @property
    def touches_float(self) -> bool:
        tensors = (*self.type.parts, *(source.type for source in self.inputs))
        return self.op.computes_in_float or any(tensor.dtype == FLOAT32 for tensor in tensors)

    @property
    def results(self) -> tuple["Node", ...]:
        """A new node for each tensor of a record, and else the node itself."""
        if not self.type.is_record:
            return (self,)
        if self.constant is not None:
            return tuple(self.derive(Const(part.copy())) for part in parts_of(self.constant))
        return tuple(self.derive(Result(index), self) for index in range(len(self.type.parts)))

    def derive(self, op: Op, *inputs: "Node", absorbing: Iterable["Node"] = ()) -> "Node":
        """A new node that comes from the same TFLite operators as this one and those it absorbs."""
        origins = {*self.origins, *(origin for node in absorbing for origin in node.origins)}
        return Node(op, inputs, tuple(sorted(origins)))

    def updated(self, op: Op, inputs: "tuple[Node, ...]") -> "Node":
        """Itself, unless the operator or an input is another."""
        return self if op is self.op and inputs == self.inputs else Node(op, inputs, self.origins)


@dataclass(frozen=True)
class Normalization:
    """real = (value - mean) / std. Each has one number, or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class Port:
    """An input or output of the generated code."""

    name: str
    node: Node
    quant: Quant | None = None
    signature_name: str | None = None
    layout: str | None = None  # the axis order, where it is known
    folded_from: str | None = None  # the model's own type, where edge folding changed it
    could_fold: bool = False  # it is float, and only reshapes and transposes keep edge folding from it
    labels: tuple[str, ...] = ()  # from the model's metadata, like the normalization
    normalization: Normalization | None = None

    @property
    def channel_axis(self) -> int:
        return self.layout.index("C") if self.layout and "C" in self.layout else self.node.type.rank - 1

    @property
    def zero(self) -> int:
        """The stored value that means 0."""
        return self.quant.zero_point if self.quant and self.node.type.dtype != FLOAT32 else 0


@dataclass(frozen=True)
class Sliding:
    """Input 0 takes only the newest `hop` entries of the model's window, which has `length` of them on `axis`."""

    hop: int
    axis: int  # of the model's own input, whatever the port's layout
    length: int
    whole_macs: int  # of a run that reuses nothing
    fewest_macs: int  # of a run that computes nothing twice
    stop: str | None  # the operator at which reuse ends
    reason: str | None
    better_hop: int | None


@dataclass(frozen=True, eq=False)
class State:
    """A tensor that lasts between runs: `current` is its Input node, and `next` its value after the run."""

    name: str
    current: Node
    next: Node
    initial: Array

    @property
    def starts_uniform(self) -> bool:
        """Compares bytes, since -0.0 equals 0.0 and NaN equals nothing."""
        raw = self.initial.tobytes()
        return raw == raw[: self.initial.itemsize] * self.initial.size

    @property
    def pattern(self) -> Array:
        """The first elements of `initial`, in whole words, which the others only repeat."""
        raw = self.initial.tobytes()
        period = math.lcm((raw + raw).find(raw, 1), self.initial.itemsize, 4)
        return self.initial.ravel()[: period // self.initial.itemsize]


# Rearranges an array of positions as a tensor's elements were rearranged. It gives -1 for one that lost its meaning.
Move: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Holding:
    """A node holds the elements of `original`, a node of the imported graph, after these moves."""

    original: Node
    moves: tuple[Move, ...] = ()

    def then(self, move: Move) -> "Holding":
        return Holding(self.original, (*self.moves, move))


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    states: tuple[State, ...] = ()
    unused: tuple[Node, ...] = ()  # results that the model computes and nothing reads
    warnings: tuple[str, ...] = ()
    holdings: Mapping[Node, tuple[Holding, ...]] = field(default_factory=dict, repr=False)  # see lineage.py
    sliding: Sliding | None = None

    @property
    def runs_per_window(self) -> int:
        """The runs after which a sliding window holds nothing of what it held before; 0 if there is none."""
        return -(-self.sliding.length // self.sliding.hop) if self.sliding else 0

    @cached_property
    def results(self) -> tuple[Node, ...]:
        """The nodes that something other than a node needs."""
        return *(port.node for port in self.outputs), *(state.next for state in self.states), *self.unused

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node after its inputs, depth first, which keeps few tensors alive at once."""
        order = dict.fromkeys([*(port.node for port in self.inputs), *(state.current for state in self.states)])
        pending = list(reversed(self.results))
        while pending:
            node = pending[-1]
            if missing := [source for source in node.inputs if source not in order]:
                pending.extend(reversed(missing))
            else:
                order[pending.pop()] = None
        return tuple(order)

    @cached_property
    def users(self) -> Mapping[Node, tuple[Node, ...]]:
        """The nodes that read each node, once for each operand."""
        readers = defaultdict(list)
        for node in self.nodes:
            for source in node.inputs:
                readers[source].append(node)
        return {node: tuple(readers[node]) for node in self.nodes}

    @cached_property
    def _result_set(self) -> frozenset[Node]:
        return frozenset(self.results)

    def is_result(self, node: Node) -> bool:
        return node in self._result_set

    def has_one_use(self, node: Node) -> bool:
        """Whether exactly one operand, and nothing else, reads the node."""
        return len(self.users[node]) == 1 and not self.is_result(node)
