"""ADD, SUB and MUL of int8 tensors. A routine does one run of the innermost loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1 import Thumb1
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.linear_sum import LinearSum, find_linear_sum
from mcugen.kernels.loops import Loop, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.kernels.thumb1.core import builder_for, can_rescale
from mcugen.kernels.thumb1.finish import Finish, GeneralFinish, finishes, word_bytes
from mcugen.kernels.thumb1.runs import Runs
from mcugen.ops.elementwise import EVERY_INT8, Add, Mul
from mcugen.targets import Feature, Target

_FEWEST_FOR_TABLES = 64  # elements; fewer do not pay for the flash


class _Run:
    def __init__(self, builder: type[Thumb1], summary: str, loop: Loop) -> None:
        self.code = code = builder(summary)
        self.loop = loop
        self.sources = [code.argument(name, Kind.SOURCE) for name in ("first", "second")]
        self.output, self.count = code.argument("output", Kind.DESTINATION), code.argument("count")

    def constant(self, name: str, value: int, place: Callable[[str], Var]) -> Var:
        register = place(name)
        self.code.move(register, value)
        return register

    @contextmanager
    def each(self) -> Iterator[tuple[Var, Var]]:
        """Yields the two operands. The body frees the second, and leaves the result in the first."""
        code = self.code
        end, index = code.park(self.count, code.high), code.low("index")
        code.move(index, 0)
        with code.until(index, end, self.loop.count):
            a, b = code.low("a"), code.low("b")
            for value, source, stride in zip((a, b), self.sources, self.loop.strides, strict=False):
                if stride:
                    code.load_signed(value, source, index)
                else:
                    code.load_signed_bytes({0: value}, source, aligned=False)
            yield a, b
            code.store_indexed(a, self.output, index)
            code.advance(index, 1)


def _add_by_line(builder: type[Thumb1], op: Add, line: LinearSum, loop: Loop) -> Thumb1:
    run = _Run(builder, "Adds two runs by a linear formula that is exact for every pair of inputs.", loop)
    code = run.code
    offset = run.constant("offset", line.offset, code.high)
    factors = [run.constant(f"factor{index}", factor, code.low) for index, factor in enumerate(line.factors)]
    with run.each() as (a, b):
        code.multiply_and_add(a, factors[0], offset)
        code.multiply_add(a, b, factors[1], spend_a=True)
        code.free(b)
        code.shift("asr", a, a, line.right)
        code.clamp(a, op.rescale.low, op.rescale.high)
    return code


def _add_by_tables(builder: type[Thumb1], op: Add, loop: Loop) -> tuple[Thumb1, Array]:
    """The addend with the larger scale is a multiple of its input, and needs no table."""
    run = _Run(builder, "Adds two runs, with their rescaled values from tables.", loop)
    code, finish = run.code, GeneralFinish(op.rescale)
    tables = code.park(code.argument("tables", Kind.SOURCE), code.high)
    shared = finish.share(code)
    entries: list[int] = []
    with run.each() as (a, b):
        for value, addend in zip((a, b), op.addends, strict=True):
            terms = addend.apply(EVERY_INT8, op.headroom)
            factor = int(terms[1] - terms[0])
            if np.array_equal(terms, (ints(EVERY_INT8) - addend.zero_point) * factor):
                code.advance(value, -addend.zero_point)
                code.multiply(value, value, factor)
            else:
                code.advance(value, 128 + len(entries))
                code.look_up(value, tables)
                entries += terms.tolist()
        code.add(a, b)
        code.free(b)
        finish.apply(code, a, shared)
    return code, word_bytes(ints(entries or [0]))


def _multiply(builder: type[Thumb1], op: Mul, finish: Finish, loop: Loop) -> Thumb1:
    run = _Run(builder, "Multiplies two runs.", loop)
    code = run.code
    words = finish.share(code)
    start = run.constant("start", -int(finish.origin[0]), code.high)
    with run.each() as (a, b):
        code.advance(a, -op.zero_points[0])
        code.advance(b, -op.zero_points[1])
        code.multiply_and_add(a, b, start)
        code.free(b)
        finish.apply(code, a, words)
    return code


def _routines(builder: type[Thumb1], op: Add | Mul, node: Node, loop: Loop) -> Iterator[tuple[Thumb1, Array | None]]:
    if isinstance(op, Mul):
        a, b = (ints([-128, 127]) - zero_point for zero_point in op.zero_points)
        corners = np.outer(a, b).ravel()
        for finish in finishes(op.rescale, corners.min(keepdims=True), corners.max(keepdims=True)):
            yield _multiply(builder, op, finish, loop), None
    elif line := find_linear_sum(op):
        yield _add_by_line(builder, op, line, loop), None
    elif node.type.count >= _FEWEST_FOR_TABLES:
        yield _add_by_tables(builder, op, loop)


@kernel(Add, Mul, needs=Feature.THUMB1)
def arithmetic(op: Add | Mul, node: Node, target: Target) -> Iterator[Candidate]:
    if any(tensor.type.dtype != INT8 for tensor in (node, *node.inputs)) or not can_rescale(op.rescale):
        return
    strides = [broadcast_strides(source.type) for source in node.inputs]
    runs = Runs.of(node, strides, pointwise_overlaps(node), pointwise_rows(node))
    for code, tables in _routines(builder_for(target), op, node, runs.inner):
        yield runs.candidate(op.name.lower(), code, tables)
