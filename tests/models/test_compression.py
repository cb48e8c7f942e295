"""Constants behind TFLM_DECODE, against TFLite Micro's decoders."""

import numpy as np
import pytest
from support.builder import Builder, T
from support.check import check, tflm

import mcugen
from mcugen.errors import ModelError
from mcugen.frontend import import_model, read_model
from mcugen.verify.reference import Reference

LOOKUP, HUFFMAN, PRUNING = range(3)
TYPES = ("int8", "int16", "int32", "int64", "float32", "bool")


def ancillary(algorithm, tables, parameters=0, stride=0, version=1):
    return bytes([algorithm, 1, 0, 0, version, parameters, stride, *[0] * 9]) + tables.tobytes()


def stream(bits):
    """Padded, since TFLite Micro reads whole words ahead."""
    return np.packbits(np.array(list(bits), np.uint8)).tobytes() + bytes(8)


def decode(b, *triples):
    """One operator. Each triple is a stream, its ancillary bytes and its result."""
    inputs = [b.tensor((len(raw),), "uint8", data=list(raw)) for triple in triples for raw in triple[:2]]
    results = b.op("CUSTOM", inputs, [triple[2] for triple in triples])
    b.model.operatorCodes[b.graph.operators[-1].opcodeIndex].customCode = "TFLM_DECODE"
    return results


def table(b, dtype, shape):
    return (
        b.rng.integers(0, 2, shape).astype(bool) if dtype == "bool" else b.rng.uniform(-127, 127, shape).astype(dtype)
    )


def looked_up(b, y, width, axis_field=0):
    stride = int(b.rng.integers(2 ** (width - 1), 2**width)) + 1
    bits = "".join(f"{index:0{width}b}" for index in b.rng.integers(0, stride, np.prod(y.shape)))
    return (
        stream(bits),
        ancillary(LOOKUP, table(b, y.dtype, (np.size(y.scale), stride)), axis_field << 4 | width, stride),
        y,
    )


def pruned(b, y):
    kept = b.rng.random(np.prod(y.shape)) < 0.4
    return stream(kept), ancillary(PRUNING, table(b, y.dtype, kept.sum())), y


