"""Float models give the reference's bits, unless they take an exponential."""

import numpy as np
import pytest
from support.builder import NONE, RELU, RELU6, RELU_N1_TO_1, VALID, Builder
from support.check import check, kernels, litert
from support.floats import in_float
from support.layouts import Exporter
from support.streaming import lstm, svdf
from support.weighted import transpose_conv

import mcugen
from mcugen.ops.float_lstm import FloatLstmHidden
from mcugen.report.summary import summary_facts

EVERYWHERE = ("numpy", "host", "qemu")


def operators(build):
    return [layer["operator"] for layer in build.manifest["layers"]]


def network(seed=0):
    b = Builder(seed)
    x = b.conv(b.input((1, 9, 11, 3)), 8, activation=RELU6)
    y = b.depthwise(x, activation=RELU_N1_TO_1)
    y = b.depthwise(b.binary("ADD", x, b.conv(y, 8, (1, 1))), stride=(2, 2), multiplier=2)
    y = b.pool(transpose_conv(b, y, 5, (3, 3), (2, 2)))
    return b.finish(b.dense(b.dense(b.reshape(y, (1, -1)), 40, RELU), 7))


@pytest.mark.parametrize(
    ("target", "family"),
    [("cortex-m4", "fpu"), ("cortex-m7", "fpu"), ("cortex-m55", "helium float"), ("cortex-m0plus", "direct")],
)
def test_a_network_is_exact(target, family):
    build = check(in_float(network()), target, on=EVERYWHERE)
    weighted = [layer["kernel"] for layer in build.manifest["layers"] if layer["macs"]]
    assert sum(kernel.startswith(family) for kernel in weighted) >= len(weighted) - 1
    assert not any("island" in warning for warning in build.manifest["warnings"])


@pytest.mark.parametrize(
    "flags", ["-mfloat-abi=soft", "-mfloat-abi=softfp -O0", "-DMCUGEN_PORTABLE=1 -ffp-contract=fast"]
)
def test_the_flags_decide_whether_the_fpu_is_used(flags):
    check(in_float(network()), "cortex-m4", on=("qemu",), cflags=flags.split())


def test_a_part_without_an_fpu_gets_plain_c_and_an_estimate_to_match():
    model = in_float(network())
    soft, hard = check(model, "cortex-m33", on=("qemu",), part="no-fpu"), mcugen.compile(model, target="cortex-m33")
    assert not any("fpu" in kernel for kernel in kernels(soft))
    assert soft.manifest["cycles_estimate"] > 10 * hard.manifest["cycles_estimate"]


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_infinity_saturates_and_nan_stays_as_in_the_reference(target):
    b = Builder()
    x = b.input((8, 4))
    row = b.dense(b.input((1, 4)), 4, RELU)
    model = in_float(b.finish(*(b.dense(x, 5, activation) for activation in (NONE, RELU, RELU6)), b.dense(row, 4)))
    values = np.ones((8, 4), np.float32)
    values[:, 1] = np.inf, -np.inf, np.nan, -np.nan, 3e38, -3e38, 0, -0.0
    check(model, target, on=EVERYWHERE, runs=[[values, row[None]] for row in values])


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_transposes_and_shuffles_vanish_without_changing_a_sum(target):
    b = Exporter()
    y = b.relu(b.wrapped(b.conv, b.input((1, 3, 8, 8)), 12))
    y = b.wrapped(b.conv, b.shuffle(b.wrapped(b.pool, y), 1, 3), 6, padding=VALID)
    build = check(in_float(b.finish(b.dense(b.reshape(y, (1, -1)), 5))), target)
    assert operators(build) == ["Conv2D", "FloatPool2D", "Conv2D", "Dense"]


def test_pads_and_activations_join_their_layer():
    b = Exporter()
    y = b.conv(b.pad(b.input((1, 6, 6, 2)), [[0, 0], [1, 2], [2, 0], [1, 0]]), 4, padding=VALID)
    y = b.op("RELU6", [y], b.like(y))
    assert operators(check(in_float(b.finish(y)))) == ["Conv2D"]


