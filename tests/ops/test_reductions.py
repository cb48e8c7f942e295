"""Operators that combine the values along some axes."""

import numpy as np
import pytest
from support.cases import ON_HOST_AND_HELIUM, Cases, operators, shape_after
from support.check import litert, tflm


def add_reduction(b, name, dtype, rescales, shape=None, axes=None):
    x = b.input(shape or b.shape(largest=8), dtype)
    rank, keep = len(x.shape), bool(b.rng.integers(2))
    axes = b.rng.integers(-rank, rank, b.rng.integers(1, rank + 1)) if axes is None else np.array(axes)
    shape = shape_after(lambda v: v.sum(tuple(set(axes % rank)), keepdims=keep), x.shape)
    y = b.result(shape, dtype, x.scale and x.scale * (4.1 if name == "SUM" else 0.6)) if rescales else b.like(x, shape)
    b.case(name, [x, b.ints(axes)], y, "ReducerOptions", keepDims=keep)


@pytest.mark.parametrize(("dtype", "oracle"), [("int8", tflm), ("int16", tflm), ("uint8", litert), ("float32", tflm)])
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_mean_and_sum_over_any_axes(dtype, oracle, optimize):
    b = Cases(len(optimize))
    for name in "MEAN", "SUM":
        for _ in range(7):
            add_reduction(b, name, dtype, True)
        add_reduction(b, name, dtype, True, (1, 7, 7, 16), [1, 2])
        add_reduction(b, name, dtype, True, (3, 2, 40), [0, 2])
        add_reduction(b, name, dtype, False, (1, 6, 6, 8), [2, 1])
    b.check(oracle, optimize=optimize)


@ON_HOST_AND_HELIUM
def test_extremes(where):
    b = Cases()
    for dtype in ("int8", "float32") * 3:
        for name in "REDUCE_MAX", "REDUCE_MIN":
            add_reduction(b, name, dtype, False)
            add_reduction(b, name, dtype, False, (2, 5, 4, 19), [1, 2])
    b.check(optimize="speed", **where)


@ON_HOST_AND_HELIUM
def test_reductions_that_only_litert_has(where):
    b = Cases()
    for dtype in "uint8", "int16", "int32", "int64":
        for name in "REDUCE_MAX", "REDUCE_MIN":
            add_reduction(b, name, dtype, False)
    for name in "REDUCE_ANY", "REDUCE_ALL":
        add_reduction(b, name, "bool", False, (9, 2, 4), [1])
    for dtype in "int32", "int64", "float32":
        add_reduction(b, "SUM", dtype, False)
        add_reduction(b, "REDUCE_PROD", dtype, False, (5, 2, 3), [1])
    b.check(litert, **where)


