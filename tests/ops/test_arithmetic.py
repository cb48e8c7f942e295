"""Operators on two or more tensors, element by element."""

import numpy as np
import pytest
from support.builder import NONE
from support.cases import Cases, operators
from support.check import check, kernels, litert, tflm

ORACLES = [("int8", tflm), ("int16", tflm), ("uint8", litert)]


def result(b, x, y, dtype=None, scale=None):
    return b.result(np.broadcast_shapes(x.shape, y.shape), dtype or x.dtype, scale)


def add_binary(b, name, x, y, scale=None, activation=NONE):
    options = name.capitalize() + "Options"
    return b.case(name, [x, y], result(b, x, y, scale=scale), options, fusedActivationFunction=activation)


def grid(b, dtype):
    """Two inputs that meet in many pairs of values."""
    return b.input((96, 1), dtype), b.input((1, 96), dtype)


@pytest.mark.parametrize(("dtype", "oracle"), ORACLES)
def test_add_sub_mul(dtype, oracle):
    b = Cases()
    for index in range(8):
        for name in "ADD", "SUB", "MUL":
            x, y = grid(b, dtype) if index < 3 else (b.input(shape, dtype) for shape in b.broadcast_shapes())
            steps = 3000 if dtype == "int16" else 60
            add_binary(b, name, x, y, x.scale * y.scale * steps if name == "MUL" else None, index % 4)
    b.check(oracle)


