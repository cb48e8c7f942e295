"""Every candidate of the DSP and portable window kernels, on random shapes and options, against TFLite Micro."""

from functools import partial

import pytest
from support import layers
from support.builder import RELU, Builder
from support.check import check, kernels, litert

from mcugen.kernels import propose
from mcugen.lower import search

KINDS = {
    "conv": layers.random_conv,
    "depthwise": layers.random_depthwise,
    "dense": layers.random_dense,
    "pool": layers.random_pool,
}


def allow_only(monkeypatch, b, names):
    """Each layer takes a random candidate of these kernels."""
    monkeypatch.setattr(
        search, "propose", lambda query: [layers.pick(b, *(each for each in propose(query) if each.kernel in names))]
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("target", "on"), [("host", ("numpy", "host")), ("cortex-m4", ("host", "qemu"))])
def test_random_layers(kind, target, on, any_candidate):
    b = Builder(seed=len(kind) + len(target))
    model = b.finish(*(KINDS[kind](b) for _ in range(24)))
    any_candidate(b)
    check(model, target, on=on)


def test_hard_scales(any_candidate):
    b = Builder()
    x = b.input((1, 6, 7, 8))
    outputs = [
        *layers.hard_scales(b, partial(b.conv, channels=6), x, 6, (6, 3, 3, 8)),
        *layers.hard_scales(b, partial(b.conv, channels=5, size=(1, 1), activation=RELU), x, 5, (5, 1, 1, 8)),
        *layers.hard_scales(b, b.depthwise, x, 8, (1, 3, 3, 8)),
        *layers.hard_scales(b, partial(b.dense, channels=7), b.input((1, 64)), 7, (7, 64)),
    ]
    any_candidate(b)
    check(b.finish(*outputs), "cortex-m4", on=("host", "qemu"), passes=[])


def test_winograd_on_odd_and_even_sizes(monkeypatch):
    b = Builder()
    allow_only(monkeypatch, b, {"winograd"})
    cases = [((1, 8, 8, 4), 0), ((1, 7, 5, 8), 0), ((2, 4, 9, 36), 1), ((1, 2, 2, 72), 0), ((1, 13, 6, 12), 1)]
    outputs = [b.conv(b.input(shape), 6, padding=padding, **layers.output(b)) for shape, padding in cases]
    outputs.append(b.conv(b.input((1, 6, 6, 8)), 2, weights=b.rng.choice([-128, 127], (2, 3, 3, 8))))
    assert set(kernels(check(b.finish(*outputs), "cortex-m4", on=("host", "qemu")))) == {"winograd"}


def test_channel_first_ports(any_candidate):
    b = Builder()

    def wrapped(layer, shape):
        return b.transpose(layer(b.transpose(b.input(shape), [0, 2, 3, 1])), [0, 3, 1, 2])

    outputs = [
        wrapped(partial(b.conv, channels=7), (1, 3, 70, 66)),  # planes beyond the reach of one offset
        wrapped(partial(b.conv, channels=4, size=(5, 5), stride=(2, 2)), (2, 9, 9, 8)),
        wrapped(b.depthwise, (1, 4, 9, 30)),
        wrapped(b.pool, (1, 4, 6, 6)),
    ]
    any_candidate(b)
    build = check(b.finish(*outputs), "cortex-m4", on=("host", "qemu"))
    assert build.manifest["runtime_transposes"] == 0


def test_arithmetic_and_means(monkeypatch):
    b = Builder()
    outputs = []
    for name in ("ADD", "SUB", "MUL"):
        for scales in [(0.05, 0.05, 0.1), (0.031, 0.007, 0.02), (0.02, 0.3, 0.0031), (0.11, 0.07, 3.0)]:
            x, y = b.input((1, 1, 256, 1), scale=scales[0]), b.input((1, 64, 1, 2), scale=scales[1])
            outputs.append(b.binary(name, x, y, layers.pick(b, 0, RELU), scale=scales[2]))
    outputs += [b.mean(b.input(shape), axes) for shape, axes in [((2, 20, 19, 6), [1, 2]), ((1, 5, 3, 8), [1])]]
    outputs.append(b.pool(b.input((1, 20, 19, 4)), "AVERAGE", size=(20, 19)))
    names = {"weighted sum", "add", "mul", "sum by words", "pool by words"}
    allow_only(monkeypatch, b, names)
    assert set(kernels(check(b.finish(*outputs), "cortex-m4", on=("host", "qemu")))) == names


def test_uint8_weights_that_need_nine_bits(any_candidate):
    b = Builder()

    def layer(name, options, x, shape, result, **fields):
        weights = b.tensor(shape, "uint8", 0.004, layers.pick(b, 9, 240), data=b.rng.integers(0, 256, shape))
        bias = b.tensor(result[-1:], "int32", 0.004 * x.scale, data=b.rng.integers(-900, 900, result[-1]))
        return b.op(name, [x, weights, bias], b.activation(result, 0.2, "uint8"), options, **fields)

    x, steps = b.input((1, 5, 7, 8), "uint8"), {"strideH": 1, "strideW": 1}
    outputs = [
        layer("CONV_2D", "Conv2DOptions", x, (7, 3, 3, 8), (1, 5, 7, 7), **steps),
        layer("CONV_2D", "Conv2DOptions", b.input((1, 2, 2, 3), "uint8"), (9, 1, 1, 3), (1, 2, 2, 9), **steps),
        layer("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", x, (1, 3, 3, 8), (1, 5, 7, 8), depthMultiplier=1, **steps),
    ]
    model = b.finish(
        *outputs,
        layer("CONV_2D", "Conv2DOptions", b.input((1, 1, 1, 70), "uint8"), (8, 1, 1, 70), (1, 1, 1, 8), **steps),
    )
    any_candidate(b)
    assert "direct" not in kernels(check(model, "cortex-m4", on=("host", "qemu"), oracle=litert))


def test_prelu(monkeypatch):
    b = Builder()
    allow_only(monkeypatch, b, {"prelu"})
    x = b.input((1, 16, 16, 5))
    outputs = [b.op("PRELU", [x, b.constant((1, 1, 5), 0.004)], b.activation(x.shape, scale)) for scale in (0.02, 0.3)]
    build = check(b.finish(*outputs), "cortex-m4", on=("host", "qemu"))
    assert {(layer.candidate.kernel, layer.candidate.untuned) for layer in build._program.layers} == {("prelu", None)}
