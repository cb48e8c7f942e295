"""Seeded random layers on the Helium kernels, many to a model, against TFLite Micro."""

import pytest
from support.builder import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Builder
from support.check import check, kernels

TARGET = "cortex-m55"
SEEDS = range(2)


def pick(b, *choices):
    return choices[b.rng.integers(len(choices))]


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


CASES = {convolution: 22, depthwise: 14, dense: 16, pool: 16, mean: 8, binary: 16, lookup: 3}


def model_of(layer, seed, count):
    b = Builder(seed)
    return b.finish(*(layer(b) for _ in range(count)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layer", CASES, ids=lambda layer: layer.__name__)
def test_random_layers_match_tflite_micro(layer, seed):
    """The first seed also runs the twins. The second takes the small loops."""
    model = model_of(layer, seed, CASES[layer])
    build = check(model, TARGET, on=("qemu",) if seed % 2 else ("qemu", "host"), optimize=("speed", "size")[seed % 2])
    assert sum(name.startswith("helium") for name in kernels(build)) >= CASES[layer] - 1
