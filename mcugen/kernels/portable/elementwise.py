"""Elementwise operators. Each but Lookup has a template of its own name that extends portable/elementwise."""

from collections.abc import Iterator

from mcugen.ir import INT8, Node, TensorType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.arithmetic import Div, InverseSqrt
from mcugen.ops.elementwise import EVERY_INT8, Elementwise, FlipSign, Lookup
from mcugen.ops.formula import Cast, Formula
from mcugen.targets import Target

_MOST_TABLES = 128


def _cost(op: Elementwise, node: Node) -> tuple[int, int]:
    """Cycles for each element, and bytes of code."""
    if isinstance(op, Div | InverseSqrt):
        return 150, 480
    if node.touches_float:
        return 60, 120
    if isinstance(op, Formula | Cast | FlipSign):
        return 12, 50
    return 14 + 8 * len(node.inputs), 90 * len(node.inputs)


@kernel(Elementwise)
def elementwise(op: Elementwise, node: Node, target: Target) -> Iterator[Candidate]:
    if isinstance(op, Lookup):
        return
    strides = [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)]
    nest, rows, (cycles, size) = Nest.over(node.type.shape, strides), pointwise_rows(node), _cost(op, node)
    yield Candidate(
        op.function if isinstance(op, Formula) else op.name.lower(),
        f"portable/elementwise/{op.name}",
        cycles=cycles * node.type.count,
        code_size=size * (1 if target.has_long_multiply else 2) + 24 * len(nest.loops),
        context={"nest": nest, "rows": rows},
        constants=op.tables,
        overlaps=pointwise_overlaps(node),
        rows=rows,
    )


@kernel(Lookup)
def lookup(op: Lookup, node: Node, target: Target) -> Iterator[Candidate]:
    rows = pointwise_rows(node)
    for lanes in (1, 8) if node.type.count >= 8 else (1,):
        yield Candidate(
            "lookup",
            "portable/lookup",
            cycles=(3.5 + 5 / lanes) * node.type.count,
            code_size=40 + 14 * lanes,
            context={"lanes": lanes, "rows": rows},
            constants=op.tables,
            overlaps=pointwise_overlaps(node),
            rows=rows,
        )


@kernel(Elementwise)
def channel_tables(op: Elementwise, node: Node, target: Target) -> Iterator[Candidate]:
    """For an int8 tensor and a constant with few elements, such as one for each channel."""
    variable = next((index for index, source in enumerate(node.inputs) if source.constant is None), 0)
    if len(node.inputs) != 2 or node.inputs[variable].type != TensorType(node.type.shape, INT8):
        return
    other = node.inputs[1 - variable]
    if other.constant is None or other.type.count > _MOST_TABLES:
        return
    operands = [EVERY_INT8[None, :], other.constant.reshape(-1, 1)]
    nest = Nest.over(node.type.shape, [broadcast_strides(node.type), broadcast_strides(other.type)])
    # A band of rows runs a part of the first loop, and its constant must not depend on where the band starts.
    rows = pointwise_rows(node)
    rows = rows if rows and rows.reads[1 - variable] is None else None
    nest, steps = nest.unrolled(8 if len(nest.loops) > 1 else 1, 2)
    yield Candidate(
        "channel tables",
        "portable/tables",
        cycles=(6 + 8 / len(steps)) * node.type.count,
        code_size=30 + 24 * len(nest.loops) + 16 * len(steps),
        context={"nest": nest, "steps": steps, "rows": rows, "variable": variable},
        constants={"tables": op.evaluate(*(operands[::-1] if variable else operands))},
        overlaps=pointwise_overlaps(node),
        rows=rows,
    )
