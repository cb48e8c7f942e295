"""Every model that cannot be compiled gets one message with the cause, the place and the fix."""

import gzip
import io
import re
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support.builder import Builder
from support.streaming import assign, call_once, lstm, read, svdf
from support.weighted import as_float, operand, restore, transpose_conv

import mcugen
from mcugen.errors import ModelError
from mcugen.frontend import limits


def refusal(model):
    with pytest.raises(ModelError) as caught:
        mcugen.compile(model, target="host")
    return str(caught.value)


def custom(b, name, x, y=None):
    y = b.op("CUSTOM", [x], y or b.like(x))
    b.model.operatorCodes.append(schema.OperatorCodeT(builtinCode=32, deprecatedBuiltinCode=32, customCode=name))
    b.graph.operators[-1].opcodeIndex = len(b.model.operatorCodes) - 1
    return y


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "{}")
    return content.getvalue()


def dense():
    b = Builder()
    return b, b.dense(b.dense(b.input((1, 4)), 4), 3)


OTHER_FILES = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "Keras HDF5": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "a Keras model": zipped("metadata.json"),
    "PyTorch": zipped("model/data.pkl"),
    "zip archive": zipped("model.tflite"),
    "an archive": gzip.compress(b"model"),
    "ONNX": b"\x08\x08\x12\x07pytorch\x1a\x052.1.0",
    "SavedModel": b"\x08\x01\x12\xf3\x10\n",
    "web page": b"\n<!DOCTYPE html>\n<html>",
    "truncated": b"\x1c\0\0\0TF",
    "neither a TFLite model nor a C array": bytes(range(256)),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_other_files_are_called_what_they_are(kind):
    assert kind in refusal(OTHER_FILES[kind])


def test_paths_that_are_no_file(tmp_path):
    assert "cannot read" in refusal(tmp_path / "absent.tflite")
    assert "a folder" in refusal(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    assert "SavedModel" in refusal(tmp_path)


def test_a_download_cut_off_anywhere():
    b, y = dense()
    model = b.finish(y)
    for size in range(8, len(model) - 3, 7):
        assert "truncated" in refusal(model[:size]), size


def test_one_message_groups_every_blocker():
    b = Builder()
    x = b.input((1, 4), name="in")
    x = custom(b, "FlexErf", b.dense(custom(b, "FlexErf", x, b.activation((1, 4), 0.1, name="erf\x1b[0m")), 4))
    x = b.dense(b.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x], b.like(x)), 4, activation=4)
    x = custom(b, "Mine", b.op("LSH_PROJECTION", [custom(b, "ethos-u", x)], b.like(x)))
    lines = refusal(b.finish(x)).splitlines()[1:]
    assert lines[0].strip() == "FlexErf #0, #2 (the first gives 'erf\\x1b[0m'):"
    assert [" ".join(line.split()[:2]) for line in lines[2::2]] == [
        *("UNIDIRECTIONAL_SEQUENCE_RNN #3", "FULLY_CONNECTED #4", "ethos-u #5", "LSH_PROJECTION #6", "Mine #7")
    ]
    fixes = ["SELECT_TF_OPS", "unroll=True", "TANH", "before Vela", "docs/operators.md", "custom operator"]
    assert all(fix in line for fix, line in zip(fixes, lines[1::2], strict=True))


def test_code_for_an_npu_names_the_tool_that_made_it():
    b = Builder()
    assert "before neutron-converter" in refusal(b.finish(custom(b, "NeutronGraph", b.input((1, 4)))))


def with_details(kind):
    def change(b, weights):
        weights.quantization = schema.QuantizationParametersT(
            detailsType=getattr(schema.QuantizationDetails, kind), details=getattr(schema, kind + "T")()
        )

    return change


def external(b, weights):
    weights.buffer, weights.externalBuffer = 0, 1
    b.model.externalBuffers = [schema.ExternalBufferT(id=1, length=12)]


def narrow(kind):
    def change(b, weights):
        weights.type = getattr(schema.TensorType, kind)
        b.model.buffers[weights.buffer].data = np.zeros(3, np.uint8)

    return change


def compressed_by_metadata(b, weights):
    narrow("INT8")(b, weights)
    b.model.metadata = [schema.MetadataT(name="COMPRESSION_METADATA")]