def huffman_coded(b, y, size, first_width):
    """A random prefix code, in tables of random widths."""
    codes = [""]
    for _ in range(40):
        code = codes.pop(b.rng.integers(len(codes)))
        codes += [code + "0", code + "1"]
    limits = np.iinfo(y.dtype)
    symbols = {code: int(b.rng.integers(limits.min, limits.max + 1)) % 2 ** (size - 5) for code in codes}
    entries = []

    def add_table(prefix, width):
        start = len(entries)
        entries.extend([0] * 2**width)
        for index in range(2**width):
            bits = prefix + f"{index:0{width}b}"
            if code := next((code for code in codes if bits.startswith(code)), None):
                entries[start + index] = (16 + len(code) - len(prefix)) << (size - 5) | symbols[code]
            else:
                next_width = int(b.rng.integers(1, 4))
                entries[start + index] = (next_width - 1) << (size - 5) | (len(entries) - start - index)
                add_table(bits, next_width)

    add_table("", first_width)
    bits = "".join(b.rng.choice(codes, np.prod(y.shape)))
    return stream(bits), ancillary(HUFFMAN, np.array(entries, f"uint{size}"), (first_width - 1) << 4 | size // 32), y


def results(b):
    """Of every type with one scale or none, and with a scale for each channel of the first and of the last axis."""
    yield from (b.tensor((5, 37), dtype, 0.1 if "int" in dtype else None) for dtype in TYPES)
    for dtype in "int8", "int16":
        yield b.tensor((5, 3, 13), dtype, np.full(5, 0.1))
        yield b.tensor((5, 3, 5), dtype, np.full(5, 0.1), axis=2)


def assert_decoded_like_tflite_micro(b, triples):
    """Ports cannot have a scale for each channel, so this compares the imported constants."""
    outputs, x = decode(b, *triples), b.input((1,))
    (expected,) = tflm(b.finish(*outputs), [[np.zeros(1, np.int8)]])
    (nodes,) = import_model(read_model(b.finish(x))).results.values()
    for node, values in zip(nodes, expected, strict=True):
        assert np.unique(values).size > 1 or values.dtype == bool
        np.testing.assert_array_equal(node.constant, values, strict=True)


@pytest.mark.parametrize("width", range(1, 8))
def test_lookup_tables(width):
    b = Builder(width)
    assert_decoded_like_tflite_micro(b, [looked_up(b, y, width) for y in results(b)])


def test_lookup_tables_whose_header_names_their_axis():
    b = Builder()
    one, last = b.tensor((4, 6), "int8", 0.1), b.tensor((4, 6), "int8", np.full(6, 0.1), axis=1)
    assert_decoded_like_tflite_micro(b, [looked_up(b, one, 3, 15), looked_up(b, last, 3, 1)])


def test_pruning():
    b = Builder()
    asymmetric = [b.tensor((4, 9), "int8", 0.1, -7)]
    for axis in 0, 1:
        asymmetric.append(y := b.tensor((6, 6), "int8", np.full(6, 0.1), axis=axis))
        b.graph.tensors[y.index].quantization.zeroPoint = np.arange(-3, 3)
    assert_decoded_like_tflite_micro(b, [pruned(b, y) for y in (*results(b), *asymmetric)])


@pytest.mark.parametrize(("dtype", "size"), [("int8", 16), ("int8", 32), ("int16", 32)])
def test_huffman_codes(dtype, size):
    b = Builder(size)
    assert_decoded_like_tflite_micro(b, [huffman_coded(b, b.tensor((7, 43), dtype, 0.1), size, w) for w in (1, 3, 8)])


def compress_weights(b, y, encode, *arguments):
    layer = b.graph.operators.pop()
    weights = b.graph.tensors[layer.inputs[1]]
    weights.buffer = 0
    decode(b, encode(b, T(layer.inputs[1], weights.shape, "int8", weights.quantization.scale, 0), *arguments))
    encoded = b.graph.tensors[b.graph.operators[-1].inputs[0]]  # a writer may leave it the type and shape that it had
    encoded.shape, encoded.type, encoded.quantization = weights.shape, weights.type, weights.quantization
    b.graph.operators.append(layer)
    return y


def test_a_network_of_compressed_layers_and_its_reference():
    b = Builder()
    x = compress_weights(b, b.conv(b.input((1, 5, 5, 3)), 4), looked_up, 4)
    x = compress_weights(b, b.depthwise(x), pruned)
    model = b.finish(compress_weights(b, b.dense(x, 6), huffman_coded, 16, 4))
    build = check(model)
    assert len(build.manifest["layers"]) == 3 and not build.manifest["warnings"]
    reference = Reference(model, build._imported, [[np.zeros((1, 5, 5, 3), np.int8)]])
    assert reference.title.startswith("TFLite Micro")


FOUR = np.arange(4, dtype=np.int8)
REFUSED = {
    "decode type 200.*before compression": (bytes(4), ancillary(200, FOUR)),
    "version 1.2": (bytes(4), ancillary(LOOKUP, FOUR, 2, 4, version=2)),
    "header ends early": (bytes(4), bytes(9)),
    "values end early": (bytes(3), ancillary(LOOKUP, FOUR, 2, 4)),
    "no bits": (bytes(4), ancillary(LOOKUP, FOUR, 0, 4)),
    "outside its table": (b"\xff" * 6, ancillary(LOOKUP, FOUR, 3, 4)),
    "do not follow its scales": (bytes(4), ancillary(LOOKUP, np.tile(FOUR, 8), 1 << 4 | 2, 4)),
    "Compress it per_channel": (bytes(4), ancillary(LOOKUP, np.tile(FOUR, 2), 2, 4)),
    "table ends early": (b"\xff" * 2, ancillary(PRUNING, FOUR)),
    "outside its tables": (b"\xff" * 4, ancillary(HUFFMAN, np.zeros(1, np.uint16))),
    "encoded values end": (bytes(4), ancillary(HUFFMAN, np.zeros(2, np.uint16))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_decoded_is_refused(message):
    b = Builder()
    model = b.finish(*decode(b, (*REFUSED[message], b.tensor((2, 8), "int8", 0.1))))
    with pytest.raises(ModelError, match=f"(?s)TFLM_DECODE #0.*{message}"):
        mcugen.compile(model, target="host")
