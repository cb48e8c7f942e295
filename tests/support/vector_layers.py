"""Random layers whose sizes fall on both sides of a vector's lanes. Each has its own inputs, so many fit one model."""

from support.builder import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Builder
from support.layers import pick
from support.streaming import lstm


def pair(b, *choices):
    return pick(b, *choices), pick(b, *choices)


def image(b, channels, least=(1, 1), nchw=False):
    rows, columns = (size + pick(b, 0, 0, 1, 2, 5, 11) for size in least)
    batch = pick(b, 1, 1, 1, 2)
    if nchw:
        return b.transpose(b.input((batch, channels, rows, columns)), (0, 2, 3, 1))
    return b.input((batch, rows, columns, channels))


def windowed(b, layer, depth, sizes, **options):
    """A layer with a random window, activation and layouts."""
    size, dilation, padding = pair(b, *sizes), pair(b, 1, 1, 1, 2), pick(b, SAME, VALID)
    least = [(size[axis] - 1) * dilation[axis] + 1 if padding == VALID else 1 for axis in (0, 1)]
    x = image(b, depth, least, nchw=pick(b, False, False, True))
    if padding == VALID and pick(b, False, True):
        x = b.pad(x, [(0, 0), pair(b, 0, 1, 4), pair(b, 0, 1, 4), (0, 0)])
    activation = pick(b, NONE, RELU, RELU6, RELU_N1_TO_1)
    y = layer(
        x, size=size, stride=pair(b, 1, 1, 2, 3), dilation=dilation, padding=padding, activation=activation, **options
    )
    return b.transpose(y, (0, 3, 1, 2)) if pick(b, False, False, True) else y


def convolution(b):
    groups = pick(b, 1, 1, 1, 2, 3)
    channels = groups * pick(b, *((1, 2, 3, 4) * (groups == 1)), 5, 8, 11, 16, 24, 37, 150)
    count = groups * pick(b, 1, 2, 3, 4, 7, 8, 13)
    return windowed(b, b.conv, channels, (1, 1, 2, 3), channels=count, groups=groups)


def depthwise(b):
    channels = pick(b, 2, 3, 5, 8, 12, 16, 23, 130)
    return windowed(b, b.depthwise, channels, (1, 2, 3, 3, 5, 7), multiplier=pick(b, 1, 1, 1, 2, 3))


def dense(b):
    x = b.input((pick(b, 1, 1, 2, 7, 70), pick(b, 1, 4, 8, 15, 16, 20, 40, 64, 99, 128, 260, 700)))
    options = {"per_channel": pick(b, True, False), "bias": pick(b, True, True, False)}
    return b.dense(x, pick(b, 1, 2, 3, 4, 6, 9, 16, 35), pick(b, NONE, RELU, RELU6), **options)


def pool(b):
    size, padding = pair(b, 1, 2, 3, 4, 17), pick(b, SAME, VALID)
    x = image(b, pick(b, 1, 3, 4, 16, 21, 48), size if padding == VALID else (1, 1))
    return b.pool(x, pick(b, "MAX", "AVERAGE"), size, pair(b, 1, 2, 3), padding, pick(b, NONE, RELU, RELU_N1_TO_1))


def mean(b):
    x = b.input(tuple(pick(b, 2, 3, 5, 8, 19) for _ in range(4)))
    return b.mean(x, pick(b, [1, 2], [2, 3], [3], [1], [0, 1, 2]))


def binary(b):
    shape = [pick(b, 1, 2, 3, 4, 9) for _ in range(4)]
    shapes = [shape, pick(b, shape, [size if pick(b, True, False) else 1 for size in shape])][:: pick(b, 1, -1)]
    scales = pick(b, b.rng.uniform(0.01, 0.1, 2), (0.0625, 0.0625), (0.25, 0.03125))
    x, y = (b.input(size, scale=float(scale)) for size, scale in zip(shapes, scales, strict=True))
    name = pick(b, "ADD", "SUB", "MUL")
    return b.binary(name, x, y, pick(b, NONE, RELU, RELU6), scale=pick(b, None, 0.125))


def lookup(b):
    x = b.input((1, pick(b, 1, 15, 16, 17, 300)))
    return b.op("LOGISTIC", [x], b.tensor(x.shape, "int8", 1 / 256, -128))


def recurrent(b):
    x = b.input((pick(b, 1, 2), 2, pick(b, 3, 8, 20)), scale=4 / 127)
    options = {"clip": pick(b, 0.0, 0.7, 10.0), "cell_scale": 2.0 ** pick(b, -9, -12, -15), "gain": pick(b, 1, 5, 20)}
    return lstm(b, x, pick(b, 1, 4, 7, 70), **options)


def chain(b):
    """Large inner tensors between small ports, which makes overlapping and streaming worth their cost."""
    x = b.input((1, pick(b, 17, 24), pick(b, 7, 12), pick(b, 1, 3)))
    x = b.conv(x, pick(b, 13, 16, 24), pair(b, 1, 3), activation=RELU)
    for _ in range(2):
        y = b.depthwise(x, pair(b, 3, 5), dilation=pair(b, 1, 1, 2))
        x = b.binary(pick(b, "ADD", "MUL"), x, b.conv(y, x.shape[3], pair(b, 1, 1, 3)))
        x = b.depthwise(b.conv(x, pick(b, 20, 21), (1, 1)), stride=pair(b, 1, 2))
    x = b.op("LOGISTIC", [x], b.tensor(x.shape, "int8", 1 / 256, -128))
    return b.conv(b.pool(x, pick(b, "MAX", "AVERAGE"), pair(b, 2, 3), (2, 2), SAME), 2, (1, 1))


def model_of(layers, seed):
    b = Builder(seed)
    return b.finish(*(layer(b) for layer in layers))
