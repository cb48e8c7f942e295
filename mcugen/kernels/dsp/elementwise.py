"""ADD, SUB, MUL and PRELU of int8 tensors."""

from collections.abc import Iterator

from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.linear_sum import LinearSum, find_linear_sum
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.arithmetic import Prelu
from mcugen.ops.elementwise import Add, Mul
from mcugen.ops.rescale import Rescale
from mcugen.targets import Feature, Target

_LARGEST_RIGHT_SHIFT = 22  # the zero point, shifted by this much, still fits beside the product


def _fits(rescale: Rescale, bits: int) -> bool:
    """Whether mg_multiply_doubled can scale values of this many bits, beside their sign."""
    return bool(-_LARGEST_RIGHT_SHIFT <= rescale.shifts[0] <= 29 - bits)


def _is_int8(node: Node) -> bool:
    return all(tensor.type.dtype == INT8 for tensor in (node, *node.inputs))


@kernel(Add, needs=Feature.DSP)
def add(op: Add, node: Node, target: Target) -> Iterator[Candidate]:
    if not _is_int8(node):
        return
    if line := find_linear_sum(op):
        yield from _candidates("add by a line", node, 8, line)
    elif _fits(op.rescale, 9 + op.headroom) and all(addend.shift <= 0 for addend in op.addends):
        yield from _candidates("add smmlar", node, 18)


@kernel(Mul, needs=Feature.DSP)
def mul(op: Mul, node: Node, target: Target) -> Iterator[Candidate]:
    if _is_int8(node) and _fits(op.rescale, 16):
        yield from _candidates("mul smmlar", node, 12)


@kernel(Prelu, needs=Feature.DSP)
def prelu(op: Prelu, node: Node, target: Target) -> Iterator[Candidate]:
    if _is_int8(node) and op.sign == 1 and _fits(op.above, 8) and _fits(op.below, 16):
        yield from _candidates("prelu smmlar", node, 18)


def _candidates(name: str, node: Node, instructions: int, line: LinearSum | None = None) -> Iterator[Candidate]:
    nest = Nest.over(node.type.shape, [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)])
    rows = pointwise_rows(node)
    for unroll in (False, True):
        yield Candidate(
            name,
            "dsp/arithmetic",
            cycles=(instructions + (1.5 if unroll else 4)) * node.type.count,
            code_size=24 + 20 * len(nest.loops) + instructions * (22 if unroll else 5),
            context={"nest": nest, "rows": rows, "line": line, "unroll": unroll},
            overlaps=pointwise_overlaps(node),
            rows=rows,
        )
