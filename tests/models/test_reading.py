"""The odd ways in which valid files store things, and the fault classes of weighted layers."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from support.builder import RELU, Builder
from support.check import check, litert, tflm
from support.weighted import operand

import mcugen


def small_model():
    b = Builder()
    x = b.quantize(b.input((1, 5, 5, 3)), 0.04)
    return b, b.depthwise(b.conv(x, 4), multiplier=2)


def check_twin(change):
    """TFLite Micro misreads some of these forms, so it runs the model as it was before the change."""
    b, y = small_model()
    plain = b.finish(y)
    odd = change(b, y) or b.finish(y)
    assert odd != plain
    check(odd, on=("numpy",), oracle=lambda _, runs: tflm(plain, runs))


def test_either_field_may_hold_the_operator_code():
    def change(b, y):
        b.model.operatorCodes[0].deprecatedBuiltinCode = 0
        b.model.operatorCodes[1].builtinCode = 0

    check_twin(change)


def test_a_depth_multiplier_of_zero():
    check_twin(lambda b, y: setattr(b.graph.operators[-1].builtinOptions, "depthMultiplier", 0))


def test_a_quantized_dimension_beyond_the_rank_of_a_bias():
    check_twin(lambda b, y: setattr(operand(b, 2).quantization, "quantizedDimension", 3))


def test_weights_stored_after_the_flatbuffer():
    def change(b, y):
        start, tail = 8192, b""
        for buffer in b.model.buffers[1:]:
            buffer.offset, buffer.size = start + len(tail), buffer.data.size
            tail, buffer.data = tail + buffer.data.tobytes(), None
        return b.finish(y).ljust(start, b"\0") + tail

    check_twin(change)


def test_unused_tensors_may_hold_anything():
    def change(b, y):
        b.tensor((0,), "int16", np.nan)
        b.tensor((3,), "string")

    check_twin(change)


def test_stored_shapes_of_inner_tensors_are_not_trusted():
    check_twin(lambda b, y: setattr(operand(b, 0), "shape", [7, 5, 5, 4]))


def test_a_tensor_that_is_filled_with_zeros_may_have_the_scale_zero():
    b = Builder()
    state = b.op("FILL", [b.ints([1, 6]), b.tensor((), "int16", 0, data=0)], b.tensor((1, 6), "int16", 0))
    x = b.input((1, 6), "int16", 0.0002)
    recurrent = b.dense(state, 6, bias=False, per_channel=False, scale=3.59e-43)
    model = b.finish(b.binary("ADD", x, recurrent, scale=0.0003), b.binary("MUL", x, state, scale=0.001))
    check(model, oracle=litert)  # TFLite Micro has no int16 FILL


def test_an_all_zero_channel_may_have_the_scale_zero():
    b = Builder()
    weights = b.rng.integers(-127, 128, (3, 6)) * [[1], [0], [1]]
    y = b.dense(b.input((2, 6)), 3, weights=weights, bias=False)
    operand(b, 1).quantization.scale[1] = 0
    check(b.finish(y))


def test_dense_variants_and_relu_zero_points():
    b = Builder()
    x = b.input((2, 3, 7))
    outputs = [b.dense(x, 5), b.dense(x, 5, per_channel=False), b.dense(x, 4, bias=False)]
    outputs += [
        b.dense(x, 4, RELU, zero_point=13),
        b.conv(b.reshape(x, (1, 2, 3, 7)), 3, activation=RELU, zero_point=-5),
    ]
    flat = b.dense(x, 2)
    b.graph.operators[-1].builtinOptions.keepNumDims = False
    b.graph.tensors[flat.index].shape = [6, 2]
    check(b.finish(*outputs, flat))


def test_a_per_tensor_dense_multiplier_comes_from_a_product_in_double():
    """With an int16 result, a product in float32 would change some of these outputs."""
    b = Builder()
    x = b.input((4000, 1), "int16", scale=0.0123)
    outputs = []
    for _ in range(6):
        outputs.append(b.dense(x, 4, per_channel=False, bias=False, scale=0.02))
        b.graph.operators[-1].builtinOptions.quantizedBiasType = schema.TensorType.INT32
    check(b.finish(*outputs), on=("numpy",))


def test_ports_follow_the_subgraph_and_take_their_names_from_the_signature():
    b = Builder()
    first, second = b.input((1, 2)), b.input((1, 3))
    left, right = b.dense(first, 4), b.dense(second, 5)

    def entries(**tensors):
        return [schema.TensorMapT(name=name, tensorIndex=tensor.index) for name, tensor in tensors.items()]

    b.model.signatureDefs = [schema.SignatureDefT(inputs=entries(a=second, b=first), outputs=entries(c=right, d=left))]
    graph = check(b.finish(left, right), on=("numpy",))._program.graph
    assert [port.signature_name for port in (*graph.inputs, *graph.outputs)] == ["b", "a", "d", "c"]


def test_names_are_arbitrary_bytes():
    b = Builder()
    y = b.dense(b.input((1, 2), name=b"\xff*/\0\x1b[2J"), 2)
    assert mcugen.compile(b.finish(y), target="host").manifest["inputs"][0]["name"].startswith("\ufffd*/")


def test_subgraphs_that_nothing_calls_are_reported():
    b, y = small_model()
    b.model.subgraphs.append(schema.SubGraphT())
    (warning,) = mcugen.compile(b.finish(y), target="host")._program.graph.warnings
    assert "only the first subgraph" in warning


def test_only_a_dynamic_axis_other_than_the_batch_is_reported():
    for signature, count in [([-1, 5, 5, 3], 0), ([1, -1, -1, 3], 1)]:
        b, y = small_model()
        b.graph.tensors[0].shapeSignature = signature
        warnings = mcugen.compile(b.finish(y), target="host")._program.graph.warnings
        assert ["compiled as int8[1x5x5x3]" in warning for warning in warnings] == [True] * count


def test_each_float_island_is_reported_with_its_operators():
    b = Builder()
    x = b.input((1, 8))

    def real(name, *inputs):
        return b.op(name, inputs, b.tensor(x.shape, "float32"))

    table = b.quantize(real("SIN", b.dequantize(x)), 0.01)
    product = real("MUL", b.dequantize(x), b.dequantize(b.dense(table, 8)))
    island = b.quantize(real("COS", b.reshape(product, (1, 8))), 0.01)
    (warning,) = mcugen.compile(b.finish(b.dequantize(island)), target="host")._program.graph.warnings
    assert warning.startswith("float island at MUL #6; COS #8:")


def test_a_converter_s_warning_reaches_the_graph():
    b = Builder()
    y = b.op("RESHAPE", [b.input((2, 2)), b.ints([4])], b.activation((4,), 0.5))
    (warning,) = mcugen.compile(b.finish(y), target="host")._program.graph.warnings
    assert warning.startswith("RESHAPE #0")
