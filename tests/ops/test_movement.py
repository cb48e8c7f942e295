"""Operators that only move elements."""

import numpy as np
import pytest
from support.cases import ON_HOST_AND_HELIUM, Cases, operators, shape_after
from support.check import litert, tflm

DTYPES = ("int8", "int16", "float32")


def amounts(b, x, most=3):
    return b.rng.integers(0, most, (len(x.shape), 2))


def axis_of(b, x):
    return int(b.rng.integers(-len(x.shape), len(x.shape)))


@pytest.mark.parametrize(("target", "on"), [("host", ("numpy", "host")), ("cortex-m0plus", ("qemu",))])
def test_pad_and_mirror_pad(target, on):
    b = Cases()
    for index, dtype in enumerate(DTYPES * 4):
        x = b.input(np.add(b.shape(largest=7), 2), dtype)
        padding = amounts(b, x)
        y = b.keep(b.pad(x, padding))
        value = b.tensor((), dtype, x.scale, x.zero_point, data=b.draw((), dtype))
        b.case("PADV2", [x, b.ints(padding), value], b.like(y))
        if dtype != "int16":
            b.case("MIRROR_PAD", [x, b.ints(padding)], b.like(y), "MirrorPadOptions", mode=index % 2)
    b.check(target=target, on=on)


def test_transpose_reverse_and_slice():
    b = Cases()
    for dtype in DTYPES * 4:
        x = b.input(b.shape(largest=9), dtype)
        b.keep(b.transpose(x, b.rng.permutation(len(x.shape))))
        b.case("REVERSE_V2", [x, b.ints([axis_of(b, x) % len(x.shape)])], b.like(x))
        begin = b.rng.integers(0, x.shape)
        size = b.rng.integers(0, x.shape - begin) + 1
        to_the_end = np.where(begin + size == x.shape, -1, size)
        b.case("SLICE", [x, b.ints(begin), b.ints(to_the_end)], b.like(x, size))
    b.check()


def add_strided_slice(b, x, entries):
    """`entries` is an index for numpy."""
    masks = dict.fromkeys(["beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"], 0)
    bounds = []
    for place, entry in enumerate(entries):
        if isinstance(entry, slice):
            masks["beginMask"] |= (entry.start is None) << place
            masks["endMask"] |= (entry.stop is None) << place
            bounds.append((entry.start or 0, entry.stop or 0, entry.step or 1))
        else:
            masks[{None: "newAxisMask", ...: "ellipsisMask"}.get(entry, "shrinkAxisMask")] |= 1 << place
            bounds.append((entry, entry + 1, 1) if isinstance(entry, int) else (0, 0, 1))
    y = b.like(x, shape_after(lambda v: v[tuple(entries)], x.shape))
    b.case("STRIDED_SLICE", [x, *map(b.ints, zip(*bounds, strict=True))], y, "StridedSliceOptions", **masks)


def random_entry(b, size):
    if b.rng.random() < 0.2:
        return int(b.rng.integers(-size, size))
    while True:
        start, stop = (None if b.rng.random() < 0.3 else int(b.rng.integers(-size - 2, size + 3)) for _ in range(2))
        if range(size)[entry := slice(start, stop, int(b.rng.choice([1, 1, 2, 3, -1, -2])))]:
            return entry


def test_strided_slice():
    b = Cases()
    for dtype in DTYPES * 12:
        x = b.input(b.shape(largest=9), dtype)
        add_strided_slice(b, x, [random_entry(b, size) for size in x.shape])
    b.check()


def test_strided_slice_with_an_ellipsis_or_new_axes():
    b = Cases()
    x = b.input((3, 4, 5))
    for entries in np.s_[..., 1], np.s_[1:, ...], np.s_[None, ::-1], np.s_[0, ..., None, 1:4:2], np.s_[(slice(2),)]:
        add_strided_slice(b, x, entries)
    b.check(litert)


