"""Float operators inside a quantized model."""

import numpy as np
import pytest
from support.builder import RELU6, SAME, VALID
from support.cases import Cases, operators
from support.check import litert, tflm

import mcugen
from mcugen.ir import Evaluator


def real(b, shape=(4, 25), values=None):
    return b.input(shape, "float32", values=values)


def add_exact_operators(b):
    for name in "ABS", "NEG", "SQUARE", "FLOOR", "CEIL", "ROUND", "RELU", "RELU6", "HARD_SWISH":
        x = real(b, values=lambda v: np.round(v * 6) / 6)
        b.case(name, [x], b.like(x))
    for name in "SQRT", "RSQRT":
        x = real(b, values=np.abs)
        b.case(name, [x], b.like(x))
    b.case("LEAKY_RELU", [real(b)], b.like(x), "LeakyReluOptions", alpha=0.2)
    for activation, name in enumerate(("ADD", "SUB", "MUL", "DIV")):
        options = name.capitalize() + "Options"
        b.case(name, [real(b), real(b, (25,))], b.like(x), options, fusedActivationFunction=activation)
    for name in "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "PRELU", "FLOOR_DIV", "FLOOR_MOD":
        b.case(name, [real(b), real(b, (4, 1))], b.like(x))
    b.case("L2_NORMALIZATION", [real(b)], b.like(x), "L2NormOptions")
    image = real(b, (2, 7, 6, 3))
    for kind in "MAX", "AVERAGE", "L2":
        b.keep(b.pool(image, kind, (3, 2), (2, 1), SAME), b.pool(image, kind, padding=VALID, activation=RELU6))
    b.case("RESIZE_BILINEAR", [image, b.ints([9, 11])], b.like(image, (2, 9, 11, 3)), "ResizeBilinearOptions")


@pytest.mark.parametrize(("target", "on"), [("host", ("numpy", "host")), ("cortex-m4", ("qemu",))])
def test_arithmetic_is_exact(target, on):
    b = Cases()
    add_exact_operators(b)
    b.check(target=target, on=on)


def test_library_functions_are_as_close_as_two_libraries():
    b = Cases()
    for name in "SIN", "COS", "EXP", "TANH", "LOGISTIC", "ELU", "LOG_SOFTMAX", "LOG":
        x = real(b, values=lambda v, name=name: np.abs(v) if name == "LOG" else np.clip(v, -9, 2))
        b.case(name, [x], b.like(x))
    for beta in 1.0, 0.4:
        b.case("SOFTMAX", [real(b)], b.like(x), "SoftmaxOptions", beta=beta)
    b.check(tolerance=2e-6)


def test_functions_that_only_litert_has():
    b = Cases()
    x = real(b)
    for approximate in False, True:
        b.case("GELU", [x], b.like(x), "GeluOptions", approximate=approximate)
    for name in "SIGN", "RELU_N1_TO_1", "RELU_0_TO_1":
        b.case(name, [x], b.like(x))
    b.case("POW", [real(b, values=lambda v: v % 1.5 + 0.5), real(b, (25,), lambda v: v % 2)], b.like(x))
    b.check(litert, tolerance=2e-6)


def unary(b, name, x):
    return b.op(name, [x], b.like(x))


def test_a_chain_of_one_tensor_is_one_table_and_needs_no_library(tmp_path):
    b = Cases()
    x = b.dequantize(b.sweep("int8"))
    half = b.tensor((), "float32", data=0.5)
    wave = b.op("MUL", [unary(b, "SIN", x), half], b.like(x), "MulOptions")
    y = b.op("ADD", [wave, unary(b, "SQUARE", unary(b, "COS", x))], b.like(x), "AddOptions")
    b.keep(b.quantize(y, 0.01))
    build = b.check()
    assert operators(build) == ["Lookup"]
    build.write(tmp_path)
    assert not any("math.h" in path.read_text() for path in tmp_path.glob("*.c"))


def test_an_island_of_two_tensors():
    b = Cases()
    x = b.input((1, 5, 4, 3))
    left, right = b.dequantize(b.conv(x, 6)), b.dequantize(b.conv(x, 6, size=(1, 1)))
    total = b.op("ADD", [left, right], b.like(left), "AddOptions")
    mean = b.op("MEAN", [total, b.ints([2, 1])], b.like(total, (1, 6)), "ReducerOptions")
    b.keep(b.dense(b.quantize(mean, 0.2), 4))
    b.check(tflm)


def float_binary(b, name, x, y):
    return b.op(name, [x, y], b.like(x, np.broadcast_shapes(x.shape, y.shape)), name.capitalize() + "Options")


def reduced(b, name, x, axes):
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return b.op(name, [x, b.ints(axes)], b.like(x, shape), "ReducerOptions", keepDims=True)


def pool_as_sum(b, x):
    return float_binary(b, "MUL", reduced(b, "SUM", b.dequantize(x), [1, 2]), b.tensor((), "float32", data=1 / 96))


def peak_of_a_reshaped_table(b, x):
    return reduced(b, "REDUCE_MAX", b.reshape(unary(b, "ABS", b.dequantize(x)), (24, 32)), [1])


def product_and_sum(b, x):
    real, gains = b.dequantize(x), b.tensor((8,), "float32", data=b.rng.normal(0, 1, 8))
    return b.reshape(float_binary(b, "ADD", float_binary(b, "MUL", real, gains), real), (1, 768))


def instance_normalization(b, x):
    real = b.dequantize(x)
    centred = float_binary(b, "SUB", real, reduced(b, "MEAN", real, [1, 2]))
    variance = reduced(b, "MEAN", float_binary(b, "MUL", centred, centred), [1, 2])
    return float_binary(b, "MUL", centred, unary(b, "RSQRT", variance))


ISLANDS = [pool_as_sum, peak_of_a_reshaped_table, product_and_sum, instance_normalization]


@pytest.mark.parametrize("island", ISLANDS)
def test_an_island_stores_no_float_copy_of_its_input(island):
    b = Cases()
    b.keep(b.quantize(island(b, b.input((1, 12, 8, 8), scale=0.01)), 0.02))
    build = b.check()
    assert build.manifest["arena_size"] < 1.2 * 768
    assert "float island" in build.manifest["warnings"][0]


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4"])
def test_a_fused_island_rounds_each_operator(target):
    """With float outputs, so that a fused multiply-add would show."""
    b = Cases()
    b.keep(*(island(b, b.input((1, 12, 8, 8), dtype)) for island in ISLANDS for dtype in ("int8", "int16")))
    b.check(target=target, on=("qemu",), cflags=["-ffp-contract=fast"])


def test_values_that_are_not_finite_agree_between_numpy_and_c():
    b = Cases()
    x = b.dequantize(b.sweep("int8", zero_point=0))
    b.keep(b.quantize(unary(b, "LOG", x), 0.05), unary(b, "RSQRT", x))
    wild = real(b, (6,), lambda _: [1, np.nan, np.inf, -np.inf, 3e9, -1e30])
    b.keep(b.quantize(wild, 0.1))
    for dtype in "int8", "int32", "int64":
        b.case("CAST", [wild], b.tensor((6,), dtype))
    b.case("REDUCE_MAX", [wild, b.ints([0])], b.like(wild, ()), "ReducerOptions")
    b.case("ARG_MIN", [wild, b.ints([0])], b.tensor((), "int32"), "ArgMinOptions")
    evaluator = Evaluator(mcugen.compile(b.content, target="host", io="keep")._program.graph)
    b.check(lambda model, runs: [evaluator.run(*run) for run in runs], on=("host",))