def test_broadcast_with_a_multiplier_above_one():
    b = Cases()
    for name in "ADD", "SUB", "MUL":
        x = b.input((2, 9, 7), scale=0.5, zero_point=1, values=lambda v: v // 32)
        y = b.input((9, 1), scale=0.7, zero_point=-2, values=lambda v: v // 32)
        add_binary(b, name, x, y, 0.11)
    b.check()


def test_int16_scales_that_are_powers_of_two():
    b = Cases()
    for powers in (-15, -15, -15), (-12, -15, -12), (-15, -13, -13), (-10, -12, -11):
        for name in "ADD", "SUB":
            x, y = (b.input((300,), "int16", 2.0**power) for power in powers[:2])
            b.case(name, [x, y], result(b, x, y, scale=2.0 ** powers[2]), name.capitalize() + "Options")
    b.check()


def test_one_number_or_one_tensor_twice_makes_a_table():
    b = Cases()
    for name in "ADD", "SUB", "MUL":
        x = b.sweep("int8")
        add_binary(b, name, x, b.constant(()))
        add_binary(b, name, b.constant((1, 1)), x)
        add_binary(b, name, x, x)
    assert set(operators(b.check())) == {"Lookup"}


def test_a_constant_for_each_channel_makes_a_table_for_each():
    b = Cases()
    for shape in (10,), (3, 1), (5, 1, 1):
        x = b.input((1, 5, 3, 10))
        b.case("PRELU", [x, b.constant(shape, 0.01)], b.result(x.shape, "int8"))
        add_binary(b, "SUB", b.constant(shape), x)
    assert set(kernels(b.check(optimize="speed"))) == {"channel tables"}


def test_a_repeated_operand_is_never_stored():
    b = Cases()
    image, gate = b.input((1, 6, 5, 4)), b.input((1, 1, 1, 4))
    add_binary(b, "MUL", b.op("TILE", [gate, b.ints([1, 6, 5, 1])], b.like(gate, image.shape)), image, 0.2)
    assert operators(b.check(litert)) == ["Mul"]


@pytest.mark.parametrize(("dtype", "oracle"), ORACLES)
def test_prelu_maximum_minimum_and_squared_difference(dtype, oracle):
    b = Cases()
    for index in range(5):
        x = b.input((2, 3, 4, 6), dtype)
        slopes = b.constant([(1, 1, 6), (6,), (3, 4, 6), x.shape, ()][index], 0.01, dtype.replace("16", "8"))
        b.case("PRELU", [x, slopes], result(b, x, slopes))
        first, second = b.broadcast_shapes()
        x = b.input(first, dtype)
        y = b.input(second, like=x)
        for name in "MAXIMUM", "MINIMUM":
            b.case(name, [x, y], b.like(x, np.broadcast_shapes(first, second)))
        if dtype != "uint8":
            x, y = grid(b, dtype)
            b.case("SQUARED_DIFFERENCE", [x, y], result(b, x, y, scale=0.03 if dtype == "int16" else 0.9))
    b.check(oracle)


@pytest.mark.parametrize(("dtype", "oracle"), [("int8", tflm), ("uint8", litert)])
def test_div(dtype, oracle):
    b, centre = Cases(), 128 * (dtype == "uint8")
    for index in range(8):
        # The references shift by over 31 bits for a tiny dividend, which C leaves undefined.
        x, y = (
            b.input(shape, dtype, zero_point=centre + 3, values=lambda v, n=near: v + 40 * (abs(v - centre - 3) < n))
            for shape, near in [((96, 1), 17), ((1, 96), 1)]
        )
        add_binary(b, "DIV", x, y, x.scale / y.scale / (2.3 + 5 * index), index % 4)
    b.check(oracle)


def test_div_is_right_where_the_reference_is_undefined():
    b = Cases()
    x = b.input((7, 1), scale=0.5, zero_point=0, values=lambda _: np.arange(-3, 4)[:, None])
    y = b.input((1, 4), scale=0.5, zero_point=0, values=lambda _: [[-128, 0, 1, 127]])
    b.case("DIV", [x, y], b.result((7, 4), "int8", 0.5, 0), "DivOptions")
    expected = np.array([[0, np.clip(a * 999, -128, 127), 2 * a, 0] for a in range(-3, 4)], np.int8)
    b.check(lambda model, runs: [[expected]] * len(runs))


def test_add_n():
    b = Cases()
    for count, dtype, zero_point in (2, "int8", 0), (3, "int8", 11), (7, "int8", -5), (4, "float32", None):
        first = b.input((3, 50), dtype, zero_point=zero_point)
        terms = [first, *(b.input(first.shape, like=first) for _ in range(count - 1))]
        b.case("ADD_N", terms, b.result(first.shape, dtype, 0.15))
    b.check()


def test_cumsum():
    b = Cases()
    for index, dtype in enumerate(("int8",) * 4 + ("float32",) * 4):
        x = b.input((3, 4, 5), dtype, zero_point=None if index % 2 else 0)
        y, axis = b.result(x.shape, dtype, 0.1), b.ints(index % 3 - 1)
        b.case("CUMSUM", [x, axis], y, "CumsumOptions", exclusive=bool(index & 1), reverse=bool(index & 2))
    b.check()


@pytest.mark.parametrize(("dtypes", "oracle"), [(("int8", "int32", "int64", "float32"), tflm), (("uint8",), litert)])
def test_comparisons(dtypes, oracle):
    b = Cases()
    for dtype in dtypes:
        for name in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
            coarse = None if "int8" in dtype else lambda v: v % 4 // 1
            x, y = b.input((60, 1), dtype, values=coarse), b.input((50,), dtype, values=coarse)
            b.case(name, [x, y], result(b, x, y, "bool"))
            if "int8" in dtype:
                b.case(name, [x, b.input((50,), like=x)], result(b, x, y, "bool"))
    b.check(oracle)


COMPARISONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}


@pytest.mark.parametrize(
    ("scales", "zero_points"),
    [
        ((1e-4, 1e-4), (0, 0)),
        ((0.01, 0.02), (0, 0)),
        ((0.03, 0.01), (0, 0)),
        ((0.75, 0.5), (7, -3)),
        ((1e-30, 1e8), (-9, 0)),
        ((9, 1e-6), (0, 5)),
    ],
)
def test_int16_comparisons_go_by_real_values(scales, zero_points):
    """No interpreter does this rightly. A float32 scale times an int16 is exact in float64."""
    b, values = Cases(), np.array([-32768, -32767, *range(-30, 31), 10922, 32766, 32767])
    x = b.input((values.size, 1), "int16", scales[0], zero_points[0], values=lambda _: values[:, None])
    y = b.input(values.shape, "int16", scales[1], zero_points[1], values=lambda _: values)
    constant = b.tensor(values.shape, "int16", scales[1], zero_points[1], data=values)
    first, second = (float(np.float32(scale)) * (values - z) for scale, z in zip(scales, zero_points, strict=True))
    expected = []
    for name, function in COMPARISONS.items():
        for other in y, constant:
            b.case(name, [x, other], result(b, x, y, "bool"))
            expected.append(function(first[:, None], second))
    check(b.content, oracle=lambda model, runs: [expected] * len(runs), runs=b.runs)


def test_booleans_and_selection():
    b = Cases()
    x, y = b.input((3, 1, 5), "bool"), b.input((4, 5), "bool")
    for name in "LOGICAL_AND", "LOGICAL_OR", "EQUAL":
        b.case(name, [x, y], result(b, x, y))
    b.case("LOGICAL_NOT", [x], b.like(x))
    for dtype in "int8", "uint8", "int16", "float32":
        chosen = b.input((3, 4, 5), dtype)
        b.case("SELECT_V2", [y, chosen, b.input((4, 1), like=chosen)], b.like(chosen))
        b.case("SELECT", [b.input((3,), "bool"), chosen, b.input(chosen.shape, like=chosen)], b.like(chosen))
    b.check(litert)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_plain_integers(dtype):
    b = Cases()
    x, y = b.input((20, 6), dtype), b.input((6,), dtype)
    for activation, name in enumerate(("ADD", "SUB", "MUL")):
        add_binary(b, name, x, y, activation=activation)
    for name in "MAXIMUM", "MINIMUM":
        b.case(name, [x, y], b.like(x))
    b.case("NEG", [x], b.like(x))
    divisors = b.tensor((6,), dtype, data=[1, -1, 7, -7, 100, 40000])
    b.case("FLOOR_MOD", [x, divisors], b.like(x))
    if dtype == "int32":
        add_binary(b, "DIV", x, divisors)
        b.case("FLOOR_DIV", [x, divisors], b.like(x))
        b.case("ABS", [x], b.like(x))
        b.case("SQUARED_DIFFERENCE", [x, divisors], b.like(x))
    b.check(litert)
