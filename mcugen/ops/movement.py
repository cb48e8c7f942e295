"""Operators that move elements and compute nothing. They take any element type."""

import math
from dataclasses import dataclass

import numpy as np

from mcugen.ir import Array, Node, Op, Shape, TensorType, require

MOST_PARTS = 16  # of one Concat: each is an argument of its C function, and so takes stack


@dataclass(frozen=True, eq=False)
class Reshape(Op):
    shape: Shape

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(math.prod(self.shape) == source.count, f"{source} cannot take the shape {self.shape}")
        return TensorType(self.shape, source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        return inputs[0].reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Transpose(Op):
    """Axis i of the result is axis perm[i] of the input."""

    perm: Shape

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(sorted(self.perm) == list(range(source.rank)), f"{self.perm} is no order of the axes of {source}")
        return TensorType(tuple(source.shape[axis] for axis in self.perm), source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        return inputs[0].transpose(self.perm)


@dataclass(frozen=True, eq=False)
class Slice(Op):
    """Along each axis, `shape` elements from `start` on, `step` apart. A step may be negative, or 0 to repeat."""

    start: Shape
    step: Shape
    shape: Shape

    @classmethod
    def whole(cls, shape: Shape) -> "Slice":
        return cls((0,) * len(shape), (1,) * len(shape), shape)

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(len(self.start) == len(self.step) == len(self.shape) == source.rank, f"no slice of {source}")
        for start, step, count, size in zip(self.start, self.step, self.shape, source.shape, strict=True):
            inside = count > 0 and 0 <= start < size and 0 <= start + (count - 1) * step < size
            require(inside, f"the slice is empty or leaves {source}")
        return TensorType(self.shape, source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        axes = zip(self.start, self.step, self.shape, strict=True)
        return np.asarray(inputs[0][np.ix_(*(start + step * np.arange(count) for start, step, count in axes))])


@dataclass(frozen=True, eq=False)
class Take(Op):
    """Picks fixed positions along one axis."""

    axis: int
    indices: Shape

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(0 <= self.axis < source.rank, f"{source} has no axis {self.axis}")
        inside = bool(self.indices) and all(0 <= index < source.shape[self.axis] for index in self.indices)
        require(inside, f"an index is outside axis {self.axis} of {source}")
        shape = (*source.shape[: self.axis], len(self.indices), *source.shape[self.axis + 1 :])
        return TensorType(shape, source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        return np.take(inputs[0], self.indices, self.axis)


@dataclass(frozen=True, eq=False)
class Concat(Op):
    axis: int

    def infer(self, *inputs: TensorType) -> TensorType:
        require(all(0 <= self.axis < source.rank for source in inputs), f"an input has no axis {self.axis}")
        rests = {(source.shape[: self.axis], source.shape[self.axis + 1 :], source.dtype) for source in inputs}
        require(len(rests) == 1, f"{', '.join(map(str, inputs))} do not join along axis {self.axis}")
        outer, inner, dtype = rests.pop()
        return TensorType((*outer, sum(source.shape[self.axis] for source in inputs), *inner), dtype)

    def evaluate(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, self.axis)


@dataclass(frozen=True, eq=False)
class Pad(Op):
    before: Shape
    after: Shape
    value: float  # as stored; a whole number for integer tensors

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(len(self.before) == len(self.after) == source.rank, f"the padding does not match {source}")
        require(all(amount >= 0 for amount in self.before + self.after), "the padding is negative")
        return TensorType(tuple(map(sum, zip(self.before, source.shape, self.after, strict=True))), source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        if not self.before:
            return inputs[0]
        return np.pad(inputs[0], tuple(zip(self.before, self.after, strict=True)), constant_values=self.value)


def joins_on_words(node: Node) -> bool:
    """Whether the node is a Concat whose parts lie end to end, each from the start of a word."""
    if not isinstance(node.op, Concat) or any(size > 1 for size in node.type.shape[: node.op.axis]):
        return False
    return all(part.type.nbytes % 4 == 0 for part in node.inputs[:-1])


def takes_whole_rows(op: Slice, shape: Shape, axis: int) -> bool:
    """Whether it keeps all of every other axis."""
    axes = enumerate(zip(op.step, op.shape, shape, strict=True))
    return all(each == axis or (count == size and (step == 1 or size == 1)) for each, (step, count, size) in axes)


def first_row(node: Node, axis: int) -> int | None:
    """Where the node starts on this axis, if it is a Slice of neighbouring, whole rows."""
    if not isinstance(op := node.op, Slice) or not takes_whole_rows(op, node.inputs[0].type.shape, axis):
        return None
    return op.start[axis] if op.step[axis] == 1 or op.shape[axis] == 1 else None


def keeps_everything(op: Op, shape: Shape) -> bool:
    """Whether the operator is a Slice or a Take that gives an input of this shape back unchanged."""
    if isinstance(op, Take):
        return op.indices == tuple(range(shape[op.axis]))
    if isinstance(op, Slice) and op.shape == shape and not any(op.start):
        return all(step == 1 or size == 1 for step, size in zip(op.step, shape, strict=True))
    return False
