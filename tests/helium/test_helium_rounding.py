"""Every form of the vector requantization, with sums on both sides of its rounding steps."""

import numpy as np
import pytest
from support.builder import NONE, RELU, RELU6, RELU_N1_TO_1, Builder
from support.check import check, kernels

from mcugen.fixedpoint import INT32_MAX
from mcugen.ir import INT8
from mcugen.kernels.micro.helium import elementwise
from mcugen.kernels.micro.helium.gemm import plan_for
from mcugen.ops.elementwise import EVERY_INT8

TARGET = "cortex-m55"
CHANNELS = 40
SHIFTS = [(0, 0), (-4, 0), (-11, -1), (-11, -11), (-12, -12), (-22, -10), (-31, -20), (1, 6), (8, 9), (-31, 20)]


def sweep(b, x, shifts, activation, zero_point):
    """A dense layer whose sums take 256 neighbouring values round a step of each channel's output."""
    fractions = np.where(b.rng.random(CHANNELS) < 0.3, 0.5, b.rng.uniform(0.5, 1, CHANNELS))
    scales = np.ldexp(fractions, b.rng.integers(shifts[0], shifts[1] + 1, CHANNELS)).astype(np.float32) / 32
    steps = b.rng.integers(-130, 130, CHANNELS) - zero_point + 0.5
    bias = np.clip(steps / scales / 32, 256 - INT32_MAX, INT32_MAX - 256).astype(np.int64)
    weights = b.tensor((CHANNELS, 1), "int8", scales, data=np.ones((CHANNELS, 1)))
    inputs = [x, weights, b.tensor((CHANNELS,), "int32", scales, data=bias)]
    y = b.activation((256, CHANNELS), 1 / 32, zero_point=zero_point)
    return b.op("FULLY_CONNECTED", inputs, y, "FullyConnectedOptions", fusedActivationFunction=activation)


@pytest.mark.parametrize(("activation", "zero_point"), [(NONE, 127), (NONE, -3), (RELU, -128), (RELU6, -100)])
def test_ties_and_extreme_multipliers(activation, zero_point):
    b = Builder(zero_point + 128)
    x = b.input((256, 1), scale=1.0, zero_point=0)
    model = b.finish(*(sweep(b, x, shifts, activation, zero_point) for shifts in SHIFTS))
    build = check(model, TARGET, on=("host", "qemu"), runs=[[EVERY_INT8.reshape(256, 1)]])
    assert kernels(build) == ["helium gathered"] * len(SHIFTS)
    forms = [plan_for(layer.node.op.filters, INT8).operands for layer in build._program.layers]
    assert {"left" in form for form in forms} == {True, False}
    assert {"sign" in form for form in forms} == {activation == NONE, False}


def test_weights_of_minus_128():
    b = Builder()
    x = b.input((1, 5, 5, 19), zero_point=127)
    options = {"scale": 60.0, "zero_point": -100}
    model = b.finish(
        b.conv(x, 5, weights=np.full((5, 3, 3, 19), -128), **options),
        b.depthwise(x, weights=b.rng.choice([-128, 127], (1, 3, 3, 19)), scale=1.0),
    )
    runs = [[np.full(x.shape, value, np.int8)] for value in (-128, 0, 127)]
    assert set(kernels(check(model, TARGET, on=("qemu",), runs=runs))) == {"helium direct", "helium depthwise"}


@pytest.mark.parametrize("linear", [True, False])
def test_sums_and_products_of_every_pair(linear, monkeypatch):
    """Nearly every sum has a linear formula, so the steps that serve the others are forced."""
    if not linear:
        monkeypatch.setattr(elementwise, "find_linear_sum", lambda op: None)
    b = Builder(1)
    outputs = []
    for scales in [(0.25, 0.125), (0.031, 0.031), *b.rng.uniform(0.01, 0.2, (4, 2))]:
        x, y = (b.input((256, 256), scale=float(scale)) for scale in scales)
        outputs += [b.binary("ADD", x, y, RELU), b.binary("SUB", x, y, scale=0.5), b.binary("MUL", x, y)]
    pairs = [np.ascontiguousarray(values) for values in np.meshgrid(EVERY_INT8, EVERY_INT8)]
    build = check(b.finish(*outputs), TARGET, on=("qemu",), runs=[pairs * 6])
    sums = [layer.candidate for layer in build._program.layers if layer.candidate.kernel == "helium add"]
    assert [candidate.cycles < 3 * 256 * 256 for candidate in sums] == [linear] * 12


def test_a_sum_whose_rounding_takes_most_of_the_vectors():
    """Its bounds, its divisor and its signs leave no room for a second pair of operands."""
    b = Builder()
    x = b.input((1, 11, 7, 8), "int16", 0.00020427132)
    model = b.finish(b.binary("ADD", x, x, RELU_N1_TO_1, scale=3.051851e-05))
    assert kernels(check(model, TARGET, on=("host", "qemu"))) == ["helium add"]


def test_averages_of_every_sum():
    """Each channel's window has its own sum, for counts that are even, odd and the largest on the fast path."""
    b, inputs, outputs = Builder(), [], []
    for size in [(1, 2), (3, 3), (2, 3), (32, 64)]:
        count = size[0] * size[1]
        levels = np.arange(-128, 127) if count < 100 else np.array([-128, -1, 0, 126])
        sums = (levels[:, None] * count + count // 2 + np.arange(-1, 2)).ravel()
        values = (sums + np.arange(count)[:, None]) // count
        inputs.append(values.astype(np.int8).reshape(1, *size, -1))
        outputs.append(b.pool(b.input(inputs[-1].shape), "AVERAGE", size, size))
    assert set(kernels(check(b.finish(*outputs), TARGET, on=("qemu",), runs=[inputs]))) == {"helium pool"}
