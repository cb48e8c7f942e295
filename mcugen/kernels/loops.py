"""Loop nests over strided tensors, with as few loops as the strides allow."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcugen.ir import Shape, TensorType, row_major_strides


@dataclass(frozen=True)
class Loop:
    counter: str
    count: int
    strides: Shape  # in elements, for each operand


@dataclass(frozen=True)
class Nest:
    loops: tuple[Loop, ...]

    @staticmethod
    def over(shape: Shape, strides: Sequence[Shape], counter: str = "i") -> "Nest":
        """Visits `shape` in row-major order. Neighbouring axes merge where every operand lets them."""
        axes: list[tuple[int, Shape]] = []
        for count, steps in zip(shape, zip(*strides, strict=True), strict=True):
            if axes and axes[-1][1] == tuple(step * count for step in steps):
                axes[-1] = axes[-1][0] * count, steps
            elif count > 1:
                axes.append((count, steps))
        return Nest(tuple(Loop(f"{counter}{depth}", *axis) for depth, axis in enumerate(axes)))

    def index(self, operand: int, start: int = 0) -> str:
        """The C expression for an operand's position."""
        strides = ((loop.counter, loop.strides[operand]) for loop in self.loops)
        terms = [counter if stride == 1 else f"{counter} * {stride}" for counter, stride in strides if stride]
        return " + ".join([str(start), *terms] if start else terms) or "0"

    def unrolled(self, most: int, operands: int) -> tuple["Nest", list[Shape]]:
        """A nest whose body does several steps of the last loop, and each step's offset in every operand."""
        if not self.loops:
            return self, [(0,) * operands]
        last = self.loops[-1]
        steps = largest_divisor(last.count, most)
        wider = Loop(last.counter, last.count // steps, tuple(stride * steps for stride in last.strides))
        offsets = [tuple(stride * step for stride in last.strides) for step in range(steps)]
        return Nest(self.loops[:-1] + (wider,) * (wider.count > 1)), offsets


def broadcast_strides(tensor: TensorType) -> Shape:
    return tuple(
        stride * (size > 1) for size, stride in zip(tensor.shape, row_major_strides(tensor.shape), strict=True)
    )


def largest_divisor(count: int, most: int) -> int:
    return max(divisor for divisor in range(1, most + 1) if count % divisor == 0)
