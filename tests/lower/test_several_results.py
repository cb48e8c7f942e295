"""Each result of a node has a buffer and a lifetime of its own."""

from dataclasses import dataclass

import numpy as np
import pytest
from support.builder import Builder
from support.check import STRICT

import mcugen
from mcugen.api.check import Checked, check_build
from mcugen.experimental import Pass
from mcugen.ir import INT32, Op, TensorType, record, record_type, rewrite
from mcugen.kernels import Candidate
from mcugen.kernels.registry import kernel
from mcugen.ops.movement import Transpose

SIZE = 250


@dataclass(frozen=True, eq=False)
class Spread(Op):
    """The transposed input, an unread tensor of another type, and the input itself."""

    def infer(self, source):
        return record_type(TensorType(source.shape[::-1], source.dtype), TensorType(source.shape, INT32), source)

    def evaluate(self, x):
        return record(x.T, x.astype(INT32), x)


@kernel(Spread)
def spread(op, query):
    rows, columns = query.inputs[0].shape

    def write(c):
        with c.loop("y", rows) as y, c.loop("x", columns) as x:
            at = y * columns + x
            for output, index in zip(c.outputs, (x * rows + y, at, at), strict=True):
                c.assign(output[index], c.inputs[0][at])

    yield Candidate("spread", query, write)


class UseSpread(Pass):
    name = "use-spread"

    def run(self, graph, context):
        (port,) = graph.inputs
        transposed, _, same = port.node.derive(Spread(), port.node).results

        def rule(node, original):
            if isinstance(node.op, Transpose):
                return transposed
            return node.derive(node.op, same) if node.inputs == (port.node,) else None

        return rewrite(graph, rule)


@pytest.mark.parametrize("ports", ["arena", "external"])
def test_results_live_apart(ports):
    b = Builder()
    x = b.input((2, SIZE))
    model = b.finish(b.transpose(x, (1, 0)), b.dequantize(x))
    build = mcugen.compile(model, target="host", io="keep", passes=[UseSpread()], ports=ports)
    assert isinstance(check_build(build), Checked)
    values = np.random.default_rng(0).integers(-128, 128, (2, SIZE), np.int8)
    transposed, _ = build.on_host(cflags=STRICT).run(values)
    np.testing.assert_array_equal(transposed, values.T)
    # The floats take the bytes of the unread result.
    assert build.manifest["arena_size"] <= (1 + 1 + 4 + 1) * 2 * SIZE
