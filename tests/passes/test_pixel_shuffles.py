"""Blocks of pixels that move out of the channels, or into them, cost no step."""

import pytest
from support.builder import RELU, VALID
from support.check import check, litert, random_runs
from support.layouts import Exporter, steps

import mcugen
from mcugen.passes import DEFAULT_PASSES


def between_convolutions(b):
    y = b.pixel_shuffle(b.wrapped(b.conv, b.input((1, 3, 5, 6)), 24), 2, 3)
    return b.wrapped(b.conv, y, 2), ["Conv2D NCHW>NHPWC", "Conv2D NHWC>NCHW"]


def at_an_output(b):
    return b.pixel_shuffle(b.wrapped(b.conv, b.input((2, 4, 3, 5)), 12), 2, 2), ["Conv2D NCHW>NPHQWC"]


def to_one_channel(b):
    return b.depth_to_space(b.conv(b.input((1, 4, 7, 8)), 9, (1, 1)), 3), ["Conv2D NHWC>NHPWC"]


def after_a_sum_and_a_slope_for_each_channel(b):
    x = b.input((1, 4, 5, 4))
    y = b.binary("ADD", b.conv(x, 8), b.conv(x, 8, (1, 1), activation=RELU))
    y = b.op("PRELU", [y, b.constant((8,), 0.006)], b.activation(y.shape, y.scale))
    return b.depth_to_space(y, 2), ["Conv2D NHWC>NHPWC", "Conv2D NHWC>NHPWC", "Add", "Prelu"]


def with_another_reader(b):
    y = b.conv(b.input((1, 4, 5, 4)), 8)
    return b.binary("ADD", b.depth_to_space(y, 2), b.mean(y, [1, 2, 3])), ["Conv2D", "Transpose", "Sum", "Add"]


def unshuffle(b):
    return b.conv(b.space_to_depth(b.input((2, 6, 9, 2)), 3), 5, stride=(1, 2)), ["Conv2D"]


def unshuffle_of_planes(b):
    x = b.transpose(b.reshape(b.input((1, 3, 8, 6)), (3, 4, 2, 3, 2)), (0, 2, 4, 1, 3))
    return b.wrapped(b.conv, b.reshape(x, (1, 12, 4, 3)), 4, padding=VALID), ["Conv2D NCHW>NCHW"]


CASES = [
    between_convolutions,
    at_an_output,
    to_one_channel,
    after_a_sum_and_a_slope_for_each_channel,
    with_another_reader,
    unshuffle,
    unshuffle_of_planes,
]


@pytest.mark.parametrize("case", CASES)
def test_the_steps(case):
    b = Exporter()
    y, expected = case(b)
    assert steps(check(b.finish(y), oracle=litert, on=("numpy",))) == expected


@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_the_c_is_exact(target):
    b = Exporter()
    check(
        b.finish(*(case(b)[0] for case in CASES)), target, oracle=litert, on=("host" if target == "host" else "qemu",)
    )


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_removing_a_pixel_shuffle_costs_no_speed(target):
    b = Exporter()
    x = b.depth_to_space(b.conv(b.input((1, 12, 12, 8)), 32, activation=RELU), 2)
    model = b.finish(b.pixel_shuffle(b.transpose(b.conv(x, 16), (0, 3, 1, 2)), 2, 2))

    def instructions(without):
        build = mcugen.compile(model, target=target, passes=[name for name in DEFAULT_PASSES if name != without])
        assert build.manifest["runtime_transposes"] == 2 * bool(without)
        runner = build.on_qemu()
        runner.run(*random_runs(build)[0])
        return runner.instructions

    assert instructions(None) < 1.03 * instructions("fuse-pixel-shuffles")
