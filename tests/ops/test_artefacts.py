"""What converters leave behind must vanish at compile time."""

import numpy as np
import pytest
from support.builder import SAME, VALID
from support.cases import Cases, operators
from support.check import litert

import mcugen


def integer_op(b, name, inputs, shape=(), options=None, dtype="int32", **fields):
    return b.op(name, inputs, b.tensor(shape, dtype), options, **fields)


def test_shape_arithmetic_folds_and_overrules_stale_shapes():
    b = Cases()
    x = b.input((2, 6, 4))
    shape = integer_op(b, "SHAPE", [x], (3,), "ShapeOptions", outType=2)
    bounds = [b.ints([0]), b.ints([1]), b.ints([1])]
    batch = integer_op(b, "STRIDED_SLICE", [shape, *bounds], (), "StridedSliceOptions", shrinkAxisMask=1)
    axes = integer_op(b, "RANGE", [b.ints(1), integer_op(b, "RANK", [x]), b.ints(1)], (2,))
    rest = integer_op(b, "GATHER", [shape, axes], (2,), "GatherOptions")
    count = integer_op(b, "REDUCE_PROD", [rest, b.ints([0])], (), "ReducerOptions")
    count = integer_op(b, "CAST", [integer_op(b, "CAST", [count], dtype="int64")])
    columns = integer_op(b, "FLOOR_DIV", [integer_op(b, "SUB", [count, b.ints(7)], (), "SubOptions"), b.ints(2)])
    rows = integer_op(b, "MUL", [integer_op(b, "ADD", [batch, b.ints(1)], (), "AddOptions"), batch], (), "MulOptions")
    ones = integer_op(b, "FILL", [b.ints([1]), b.ints(1)], (1,))
    nothing = integer_op(b, "SLICE", [shape, b.ints([3]), b.ints([0])], (0,))
    packed = integer_op(b, "PACK", [rows, columns], (2,), "PackOptions", valuesCount=2)
    wanted = integer_op(b, "CONCATENATION", [nothing, ones, packed], (3,), "ConcatenationOptions")
    flat = b.op("RESHAPE", [x, wanted], b.like(x, (1, 1, 1)))
    b.keep(b.softmax(flat))
    build = b.check(litert)
    assert operators(build) == ["Softmax"]
    assert build.manifest["outputs"][0]["shape"] == [1, 6, 8]


def test_reshape_takes_its_stored_shape_where_nothing_else_says_one():
    b = Cases()
    x = b.input((2, 6))
    b.case("RESHAPE", [x, b.input((2,), "int32", values=lambda _: [3, 4])], b.like(x, (3, 4)))
    b.case("RESHAPE", [x, b.ints([5, 5])], b.like(x, (4, 3)))
    assert [port["shape"] for port in b.check().manifest["outputs"]] == [[3, 4], [4, 3]]


def test_a_large_repeat_of_a_constant_is_not_stored():
    b = Cases()
    seed = b.constant((1, 3))
    b.case("TILE", [seed, b.ints([400, 100])], b.like(seed, (400, 300)))
    b.keep(b.softmax(b.input((1, 4))))
    assert b.check(litert).manifest["constant_size"] < 2000


def to_batch(b, x, block, padding):
    sizes = (np.array(x.shape[1:-1]) + np.sum(padding, axis=1)) // block
    y = b.like(x, (x.shape[0] * np.prod(block), *sizes, x.shape[-1]))
    return b.op("SPACE_TO_BATCH_ND", [x, b.ints(block), b.ints(padding)], y)


def from_batch(b, x, block, crops):
    sizes = np.array(x.shape[1:-1]) * block - np.sum(crops, axis=1)
    y = b.like(x, (x.shape[0] // np.prod(block), *sizes, x.shape[-1]))
    return b.op("BATCH_TO_SPACE_ND", [x, b.ints(block), b.ints(crops)], y)


def random_blocks(b, axes, dtype="int8"):
    """An image in the batch, with room for a window of 3."""
    block, padding = np.array(b.shape(axes, 3)), b.rng.integers(0, 3, (axes, 2))
    sizes = (np.array(b.shape(axes, 3)) + 4) * block - padding.sum(axis=1)
    return to_batch(b, b.input((b.rng.integers(1, 3), *sizes, 3), dtype), block, padding), block


def crops(b, block):
    return b.rng.integers(0, 2, (len(block), 2)) * np.array(block)[:, None] // [1, 2]


def test_space_to_batch_and_back_on_their_own():
    b = Cases()
    for axes, dtype in (1, "int8"), (2, "int8"), (2, "uint8"), (1, "float32"), (2, "int8"):
        y, block = random_blocks(b, axes, dtype)
        b.keep(y, from_batch(b, b.input(y.shape, dtype), block, crops(b, block)))
    b.check(litert)


@pytest.mark.parametrize("passes", [None, []])
def test_a_convolution_between_them_becomes_dilated(passes):
    b = Cases()
    for index in range(6):
        y, block = random_blocks(b, 2)
        window = {"size": b.shape(2, 2), "padding": (VALID, SAME, VALID)[index % 3], "dilation": (1, 1 + index // 4)}
        y = b.depthwise(y, **window) if index % 2 else b.conv(y, 4, **window)
        b.keep(from_batch(b, y, block, crops(b, block)))
    for axis in 1, 2, 1, 2:
        y, block = random_blocks(b, 1)
        y = b.op("EXPAND_DIMS", [y, b.ints(axis)], b.like(y, np.insert(y.shape, axis, 1)))
        y = b.conv(y, 4, size=(1, 3) if axis == 1 else (3, 1), padding=VALID)
        b.keep(from_batch(b, b.reshape(y, [y.shape[0], -1, 4]), block, crops(b, block)))
    steps = operators(b.check(litert, **({} if passes is None else {"passes": passes})))
    assert steps.count("Conv2D") == 10
    assert set(steps) <= {"Conv2D", "Slice"}


def test_what_is_no_dilation_stays_exact():
    b = Cases()
    x = b.input((1, 8, 8, 2))
    none = [[0, 0], [0, 0]]
    b.keep(from_batch(b, b.conv(to_batch(b, x, [2, 2], none), 3, stride=(2, 1)), [2, 2], none))
    b.keep(from_batch(b, b.conv(to_batch(b, x, [2, 2], none), 3), [4, 1], none))
    b.keep(from_batch(b, b.conv(b.reshape(to_batch(b, x, [2, 2], none), [4, 2, 8, 2]), 3), [2, 2], none))
    b.keep(from_batch(b, b.reshape(b.conv(to_batch(b, x, [2, 2], none), 3), [4, 8, 2, 3]), [2, 2], none))
    b.keep(from_batch(b, b.reshape(b.conv(to_batch(b, x, [2, 2], none), 4), [8, 4, 4, 2]), [2, 2], none))
    b.check(litert)


def test_padding_of_a_dilation_costs_no_step():
    b = Cases()
    y = b.conv(to_batch(b, b.input((1, 9, 9, 2)), [2, 2], [[2, 3], [2, 3]]), 5, padding=VALID)
    b.keep(from_batch(b, y, [2, 2], [[0, 1], [0, 1]]))
    assert operators(mcugen.compile(b.content, target="host")) == ["Conv2D"]
    b.check(litert)
