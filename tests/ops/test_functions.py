"""Functions of one tensor."""

import numpy as np
import pytest
from support.cases import ON_HOST_AND_HELIUM, Cases, operators
from support.check import litert, tflm


def add_unary(b, name, dtype, count, options=None, input_zero_point=None, output=(), **fields):
    for _ in range(count):
        x = b.sweep(dtype, zero_point=input_zero_point)
        b.case(name, [x], b.result(x.shape, dtype, *output), options, **fields)


@pytest.mark.parametrize(("dtype", "oracle"), [("int8", tflm), ("int16", tflm), ("uint8", litert)])
def test_rectifiers(dtype, oracle):
    b, count = Cases(), 8 if dtype == "int16" else 30
    for name in ("RELU", "RELU6") + ("ABS",) * (dtype != "uint8"):
        add_unary(b, name, dtype, count)
    for alpha in 0.3, 0.01, -0.5, 2.5, 0.0:
        add_unary(b, "LEAKY_RELU", dtype, count // 2, "LeakyReluOptions", alpha=alpha)
    b.check(oracle)


def test_int8_functions_are_one_table_each():
    b = Cases()
    add_unary(b, "ELU", "int8", 20)
    add_unary(b, "HARD_SWISH", "int8", 20)
    add_unary(b, "RSQRT", "int8", 20, input_zero_point=-128)
    add_unary(b, "LOGISTIC", "int8", 20, output=(1 / 256, -128))
    add_unary(b, "TANH", "int8", 20, output=(1 / 128, 0))
    for scale in 1e-4, 0.003, 0.5, 3.0, 40.0:
        x = b.sweep("int8", scale)
        b.case("LOGISTIC", [x], b.result(x.shape, "int8", 1 / 256, -128))
        b.case("TANH", [x], b.result(x.shape, "int8", 1 / 128, 0))
        b.case("HARD_SWISH", [x], b.result(x.shape, "int8", scale / 2))
    assert set(operators(b.check())) == {"Lookup"}


def test_functions_that_only_litert_has():
    b = Cases()
    for name in "RELU_N1_TO_1", "RELU_0_TO_1", "EXP", "LOG", "NEG":
        add_unary(b, name, "int8", 12)
    add_unary(b, "SQRT", "int8", 20, input_zero_point=-128)
    for dtype in "int8", "uint8":
        for approximate in False, True:
            add_unary(b, "GELU", dtype, 8, "GeluOptions", approximate=approximate)
    add_unary(b, "HARD_SWISH", "uint8", 10)
    add_unary(b, "RELU_N1_TO_1", "uint8", 10)
    add_unary(b, "LOGISTIC", "uint8", 20, output=(1 / 256, 0))
    add_unary(b, "TANH", "uint8", 20, output=(1 / 128, 128))
    b.check(litert)


def test_int16_functions_that_only_litert_has():
    b = Cases()
    for name in "EXP", "LOG", "NEG":
        add_unary(b, name, "int16", 4)
    for approximate in False, True:
        add_unary(b, "GELU", "int16", 3, "GeluOptions", approximate=approximate)
    b.check(litert)


@ON_HOST_AND_HELIUM
def test_int16_sigmoid_and_tanh_on_every_value(where):
    b = Cases()
    for scale in 2**-12, 2**-11, 2**-12 * 1.0003, 2**-10, 2**-15, 3.1e-4, 7e-6, 0.02, 2.0:
        x = b.input((65536,), "int16", scale, values=lambda _: np.arange(65536))
        for name in "LOGISTIC", "TANH":
            b.case(name, [x], b.result(x.shape, "int16", 2**-15))
    b.check(**where)


def test_int16_rsqrt_on_every_value():
    b = Cases()
    for scale, result in (0.001, 0.0007), (0.0003, 0.002), (0.01, 0.0001):
        x = b.input((32768,), "int16", scale, values=lambda _: np.arange(32768))
        b.case("RSQRT", [x], b.result(x.shape, "int16", result))
    b.check()


@pytest.mark.parametrize(
    ("oracle", "pairs"),
    [
        (tflm, "int8>int8 int8>uint8 uint8>int8 int8>int16 int16>int8 int16>int16 int8>int32 int16>int32"),
        (tflm, "int32>int8 int32>int16 float32>int8 float32>int16"),
        (litert, "uint8>uint8 float32>uint8"),
    ],
)
def test_quantize(oracle, pairs):
    b = Cases()
    for source, wanted in (pair.split(">") for pair in pairs.split() * 3):
        x = b.sweep(source, zero_point=0 if source == "int32" else None)
        if source == "int32":
            b.graph.tensors[x.index].quantization = b.graph.tensors[b.result((), "int16").index].quantization
        b.case("QUANTIZE", [x], b.activation(x.shape, b.scale("int16" if wanted == "int32" else wanted), wanted))
    b.check(oracle)


def test_quantize_rounds_ties_away_from_zero_and_dequantize_is_exact():
    b = Cases()
    b.keep(b.quantize(b.input((600,), "float32", values=lambda _: np.arange(-300, 300) / 8), 0.25, 3))
    for dtype in "int8", "uint8", "int16":
        b.keep(b.dequantize(b.sweep(dtype)))
    b.check()


def test_casts():
    b, types = Cases(), ("bool", "int8", "uint8", "int16", "int32", "int64", "float32")
    for source in types:
        for wanted in types:
            # C leaves a negative float undefined as an unsigned number.
            x = b.input((5, 9), source, values=np.abs if (source, wanted) == ("float32", "uint8") else None)
            b.case("CAST", [x], b.tensor(x.shape, wanted))
    b.check(litert)
