"""Elementwise arithmetic on int8 and int16 tensors, with one multiply for each rescale."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcugen.fixedpoint import INT32_MAX
from mcugen.ir import INT8, Node
from mcugen.kernels.bounds import Bounds, centred_bounds, has_small_integers, product_bounds, sum_bounds
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.linear_sum import LinearSum, find_linear_sum
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.arithmetic import Prelu, SquaredDifference
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import Add, Mul
from mcugen.ops.rescale import Rescale
from mcugen.targets import Feature, Target

_HALF = 2**30  # as a multiplier
_LARGEST_RIGHT_SHIFT = 30


@dataclass(frozen=True)
class Scaling:
    """Multiplies by 2**left and by the multiplier, shifts right and adds the zero point."""

    left: int
    multiplier: int
    right: int
    zero_point: int
    can_double: bool  # which saves an instruction where the value is shifted anyway

    @staticmethod
    def of(multiplier: int, left: int, right: int, zero_point: int, bounds: Bounds) -> "Scaling | None":
        """None where a value within the bounds could overflow."""
        reach = max(~(bounds[0] << left), bounds[1] << left)
        total = ((reach + 1) * multiplier >> 31) + (abs(zero_point) << right) + (1 << right)
        if multiplier < 0 or right > _LARGEST_RIGHT_SHIFT or max(reach, total) > INT32_MAX:
            return None
        return Scaling(left, multiplier, right, zero_point, 2 * reach < INT32_MAX)

    @staticmethod
    def last(rescale: Rescale, bounds: Bounds) -> "Scaling | None":
        shift = int(rescale.shifts[0])
        return Scaling.of(int(rescale.multipliers[0]), max(shift, 0), max(-shift, 0), rescale.zero_point, bounds)

    def apply(self, value: str) -> str:
        """The C expression."""
        if self.multiplier == _HALF and self.left and not self.right:
            return f"({value} * {1 << self.left - 1} + {self.zero_point})"
        name = "mg_multiply_doubled" if self.can_double else "mg_multiply_whole"
        return (
            f"{name}({value} * {1 << self.left + self.can_double}, {self.multiplier}, {self.right}, {self.zero_point})"
        )


@kernel(Add, SquaredDifference, needs=Feature.DSP)
def add(op: Add | SquaredDifference, node: Node, target: Target) -> Iterator[Candidate]:
    if not has_small_integers(node):
        return
    if isinstance(op, Add) and node.type.dtype == INT8 and (line := find_linear_sum(op)):
        yield from _candidates("add by a line", node, 8, [], line)
    elif all(addend.shift <= 0 for addend in op.addends):
        scalings = [
            Scaling.of(addend.multiplier, op.headroom, -addend.shift, 0, centred_bounds(source, addend.zero_point))
            for addend, source in zip(op.addends, node.inputs, strict=True)
        ]
        name = "add smmlar" if isinstance(op, Add) else "square smmlar"
        yield from _candidates(name, node, 18, [*scalings, Scaling.last(op.rescale, sum_bounds(op, node))])


@kernel(Mul, needs=Feature.DSP)
def mul(op: Mul, node: Node, target: Target) -> Iterator[Candidate]:
    if has_small_integers(node):
        yield from _candidates("mul smmlar", node, 12, [Scaling.last(op.rescale, product_bounds(op, node))])


@kernel(Prelu, needs=Feature.DSP)
def prelu(op: Prelu, node: Node, target: Target) -> Iterator[Candidate]:
    if has_small_integers(node) and op.sign == 1:
        above = Scaling.last(op.above, centred_bounds(node.inputs[0], op.zero_points[0]))
        yield from _candidates("prelu smmlar", node, 18, [above, Scaling.last(op.below, product_bounds(op, node))])


@kernel(Requantize, needs=Feature.DSP)
def requantize(op: Requantize, node: Node, target: Target) -> Iterator[Candidate]:
    if has_small_integers(node):
        scaling = Scaling.last(op.rescale, centred_bounds(node.inputs[0], op.input_zero_point))
        yield from _candidates("requantize smmlar", node, 9, [scaling])


def _candidates(
    name: str, node: Node, instructions: int, scalings: list[Scaling | None], line: LinearSum | None = None
) -> Iterator[Candidate]:
    if None in scalings:
        return
    nest = Nest.over(node.type.shape, [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)])
    rows = pointwise_rows(node)
    for unroll in (False, True):
        yield Candidate(
            name,
            "dsp/arithmetic",
            cycles=(instructions + (1.5 if unroll else 4)) * node.type.count,
            code_size=24 + 20 * len(nest.loops) + instructions * (22 if unroll else 5),
            context={"nest": nest, "rows": rows, "line": line, "scalings": scalings, "unroll": unroll},
            overlaps=pointwise_overlaps(node),
            rows=rows,
        )
