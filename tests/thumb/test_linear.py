"""Convolution, depthwise and dense layers on the cores without DSP instructions, against TFLite Micro."""

import pytest
from support.builder import NONE, RELU, RELU6, SAME, VALID, Builder
from support.check import check, kernels

TARGETS = ("cortex-m0plus", "cortex-m3")
BOTH = ("host", "qemu")


def random_window(rng, x):
    size = tuple(int(rng.integers(1, 6)) for _ in range(2))
    dilation = tuple(int(rng.choice([1, 1, 1, 2])) for _ in range(2))
    fits = all((size[i] - 1) * dilation[i] < x.shape[1 + i] for i in (0, 1))
    return {
        "size": size,
        "stride": tuple(int(rng.choice([1, 1, 2, 3])) for _ in range(2)),
        "dilation": dilation,
        "padding": int(rng.choice([SAME, VALID])) if fits else SAME,
        "activation": int(rng.choice([NONE, RELU, RELU6])),
        "per_channel": bool(rng.random() < 0.8),
    }


def random_image(b, channels):
    return b.input((b.rng.choice([1, 1, 2]), b.rng.integers(1, 12), b.rng.integers(1, 12), channels))


def random_layers(seed):
    b = Builder(seed)
    rng, outputs = b.rng, []
    for _ in range(4):
        groups = int(rng.choice([1, 1, 1, 2]))
        x = random_image(b, groups * rng.choice([1, 2, 3, 4, 8, 13]))
        outputs.append(b.conv(x, groups * int(rng.integers(1, 9)), groups=groups, **random_window(rng, x)))
        x = random_image(b, rng.integers(2, 12))
        outputs.append(b.depthwise(x, multiplier=int(rng.choice([1, 1, 2, 3])), **random_window(rng, x)))
    for rows in (1, 1, int(rng.integers(2, 9))):
        x = b.input((rows, rng.integers(1, 90)))
        outputs.append(
            b.dense(x, int(rng.integers(1, 14)), int(rng.choice([NONE, RELU])), per_channel=rng.random() < 0.5)
        )
    return b.finish(*outputs)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("seed", "optimize"), list(enumerate(["speed", "size", "balanced"])))
def test_random_layers(seed, optimize, target):
    build = check(random_layers(seed + 10 * TARGETS.index(target)), target, on=BOTH, optimize=optimize)
    assert all(name.startswith("thumb") for name in kernels(build))
