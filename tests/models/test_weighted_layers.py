"""Convolution, depthwise, dense and transposed convolution in every type."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support.builder import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Builder
from support.check import assert_same, check, litert, tflm
from support.weighted import as_float, asymmetric, operand, restore, stored, transpose_conv

from mcugen.frontend import import_model, read_model
from mcugen.ir import Evaluator
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Transpose


def operators(build, kind):
    return [node for node in build._imported.graph.nodes if isinstance(node.op, kind)]


def test_int16_sums_take_the_type_of_the_bias():
    b = Builder()
    x = b.input((2, 5, 4, 6), "int16", scale=1e-3)
    outputs = [b.conv(x, 4, activation=RELU6), b.conv(x, 4, groups=2, bias=False), b.depthwise(x, multiplier=2)]
    outputs += [b.depthwise(x, bias=False), b.dense(x, 5, bias=False), b.dense(x, 3, RELU, per_channel=False)]
    outputs += [b.dense(x, 4, bias=[2**33, -(2**33), 2**31, 7], scale=5.0)]
    for layer in (b.conv, b.dense):
        outputs.append(layer(x, 7))
        restore(b, 2, "int32")
        outputs.append(layer(x, 7, bias=False))
        b.graph.operators[-1].builtinOptions.quantizedBiasType = schema.TensorType.INT32
    check(b.finish(*outputs))


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_uint8_weights_keep_their_zero_point(target):
    b = Builder(1)
    x = b.input((1, 12, 11, 8), "uint8")
    outputs = []
    for zero_point, low, high in [(128, 0, 255), (97, 0, 255), (151, 30, 255), (0, 0, 255)]:
        outputs += [
            asymmetric(b, b.conv(x, 6, stride=(2, 1), activation=RELU6, per_channel=False), zero_point, low, high),
            asymmetric(b, b.depthwise(x, multiplier=2, per_channel=False), zero_point, low, high),
            asymmetric(b, b.dense(x, 9, per_channel=False), zero_point, low, high),
        ]
    build = check(b.finish(*outputs), target, oracle=litert)
    assert [node.op.filters.weights.itemsize for node in operators(build, Linear)] == [1, 1, 1, 2, 2, 2] * 2


def test_int8_dense_weights_may_have_a_zero_point():
    b = Builder(2)
    y = b.dense(b.input((3, 20)), 9, per_channel=False)
    restore(b, 1, "int8", zero_point=-11)
    check(b.finish(y))


def test_int4_weights():
    b = Builder(3)
    x = b.input((1, 5, 5, 3))
    outputs = []
    for layer in (lambda: b.conv(x, 3, scale=0.02), lambda: b.depthwise(x, scale=0.01)):
        outputs.append(layer())
        restore(b, 1, "int4", b.rng.integers(-8, 8, operand(b, 1).shape))
    outputs.append(b.dense(x, 5, per_channel=False, scale=0.02))
    restore(b, 1, "int4", b.rng.integers(-8, 8, (5, 3)))
    check(b.finish(*outputs))


@pytest.mark.parametrize("source", ["TRANSPOSE", "RESHAPE", "QUANTIZE"])
def test_weights_behind_another_operator(source):
    b = Builder(4)
    y = b.conv(b.input((1, 5, 5, 3)), 4, size=(3, 2))
    plain, index = b.finish(y), b.graph.operators[0].inputs[1]
    tensor = operand(b, 1)
    values, scales = stored(b, tensor, "int8"), tensor.quantization.scale
    tensor.buffer = 0
    inputs = {
        "TRANSPOSE": [
            b.tensor((3, 2, 3, 4), "int8", scales, data=values.transpose(1, 2, 3, 0), axis=3),
            b.ints([3, 0, 1, 2]),
        ],
        "RESHAPE": [b.tensor((4, 18), "int8", scales, data=values), b.ints(values.shape)],
        "QUANTIZE": [b.tensor(values.shape, "float32", data=values * scales.reshape(4, 1, 1, 1))],
    }[source]
    b.op(source, inputs, [])
    b.graph.operators[-1].outputs = [index]
    b.graph.operators.reverse()
    build = check(b.finish(y), on=("numpy",), oracle=lambda _, runs: tflm(plain, runs))
    assert len(build._program.steps) == 1


def test_float_layers_inside_a_quantized_model():
    b = Builder(5)
    x = b.input((2, 6, 5, 4))
    outputs = [
        as_float(b, b.conv, x, 3, stride=(2, 1), dilation=(1, 2), activation=RELU6),
        as_float(b, b.conv, x, 4, groups=2, bias=False, padding=VALID),
        as_float(b, b.depthwise, x, multiplier=2, activation=RELU),
        as_float(b, b.dense, x, 3, RELU_N1_TO_1),
    ]
    build = check(b.finish(*outputs), cflags=("-O2", "-march=native", "-ffp-contract=fast"))
    assert len(build._program.graph.warnings) == 4


def test_float_transposed_convolutions():
    b, outputs = Builder(7), []
    x = b.dequantize(b.input((2, 4, 3, 5)))
    for size, stride, padding, result in ((3, 3), (2, 2), SAME, (8, 6)), ((2, 5), (3, 2), VALID, (11, 9)):
        weights, bias = (b.tensor(shape, "float32", data=b.rng.normal(0, 1, shape)) for shape in [(3, *size, 5), (3,)])
        y = b.tensor((2, *result, 3), "float32")
        fields = {"strideH": stride[0], "strideW": stride[1], "padding": padding, "fusedActivationFunction": RELU}
        outputs.append(b.op("TRANSPOSE_CONV", [b.ints(y.shape), weights, x, bias], y, "TransposeConvOptions", **fields))
    check(b.finish(*outputs))


def test_float_weights_behind_a_per_channel_dequantize():
    b = Builder(6)
    weights = b.tensor((3, 4), "int8", [0.01, 0.02, 0.05], data=b.rng.integers(-127, 128, (3, 4)))
    inputs = [b.dequantize(b.input((2, 4))), b.dequantize(weights), None]
    y = b.op("FULLY_CONNECTED", inputs, b.tensor((2, 3), "float32"), "FullyConnectedOptions")
    check(b.finish(y), on=("numpy",), oracle=litert)


def random_transposed_convolutions(seed, dtype, count):
    b = Builder(seed)
    outputs = []
    for _ in range(count):
        batch, depth, channels, *sizes = b.rng.integers(1, [3, 6, 6, 5, 5, 7, 7, 5, 5]).tolist()
        x = b.input((batch, *sizes[:2], depth), dtype)
        stride, padding = sizes[4:], [SAME, VALID][b.rng.integers(2)]
        extra = [int(b.rng.integers(step)) * (-1 if padding == SAME else 1) for step in stride]
        options = {"bias": bool(b.rng.integers(2)), "per_channel": bool(b.rng.integers(2))}
        activation = [NONE, RELU, RELU6][b.rng.integers(3)]
        outputs.append(transpose_conv(b, x, channels, sizes[2:4], stride, padding, activation, extra, **options))
    return b.finish(*outputs)


@pytest.mark.parametrize(("dtype", "target"), [("int8", "host"), ("int8", "cortex-m4"), ("int16", "host")])
def test_transposed_convolutions_in_c(dtype, target):
    check(random_transposed_convolutions(0, dtype, 6), target, on=("host",))


def test_transposed_convolutions_of_many_shapes():
    model = random_transposed_convolutions(1, "int8", 150)
    graph = import_model(read_model(model)).graph
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-128, 128, port.node.type.shape, np.int8) for port in graph.inputs]
    assert_same([Evaluator(graph).run(*inputs)], tflm(model, [inputs]), "numpy")
    assert not any(isinstance(node.op, Transpose) for node in graph.nodes)


def test_a_transposed_convolution_multiplies_no_zeros():
    b = Builder()
    build = check(b.finish(transpose_conv(b, b.input((1, 4, 5, 2)), 3, (3, 3), (2, 2))), on=("numpy",))
    assert sum(node.macs for node in operators(build, Linear)) == 4 * 5 * 2 * 3 * 3 * 3


def test_a_run_time_output_shape_keeps_its_port_and_costs_nothing():
    b = Builder()
    shape = b.reshape(b.input((2, 2), "int32", name="size"), (4,))
    y = transpose_conv(b, b.input((1, 3, 3, 2)), 2, (2, 2), (2, 2), shape=shape)
    build = check(b.finish(y), on=("numpy",))
    (warning,) = build._program.graph.warnings
    assert warning.startswith("input 0 ('size') is unused")
    assert len(build.manifest["inputs"]) == 2
    assert not build._imported.graph.unused


def test_dense_weights_that_are_computed_at_run_time():
    b = Builder()
    x, weights = b.input((2, 3, 7)), b.input((5, 7), scale=0.01)
    bias = b.tensor((5,), "int32", x.scale * weights.scale, data=b.rng.integers(-4000, 4000, 5))
    outputs = [b.activation((2, 3, 5), 0.1), b.activation((6, 5), 0.1)]
    b.op("FULLY_CONNECTED", [x, weights, bias], outputs[0], "FullyConnectedOptions", keepNumDims=True)
    b.op("FULLY_CONNECTED", [x, weights, None], outputs[1], "FullyConnectedOptions", fusedActivationFunction=RELU)
    check(b.finish(*outputs))
