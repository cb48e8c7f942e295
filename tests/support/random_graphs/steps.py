"""What random graphs are made of. In a tall graph, a step must give an image of one batch."""

import copy
import math

import numpy as np

from support import streaming
from support.builder import SAME, VALID
from support.layouts import TO_NHWC
from support.random_graphs.graph import RandomGraph, need, step

INT8, SIGNED = ("int8",), ("int8", "int16")

# Layers with windows and weights


def _image(b, x):
    need(len(x.shape) <= 4)
    return x if len(x.shape) == 4 else b.reshape(x, np.insert(x.shape, [1] * (4 - len(x.shape)), 1).tolist())


def _window(b, x, dilated=True):
    size = b.pick((1, 1), (3, 3), (3, 3), (2, 2), (b.between(1, 5), b.between(1, 5)))
    dilation = (b.between(1, 3), b.between(1, 2)) if dilated and b.chance(0.2) else (1, 1)
    fits = all((size[axis] - 1) * dilation[axis] < x.shape[1 + axis] for axis in (0, 1))
    stride = b.pick((1, 1), (1, 1), (1, 1), (2, 2), (b.between(1, 3), b.between(1, 2)))
    window = {"size": (1, size[1]) if x.shape[1] == 1 else size, "stride": stride}
    window["padding"] = b.pick(SAME, SAME, VALID) if fits else SAME
    return window | ({"dilation": dilation} if dilated else {})


def _channels(b):
    return b.pick(16, 24, 32, b.between(9, 40)) if b.style == "tall" else b.pick(3, 4, 6, 8, 12)


@step(tall=5)
def convolution(b, x):
    x = _image(b, x)
    return b.weighted("conv", x, _channels(b), **_window(b, x))


@step(tall=4)
def depthwise(b, x):
    x = _image(b, x)
    return b.weighted("depthwise", x, x.shape[3] * b.pick(1, 1, 1, 2), **_window(b, x))


@step(tall=4)
def pool(b, x):
    x = _image(b, x)
    return b.pool(x, b.pick("MAX", "AVERAGE"), **_window(b, x, dilated=False))


@step(tall=1)
def residual(b, x):
    x = _image(b, x)
    y = b.weighted("conv", x, _channels(b), size=(1, 1))
    return b.binary("ADD", x, b.weighted("conv", y, x.shape[3], size=(min(3, x.shape[1]), 3)))


@step(tangle=5, tall=0.5)
def between_transposes(b, x):
    """As exporters of channel-first frameworks write layers."""
    perm = b.pick(TO_NHWC, TO_NHWC, (0, 2, 1, 3) if b.style == "tall" else b.order(4))
    x = b.transpose(_image(b, x), perm)
    for _ in range(b.between(1, 3)):
        x = b.pick(convolution, convolution, depthwise, pool)(b, x)
    return b.transpose(x, np.argsort(perm).tolist()) if b.chance(0.7) else x


@step(tangle=2, tall=0.5)
def dense(b, x):
    flat = b.style == "tangle" and b.chance(0.5)
    return b.weighted("dense", b.reshape(x, (x.shape[0], -1)) if flat else x, _channels(b))


@step(tall=0.5, types=INT8)
def shuffled_groups(b, x):
    """ShuffleNet's pair of grouped convolutions."""
    first, second = b.between(2, 3), b.between(2, 3)
    x = b.conv(b.conv(_image(b, x), 6, (1, 1)), first * second * b.between(1, 2), (1, 1), groups=first)
    x = b.pick(b.depthwise, b.relu, lambda same: same)(b.shuffle(x, 3, first))
    return b.conv(x, 6, groups=second, **_window(b, x))


