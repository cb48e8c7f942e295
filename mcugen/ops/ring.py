"""A history whose rows never move. Its position, one int32, is the row at which the oldest lies."""

from dataclasses import dataclass

import numpy as np

from mcugen.ir import INT32, Array, Op, TensorType, require
from mcugen.ops.rows import with_rows

POSITION = TensorType((1,), INT32)


@dataclass(frozen=True, eq=False)
class RingRead(Op):
    """From a ring and its position, these runs of rows. Row 0 is the oldest."""

    axis: int
    runs: tuple[tuple[int, int], ...]  # first row and count

    def infer(self, *inputs: TensorType) -> TensorType:
        ring, position = inputs
        inside = all(0 <= first < first + count <= ring.shape[self.axis] for first, count in self.runs)
        require(inside and position == POSITION, f"the rows are not in the ring {ring}")
        return with_rows(ring, self.axis, sum(count for _, count in self.runs))

    def evaluate(self, *inputs: Array) -> Array:
        ring, position = inputs
        rows = np.concatenate([np.arange(first, first + count) for first, count in self.runs])
        return ring.take(_oldest(position, ring.shape[self.axis]) + rows, self.axis, mode="wrap")


@dataclass(frozen=True, eq=False)
class RingWrite(Op):
    """From a ring, its position and new rows, the ring with them in place of its oldest."""

    axis: int

    def infer(self, *inputs: TensorType) -> TensorType:
        ring, position, new = inputs
        rests = {(each.shape[: self.axis], each.shape[self.axis + 1 :], each.dtype) for each in (ring, new)}
        require(len(rests) == 1 and new.count <= ring.count and position == POSITION, f"{new} does not suit {ring}")
        return ring

    def evaluate(self, *inputs: Array) -> Array:
        ring, position, new = inputs
        length, result = ring.shape[self.axis], ring.copy()
        rows = (_oldest(position, length) + np.arange(new.shape[self.axis])) % length
        result.swapaxes(0, self.axis)[rows] = new.swapaxes(0, self.axis)
        return result


@dataclass(frozen=True, eq=False)
class RingAdvance(Op):
    """The position of a ring of `length` rows, once `step` of them have been written."""

    step: int
    length: int

    def infer(self, *inputs: TensorType) -> TensorType:
        require(inputs == (POSITION,) and 0 < self.step <= self.length, "it is no position in the ring")
        return POSITION

    def evaluate(self, *inputs: Array) -> Array:
        return np.array([(_oldest(inputs[0], self.length) + self.step) % self.length], INT32)


def _oldest(position: Array, length: int) -> int:
    """A state that was never reset must not lead outside the ring."""
    return int(position[0]) if 0 <= position[0] < length else 0