@pytest.mark.parametrize(
    ("dtypes", "result", "oracle"), [(("int8", "float32"), "int32", tflm), (("uint8", "int32"), "int64", litert)]
)
def test_arg_max_and_min_give_the_first_of_equals(dtypes, result, oracle):
    b = Cases()
    for dtype in dtypes * 3:
        for name, options in ("ARG_MAX", "ArgMaxOptions"), ("ARG_MIN", "ArgMinOptions"):
            x = b.input(np.add(b.shape(), 1), dtype, values=lambda v: v % 3 // 1)
            axis = int(b.rng.integers(-len(x.shape), len(x.shape)))
            y = b.tensor(np.delete(x.shape, axis), result)
            b.case(name, [x, b.ints([axis])], y, options, outputType=b.graph.tensors[y.index].type)
    b.check(oracle)


def vectors(b, dtype):
    for depth, gain in (1, 1), (2, 1), (7, 0.1), (10, 1), (33, 8), (100, 1), (3, 100):
        yield b.input((2, 20, depth), dtype, b.scale(dtype) * gain)


@pytest.mark.parametrize(
    ("dtype", "output", "oracle"),
    [
        ("int8", ("int8", 2**-8, -128), tflm),
        ("int8", ("int16", 2**-16, -32768), tflm),
        ("int16", ("int16", 2**-15, 0), tflm),
        ("uint8", ("uint8", 2**-8, 0), litert),
    ],
)
def test_softmax(dtype, output, oracle):
    b = Cases()
    for index, x in enumerate(vectors(b, dtype)):
        b.case("SOFTMAX", [x], b.result(x.shape, *output), "SoftmaxOptions", beta=(1.0, 0.3, 2.0)[index % 3])
    b.check(oracle)


@pytest.mark.parametrize(("dtype", "oracle"), [("int8", tflm), ("uint8", litert)])
def test_log_softmax_and_l2_normalization(dtype, oracle):
    b, centre = Cases(), 128 * (dtype == "uint8")
    for x in vectors(b, dtype):
        b.case("LOG_SOFTMAX", [x], b.result(x.shape, dtype, 1 / 16, centre + 127))
    small = b.input((200, 2), dtype, zero_point=centre, values=lambda v: v % 5 - 2 + centre)
    for x in *vectors(b, dtype), small, b.input((2, 20000), dtype):
        b.case("L2_NORMALIZATION", [x], b.result(x.shape, dtype, 1 / 128, centre), "L2NormOptions")
    b.check(oracle)


def add_matmul(b, left, right, adjoints=(False, False)):
    def product(x, y):
        return np.matmul(*(v.swapaxes(-1, -2) if adjoint else v for v, adjoint in zip((x, y), adjoints, strict=True)))

    scale = left.scale * right.scale * np.iinfo(right.dtype).max * 2
    y = b.result(shape_after(product, left.shape, right.shape), left.dtype, scale)
    b.case("BATCH_MATMUL", [left, right], y, "BatchMatMulOptions", adjX=adjoints[0], adjY=adjoints[1])


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("optimize", ["speed", "size"])
@ON_HOST_AND_HELIUM
def test_batch_matmul(dtype, optimize, where):
    b = Cases()
    for index, batches in enumerate([((), ()), ((2,), (2,)), ((2, 3), (3,)), ((1,), (2, 3)), ((3, 1), (1, 2))] * 2):
        rows, depth, columns = b.shape(3, 9)
        adjoints = bool(index & 1), bool(index & 2)
        left = b.input(batches[0] + (rows, depth)[:: -1 if adjoints[0] else 1], dtype)
        add_matmul(b, left, b.input(batches[1] + (depth, columns)[:: -1 if adjoints[1] else 1], dtype), adjoints)
    add_matmul(b, b.input((300, 3), dtype), b.input((6, 300), dtype), (True, True))
    add_matmul(b, b.input((9, 270), dtype), b.input((9, 130), dtype), (True, False))
    b.check(optimize=optimize, **where)


def test_a_constant_right_side_becomes_a_dense_layer_where_its_weights_fit():
    b = Cases()
    for shape, adjoint, zero_point in ((6, 5), False, 0), ((1, 5, 6), True, 0), ((6, 5), False, 90):
        weights = b.tensor(shape, "int8", 0.01, zero_point, data=b.rng.integers(-127, 128, shape))
        add_matmul(b, b.input((2, 4, 6)), weights, (False, adjoint))
    assert operators(b.check()) == ["Dense", "Dense", "MatMul"]


@pytest.mark.parametrize(("dtype", "oracle"), [("int8", tflm), ("int16", tflm), ("uint8", litert)])
def test_pools_leave_padding_out(dtype, oracle):
    b = Cases()
    for index in range(12):
        x = b.input(np.add(b.shape(4), (0, 3, 3, 0)), dtype)
        b.keep(b.pool(x, ("AVERAGE", "MAX")[index % 3 // 2], b.shape(2, 4), b.shape(2, 3), index % 2, index % 4))
    b.check(oracle)


def test_extreme_multipliers_do_not_overflow():
    b = Cases()
    for ratio in 2e-7, 1e-3, 30.0, 1000.0:
        x = b.input((40, 3), "int16", 0.001, values=lambda v, ratio=ratio: v // max(ratio, 1))
        for name in "MEAN", "SUM":
            b.case(name, [x, b.ints([1])], b.result((40,), "int16", x.scale / ratio), "ReducerOptions")
        b.keep(b.quantize(x, x.scale / ratio, 0, "int16"), b.binary("ADD", x, x, scale=x.scale / ratio))
        b.keep(b.binary("MUL", x, x, scale=x.scale**2 / ratio * 500))
    b.check()