@step(tangle=1.5, tall=0.5, types=INT8)
def pixel_shuffle(b, x):
    x = _image(b, x)
    window, count = _window(b, x), 4 * b.between(1, 3)
    y = b.weighted("conv", x, count, **window)
    y = b.pick(b.relu, lambda y: prelu(b, y), lambda y: b.binary("ADD", y, b.conv(x, count, **window)), b.tamed)(y)
    if b.chance(0.5):
        return b.depth_to_space(y, 2)
    # TFLite Micro transposes five axes at most, so the batch joins the rows.
    batch, rows, columns, _ = y.shape
    split = b.reshape(y, (batch * rows, columns, count // 4, 2, 2))
    if b.style == "tangle" and b.chance(0.5):
        return b.reshape(b.transpose(split, (2, 0, 3, 1, 4)), (1, count // 4, 2 * batch * rows, 2 * columns))
    return b.reshape(b.transpose(split, (0, 3, 1, 4, 2)), (batch, 2 * rows, 2 * columns, count // 4))


@step(tall=0.5, types=INT8)
def pixel_unshuffle(b, x):
    x, block = _image(b, x), b.between(2, 3)
    x = b.pad(x, [[0, 0], [0, -x.shape[1] % block], [-x.shape[2] % block, 0], [0, 0]])
    return convolution(b, b.space_to_depth(b.pick(b.relu, b.tamed)(x), block))


@step(types=INT8)
def join_then_transpose(b, x):
    x = _image(b, x)
    return b.transpose(b.concat([b.relu(x), arithmetic(b, x)], 0), b.order(4))


@step(types=INT8)
def attention(b, x):
    x = _image(b, x)
    return b.matmul(x, b.transpose(x, (0, 1, 3, 2)))


# Elementwise operators


def _partner(b, x):
    """A tensor that broadcasts to x: an earlier one, perhaps turned, a mean, a constant or another input."""
    others = [y for y in b.tensors if y is not x and len(y.shape) == len(x.shape)]
    fitting = [y for y in others if all(n in (1, m) for n, m in zip(y.shape, x.shape, strict=True))]
    turned = [y for y in others[-3:] if sorted(y.shape) == sorted(x.shape)]
    shape = [b.pick(size, 1) for size in x.shape]
    makers = [
        lambda: b.constant(shape, x.scale / 2, x.dtype),
        lambda: b.constant(x.shape[b.between(1, len(x.shape)) :], x.scale / 2, x.dtype),
        lambda: b.source(shape) if b.chance(0.3) else b.mean(x, [b.axis(x)], keep_dims=True),
        *[lambda: b.pick(*fitting)] * 2 * bool(fitting),
        *[lambda: _turned(b, b.pick(*turned), x.shape)] * bool(turned),
    ]
    return b.pick(*makers)()


def _turned(b, x, shape):
    return b.transpose(x, np.argsort(x.shape)[::-1][np.argsort(np.argsort(-np.array(shape)))].tolist())


@step(tangle=4, tall=2)
def arithmetic(b, x):
    return b.binary(b.pick("ADD", "SUB", "MUL"), *b.pick(list, reversed)([x, _partner(b, x)]))


@step(tall=4)
def constant_along_an_axis(b, x):
    """Perhaps between reshapes, so that a stream's rows are not the operator's second axis."""
    rest = math.prod(x.shape[2:])
    shapes = [(*x.shape[:2], rest), (math.prod(x.shape[:2]), rest), (1, 1, math.prod(x.shape[:2]), rest)]
    y = b.reshape(x, b.pick(*shapes)) if len(x.shape) > 2 and b.chance(0.5) else x
    axis = b.pick(*[axis for axis, size in enumerate(y.shape) if size > 1] or [0])
    shape = [size if index == axis else 1 for index, size in enumerate(y.shape)]
    name = b.pick("MAXIMUM", "MINIMUM", "MAXIMUM", "ADD", "MUL")
    if name in ("ADD", "MUL"):
        y = b.binary(name, y, b.constant(shape, x.scale / 2, x.dtype))
    else:
        values = x.zero_point + b.rng.integers(-60, 60, shape) / b.unit
        values = np.clip(values, np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        y = b.op(name, [y, b.tensor(shape, x.dtype, x.scale, x.zero_point, data=values)], b.like(y))
    return y if y.shape == x.shape else b.reshape(y, x.shape)


@step(tall=0.5)
def relu(b, x):
    return b.relu(x)


@step(tangle=2, tall=1, types=INT8)
def function(b, x):
    name = b.pick("ELU", "ABS", "HARD_SWISH", "TANH", "LOGISTIC")
    scale, zero_point = {"TANH": (1 / 128, 0), "LOGISTIC": (1 / 256, -128)}.get(name, (x.scale * 0.9, None))
    return b.op(name, [x], b.activation(x.shape, scale, x.dtype, zero_point))


@step(tall=0.5, types=INT8)
def prelu(b, x):
    return b.op("PRELU", [x, b.constant(x.shape[-1:], 0.006)], b.activation(x.shape, x.scale))


@step(tall=0.3, types=SIGNED)
def float_arithmetic(b, x):
    real = b.dequantize(x)
    gains = b.tensor(x.shape[-1:], "float32", data=b.rng.normal(0, 1, x.shape[-1]))
    y = b.op("MUL", [real, gains], b.like(real), "MulOptions")
    if b.chance(0.5):
        axis = b.axis(y)
        kept = b.like(y, (*y.shape[:axis], 1, *y.shape[axis + 1 :]))
        y = b.op(b.pick("SUM", "REDUCE_MAX"), [y, b.ints([axis])], kept, "ReducerOptions", keepDims=True)
    if b.chance(0.5):
        y = b.op("SUB", [real, y], b.like(real), "SubOptions")
    return b.quantize(y, x.scale * 2, dtype=x.dtype)


@step(types=SIGNED)
def float_maximum(b, x):
    left, right = b.dequantize(x), b.dequantize(_partner(b, x))
    return b.quantize(b.op("MAXIMUM", [left, right], b.like(left)), x.scale, dtype=x.dtype)


@step(tangle=2, tall=4)
def repeated(b, x):
    """One step twice on one tensor: with other constants, which must not be shared, or with the same, which may be."""
    same, add = b.chance(0.25), b.pick(RandomGraph.grow, constant_along_an_axis)
    choices, rng = copy.deepcopy((b.choices, b.rng))
    first = add(b, x)
    b.choices, b.rng = choices, rng if same else b.rng
    second = add(b, x)
    need(first.shape == second.shape)
    return b.binary("ADD", first, second)


# Reductions


@step()
def mean(b, x):
    return b.mean(x, sorted({b.axis(x), b.axis(x)}), keep_dims=True)


@step(types=INT8)
def softmax(b, x):
    return b.softmax(x)


# Movement


@step(tangle=2)
def transpose(b, x):
    return b.transpose(x, b.order(len(x.shape)))


@step(tangle=2)
def reshape(b, x):
    shape, rest = [], math.prod(x.shape)
    sizes = [1, *x.shape, *(m * n for m, n in zip(x.shape, x.shape[1:], strict=False)), 2, 3]
    for _ in range(b.between(0, 3)):
        shape.append(b.pick(*(size for size in sizes if rest % size == 0)))
        rest //= shape[-1]
    return b.reshape(x, [*shape, rest])


@step(tall=0.5)
def shuffle(b, x):
    axis = 3 if b.style == "tall" else b.axis(x)
    groups = [count for count in (2, 3) if x.shape[axis] % count == 0]
    need(groups)
    return b.shuffle(x, axis, b.pick(*groups))


@step(types=("int8", "uint8"))
def gather(b, x):
    axis = b.axis(x)
    indices = b.order(x.shape[axis])
    return b.gather(x, axis, b.pick(indices, indices[::2], indices + indices[:1]))


@step(tall=0.3)
def strided_slice(b, x):
    axis = b.axis(x)
    start = b.between(0, x.shape[axis] // 2)
    return b.part(x, axis, start, b.between(start + 1, x.shape[axis]), b.between(1, 2))


@step(types=SIGNED)
def crop(b, x):
    size = [max(length - b.between(0, 2), min(length, 2)) for length in x.shape]
    start = [b.between(0, length - kept) for length, kept in zip(x.shape, size, strict=True)]
    return b.op("SLICE", [x, b.ints(start), b.ints(size)], b.like(x, size))


@step(types=INT8)
def reverse(b, x):
    return b.op("REVERSE_V2", [x, b.ints([b.axis(x)])], b.like(x))


@step(tall=0.5)
def pad(b, x):
    amounts = [[b.between(0, 2), b.between(0, 2)] if b.chance(0.4) else [0, 0] for _ in x.shape]
    return b.pad(x, [[0, 0], *amounts[1:]] if b.style == "tall" else amounts)


@step(tall=0.5)
def padded_convolution(b, x):
    return convolution(b, b.pad(_image(b, x), [[0, 0], *([b.between(0, 2), b.between(0, 2)] for _ in range(3))]))


@step(tangle=3, tall=0.5)
def concatenation(b, x):
    axis = 3 if b.style == "tall" else b.axis(x)
    rest = np.delete(x.shape, axis).tolist()
    fitting = [y for y in b.tensors if len(y.shape) == len(x.shape) and np.delete(y.shape, axis).tolist() == rest]
    return b.concat([x, *(b.pick(x, *fitting, *fitting) for _ in range(b.between(1, 2)))], axis)


@step(types=INT8)
def resize(b, x):
    x, size, name = _image(b, x), (b.between(2, 8), b.between(2, 8)), b.pick("BILINEAR", "NEAREST_NEIGHBOR")
    y, options = b.like(x, (x.shape[0], *size, x.shape[3])), f"Resize{name.title().replace('_', '')}Options"
    return b.op(f"RESIZE_{name}", [x, b.ints(size)], y, options, halfPixelCenters=b.chance(0.5))


# State


@step(tall=0.3, types=INT8)
def history(b, x):
    need(len(x.shape) == 4 and x.shape[0] == 1 and len(b.model.subgraphs) == 1)
    length = b.between(1, 3)
    shape = (1, length, *x.shape[2:])
    with streaming.call_once(b):
        first = b.tensor(shape, x.dtype, x.scale, x.zero_point, data=b.rng.integers(-128, 128, shape))
        streaming.assign(b, "history", first)
    return streaming.delay_line(b, "history", x, length)
