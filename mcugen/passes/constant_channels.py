"""Removes the channels that always hold one value, and those that nothing reads."""

from dataclasses import replace

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import Array, Graph, Node, Op
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.passes.channel_plan import ChannelPlan, TiedTensors
from mcugen.passes.channels import (
    MOST_CHANNELS,
    channel_count,
    has_channels_last,
    joins_channels,
    picked_channels,
    tied_inputs,
)
from mcugen.passes.pipeline import Pass, PassContext
from mcugen.passes.ranges import channel_ranges, sum_range

_WORD = 4  # tuned kernels read this many channels at once, so a multiple of it stays one


class RemoveConstantChannels(Pass):
    """Remove channels that the weights prove constant or unread; a constant moves into the next bias."""

    name = "remove-constant-channels"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        is_too_wide = any(channel_count(node) > MOST_CHANNELS for node in graph.nodes)
        return graph if is_too_wide else _Pruner(graph).run()


class _Pruner:
    """A channel is live if its value matters. One that stays without being live may hold anything."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.ranges = channel_ranges(graph)
        self.live = {node: np.full(channel_count(node), graph.is_result(node)) for node in graph.nodes}
        self.plan = ChannelPlan(graph)

    def run(self) -> Graph:
        needed = {tie: np.zeros(tie.count, bool) for tie in self.plan.all}
        for node in reversed(self.graph.nodes):
            needed[self.plan.of[node]] |= self.live[node]
            if joins_channels(node):
                # A join is the first of its tied tensors, so all that they need is known by now.
                ends = np.cumsum([channel_count(part) for part in node.inputs])
                for part, its in zip(node.inputs, np.split(needed[self.plan.of[node]], ends), strict=False):
                    self.live[part] |= its
            else:
                for source in node.inputs:
                    self.live[source] |= self._reads(node, source)
        for tie in self.plan.all:
            if tie.is_made_by_weights:
                tie.channels = self._kept(tie, needed[tie])
        for node in self.graph.nodes:
            self.plan.follow(node)
        return self.plan.apply(self._operator, self.live)

    def _is_weighted(self, node: Node) -> bool:
        is_linear = isinstance(node.op, Linear) and has_channels_last(node.op)
        return is_linear and node in self.ranges and node.inputs[0] in self.ranges

    def _computed(self, node: Node) -> Array:
        """The channels of a weighted node that still need their weights."""
        return np.asarray(self.live[node] & ~self.ranges[node].is_constant)

    def _foldable(self, op: Linear[Filters], source: Node) -> Array:
        """The input channels that add the same to every sum. Padding adds what the zero point does."""
        known = self.ranges[source]
        return np.asarray(known.is_constant & ((known.low == op.filters.input_zero_point) | (not op.is_padded)))

    def _reads(self, node: Node, source: Node) -> Array:
        """The channels of `source` that the node's live channels depend on."""
        op = node.op
        if isinstance(op, Linear) and self._is_weighted(node):
            weights = op.filters.weights
            used = weights.reshape(len(weights), -1, weights.shape[-1]).any(axis=1) & self._computed(node)[:, None]
            by_group = used.reshape(channel_count(source) // weights.shape[-1], -1, weights.shape[-1])
            return np.asarray(by_group.any(axis=1).ravel() & ~self._foldable(op, source))
        if (picked := picked_channels(node)) is not None:
            return np.isin(np.arange(channel_count(source)), picked)
        if node in self.plan.flattening:
            return np.asarray(self.live[node].reshape(-1, channel_count(source)).any(axis=0))
        return self.live[node] if source in tied_inputs(node) else np.array(True)

    def _kept(self, tie: TiedTensors, needed: Array) -> Array:
        readers = [user for node in tie.members for user in self.graph.users[node] if node not in tied_inputs(user)]
        only_picked = all(picked_channels(reader) is not None for reader in readers)  # then a copy may go
        granule = _WORD if tie.count % _WORD == 0 and not only_picked else 1
        count = int(needed.sum())
        spare = np.flatnonzero(~needed)[: -count % granule if count else granule]
        return np.union1d(np.flatnonzero(needed), spare)

    def _operator(self, node: Node) -> Op:
        if isinstance(op := node.op, Linear) and self._is_weighted(node):
            filters = self._simplified(op, node)
            return op if filters is op.filters else replace(op, filters=filters)
        return op

    def _simplified(self, op: Linear[Filters], node: Node) -> Filters:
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
