"""Proves, from weights and biases alone, between which values each channel of a tensor lies."""

import math
from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT8, INT16, Array, Graph, Node, limits
from mcugen.ops.elementwise import Lookup
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Concat, Pad, Reshape, Slice, Take, Transpose
from mcugen.ops.pool import Pool2D
from mcugen.ops.window import WindowOp
from mcugen.passes.channels import (
    channel_count,
    has_channels_last,
    joins_channels,
    picked_channels,
    tied_inputs,
)

_MOST_WORK = 1 << 26  # elements that one evaluation may touch
_CALL_WORK = 1000  # what a call of numpy costs, in elements


@dataclass(frozen=True, eq=False)
class Range:
    """Inclusive bounds for each channel."""

    low: Ints
    high: Ints

    @staticmethod
    def of(values: Array) -> "Range":
        pixels = ints(values).reshape(-1, values.shape[-1] if values.shape else 1)
        return Range(pixels.min(axis=0), pixels.max(axis=0))

    @property
    def is_constant(self) -> Array:
        return np.asarray(self.low == self.high)

    def where(self, chosen: Array, other: "Range") -> "Range":
        return Range(np.where(chosen, self.low, other.low), np.where(chosen, self.high, other.high))


def channel_ranges(graph: Graph) -> dict[Node, Range]:
    """For int8 and int16 tensors."""
    ranges: dict[Node, Range] = {}
    for node in graph.nodes:
        if node.type.dtype in (INT8, INT16) and node.type.count:
            known = all(source in ranges for source in node.inputs)
            ranges[node] = _range(node, [ranges[source] for source in node.inputs]) if known else _anything(node)
    return ranges


def sum_range(op: Linear[Filters], source: Range) -> Range:
    """Bounds of each channel's weighted sum, bias included."""
    filters, groups = op.filters, op.groups
    low, high = (ints(bound - filters.input_zero_point).reshape(groups, 1, -1) for bound in (source.low, source.high))
    if op.is_padded:
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    taps = filters.weights.reshape(groups, filters.count // groups, -1, filters.weights.shape[-1])
    plus, minus = (part(taps, 0).sum(axis=2, dtype=np.int64) for part in (np.maximum, np.minimum))
    least, most = ((plus * a + minus * b).sum(axis=2).ravel() for a, b in ((low, high), (high, low)))
    return Range(filters.bias + least, filters.bias + most)


def _anything(node: Node) -> Range:
    low, high = limits(node.type.dtype)
    return Range(np.full(channel_count(node), low), np.full(channel_count(node), high))


def _range(node: Node, sources: list[Range]) -> Range:
    if node.constant is not None:
        return Range.of(node.constant)
    bounds = _bounds(node, sources)
    if not tied_inputs(node):
        return bounds
    fixed = np.logical_and.reduce(np.broadcast_arrays(*(source.is_constant for source in sources)))
    reach = math.prod(node.op.window.extent) if isinstance(node.op, WindowOp) else 1
    work = reach * (_CALL_WORK + max(tensor.type.count for tensor in (node, *node.inputs)))
    if not (fixed & ~bounds.is_constant).any() or work > _MOST_WORK:
        return bounds
    # The operator itself knows best what it makes of a constant channel, at padded borders too.
    inputs = (
        np.broadcast_to(known.low.astype(source.type.dtype), source.type.shape)
        for source, known in zip(node.inputs, sources, strict=True)
    )
    return Range.of(node.op.evaluate(*inputs)).where(fixed, bounds)


def _bounds(node: Node, sources: list[Range]) -> Range:
    op = node.op
    if isinstance(op, Linear) and has_channels_last(op):
        return _rescaled(op, sum_range(op, sources[0]), _anything(node))
    if isinstance(op, Lookup):
        values = np.arange(-128, 128)[:, None]
        return Range.of(op.table[np.clip(values, sources[0].low, sources[0].high) + 128])
    if isinstance(op, Reshape) and channel_count(node) % len(sources[0].low) == 0:
        return Range(*(np.resize(bound, channel_count(node)) for bound in (sources[0].low, sources[0].high)))
    if joins_channels(node):
        return Range(np.concatenate([part.low for part in sources]), np.concatenate([part.high for part in sources]))
    if (picked := picked_channels(node)) is not None:
        return Range(sources[0].low[picked], sources[0].high[picked])
    if not tied_inputs(node):
        return _anything(node)
    bounds = [bound for source in sources for bound in (source.low, source.high)]
    if isinstance(op, Pad):
        return Range.of(np.array([*bounds, np.full_like(bounds[0], op.value)]))
    if isinstance(op, Pool2D):
        # A window that lies wholly in the padding gives the lower clamp.
        return Range(np.full_like(bounds[0], op.low), np.clip(sources[0].high, op.low, op.high))
    return Range.of(np.array(bounds)) if isinstance(op, Concat | Slice | Take | Transpose) else _anything(node)


def _rescaled(op: Linear[Filters], sums: Range, anything: Range) -> Range:
    """A rescale is monotonic as long as nothing in it wraps round."""
    rescale = op.filters.rescale
    largest = np.maximum(np.abs(sums.low), np.abs(sums.high)).astype(np.float64)
    if rescale.wide:
        safe = (largest < 2.0**47) & (np.ldexp(largest, rescale.shifts) < 2.0**30)
    else:
        safe = np.ldexp(largest, np.maximum(rescale.shifts, 0)) < 2.0**31 - 2.0**16
    return Range.of(rescale.apply([sums.low, sums.high])).where(safe | sums.is_constant, anything)