def test_split_unpack_pack_and_concatenation():
    b = Cases()
    for dtype in "int8", "float32", "int16", "int8", "int8":
        x = b.input(np.multiply(b.shape(largest=3), 3), dtype)
        axis = axis_of(b, x)

        def along(size, x=x, axis=axis):
            shape = list(x.shape)
            shape[axis] = size
            return shape

        size = x.shape[axis]
        thirds = [b.like(x, along(size // 3)) for _ in range(3)]
        b.keep(*b.op("SPLIT", [b.ints(axis), x], thirds, "SplitOptions", numSplits=3))
        parts = [b.like(x, along(1)), b.like(x, along(size - 1))]
        b.keep(*b.op("SPLIT_V", [x, b.ints([1, size - 1]), b.ints(axis)], parts, "SplitVOptions", numSplits=2))
        layers = [b.like(x, np.delete(x.shape, axis)) for _ in range(size)]
        b.op("UNPACK", [x], layers, "UnpackOptions", num=size, axis=axis)
        b.case("PACK", layers[::-1], b.like(x), "PackOptions", valuesCount=size, axis=axis)
        b.keep(b.concat([b.input(along(2), like=x), x, b.input(along(5), like=x)], axis))
    b.check()


def test_uint8_joins_rescale_and_uint8_padding_is_the_zero_point():
    b = Cases()
    for _ in range(15):
        parts = [b.sweep("uint8") for _ in range(2)]
        b.case("CONCATENATION", parts, b.result((4, 128), "uint8"), "ConcatenationOptions", axis=1)
    b.case(
        "PACK", [parts[0], b.input((4, 64), like=parts[0])], b.like(parts[0], (2, 4, 64)), "PackOptions", valuesCount=2
    )
    b.keep(b.pad(parts[0], [[1, 2], [0, 9]]))
    b.check(litert)


def test_concatenation_of_requantized_parts():
    b = Cases()
    b.keep(b.concat([b.input((2, 3, depth)) for depth in (1, 4, 11)], -1))
    b.check()


def test_tile_broadcast_and_fill():
    b = Cases()
    for dtype in ("int8", "uint8", "float32") * 3:
        x = b.input(b.shape(largest=3), dtype)
        multiples = b.shape(len(x.shape), 3)
        b.case("TILE", [x, b.ints(multiples)], b.like(x, np.multiply(x.shape, multiples)))
        shape = (2, *(5 if size == 1 else size for size in x.shape))
        b.case("BROADCAST_TO", [x, b.ints(shape)], b.like(x, shape))
    value = b.input(())
    b.case("FILL", [b.ints([3, 7]), value], b.like(value, (3, 7)))
    for code in b.model.operatorCodes:
        code.version = 2
    b.case("ZEROS_LIKE", [x], b.like(x))
    b.check(litert)


def test_depth_to_space_and_back():
    b = Cases()
    for block, dtype in (2, "int8"), (3, "int8"), (2, "float32"), (1, "int8"):
        batch, rows, columns, depth = b.shape(4, 3)
        deep, wide = (batch, rows, columns, depth * block**2), (batch, rows * block, columns * block, depth)
        x, y = b.input(deep, dtype), b.input(wide, dtype)
        b.case("DEPTH_TO_SPACE", [x], b.like(x, wide), "DepthToSpaceOptions", blockSize=block)
        b.case("SPACE_TO_DEPTH", [y], b.like(y, deep), "SpaceToDepthOptions", blockSize=block)
    b.check()


@pytest.mark.parametrize(
    ("name", "dtypes", "oracle"),
    [
        ("NEAREST_NEIGHBOR", DTYPES, tflm),
        ("BILINEAR", ("int8", "int8", "float32"), tflm),
        ("BILINEAR", ("uint8", "int16"), litert),
    ],
)
@ON_HOST_AND_HELIUM
def test_resize(name, dtypes, oracle, where):
    b = Cases()
    for dtype in dtypes * 2:
        for corners, centres in [(False, False), (True, False), (False, True)] + [(True, True)] * (name != "BILINEAR"):
            x, size = b.input((b.rng.integers(1, 3), *b.shape(3, 8)), dtype), b.shape(2, 14)
            y, options = b.like(x, (x.shape[0], *size, x.shape[3])), f"Resize{name.title().replace('_', '')}Options"
            b.case(f"RESIZE_{name}", [x, b.ints(size)], y, options, alignCorners=corners, halfPixelCenters=centres)
    b.check(oracle, **where)


def test_reshapes_take_no_step():
    b = Cases()
    x = b.reshape(b.input((2, 1, 6, 1)), [1, -1, 1, 3])
    x = b.op("SQUEEZE", [x], b.like(x, (1, 4, 3)), "SqueezeOptions", squeezeDims=[-2])
    x = b.op("EXPAND_DIMS", [x, b.ints(-1)], b.like(x, (1, 4, 3, 1)))
    x = b.op("SQUEEZE", [x], b.like(x, (4, 3)), "SqueezeOptions")
    b.case("RESHAPE", [x], b.like(x, (2, 6)), "ReshapeOptions", newShape=[2, -1])
    build = b.check()
    assert operators(build) == []
    assert build.manifest["outputs"][0]["shape"] == [2, 6]


GROWERS = {
    "pad": lambda b, x: b.pad(x, [[0, 0], [2, 1], [1, 3], [0, 1]]),
    "concat": lambda b, x: b.concat([b.input((1, 9, 8, 1), like=x), x], 3),
    "slice": lambda b, x: b.op("SLICE", [x, b.ints([0, 1, 1, 0]), b.ints([1, 8, 6, 5])], b.like(x, (1, 8, 6, 5))),
    "mirror": lambda b, x: b.op(
        "MIRROR_PAD", [x, b.ints([[0, 0], [0, 0], [2, 3], [0, 0]])], b.like(x, (1, 9, 13, 6)), "MirrorPadOptions"
    ),
}


@pytest.mark.parametrize("name", GROWERS)
def test_a_copy_overwrites_its_input_safely(name):
    b = Cases()
    x = b.input((1, 9, 8, 6))
    y = b.keep(GROWERS[name](b, x))
    assert b.check(optimize="ram").manifest["arena_size"] < np.prod(x.shape) / 2 + np.prod(y.shape)
