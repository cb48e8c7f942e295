"""Copies of rows at a position that is computed at run time."""

import math
from collections.abc import Iterator

from mcugen.codegen import expressions as e
from mcugen.codegen.function import Function
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.copying import copy_run
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.rows import ReadRows, WriteRows
from mcugen.targets import Feature


@kernel(ReadRows, WriteRows, tuned_for=Feature.NONE)
def rows(op: ReadRows | WriteRows, query: Query) -> Iterator[Candidate]:
    whole, reads = query.inputs[0], isinstance(op, ReadRows)
    size, count = whole.shape[op.axis], (query.output if reads else query.inputs[2]).shape[op.axis]
    row = math.prod(whole.shape[op.axis + 1 :])

    def write(c: Function) -> None:
        first = c.let("first", c.inputs[1][0])
        c.fail_if(e.either(e.less(first, 0), e.less(size - count, first)))
        with c.loop("block", math.prod(whole.shape[: op.axis])) as block:
            in_whole, in_part = (block * size + first) * row, block * count * row
            to, source = (c.output + in_part, c.inputs[0] + in_whole)
            if not reads:
                to, source = c.output + in_whole, c.inputs[2] + in_part
            copy_run(c, to, source, count * row, aligned=row * whole.dtype.itemsize % 4 == 0)

    yield Candidate("read rows" if reads else "write rows in place", query, write)
