"""Loop nests over strided tensors, with as few loops as the strides allow."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import Shape, TensorType, row_major_strides


class Axis(NamedTuple):
    length: int
    strides: Shape  # in elements, for each operand


@dataclass(frozen=True)
class Nest:
    loops: tuple[Axis, ...]
    operands: int

    @staticmethod
    def over(shape: Shape, strides: Sequence[Shape]) -> "Nest":
        """Visits `shape` in row-major order. Neighbouring axes merge where every operand lets them."""
        axes: list[Axis] = []
        for count, steps in zip(shape, zip(*strides, strict=True), strict=True):
            if axes and axes[-1].strides == tuple(step * count for step in steps):
                axes[-1] = Axis(axes[-1].length * count, steps)
            elif count > 1:
                axes.append(Axis(count, steps))
        return Nest(tuple(axes), len(strides))

    @property
    def inner(self) -> Axis:
        return self.loops[-1] if self.loops else Axis(1, (1,) * self.operands)

    def outer(self, without: int = 1) -> "Nest":
        return Nest(self.loops[:-without], self.operands)

    @contextmanager
    def walk(self, c: Function, name: str = "i", first_length: Value | None = None) -> Iterator[list[Value]]:
        """Opens the loops, and yields each operand's position. The first loop may be cut short."""
        positions: list[Value] = [0] * self.operands
        with ExitStack() as stack:
            for depth, axis in enumerate(self.loops):
                length = axis.length if depth or first_length is None else first_length
                counter = stack.enter_context(c.loop(f"{name}{depth}", length))
                positions = _advanced(positions, axis, counter)
            yield positions

    def batches(
        self, c: Function, most: int, name: str = "i", first_length: Value | None = None
    ) -> Iterator[list[list[Value]]]:
        """Like `walk`, for up to `most` steps of the last loop at a time."""
        length = self.inner.length if len(self.loops) != 1 or first_length is None else first_length
        with self.outer().walk(c, name, first_length) as starts:
            for indices in c.batches(name, length, most):
                yield [_advanced(starts, self.inner, index) for index in indices]


def _advanced(positions: list[Value], axis: Axis, steps: Value) -> list[Value]:
    return [at + steps * stride for at, stride in zip(positions, axis.strides, strict=True)]


def broadcast_strides(tensor: TensorType) -> Shape:
    return tuple(
        stride * (size > 1) for size, stride in zip(tensor.shape, row_major_strides(tensor.shape), strict=True)
    )


def largest_divisor(count: int, most: int) -> int:
    return max(divisor for divisor in range(1, most + 1) if count % divisor == 0)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def even_block(pixels: int, most: int, tile: int = 1) -> int:
    """The smallest multiple of the tile that cuts the pixels into no more blocks than `most` does."""
    return round_up(math.ceil(pixels / math.ceil(pixels / max(most // tile * tile, tile))), tile)
