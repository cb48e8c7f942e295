"""Rings. A run of rows is at most two copies: up to the ring's end, and on from its start."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import INT32, TensorType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.copying import copy_run
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.ring import RingAdvance, RingRead, RingWrite
from mcugen.targets import Feature


@dataclass(frozen=True)
class _Ring:
    tensor: TensorType
    axis: int

    @property
    def blocks(self) -> int:
        return math.prod(self.tensor.shape[: self.axis])

    @property
    def length(self) -> int:
        return self.tensor.shape[self.axis]

    @property
    def row(self) -> int:
        """In elements."""
        return math.prod(self.tensor.shape[self.axis + 1 :])

    def copy(self, c: Function, to: Pointer, source: Pointer, rows: Value) -> None:
        copy_run(c, to, source, rows * self.row, aligned=self.row * self.tensor.dtype.itemsize % 4 == 0)

    def parts(self, c: Function, first: Value, count: Value) -> Iterator[tuple[Value, Value, Value]]:
        """For each part of a run: its row in the ring, its row in the run, and how many rows it has."""
        before_end = c.let("before_end", e.minimum(count, self.length - first))
        yield first, 0, before_end
        if isinstance(count, e.Expr) or count > 1:
            with c.when(e.less(before_end, count), e.typical(count) / self.length):
                yield 0, before_end, count - before_end


def _oldest(c: Function, position: Pointer, length: int) -> Value:
    inside = e.code("(uint32_t){0} < {1} ? {0} : 0", position[0], length, operations=2)
    return c.let("oldest", e.within(inside, 0, length - 1, 0))


def _wrapped(c: Function, row: Value, length: int) -> Value:
    wrapped = e.choose(e.less(row, length), row, row - length)
    return c.let("first", e.within(wrapped, 0, length - 1, 0) if isinstance(wrapped, e.Expr) else wrapped)


@kernel(RingRead, tuned_for=Feature.NONE)
def ring_read(op: RingRead, query: Query) -> Iterator[Candidate]:
    ring = _Ring(query.inputs[0], op.axis)
    counts = [count for _, count in op.runs]
    # Each run's first row in the ring and in the result, and its rows.
    columns = np.array([[first for first, _ in op.runs], np.cumsum([0, *counts[:-1]]), counts])

    def column(c: Function, name: str, values: list[int], run: Value) -> Value:
        if len(steps := set(np.diff(values).tolist())) < 2:
            return values[0] + run * sum(steps)
        table = c.constant(f"{name}s", np.array(values, np.min_scalar_type(max(values))))
        return c.let(name, e.cast(INT32, table[run]), typical=sum(values) / len(values))

    def write(c: Function) -> None:
        oldest = _oldest(c, c.inputs[1], ring.length)
        with c.loop("block", ring.blocks) as block, c.loop("run", len(op.runs)) as run:
            start, place, count = (
                column(c, name, values, run)
                for name, values in zip(("start", "place", "count"), columns.tolist(), strict=True)
            )
            source, to = c.inputs[0] + block * ring.length * ring.row, c.output + block * sum(counts) * ring.row
            for in_ring, in_run, rows in ring.parts(c, _wrapped(c, oldest + start, ring.length), count):
                ring.copy(c, to + (place + in_run) * ring.row, source + in_ring * ring.row, rows)

    yield Candidate("ring", query, write)


@kernel(RingWrite, tuned_for=Feature.NONE)
def ring_write(op: RingWrite, query: Query) -> Iterator[Candidate]:
    ring, count = _Ring(query.inputs[0], op.axis), query.inputs[2].shape[op.axis]

    def write(c: Function) -> None:
        old, position, new = c.inputs
        with c.when(e.code("{} != {}", c.output.address, old.address), 0):  # lowering puts both in the state
            copy_run(c, c.output, old, ring.tensor.count, aligned=True)
        oldest = _oldest(c, position, ring.length)
        with c.loop("block", ring.blocks) as block:
            for in_ring, in_run, rows in ring.parts(c, oldest, count):
                to = c.output + (block * ring.length + in_ring) * ring.row
                ring.copy(c, to, new + (block * count + in_run) * ring.row, rows)

    yield Candidate("ring", query, write, {0: Overlap(0)})


@kernel(RingAdvance, tuned_for=Feature.NONE)
def ring_advance(op: RingAdvance, query: Query) -> Iterator[Candidate]:
    def write(c: Function) -> None:
        c.assign(c.output[0], _wrapped(c, _oldest(c, c.inputs[0], op.length) + op.step, op.length))

    yield Candidate("ring", query, write, {0: Overlap(0)})
