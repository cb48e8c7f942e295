"""Changes which channels tensors hold, or in what order, by changing the weights round them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mcugen.ir import Array, Const, Graph, Move, Node, Op, rebuild
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Reshape, Slice, keeps_everything
from mcugen.passes.channels import (
    channel_count,
    flattens_for_dense,
    joins_channels,
    mixes_channels,
    picked_channels,
    tied_inputs,
)
from mcugen.passes.layout.grouped import interleaved_reading
from mcugen.passes.partition import Partition
from mcugen.passes.slices import picking


@dataclass(eq=False)
class TiedTensors:
    """Tensors that are tied channel for channel."""

    members: list[Node]
    is_free: bool  # all that writes or reads them can follow a change
    grouped_readers: tuple[Node, ...] = ()  # if there are any, they alone keep it from being free
    channels: Array | None = None  # once decided: for each new channel, the old one

    @property
    def count(self) -> int:
        return channel_count(self.members[0])

    @cached_property
    def producers(self) -> list[Node]:
        """The members that make channels, not hand them on."""
        return [node for node in self.members if not tied_inputs(node)]

    @property
    def is_made_by_weights(self) -> bool:
        return self.is_free and all(map(mixes_channels, self.producers))


class ChannelPlan:
    """Which channels each set of tied tensors is to hold."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        ties = ((node, source) for node in graph.nodes for source in tied_inputs(node) if source.constant is None)
        self.all = [TiedTensors(members, True) for members in Partition(ties).sets(graph.nodes)]
        self.of: Mapping[Node, TiedTensors] = {node: tie for tie in self.all for node in tie.members}
        self.flattening = frozenset(node for node in graph.nodes if flattens_for_dense(node, graph))
        for tie in self.all:
            producers = tie.producers
            # A join has the channels of its parts, so it cannot also match another producer.
            is_one_join = len(producers) == 1 and joins_channels(producers[0])
            is_written = is_one_join or all(mixes_channels(n) or picked_channels(n) is not None for n in producers)
            if producers and is_written and not any(map(graph.is_result, tie.members)):
                fixed = [user for n in tie.members for user in graph.users[n] if not self._follows(user, n)]
                tie.is_free = not fixed
                tie.grouped_readers = tuple(fixed) if all(isinstance(n.op, Linear) for n in fixed) else ()
            else:
                tie.is_free = False
        for node in reversed(graph.nodes):
            if joins_channels(node) and not self.of[node].is_free:
                for part in node.inputs:
                    self.of[part].is_free, self.of[part].grouped_readers = False, ()

    def _follows(self, user: Node, node: Node) -> bool:
        return (
            mixes_channels(user)
            or joins_channels(user)
            or node in tied_inputs(user)
            or user in self.flattening
            or picked_channels(user) is not None
        )

    def channels(self, node: Node) -> Array:
        """Settles the node's channels: those that were not decided stay as they are."""
        tie = self.of[node]
        if tie.channels is None:
            tie.channels = np.arange(tie.count)
        return tie.channels

    def follow(self, node: Node) -> None:
        """Settles a join or a flatten by its inputs. Call it on every node, inputs first."""
        if joins_channels(node) or node in self.flattening:
            parts = node.inputs
            if node in self.flattening:
                parts *= channel_count(node) // channel_count(parts[0])
            starts = np.cumsum([0, *map(channel_count, parts)])
            placed = (self.channels(part) + start for part, start in zip(parts, starts, strict=False))
            self.of[node].channels = np.concatenate(list(placed))

    def apply(
        self, operator: Callable[[Node], Op] = lambda node: node.op, live: Mapping[Node, Array] | None = None
    ) -> Graph:
        """The graph with the channels as decided.

        `operator` may first give a node other weights. Then `live` marks each node's channels that keep their values.
        """
        moves: dict[Node, Move] = {}
        for node in self.graph.nodes:
            channels, kept = self._changed(node), live[node] if live else np.array(True)
            if channels is not None or not kept.all():
                moves[node] = partial(_moved_channels, kept=kept, channels=channels)
        return rebuild(self.graph, lambda node, inputs: self._rebuilt(node, operator(node), inputs), moves)

    def _changed(self, node: Node) -> Array | None:
        channels = self.of[node].channels
        return None if channels is None or np.array_equal(channels, np.arange(channel_count(node))) else channels

    def _rebuilt(self, node: Node, op: Op, inputs: tuple[Node, ...]) -> Node:
        own, read = self._changed(node), self._changed(node.inputs[0]) if inputs else None
        if (picked := picked_channels(node)) is not None and (own is not None or read is not None):
            places = np.zeros(channel_count(node.inputs[0]), int)
            places[self.channels(node.inputs[0])] = np.arange(channel_count(inputs[0]))
            op = picking(inputs[0].type.shape, node.type.rank - 1, tuple(places[picked[self.channels(node)]].tolist()))
            if keeps_everything(op, inputs[0].type.shape):
                return inputs[0]
        elif isinstance(op, Linear) and mixes_channels(node) and read is not None:
            op = replace(op, filters=op.filters.inputs(read))
        elif isinstance(op, Linear) and read is not None and not tied_inputs(node):
            reading = interleaved_reading(node, read)
            assert reading
            op, inputs = reading[0], (node.derive(Reshape(reading[1]), *inputs),)
        if own is not None and picked is None:
            op = _with_channels(op, own, is_tied=bool(tied := tied_inputs(node)))
            pairs = zip(node.inputs, inputs, strict=True)
            inputs = tuple(
                _narrowed(new, own) if old in tied and old.constant is not None else new for old, new in pairs
            )
        return node.updated(op, inputs)


def _moved_channels(positions: Array, kept: Array, channels: Array | None) -> Array:
    positions = np.where(kept, positions, -1).reshape(positions.shape)
    return positions if channels is None else positions[..., channels]


def _with_channels(op: Op, channels: Array, is_tied: bool) -> Op:
    if isinstance(op, Linear):
        return replace(op, filters=op.filters.outputs(channels), groups=len(channels) if is_tied else op.groups)
    return replace(op, shape=(*op.shape[:-1], len(channels))) if isinstance(op, Reshape | Slice) else op


def _narrowed(node: Node, channels: Array) -> Node:
    return node.derive(Const(np.take(node.op.evaluate(), channels, axis=-1)))
