"""Matrix products and LSTM gates in float."""

from collections.abc import Iterator
from functools import partial

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.portable.formulas import float_clamp, float_product, formula
from mcugen.kernels.portable.lstm import CELL_GATE, FORGET_GATE, INPUT_GATE, OUTPUT_GATE
from mcugen.kernels.portable.matmul import product_loops
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.float_lstm import FloatLstmCell, FloatLstmUpdate
from mcugen.ops.matmul import FloatMatMul
from mcugen.targets import Feature


@kernel(FloatMatMul, tuned_for=Feature.FPU)
def float_matmul(op: FloatMatMul, query: Query) -> Iterator[Candidate]:
    rows, columns, terms = product_loops(op, query)

    def write(lanes: int, c: Function) -> None:
        with rows.walk(c) as (left, right, place):
            row = c.pointer("row", c.inputs[0] + left)
            for indices in c.batches("j", columns.length, lanes):
                totals = [c.variable("sum", e.literal(0, FLOAT32), FLOAT32) for _ in indices]
                with c.loop("k", terms.length) as k:
                    a = c.let("a", row[k * terms.strides[0]], FLOAT32)
                    for total, j in zip(totals, indices, strict=True):
                        b = c.inputs[1][right + j * columns.strides[1] + k * terms.strides[1]]
                        c.assign(total, float_product(a, b), "+")
                for total, j in zip(totals, indices, strict=True):
                    c.assign(c.output[place + j * columns.strides[2]], total)

    for lanes in 1, 4, 8:
        yield Candidate("float matmul", query, partial(write, lanes))


def _activation(function: str, x: Value) -> Value:
    """Within a few units of the last place, in under half the time that newlib takes."""
    return e.call(f"mg_float_{function}", x, operations=6, cycles=70, float_operations=2)


@kernel(FloatLstmUpdate, tuned_for=Feature.NONE)
def float_gates(op: FloatLstmUpdate, query: Query) -> Iterator[Candidate]:
    batch, units = query.output.shape

    def write(c: Function) -> None:
        cells, recurrent, direct = c.inputs
        with c.loop("n", batch) as n, c.loop("i", units) as i:

            def gate(name: str, number: int, function: str = "sigmoid") -> Value:
                at = (4 * n + number) * units + i
                total = c.let(f"{name}_sum", formula("add", FLOAT32, recurrent[at], direct[at]), FLOAT32)
                return c.let(name, _activation(function, total), FLOAT32)

            cell = cells[n * units + i]
            if isinstance(op, FloatLstmCell):
                kept = float_product(gate("forget_gate", FORGET_GATE), cell)
                added = float_product(gate("input_gate", INPUT_GATE), gate("cell_gate", CELL_GATE, "tanh"))
                result = float_clamp(c, formula("add", FLOAT32, kept, added), -op.clip, op.clip)
            else:
                result = formula("mul", FLOAT32, _activation("tanh", cell), gate("output_gate", OUTPUT_GATE))
            c.assign(c.output[n * units + i], result)

    is_cell = isinstance(op, FloatLstmCell)
    yield Candidate(f"float lstm {'cell' if is_cell else 'hidden'}", query, write, {0: Overlap(0)} if is_cell else {})
