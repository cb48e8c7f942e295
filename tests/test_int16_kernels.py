"""Every family's kernels for int16 activations, on seeded random layers, against TFLite Micro."""

from functools import partial

import numpy as np
import pytest
from support import vector_layers as layers
from support.builder import RELU, RELU6, Builder
from support.cases import Cases
from support.check import check, kernels
from support.streaming import svdf
from support.weighted import restore

TUNED = ["cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55"]
RUNNERS = {"host": ("host",)} | dict.fromkeys(TUNED, ("host", "qemu"))
COUNTS = {layers.convolution: 16, layers.depthwise: 12, layers.dense: 12, layers.pool: 10, layers.mean: 5}


class Int16(Builder):
    def input(self, shape, dtype="int16", scale=0.0002, zero_point=None):
        return super().input(shape, dtype, scale, zero_point)


@pytest.mark.parametrize("target", RUNNERS)
@pytest.mark.parametrize("layer", COUNTS, ids=lambda layer: layer.__name__)
def test_random_layers(layer, target, any_candidate):
    b = Int16(seed=len(target))
    model = b.finish(*(layer(b) for _ in range(COUNTS[layer])))
    any_candidate(b)
    build = check(model, target, on=RUNNERS[target])
    assert target == "host" or kernels(build).count("direct") <= 1  # it takes windows that lie wholly in the padding


@pytest.mark.parametrize("target", TUNED)
def test_bands_of_rows(target):
    b = Int16()
    x = b.conv(b.input((1, 24, 9, 3)), 13, activation=RELU)
    x = b.binary("ADD", x, b.conv(b.depthwise(x, activation=RELU6), 13, (1, 1)))
    x = b.pool(b.depthwise(b.conv(x, 20, (1, 1)), stride=(2, 1)))
    build = check(b.finish(b.conv(x, 2)), target, on=RUNNERS[target], optimize="ram")
    assert any(layer.stream is not None for layer in build._program.layers)


def spread_scales(b, layer, x, count, octaves, bias_steps):
    """Channels whose weight scales span `octaves`, with biases of up to `bias_steps` of the output."""
    y = layer(x)
    weights, bias = (b.graph.tensors[index] for index in b.graph.operators[-1].inputs[1:])
    weights.quantization.scale /= np.exp2(np.linspace(0, octaves, count), dtype=np.float32)
    bias.quantization.scale = weights.quantization.scale * np.float32(x.scale)
    restore(b, 2, "int64", b.rng.uniform(-1, 1, count) * bias_steps * y.scale / bias.quantization.scale)
    return y


@pytest.mark.parametrize("target", RUNNERS)
def test_hard_scales_and_large_biases(target, any_candidate):
    b = Int16()
    image, row = b.input((1, 5, 6, 8)), b.input((1, 40))
    kinds = [(partial(b.conv, channels=7), image, 7), (b.depthwise, image, 8), (partial(b.dense, channels=9), row, 9)]
    outputs = []
    for layer, x, count in kinds:
        for octaves, bias_steps in (3, 3000), (12, 20000), (18, 9000), (23, 30000), (30, 100), (6, 10**6):
            rectified = partial(layer, activation=layers.pick(b, 0, RELU, RELU6))
            outputs.append(spread_scales(b, rectified, x, count, octaves, bias_steps))
        small = b.rng.integers(-1, 2, b.graph.tensors[b.graph.operators[-1].inputs[1]].shape)
        outputs += [layer(x, scale=x.scale * scale, weights=small) for scale in (0.004, 0.03, 0.06)]
    any_candidate(b)
    check(b.finish(*outputs), target, on=RUNNERS[target], passes=[])


@pytest.mark.parametrize("target", RUNNERS)
def test_sums_beyond_32_bits_and_sums_that_have_only_32(target, any_candidate):
    b = Int16()
    outputs = [
        b.dense(b.input((1, 2999)), 7, weights=np.full((7, 2999), -128), scale=0.6),
        b.dense(b.input((4, 1500)), 5),
        b.conv(b.input((1, 4, 5, 260)), 6, groups=2),
    ]
    for layer in partial(b.conv, b.input((1, 5, 4, 6)), 9), partial(b.dense, b.input((3, 70)), 6, RELU6):
        outputs.append(layer())
        restore(b, 2, "int32")
    model = b.finish(*outputs)
    shapes = [b.graph.tensors[index].shape for index in b.graph.inputs]
    runs = [[np.full(shape, end, np.int16) for shape in shapes] for end in (-32768, 32767)]
    runs.append([b.rng.integers(-32768, 32768, shape).astype(np.int16) for shape in shapes])
    any_candidate(b)
    build = check(model, target, on=RUNNERS[target], runs=runs)
    assert target == "host" or "direct" not in kernels(build)


@pytest.mark.parametrize("target", TUNED)
def test_an_svdf_of_one_filter_keeps_its_32_bit_sums(target):
    b = Builder()
    outputs = [svdf(b, b.input((1, 12)), 1, 1, 6, state_type) for state_type in ("int8", "int16")]
    check(b.finish(*outputs), target, on=RUNNERS[target])


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_elementwise_operators(dtype, target, any_candidate):
    b, steps = Cases(), 9000 if dtype == "int16" else 60
    for index in range(6):
        shapes = b.broadcast_shapes() if index % 2 else ((48, 1), (1, 47))
        x, y = (b.input(shape, dtype) for shape in shapes)
        shape, gain = np.broadcast_shapes(*shapes), (1, 1, 0.1, 30, 0.002, 1)[index]
        for name in "ADD", "SUB", "MUL":
            result = b.result(shape, dtype, gain * (x.scale * y.scale * steps if name == "MUL" else x.scale + y.scale))
            b.case(name, [x, y], result, name.capitalize() + "Options", fusedActivationFunction=index % 4)
        b.case("SQUARED_DIFFERENCE", [x, y], b.result(shape, dtype, gain * (x.scale + y.scale) ** 2 * steps))
        x = b.input((3, 5, 37), dtype)
        b.case("PRELU", [x, b.constant((5, 37), 0.01)], b.result(x.shape, dtype, gain * x.scale * 0.9))
        b.case("LEAKY_RELU", [x], b.result(x.shape, dtype), "LeakyReluOptions", alpha=0.3)
        b.case("RELU", [x], b.result(x.shape, dtype))
        b.case("QUANTIZE", [x], b.result(x.shape, "int8", gain * x.scale * steps / 50))
    any_candidate(b, preferring="helium")
    layers = b.check(target=target, on=RUNNERS[target])._program.layers
    assert sum(layer.candidate.untuned is None for layer in layers) >= 46
    assert (
        target != "cortex-m55" or sum(layer.candidate.kernel.startswith(("helium", "lookup")) for layer in layers) >= 46
    )
