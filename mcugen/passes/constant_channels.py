"""Removes the channels that always hold one value, and those that nothing reads."""

from dataclasses import replace

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import Array, Const, Graph, Node
from mcugen.ops.linear import Conv2D, Dense, Filters
from mcugen.ops.movement import Reshape
from mcugen.passes.channels import channel_count, has_channels_last, mixes_channels, tied_inputs, with_channel_count
from mcugen.passes.pipeline import Pass, PassContext
from mcugen.passes.ranges import channel_ranges, is_padded, sum_range
from mcugen.passes.rebuild import rebuild
from mcugen.passes.regions import connected

_WORD = 4  # tuned kernels read this many channels at once, so a multiple of it stays one


class RemoveConstantChannels(Pass):
    """Remove channels that the weights prove constant or unread; a constant moves into the next bias."""

    name = "remove-constant-channels"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        return rebuild(graph, _Pruner(graph).prune)


class _Pruner:
    """A channel is live if its value matters. One that stays without being live may hold anything."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.ranges = channel_ranges(graph)
        self.live = {node: np.full(channel_count(node), graph.is_result(node)) for node in graph.nodes}
        self.kept: dict[Node, Array] = {}  # only for the tensors that lose channels
        for node in reversed(graph.nodes):
            for source in node.inputs:
                self.live[source] |= self._reads(node, source)
        links = [(node, source) for node in graph.nodes for source in tied_inputs(node) if source.constant is None]
        for group in connected(graph.nodes, links):
            self._choose(group)

    def _is_weighted(self, node: Node) -> bool:
        is_linear = isinstance(node.op, Conv2D | Dense) and has_channels_last(node.op)
        return is_linear and node in self.ranges and node.inputs[0] in self.ranges

    def _flattens(self, node: Node) -> bool:
        """Whether the node lays whole pixels side by side for dense layers, which can drop the columns of a channel."""
        if not isinstance(node.op, Reshape) or tied_inputs(node) or self.graph.is_result(node):
            return False
        for_dense = all(isinstance(user.op, Dense) for user in self.graph.users[node])
        return for_dense and bool(node.type.shape) and channel_count(node) % channel_count(node.inputs[0]) == 0

    def _computed(self, node: Node) -> Array:
        """The channels of a weighted node that still need their weights."""
        return np.asarray(self.live[node] & ~self.ranges[node].is_constant)

    def _foldable(self, op: Conv2D | Dense, source: Node) -> Array:
        """The input channels that add the same to every sum. Padding adds what the zero point does."""
        known = self.ranges[source]
        return np.asarray(known.is_constant & ((known.low == op.filters.input_zero_point) | (not is_padded(op))))

    def _reads(self, node: Node, source: Node) -> Array:
        """The channels of `source` that the node's live channels depend on."""
        op = node.op
        if isinstance(op, Conv2D | Dense) and self._is_weighted(node):
            weights = op.filters.weights
            used = weights.reshape(len(weights), -1, weights.shape[-1]).any(axis=1) & self._computed(node)[:, None]
            by_group = used.reshape(channel_count(source) // weights.shape[-1], -1, weights.shape[-1])
            return np.asarray(by_group.any(axis=1).ravel() & ~self._foldable(op, source))
        if self._flattens(node):
            return np.asarray(self.live[node].reshape(-1, channel_count(source)).any(axis=0))
        return self.live[node] if source in tied_inputs(node) else np.array(True)

    def _choose(self, group: list[Node]) -> None:
        """Tied tensors keep the same channels."""
        keep = np.logical_or.reduce([self.live[node] for node in group])
        if not all(map(self._can_shrink, group)):
            return
        granule = _WORD if len(keep) % _WORD == 0 else 1
        count = int(keep.sum())
        keep[np.flatnonzero(~keep)[: -count % granule if count else granule]] = True
        if keep.all():
            return
        for node in group:
            self.kept[node] = np.flatnonzero(keep)
            for user in filter(self._flattens, self.graph.users[node]):
                self.kept[user] = np.flatnonzero(np.resize(keep, channel_count(user)))

    def _can_shrink(self, node: Node) -> bool:
        readers = self.graph.users[node]
        followed = all(mixes_channels(user) or node in tied_inputs(user) or self._flattens(user) for user in readers)
        return followed and (mixes_channels(node) or bool(tied_inputs(node)))

    def prune(self, node: Node, inputs: tuple[Node, ...]) -> Node:
        op, kept = node.op, self.kept.get(node)
        if isinstance(op, Conv2D | Dense):
            filters = self._simplified(op, node) if self._is_weighted(node) else op.filters
            if mixes_channels(node) and node.inputs[0] in self.kept:
                filters = filters.inputs(self.kept[node.inputs[0]])
            if kept is not None:
                filters = filters.outputs(kept)
            op = op if filters is op.filters else replace(op, filters=filters)
        if kept is not None and not mixes_channels(node):
            op = with_channel_count(op, len(kept))
            inputs = tuple(_narrowed(source, kept) if source in tied_inputs(node) else source for source in inputs)
        return node if op is node.op and inputs == node.inputs else node.derive(op, *inputs)

    def _simplified(self, op: Conv2D | Dense, node: Node) -> Filters:
        """The same live results from filters that read only live channels."""
        filters, (source,) = op.filters, node.inputs
        foldable, idle = self._foldable(op, source), ~self._computed(node)
        if not foldable.any() and not idle.any():
            return filters
        count, depth = filters.count, filters.weights.shape[-1]
        taps = filters.weights.reshape(count, -1, depth)

        def by_filter(values: Array) -> Array:
            groups = values.reshape(-1, 1, depth)
            return np.repeat(groups, count // len(groups), axis=0)

        offsets = by_filter(np.where(foldable, self.ranges[source].low - filters.input_zero_point, 0))
        bias = filters.bias + (taps * offsets).sum(axis=(1, 2))
        weights = np.where(by_filter(foldable) | idle[:, None, None], 0, taps).astype(taps.dtype)

        # Dead channels often have huge biases or shifts, which would keep a kernel off its fast path.
        rescale, value, sums = filters.rescale, self.ranges[node].low, sum_range(op, self.ranges[source])
        steady = np.clip(0, sums.low, sums.high)
        if not rescale.is_uniform or (idle & self.live[node] & (rescale.apply(steady) != value)).any():
            multipliers, shifts = np.where(idle, 2**30, rescale.multipliers), np.where(idle, -1, rescale.shifts)
            rescale = replace(rescale, multipliers=multipliers, shifts=shifts)  # a quarter
            steady = 4 * (value - rescale.zero_point)
        bias = np.where(idle, steady * self.live[node], bias)
        return Filters(weights.reshape(filters.weights.shape), ints(bias), filters.input_zero_point, rescale)


def _narrowed(node: Node, kept: Array) -> Node:
    return node if node.constant is None else node.derive(Const(node.constant[..., kept]))
