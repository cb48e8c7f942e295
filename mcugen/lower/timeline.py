"""When each block of the arena is alive, and the stages that a plan is made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from mcugen.ir import Graph, Loop, Node
from mcugen.kernels import Candidate
from mcugen.lower.storage import Storage
from mcugen.memory import Overlap


@dataclass(frozen=True)
class Band:
    """One call in a stream. An offset is into the tensor's line buffer if it has one, and else into the tensor."""

    layer: int
    rows: range
    input_offsets: tuple[int, ...]
    output_offset: int
    shift_distance: int
    shift_size: int


@dataclass(frozen=True, eq=False)
class Stage:
    """One layer, or a stream of consecutive layers."""

    layers: range
    candidates: tuple[Candidate, ...]
    cycles: float  # in a whole run
    flash: float  # its share of what it has in common with other layers
    in_place: Mapping[Node, Overlap]  # the blocks that its last output may overlap
    ram: int  # a lower bound for the arena while it runs
    bands: tuple[Band, ...] = ()
    line_buffers: Mapping[Node, int] = field(default_factory=dict)  # the blocks that exist only as a few rows, by size

    @property
    def scratch(self) -> int:
        return max(candidate.scratch for candidate in self.candidates)

    @property
    def drift(self) -> int:
        """How far its output starts below the input that it overlaps. Drifts add up along a chain of layers."""
        return min((overlap.lead for overlap in self.in_place.values()), default=0)


class Timeline:
    """Time is the layer number. Inputs are born at -1, and outputs die after the last layer.

    A block that is older than a loop, and that the loop uses, lasts until the loop ends.
    """

    def __init__(self, graph: Graph, storage: Storage) -> None:
        self.storage = storage
        self.nodes, self.flows = storage.schedule.nodes, storage.schedule.flows
        self.regions: list[Graph | None] = [None] * len(self.nodes)
        self.runs = [1.0] * len(self.nodes)
        for flow in self.flows:
            for layers, region, runs in zip(flow.regions, flow.op.regions, flow.op.runs, strict=True):
                for layer in layers:
                    self.regions[layer] = region
                    self.runs[layer] *= runs
        self.loops = [flow.layers for flow in self.flows if isinstance(flow.op, Loop)]
        self.jumps = {end for flow in self.flows for layers in flow.regions for end in (layers.start, layers.stop)}
        uses = [
            *((-1, port.node) for port in graph.inputs),
            *storage.schedule.uses(storage.results),
            *((len(self.nodes), node) for node in storage.outputs),
        ]
        self.spans: dict[Node, tuple[int, int]] = {}
        for time, tensor in sorted(uses, key=lambda use: use[0]):
            if block := self.block(tensor):
                self.spans[block] = self.spans.get(block, (time, time))[0], time
        self._recurring: set[Node] = set()  # the blocks that the next turn needs after their last time
        for block, (first, last) in self.spans.items():
            if ends := [loop[-1] for loop in self.loops if first < loop.start and last in loop]:
                self.spans[block] = first, max(ends)
                self._recurring.add(block)
        born, dead = [0] * (len(self.nodes) + 3), [0] * (len(self.nodes) + 3)
        for block, (first, last) in self.spans.items():
            born[first + 2] += self.size(block)
            dead[last + 2] += self.size(block)
        self._born_before, self._dead_before = list(accumulate(born)), list(accumulate(dead))

    def block(self, tensor: Node) -> Node | None:
        """The block of the arena that holds a tensor."""
        home, _ = self.storage.places[tensor]
        return home if isinstance(home, Node) else None

    def offset(self, tensor: Node) -> int:
        return self.storage.places[tensor][1]

    def align(self, size: int) -> int:
        return -(-size // self.storage.alignment) * self.storage.alignment

    def size(self, block: Node) -> int:
        return self.align(block.type.nbytes)

    def alive(self, layers: range) -> int:
        """The bytes of all blocks that are alive at some time in `layers`; for an empty range, just before it."""
        return self._born_before[layers.stop + 1] - self._dead_before[layers.start + 1]

    def in_place(self, layers: range, reads: Iterable[tuple[Node, Overlap | None]]) -> dict[Node, Overlap]:
        """The blocks that the last layer's output may overlap, given every read of the layers and what it allows."""
        result = self.nodes[layers[-1]]
        output = self.block(result)
        if output is None or self.spans[output][0] != layers[-1]:
            return {}
        allowed: dict[Node, Overlap | None] = {}
        for tensor, overlap in reads:
            block = self.block(tensor)
            if block is None or block in self._recurring:
                continue
            if self.spans[block][0] >= layers.start or self.spans[block][1] >= layers.stop:
                continue
            skew = self.offset(result) - self.offset(tensor)
            earlier = allowed.get(block, overlap)
            if overlap and earlier and overlap.period == earlier.period and skew % overlap.period == 0:
                allowed[block] = Overlap(
                    max(overlap.lead + skew, earlier.lead if block in allowed else 0), overlap.period
                )
            else:
                allowed[block] = None
        return {block: overlap for block, overlap in allowed.items() if overlap}

    def ram(
        self, layers: range, in_place: Mapping[Node, Overlap], scratch: int, line_buffers: Mapping[Node, int]
    ) -> int:
        output = self.block(self.nodes[layers[-1]])
        shared = [
            min(self.size(block), self.size(output) - overlap.lead) for block, overlap in in_place.items() if output
        ]
        unseen = sum(self.size(block) - self.align(size) for block, size in line_buffers.items())
        return self.alive(layers) - max([0, *shared]) - unseen + self.align(scratch)
