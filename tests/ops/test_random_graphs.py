"""Random graphs of many operators agree with TFLite Micro."""

import numpy as np
import pytest
from support.cases import Cases, shape_after


def some_axis(b):
    return int(b.rng.integers(1, 4))


def partner(b, x, tensors):
    """An earlier tensor that broadcasts to x, or else a constant."""
    suitable = [y for y in tensors if y is not x and all(n in (1, m) for n, m in zip(y.shape, x.shape, strict=True))]
    if suitable and b.rng.random() < 0.8:
        return suitable[b.rng.integers(len(suitable))]
    return b.constant(x.shape[b.rng.integers(1, 5) :], x.scale / 2)


def arithmetic(b, x, tensors):
    return b.binary(b.rng.choice(["ADD", "SUB", "MUL"]), x, partner(b, x, tensors))


def function(b, x, tensors):
    name = b.rng.choice(["ELU", "ABS", "HARD_SWISH", "TANH", "LOGISTIC"])
    quant = {"TANH": (1 / 128, 0), "LOGISTIC": (1 / 256, -128)}.get(name, (x.scale * 0.9, None))
    return b.op(name, [x], b.result(x.shape, "int8", *quant))


def prelu(b, x, tensors):
    return b.op("PRELU", [x, b.constant(x.shape[3:], 0.006)], b.result(x.shape, "int8", x.scale))


def transpose(b, x, tensors):
    return b.transpose(x, [0, *b.rng.permutation(3) + 1])


def reshape(b, x, tensors):
    return b.reshape(x, [1, *b.rng.permutation(x.shape[1:])])


def relabel(b, x, tensors):
    return b.op("RESHAPE", [x, b.ints(x.shape)], b.result(x.shape, "int8"))


def pad(b, x, tensors):
    return b.pad(x, [[0, 0], *b.rng.integers(0, 2, (3, 2))])


def crop(b, x, tensors):
    size = np.maximum(x.shape - b.rng.integers(0, 3, 4), np.minimum(x.shape, 2))
    return b.op("SLICE", [x, b.ints(b.rng.integers(0, x.shape - size + 1)), b.ints(size)], b.like(x, size))


def reverse(b, x, tensors):
    return b.op("REVERSE_V2", [x, b.ints([some_axis(b)])], b.like(x))


def gather(b, x, tensors):
    axis = some_axis(b)
    indices = b.rng.integers(0, x.shape[axis], b.rng.integers(2, 9))
    y = b.like(x, shape_after(lambda v: v.take(indices, axis), x.shape))
    return b.op("GATHER", [x, b.ints(indices)], y, "GatherOptions", axis=axis)


def concat(b, x, tensors):
    axis = some_axis(b)
    fitting = [y for y in tensors if np.array_equal(np.delete(y.shape, axis), np.delete(x.shape, axis))]
    return b.concat([x, fitting[b.rng.integers(len(fitting))]], axis)


def resize(b, x, tensors):
    size, name = np.add(b.shape(2, 7), 1), b.rng.choice(["BILINEAR", "NEAREST_NEIGHBOR"])
    y, options = b.like(x, (1, *size, x.shape[3])), f"Resize{name.title().replace('_', '')}Options"
    return b.op(f"RESIZE_{name}", [x, b.ints(size)], y, options, halfPixelCenters=bool(b.rng.integers(2)))


def centre(b, x, tensors):
    return b.binary("SUB", x, b.mean(x, [[1, 2], [3], [1]][b.rng.integers(3)], keep_dims=True))


def attention(b, x, tensors):
    y = b.result((*x.shape[:3], x.shape[2]), "int8", x.scale**2 * 40 * x.shape[3])
    return b.op("BATCH_MATMUL", [x, x], y, "BatchMatMulOptions", adjY=True)


def island(b, x, tensors):
    left, right = b.dequantize(x), b.dequantize(partner(b, x, tensors))
    return b.quantize(b.op("MAXIMUM", [left, right], b.like(left)), x.scale)


def weighted(b, x, tensors):
    size, channels = b.shape(2, 3), int(b.rng.integers(2, 9))
    layers = lambda: b.conv(x, channels, size), lambda: b.depthwise(x, size), lambda: b.dense(x, channels)
    return layers[b.rng.integers(3)]()


def pool(b, x, tensors):
    return b.pool(x, b.rng.choice(["MAX", "AVERAGE"]), b.shape(2, 2), (1, 1), padding=0)


STEPS = [arithmetic, arithmetic, function, prelu, transpose, transpose, reshape, pad, crop, reverse, gather, concat]
STEPS += [resize, centre, attention, island, weighted, weighted, pool]


def random_graph(seed, length=30):
    b = Cases(seed)
    tensors = [b.input((1, *np.add(b.shape(3, 6), 2)))]
    read = set()
    while len(tensors) < length:
        x = tensors[-min(int(b.rng.geometric(0.6)), len(tensors))]
        step = crop if np.prod(x.shape) > 900 else STEPS[b.rng.integers(len(STEPS))]
        if not 1e-3 < x.scale < 0.4:  # keeps every multiplier within what TFLite Micro accepts
            step = relabel
        tensors.append(step(b, x, tensors))
        read.add(x)
    b.keep(*(x for x in tensors if x not in read))
    return b


@pytest.mark.parametrize("seed", range(12))
def test_random_graph(seed):
    target, optimize = ("host", "cortex-m4", "cortex-m0plus")[seed % 3], ("balanced", "ram", "speed", "size")[seed % 4]
    random_graph(seed).check(target=target, optimize=optimize)