def test_a_requested_layout_reaches_float_layers():
    b = Builder()
    model = in_float(b.finish(b.pool(b.conv(b.input((1, 6, 6, 2)), 4))))
    build = check(model, desired_layouts={"conv2d": ["NCHW", "OIHW"], "max_pool2d": ["NCHW"]})
    ops = [layer.node.op for layer in build._program.layers if layer.node.op.name != "Transpose"]
    assert [(op.input_layout, op.output_layout) for op in ops] == [("NCHW", "NCHW")] * 2


def test_float16_weights_become_float32():
    b = Builder()
    weights, bias = (
        b.dequantize(b.tensor(shape, "float16", data=b.rng.normal(0, 1, shape))) for shape in ((3, 6), (3,))
    )
    y = b.op("FULLY_CONNECTED", [b.input((1, 6), "float32"), weights, bias], b.tensor((1, 3), "float32"))
    assert operators(check(b.finish(y), oracle=litert)) == ["Dense"]


def test_float16_that_is_computed_is_refused():
    b = Builder()
    half = b.op("CAST", [b.input((4,), "float32")], b.tensor((4,), "float16"))
    with pytest.raises(mcugen.ModelError, match="float16"):
        mcugen.compile(b.finish(b.dequantize(half)), target="host")


@pytest.mark.parametrize(("left", "right"), [(False, False), (True, False), (False, True), (True, True)])
def test_matrix_products(left, right):
    b = Builder()
    x = b.input((2, 7, 3) if left else (2, 3, 7))
    shape, options = (9, 7) if right else (7, 9), {"adjX": left, "adjY": right}
    products = (
        b.op("BATCH_MATMUL", [x, other], b.like(x, (2, 3, 9)), "BatchMatMulOptions", **options)
        for other in (b.input((1, *shape)), b.constant((1, *shape)))
    )
    check(in_float(b.finish(*products)))


def test_dense_weights_may_be_computed():
    b = Builder()
    inputs = [b.input((2, 6)), b.input((3, 6)), b.constant((3,))]
    y = b.op(
        "FULLY_CONNECTED", inputs, b.like(inputs[0], (2, 3)), "FullyConnectedOptions", fusedActivationFunction=RELU
    )
    check(in_float(b.finish(y)))


@pytest.mark.parametrize(("batch", "rank", "memory"), [(1, 1, 4), (2, 3, 3), (1, 2, 1)])
def test_svdf(batch, rank, memory):
    b = Builder(rank)
    check(in_float(b.finish(svdf(b, b.input((batch, 9)), 4, rank, memory))), "cortex-m4")


@pytest.mark.parametrize(("time_major", "clip"), [(False, 0.0), (True, 0.4)])
def test_an_lstm_needs_no_libm(time_major, clip):
    b = Builder()
    y = lstm(b, b.input((2, 3, 5), scale=4 / 127), 6, time_major=time_major, clip=clip)
    build = check(in_float(b.finish(y)), "cortex-m4", on=EVERYWHERE, tolerance=1e-6)
    assert "MG_LIBM" not in build.files[f"{build.name}.c"]


def test_the_gates_are_close_to_the_true_functions():
    rng = np.random.default_rng(0)
    x = (rng.choice([-1, 1], 200_000) * 10 ** rng.uniform(-8, 2.5, 200_000)).astype(np.float32)[None]
    x[0, :4] = 0, np.inf, -np.inf, 3e38
    opened, real = np.full_like(x, np.inf), x.astype(np.float64)

    def hidden(cell, gate):
        return FloatLstmHidden().evaluate(cell, np.tile(gate, 4), np.zeros((1, 4 * x.size), np.float32))

    np.testing.assert_allclose(hidden(x, opened), np.tanh(real), rtol=4e-7, atol=0)
    np.testing.assert_allclose(hidden(opened, x), np.exp(-np.logaddexp(0, -real)), rtol=4e-7, atol=1e-38)
    assert np.isnan(hidden(x * np.nan, opened)).all()


def test_the_summary_says_what_int8_would_save():
    real, quantized = (mcugen.compile(model, target="cortex-m4").manifest for model in (in_float(network()), network()))
    assert "Float" not in dict(summary_facts(quantized))
    flash = int(dict(summary_facts(real))["Float"].split(" and ")[1].split()[0].replace(",", ""))
    assert flash == pytest.approx(real["constant_size"] - quantized["constant_size"], rel=0.25)
