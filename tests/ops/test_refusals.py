"""Options that are not handled are refused, and arithmetic that ignores the model's scales is pointed out."""

import re

import pytest
from support.builder import RELU
from support.cases import Cases

import mcugen
from mcugen.errors import ModelError


def unary(name, options=None, dtype="int8", output=None, extra=(), **fields):
    def add(b):
        x = b.input((1, 4, 4, 4), dtype, 0.05, 3 if dtype == "int8" else 0)
        y = b.like(x) if output is None else b.tensor(x.shape, *output)
        b.case(name, [x, *map(b.ints, extra)], y, options, **fields)

    return add


def binary(name, options=None, other=("int8", 0.05, 3), dtype="int8", shape=(4, 4), **fields):
    def add(b):
        x = b.input((4, 4), dtype, 0.05, 3 if dtype == "int8" else 0)
        b.case(name, [x, b.input(shape, *other)], b.like(x), options, **fields)

    return add


def pad_with_other_scale(b):
    x = b.input((3,))
    b.case("PADV2", [x, b.ints([[1, 1]]), b.constant((), 9.0)], b.like(x, (5,)))


REFUSED = {
    "cannot have a fused activation": binary("CONCATENATION", "ConcatenationOptions", fusedActivationFunction=RELU),
    "CONCATENATION.*differ in scale": binary("CONCATENATION", "ConcatenationOptions", ("int8", 0.2, 3)),
    "PADV2.*differ in scale": pad_with_other_scale,
    "REDUCE_MAX.*differ in scale": unary("REDUCE_MAX", "ReducerOptions", output=("int8", 0.05, 9), extra=[[1]]),
    "fused activation TANH": binary("ADD", "AddOptions", fusedActivationFunction=4),
    "L2_NORMALIZATION.*fused": unary("L2_NORMALIZATION", "L2NormOptions", fusedActivationFunction=RELU),
    "mixes int16 and int8": binary("MUL", "MulOptions", ("int16", 0.1)),
    "int16 input has a zero point": binary("SUB", "SubOptions", ("int16", 0.1, 5), "int16"),
    "do not broadcast": binary("ADD", "AddOptions", shape=(3,)),
    "divisor must be constant": binary("FLOOR_DIV", other=("int32",), dtype="int32"),
    "divides by zero": unary("FLOOR_MOD", dtype="int32", output=("int32",), extra=[[1, 0, 2, 3]]),
    "output scale is too small": unary("QUANTIZE", output=("int8", 1e-20)),
    "does not span 0 to 1": unary("SOFTMAX", "SoftmaxOptions", beta=1.0),
    "does not span -16 to 0": unary("LOG_SOFTMAX"),
    "axis 4 is out of range": unary("MEAN", "ReducerOptions", extra=[[4]]),
    "no padding": unary("PAD", extra=[[[0, 0], [0, -1], [0, 0], [0, 0]]]),
    "wider than axis 1": unary("MIRROR_PAD", "MirrorPadOptions", extra=[[[0, 0], [0, 4], [0, 0], [0, 0]]]),
    "an index is outside": unary("GATHER", "GatherOptions", extra=[[0, -1]], axis=1),
    "empty or leaves": unary("SLICE", extra=[[0, 2, 0, 0], [1, 3, 4, 4]]),
    "no slice": unary("STRIDED_SLICE", "StridedSliceOptions", extra=[[0], [1], [0]]),
    "aligns corners and centres": unary(
        "RESIZE_BILINEAR", "ResizeBilinearOptions", extra=[[8, 8]], alignCorners=True, halfPixelCenters=True
    ),
    "RESIZE_NEAREST_NEIGHBOR.*limit": unary("RESIZE_NEAREST_NEIGHBOR", extra=[[2**30, 1]]),
    "TILE.*limit": unary("TILE", extra=[[2**10] * 4]),
    "PAD.*limit": unary("PAD", extra=[[[2**20, 0]] * 4]),
    "block size": unary("DEPTH_TO_SPACE", "DepthToSpaceOptions"),
    "cannot take the shape": unary("SPACE_TO_BATCH_ND", extra=[[3, 3], [[0, 0], [0, 0]]]),
    "do not multiply": binary("BATCH_MATMUL", "BatchMatMulOptions", shape=(3, 4)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal(message):
    b = Cases()
    REFUSED[message](b)
    with pytest.raises(ModelError, match=f"(?s){message}"):
        mcugen.compile(b.content, target="host")


OTHER_SCALE = ("int8", 0.07, 3)
WARNED = {
    "RELU6.*does not rescale": unary("RELU6", output=OTHER_SCALE),
    "TRANSPOSE.*does not rescale": unary("TRANSPOSE", output=OTHER_SCALE, extra=[[0, 2, 1, 3]]),
    "MAXIMUM.*does not rescale": binary("MAXIMUM", other=OTHER_SCALE),
    "scale 1/128": unary("TANH"),
    "negates the stored values": unary("NEG"),
    "once too often": binary("ADD_N"),
    "not its zero point": unary("ZEROS_LIKE"),
}


@pytest.mark.parametrize("message", WARNED)
def test_warning(message):
    b = Cases()
    WARNED[message](b)
    assert re.search(message, mcugen.compile(b.content, target="host")._program.graph.warnings[0])


def test_scales_that_agree_give_no_warning():
    b = Cases()
    for add in unary("RELU6"), unary("TANH", output=("int8", 1 / 128, 0)), unary("NEG", output=("int8", 0.05, -3)):
        add(b)
    assert not mcugen.compile(b.content, target="host")._program.graph.warnings
