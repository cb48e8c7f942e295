"""The driver of elementwise operators. It owns broadcasting. Each element is read, then written, in row-major order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.kernels.candidate import Candidate, RowReads, Rows
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.query import Query
from mcugen.memory import Overlap

# Gets each input and then the output, and the length of the outermost loop that it runs itself.
Body: TypeAlias = Callable[[Function, list[Pointer], Value], None]
Compute: TypeAlias = Callable[[Function, list[Value]], Value]  # from an element of each input, the output's


def nest_of(query: Query) -> Nest:
    """The operands are the inputs and then the output. The last loop's strides are 1 or 0."""
    return Nest.over(query.output.shape, [broadcast_strides(tensor) for tensor in (*query.inputs, query.output)])


def rows_of(query: Query) -> Rows | None:
    """Rows lie along the first axis that is longer than 1, unless that is the last."""
    axis = next((axis for axis, size in enumerate(query.output.shape[:-1]) if size > 1), None)
    if axis is None:
        return None
    count = query.output.shape[axis]
    reads = tuple(RowReads(count, x.nbytes // count) if x.shape[axis] > 1 else None for x in query.inputs)
    return Rows(count, query.output.nbytes // count, reads)


def band_length(c: Function, nest: Nest, rows: Rows | None) -> Value | None:
    """How much of the first loop a band runs."""
    return c.band.length * (nest.loops[0].length // rows.count) if c.band and rows else None


def run_by_run(name: str, query: Query, body: Body, *, depth: int = 1, baked: int | None = None) -> Candidate:
    """The body runs the last `depth` loops. It has made the input `baked` into constants, and uses only its offset."""
    nest, rows, output = nest_of(query), rows_of(query), query.output

    def write(c: Function) -> None:
        operands, length = [*c.inputs, c.output], band_length(c, nest, rows)
        if c.band and rows and baked is not None:
            operands[baked] += c.band.first * (nest.loops[0].length // rows.count * nest.loops[0].strides[baked])
        with nest.outer(depth).walk(c, first_length=length) as positions:
            if length is None or len(nest.loops) > depth:
                length = (nest.loops[-depth:] or (nest.inner,))[0].length
            body(c, [start + at for start, at in zip(operands, positions, strict=True)], length)

    if rows and baked is not None:
        rows = replace(rows, reads=tuple(None if index == baked else reads for index, reads in enumerate(rows.reads)))
    whole = (index for index, source in enumerate(query.inputs) if source.count == output.count)
    overlaps = {index: Overlap(max(output.nbytes - query.inputs[index].nbytes, 0)) for index in whole}
    return Candidate(name, query, write, overlaps, rows)


def element_by_element(name: str, query: Query, compute: Compute, unrolls: Sequence[int]) -> Iterator[Candidate]:
    """For plain C."""
    inner = nest_of(query).inner

    def body(unroll: int, c: Function, operands: list[Pointer], length: Value) -> None:
        sources = list(zip("abdefghjklmnopqrstuvw", operands[:-1], inner.strides, strict=False))
        fixed = {name: c.let(name, x[0], x.dtype) for name, x, stride in sources if not stride}
        for indices in c.batches("i", length, unroll):
            # All loads come before the stores, which a compiler could not move them past.
            loaded = [[fixed.get(name) or c.let(name, x[i], x.dtype) for name, x, _ in sources] for i in indices]
            for index, values in zip(indices, loaded, strict=True):
                c.assign(operands[-1][index], compute(c, values))

    return (run_by_run(name, query, partial(body, n)) for n in unrolls if n == 1 or 2 * n <= inner.length)
