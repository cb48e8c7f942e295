"""The product of two int8 tensors, with four neighbouring columns in the lanes."""

from collections.abc import Iterator

import numpy as np

from mcugen.asm.helium import LOW, WORD_LANES, Helium
from mcugen.asm.routine import Kind
from mcugen.asm.thumb2 import Cursor
from mcugen.ir import INT8, Node
from mcugen.kernels.bounds import product_bounds
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.helium.requantize import Requantizer
from mcugen.kernels.loops import Loop
from mcugen.kernels.portable.matmul import product_loops
from mcugen.kernels.registry import kernel
from mcugen.ops.matmul import MatMul
from mcugen.targets import Feature, Target

_UNROLL = 4


@kernel(MatMul, needs=Feature.HELIUM)
def matmul(op: MatMul, node: Node, target: Target) -> Iterator[Candidate]:
    if any(tensor.type.dtype != INT8 for tensor in (node, *node.inputs)):
        return
    rows, columns, terms = product_loops(op, node)
    if requantizer := Requantizer.of(op.rescale, 0, *(bound * terms.count for bound in product_bounds(op, node))):
        routine = _row(op, columns, terms, requantizer)
        yield Candidate(
            "helium matmul",
            "helium/matmul",
            cycles=node.type.count // columns.count * (routine.call_cycles + 8),
            code_size=30 + 30 * len(rows.loops),
            context={"rows": rows},
            constants={
                "offsets": np.outer(columns.strides[1:], range(WORD_LANES)).astype("<u4").view(np.uint8).ravel()
            },
            routines={"multiply": routine},
        )


def _row(op: MatMul, columns: Loop, terms: Loop, requantizer: Requantizer) -> Helium:
    b = Helium(f"A row of {terms.count} values times {columns.count} columns.")
    left, right = b.argument("left", Kind.SOURCE), b.argument("right", Kind.SOURCE)
    output, offsets = b.argument("output", Kind.DESTINATION), b.argument("offsets", Kind.SOURCE)
    tables = [b.next_vector(name, offsets) for name in ("sources", "places")]
    sources, places = (None if step == 1 else table for table, step in zip(tables, columns.strides[1:], strict=True))
    b.free(offsets)
    total, values, value = b.vector("total"), b.vector("values"), b.register("value", among=LOW)
    zero, finish = b.scalar("zero", op.zero_points[1]), requantizer.hold(b)

    def add_terms(count: int) -> None:
        reading = Cursor(b, left)
        for index in b.unrolled(count):
            b.load(value, *reading.at(index * terms.strides[0]), op="ldrsb")
            b.advance(value, -op.zero_points[0])
            b.vload(values, right, 4, 1, sources)
            b.advance(right, terms.strides[1])
            if op.zero_points[1]:
                b.lanewise("vsub", values, values, zero)
            b.fused("vmla", total, values, value)
        reading.move_to(count * terms.strides[0])

    with b.over_lanes(columns.count, 4, columns.count):
        b.vconstant(total, 0)
        b.unroll("terms", terms.count, _UNROLL, add_terms)
        finish(total, values)
        b.vstore(total, output, 4, 1, places)
        b.advance(output, WORD_LANES * columns.strides[2])
        b.advance(left, -terms.count * terms.strides[0])
        b.advance(right, WORD_LANES * columns.strides[1] - terms.count * terms.strides[1])
    return b