STORAGE = {
    "blockwise.*a scale for each output channel": with_details("BlockwiseQuantization"),
    "several axes.*a scale for each output channel": with_details("MultiAxisQuantization"),
    "external buffer.*weights inside": external,
    "INT2.*int8 or int4": narrow("INT2"),
    "UINT4.*int8 or int4": narrow("UINT4"),
    "sparse.*EXPERIMENTAL_SPARSITY": lambda b, weights: setattr(weights, "sparsity", schema.SparsityParametersT()),
    "older form.*before compression": compressed_by_metadata,
}


@pytest.mark.parametrize("is_hybrid", [False, True])
@pytest.mark.parametrize("message", STORAGE)
def test_weights_in_another_form_get_their_true_cause(message, is_hybrid):
    b = Builder()
    y = as_float(b, b.dense, b.input((1, 4)), 3) if is_hybrid else b.dense(b.input((1, 4)), 3)
    STORAGE[message](b, operand(b, 1))
    text = refusal(b.finish(y))
    assert re.search(message, text) and "corrupt" not in text


def test_stand_ins_cause_no_false_blockers():
    b = Builder()
    x = b.input((1, 4, 4, 2))
    shapeless = custom(b, "First", x, b.like(x, ()))
    y = b.conv(b.reshape(x, x.shape), 2)
    b.graph.operators[-2].inputs[0] = shapeless.index
    order = custom(b, "Second", b.ints([0, 2, 1, 3]))
    z = b.op("TRANSPOSE", [x, b.reshape(order, (2, 2))], b.like(x))
    message = refusal(b.finish(y, z))
    assert [line.split(" (")[0] for line in message.splitlines()[1::2]] == ["  First #0", "  Second #3"]


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "BATCH_MATMUL"])
def test_hybrid_models_get_the_settings(name):
    b = Builder()
    inputs = [b.input((1, 4), "float32"), b.tensor((4, 4), "int8", 0.1, data=np.ones((4, 4)))]
    message = refusal(b.finish(b.op(name, inputs, b.tensor((1, 4), "float32"))))
    assert all(words in message for words in ("hybrid", name, "representative_dataset", "BUILTINS_INT8", "float model"))
    assert len(message.splitlines()) == 3


def changed(layer, position, *arguments, **keywords):
    def build(b):
        y = layer(b)
        restore(b, position, *arguments, **keywords)
        return y

    return build


def lstm_with(position, shape=None):
    return lambda b: lstm(b, b.input((1, 2, 3)), 4, changes={position: shape and b.constant(shape)})


def shared_svdf_state(b):
    y = svdf(b, b.input((1, 3)), 2, 1, 3)
    b.op("RESHAPE", [y, b.ints([6])], state := b.like(y, (6,)))
    b.graph.operators[1].inputs[0] = b.graph.operators[0].inputs[4]
    return state


def late_initializer(b):
    x = b.input((2,))
    assign(b, "v", x)
    with call_once(b):
        assign(b, "v", b.constant((2,)))
    return read(b, "v", x)


def resized_variable(b):
    y = read(b, "v", x := b.input((2,)))
    assign(b, "v", x)
    assign(b, "v", b.constant((3,)))
    return y


def doubling_constant(b):
    x = b.constant((4096,))
    for _ in range(13):
        x = b.op("CONCATENATION", [x, x], b.like(x), "ConcatenationOptions")
    return x


def image(b, dtype="int8"):
    return b.input((1, 4, 4, 2), dtype)


