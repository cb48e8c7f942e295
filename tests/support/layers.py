"""Random convolution, depthwise, dense and pool layers, many to a model, so that one compile checks them all."""

import numpy as np

from support.builder import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID


def pick(b, *choices):
    return choices[b.rng.integers(len(choices))]


def pair(b, low, high):
    return tuple(b.rng.integers(low, high + 1, 2).tolist())


def image(b, channels):
    return b.input((pick(b, 1, 1, 1, 2), pick(b, 1, 2, 5, 7, 12), pick(b, 1, 3, 6, 9, 29), channels))


def window(b, x, dilated=True):
    options = {
        "size": pick(b, (1, 1), (3, 3), (3, 3), pair(b, 1, 5)),
        "stride": pick(b, (1, 1), (1, 1), (2, 2), pair(b, 1, 3)),
    }
    dilation = pick(b, (1, 1), (1, 1), pair(b, 1, 3)) if dilated else (1, 1)
    fits = all((options["size"][i] - 1) * dilation[i] < x.shape[1 + i] for i in (0, 1))
    options["padding"] = pick(b, SAME, VALID) if fits else SAME
    return options | ({"dilation": dilation} if dilated else {})


def output(b):
    activation = pick(b, NONE, NONE, RELU, RELU, RELU6, RELU_N1_TO_1)
    return {"activation": activation} | pick(b, {}, {}, {"zero_point": int(b.rng.integers(-128, 100))})


def random_conv(b):
    groups = pick(b, 1, 1, 1, 2, 3)
    x = image(b, groups * pick(b, 1, 2, 3, 4, 6, 8, 13, 16, 36))
    return b.conv(x, groups * pick(b, 1, 2, 5, 6, 8, 13), groups=groups, **window(b, x), **output(b))


def random_depthwise(b):
    x = image(b, pick(b, 1, 3, 4, 8, 10))
    return b.depthwise(x, multiplier=pick(b, 1, 1, 1, 2, 5), **window(b, x), **output(b))


def random_dense(b):
    x = b.input((*pick(b, (1,), (1,), (2,), (1, 7), (3, 2)), pick(b, 1, 3, 8, 21, 64, 130, 700)))
    return b.dense(x, pick(b, 1, 4, 6, 17), per_channel=pick(b, True, False), bias=pick(b, True, False), **output(b))


def random_pool(b):
    x = image(b, pick(b, 1, 3, 4, 7, 16))
    return b.pool(x, pick(b, "MAX", "AVERAGE"), activation=pick(b, NONE, RELU6), **window(b, x, dilated=False))


def hard_scales(b, layer, x, count, shape):
    """Layers whose multipliers, biases and weights break every shortcut in requantization."""
    small = b.rng.integers(-2, 3, shape)
    return [
        layer(x, weights=b.rng.choice([-128, -127, -1, 127], shape)),
        layer(x, scale=x.scale * 0.002, weights=small, bias=b.rng.integers(-20, 20, count)),  # multipliers above 1
        layer(x, scale=x.scale * 0.012, weights=small, bias=b.rng.integers(-20, 20, count)),  # and round 1/2
        layer(x, scale=x.scale * 3000, bias=b.rng.integers(-(2**22), 2**22, count)),  # long shifts
        layer(x, scale=x.scale * 9e4, bias=b.rng.integers(-(2**30), 2**30, count)),
        layer(x, bias=np.where(np.arange(count) % 2, 2**30, 0)),  # constant channels beside live ones
    ]