BLOCKED = {
    "peepholes": lstm_with(10, (4,)),
    "a projection": lstm_with(16, (4, 4)),
    "layer normalization": lstm_with(21, (4,)),
    "CIFG": lstm_with(1),
    "gates differ in size": lstm_with(3, (5, 3)),
    "other than tanh": lambda b: lstm(b, b.input((1, 2, 3)), 4, fusedActivationFunction=1),
    "limit is 100,000 steps": lambda b: lstm(b, b.input((1, limits.TIME_STEPS + 1, 3)), 4),
    "state of another operator": shared_svdf_state,
    "nothing assigns": lambda b: read(b, "v", b.input((2,))),
    "before its first use": late_initializer,
    "in a variable of": resized_variable,
    "weights have a zero point": changed(lambda b: b.conv(image(b), 2), 1, "int8", zero_point=3),
    "weights are int16": changed(lambda b: b.conv(image(b, "int16"), 2), 1, "int16"),
    "bias is int64": changed(lambda b: b.conv(image(b), 2), 2, "int64"),
    "needs an int64 bias": changed(lambda b: b.depthwise(image(b, "int16")), 2, "int32"),
    "int16 tensors have a zero point": lambda b: b.conv(image(b, "int16"), 2, zero_point=5),
    "hybrid": changed(lambda b: as_float(b, b.dense, image(b), 2), 1, "int8"),
    "window or stride is too large": lambda b: b.conv(image(b), 2, dilation=(2**30, 1)),
    "stride is too large": lambda b: transpose_conv(b, image(b), 1, (1, 1), (1000, 1)),
    "input 0 .* no elements": lambda b: b.input((0, 3)),
    "input 0 .* float16": lambda b: b.input((2,), "float16"),
    "its result .* too large": lambda b: b.op("PAD", [x := b.input((2,)), b.ints([[0, 2**30]])], b.like(x)),
    "constant that it computes": doubling_constant,
    "weights must be constant": lambda b: b.op("CONV_2D", [image(b), image(b)], b.activation((1, 4, 4, 1), 0.1)),
}


@pytest.mark.parametrize("cause", BLOCKED)
def test_blockers(cause):
    b = Builder()
    with pytest.raises(ModelError, match=f"(?s){cause}"):
        mcugen.compile(b.finish(BLOCKED[cause](b)), target="host")


def store(items, index, value):
    items[index] = value


CORRUPTIONS = {
    "cycle": lambda b: store(b.graph.operators[0].inputs, 0, b.graph.operators[1].outputs[0]),
    "unsorted": lambda b: b.graph.operators.reverse(),
    "written twice": lambda b: b.graph.operators.append(b.graph.operators[0]),
    "tensor index 99": lambda b: store(b.graph.operators[0].inputs, 1, 99),
    "tensor index -2": lambda b: store(b.graph.operators[0].inputs, 2, -2),
    "tensor index -1": lambda b: store(b.graph.inputs, 0, -1),
    "buffer index": lambda b: setattr(operand(b, 1), "buffer", 99),
    "operator code index": lambda b: setattr(b.graph.operators[0], "opcodeIndex", 5),
    "has 12 bytes": lambda b: setattr(operand(b, 1), "shape", [3, 5]),
    "has the shape": lambda b: setattr(operand(b, 0), "shape", [-1, 4]),
    "has no data": lambda b: setattr(operand(b, 1), "buffer", 0),
    "zero point out of range": lambda b: store(operand(b, 0).quantization.zeroPoint, 0, 128),
    "3 scales and 2 zero points": lambda b: setattr(operand(b, 1).quantization, "zeroPoint", [0, 0]),
    "input 1 is missing": lambda b: store(b.graph.operators[0].inputs, 1, -1),
}


@pytest.mark.parametrize("cause", CORRUPTIONS)
def test_corrupt_models(cause):
    b, y = dense()
    CORRUPTIONS[cause](b)
    message = refusal(b.finish(y))
    assert cause in message and "corrupt" in message


@pytest.mark.parametrize("scale", [0, -0.5, np.nan, np.inf])
def test_a_bad_scale_on_any_tensor_is_corrupt(scale):
    for index in range(7):
        b, y = dense()
        b.graph.tensors[index].quantization.scale[-1] = scale
        assert "scale that is not a positive number" in refusal(b.finish(y))


def test_limits_are_checked_before_allocating(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    b = Builder()
    wide = b.finish(b.input((2**20, 2**20, 4)))
    b, y = dense()
    b.graph.operators = [schema.OperatorT()] * (limits.OPERATORS + 1)
    for model, limit in [(tmp_path / "huge", "256 MiB"), (wide, "256 MiB"), (b.finish(y), "20,000 operators")]:
        start = time.process_time()
        assert f"the limit is {limit}" in refusal(model)
        assert time.process_time() - start < 2


def test_the_docs_state_every_limit():
    table = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8").split("## Limits")[1]
    for name, limit in vars(limits).items():
        if name.isupper() and name != "MIB":
            assert (f"{limit // limits.MIB} MiB" if name.endswith("BYTES") else f" {limit:,} ") in table, name
