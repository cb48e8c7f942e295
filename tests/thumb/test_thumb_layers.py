"""The kernels for cores without DSP instructions, as assembly and as plain C, against TFLite Micro."""

import numpy as np
import pytest
from support.builder import NONE, RELU, RELU6, SAME, VALID, Builder
from support.check import check, kernels
from support.streaming import lstm

from mcugen.kernels import propose
from mcugen.kernels.portable import elementwise
from mcugen.lower import search

TARGETS = ("cortex-m0plus", "cortex-m3")
BOTH = ("host", "qemu")
ACTIVATIONS = (NONE, RELU, RELU6)
PAIRS, LANES, DEPTHWISE = "two pixels a multiply", "channels by words", "depthwise in place"


@pytest.fixture
def force(monkeypatch):
    """Offers only the nth tuned candidate of each layer, so that those which seldom win are tested too."""

    def choose(n):
        def only(query):
            offers = propose(query)
            offers = [each for each in offers if each.kernel in (PAIRS, LANES, DEPTHWISE)] or offers
            return [offers[n % len(offers)]]

        monkeypatch.setattr(search, "propose", only)

    return choose


def check_tuned(model, target, **options):
    build = check(model, target, **{"on": BOTH, **options})
    assert "direct" not in kernels(build)
    return build


def random_window(rng, x):
    size = tuple(int(rng.integers(1, 6)) for _ in range(2))
    dilation = tuple(int(rng.choice([1, 1, 1, 2])) for _ in range(2))
    fits = all((size[i] - 1) * dilation[i] < x.shape[1 + i] for i in (0, 1))
    return {
        "size": size,
        "stride": tuple(int(rng.choice([1, 1, 2, 3])) for _ in range(2)),
        "dilation": dilation,
        "padding": int(rng.choice([SAME, VALID])) if fits else SAME,
        "activation": int(rng.choice(ACTIVATIONS)),
        "per_channel": bool(rng.random() < 0.8),
    }


def random_image(b, channels):
    return b.input((b.rng.choice([1, 1, 2]), b.rng.integers(1, 12), b.rng.integers(1, 12), channels))


def random_filters(seed):
    b = Builder(seed)
    rng, outputs = b.rng, []
    for _ in range(3):
        groups = int(rng.choice([1, 1, 1, 2]))
        x = random_image(b, groups * rng.choice([1, 2, 3, 4, 8, 13]))
        outputs.append(b.conv(x, groups * int(rng.integers(1, 9)), groups=groups, **random_window(rng, x)))
        x = random_image(b, rng.integers(2, 12))
        outputs.append(b.depthwise(x, multiplier=int(rng.choice([1, 1, 2, 3])), **random_window(rng, x)))
    for rows in (1, 1, int(rng.integers(2, 9))):
        x, channels = b.input((rows, rng.integers(1, 90))), int(rng.integers(1, 14))
        outputs.append(b.dense(x, channels, int(rng.choice(ACTIVATIONS)), per_channel=rng.random() < 0.5))
    return b.finish(*outputs)


def random_others(seed):
    b = Builder(seed)
    rng, outputs = b.rng, []
    for name in ("ADD", "SUB", "MUL", "MUL"):
        shape = rng.integers(2, 7, 4)
        shapes = rng.permutation([shape, np.where(rng.random(4) < 0.3, 1, shape)])
        x, y = (b.input(each, scale=rng.uniform(0.01, 0.1)) for each in shapes)
        outputs.append(b.binary(name, x, y, int(rng.choice(ACTIVATIONS))))
    for kind in ("MAX", "MAX", "AVERAGE", "AVERAGE"):
        x = random_image(b, rng.integers(1, 7))
        size, stride = [int(rng.integers(1, limit + 1)) for limit in x.shape[1:3]], rng.integers(1, 4, 2).tolist()
        outputs.append(b.pool(x, kind, size, stride, VALID, int(rng.choice(ACTIVATIONS))))
    for axes in ([1, 2], [3], [0, 2]):
        outputs.append(b.mean(random_image(b, rng.integers(1, 20)), axes))
    return b.finish(*outputs)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("choice", [0, 2, 4, -1])
def test_random_filters(choice, target, force):
    force(choice)
    check_tuned(random_filters(choice + 1 + 10 * TARGETS.index(target)), target, passes="none")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("choice", range(2))
def test_random_arithmetic_pools_and_means(choice, target, force):
    force(choice)
    check_tuned(random_others(choice + 10 * TARGETS.index(target)), target, passes="none")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("has_formula", [True, False])
def test_arithmetic_for_every_pair_of_inputs(has_formula, target, monkeypatch):
    """Equal scales give ties. A few additions have no linear formula."""
    if not has_formula:
        monkeypatch.setattr(elementwise, "find_linear_sum", lambda op: None)
    b = Builder()
    x, y, z = b.input((256, 1), scale=0.05), b.input((1, 256), scale=0.05), b.input((1, 256), scale=0.0173)
    sums = [b.binary("ADD", x, y, scale=0.1), b.binary("SUB", z, x, RELU), b.binary("ADD", x, z, scale=0.0007)]
    every = np.arange(-128, 128, dtype=np.int8)
    runs = [[every.reshape(tensor.shape) for tensor in (x, y, z)]]
    build = check_tuned(b.finish(*sums, b.binary("MUL", x, y, scale=0.16)), target, runs=runs)
    assert ("weighted sum" in kernels(build)) == has_formula


def three_kernels(b, channels, depth, **options):
    """The same filters for each of the three kernels that take any."""
    weights = options.pop("weights")
    return [
        b.conv(b.input((1, 3, 3, depth)), channels, (1, 1), weights=weights, **options),
        b.dense(b.input((1, depth)), channels, weights=weights, **options),
        b.depthwise(b.input((1, 2, depth + 2, channels)), (1, depth), weights=weights.T, **options),
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_extreme_weights_and_inputs(target, force):
    force(0)
    b = Builder()
    weights = b.rng.choice([-128, -128, 127], (12, 8))
    weights[0], weights[1] = -128, 127
    alone = np.where(np.arange(8) % 2, -127, weights)  # no step has two weights of -128
    layers = [y for each in (weights, alone) for y in three_kernels(b, 12, 8, weights=each, scale=1.2)]
    shapes = [b.graph.tensors[index].shape for index in b.graph.inputs]
    choices = ([-128], [127], [-128, 127], [-128, -128, 127])
    runs = [[b.rng.choice(values, shape).astype(np.int8) for shape in shapes] for values in choices]
    build = check_tuned(b.finish(*layers), target, runs=runs, passes="none")
    assert set(kernels(build)) == {PAIRS, LANES, DEPTHWISE}


def rescaled(b, multipliers, biases, activation):
    """A convolution and a dense layer that add an input to each bias and scale the sum."""
    count, outputs = len(multipliers), []
    for shape in ((1, 16, 16, 1), (1, 1)):
        x = b.input(shape, scale=1.0, zero_point=0)
        w = b.tensor((count, *[1] * (len(shape) - 1)), "int8", multipliers, data=np.ones(count))
        inputs = [x, w, b.tensor((count,), "int32", multipliers, data=biases)]
        y = b.activation((*shape[:-1], count), 1.0)
        options = {"strideH": 1, "strideW": 1} if len(shape) == 4 else {}
        name, table = ("CONV_2D", "Conv2DOptions") if options else ("FULLY_CONNECTED", "FullyConnectedOptions")
        outputs.append(b.op(name, inputs, y, table, fusedActivationFunction=activation, **options))
    return outputs


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("choice", [0, -1])
def test_ties_and_extreme_multipliers(choice, target, force):
    """Each bias puts its channel's sums round a step of the output."""
    force(choice)
    b = Builder(-choice)
    rng, outputs = b.rng, []
    for activation, least, most in ((NONE, -8, -1), (RELU, -10, 0), (NONE, -34, 7), (RELU, -34, -20)):
        fractions = np.where(rng.random(96) < 0.3, rng.choice([1, 1.5, 2 - 2**-23], 96), rng.uniform(1, 2, 96))
        multipliers = (fractions * 2.0 ** rng.integers(least, most, 96)).astype(np.float32)
        reach = np.minimum(100, np.ceil(multipliers * 2.0**31))
        biases = np.clip((rng.integers(-reach, reach) + 0.5) / multipliers, 200 - 2**31, 2**31 - 200)
        outputs += rescaled(b, multipliers, biases, activation)
    every = np.arange(-128, 128, dtype=np.int8).reshape(1, 16, 16, 1)
    runs = [[every, np.int8([[value]])] * 4 for value in (-1, 0, 1)]
    check_tuned(b.finish(*outputs), target, runs=runs, passes="none")


@pytest.mark.parametrize("target", TARGETS)
def test_long_windows_and_wide_strides(target):
    """Offsets beyond an instruction's reach, loops beyond a short branch's, and both directions of a 1-D window."""
    b = Builder()
    outputs = [
        b.depthwise(b.input((1, 30, 1, 5)), (15, 1)),
        b.depthwise(b.input((1, 1, 70, 3)), (1, 33), padding=VALID),
        b.depthwise(b.input((1, 3, 6, 601)), stride=(1, 2)),
        b.depthwise(b.input((1, 5, 5, 4)), (7, 7), activation=RELU),
        b.conv(b.input((1, 3, 3, 139)), 70, (2, 2)),
        b.conv(b.input((1, 9, 600, 3)), 2, stride=(4, 150), padding=VALID),
        b.dense(b.input((1, 1301)), 7),
        b.pool(b.input((1, 16, 16, 300)), "AVERAGE", (16, 16)),
    ]
    check_tuned(b.finish(*outputs), target, optimize="speed")


@pytest.mark.parametrize("target", TARGETS)
def test_channels_first_is_read_and_written_in_place(target, force):
    force(0)
    b = Builder()
    layers = [
        lambda x: b.conv(x, 5),
        lambda x: b.conv(x, 4, (5, 3), (2, 1)),
        lambda x: b.conv(x, 3, (1, 1)),
        lambda x: b.depthwise(x, multiplier=2),
        b.pool,
    ]
    images = (b.transpose(b.input((1, 3, 9, 7)), [0, 2, 3, 1]) for _ in layers)
    check_tuned(b.finish(*(b.transpose(f(x), [0, 3, 1, 2]) for f, x in zip(layers, images, strict=True))), target)


@pytest.mark.parametrize("target", TARGETS)
def test_lstm_gates_are_dense_layers_with_int16_outputs(target, force):
    force(0)
    b = Builder()
    outputs = [lstm(b, b.input((batch, 2, 11)), 5, gain=gain) for batch, gain in ((1, 1), (1, 600), (5, 1), (5, 600))]
    build = check(b.finish(*outputs), target, on=BOTH)
    assert {PAIRS, LANES} <= set(kernels(build))


@pytest.mark.parametrize("target", TARGETS)
def test_every_sum_of_an_average(target):
    """Without a divide instruction, the mean of a whole window takes a reciprocal."""
    b, counts = Builder(), (2, 3, 6, 49, 255, 300)
    pools = [b.pool(b.input((1, 1, count, 512)), "AVERAGE", (1, count), (1, 1), VALID) for count in counts]
    runs = []
    for half in (0, 1):
        # Each channel's sum lies on one side of a step of the output.
        sums = [np.repeat(np.arange(-128, 128) * n + n // 2, 2) + np.tile([-half, 1 - half], 256) for n in counts]
        spread = [(total + np.arange(n)[:, None]) // n for total, n in zip(sums, counts, strict=True)]
        runs.append([np.minimum(values, 127).astype(np.int8)[None, None] for values in spread])
    check(b.finish(*pools), target, on=("host",), runs=runs)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("choice", [0, 2])
def test_the_longest_loops_stay_within_reach_of_a_branch(choice, target, force):
    """No inner loop, far strides, and the general requantizer with all its steps."""
    force(choice)
    b = Builder()
    outputs = [b.dense(b.input((rows, depth)), 9, scale=1e-5) for rows, depth in ((1, 23), (4, 62))]
    planes = b.transpose(b.input((1, 23, 37, 37)), [0, 2, 3, 1])
    outputs.append(b.transpose(b.conv(planes, 9, (1, 1), (37, 37), scale=1e-5), [0, 3, 1, 2]))
    check_tuned(b.finish(*outputs), target)


def chain():
    b = Builder()
    x = b.conv(b.input((1, 26, 13, 3)), 7, activation=RELU)
    wide = b.depthwise(b.conv(x, 18, (1, 1), activation=RELU6))
    y = b.pool(b.binary("MUL", b.binary("ADD", x, b.conv(wide, 7, (1, 1))), b.constant((1, 1, 1, 7))))
    return b.finish(y, b.dense(b.reshape(b.mean(b.depthwise(y, multiplier=4), [2]), [1, -1]), 9))


@pytest.mark.parametrize("target", TARGETS)
def test_rows_stream_through_a_chain(target):
    build = check(chain(), target, on=BOTH, optimize="ram")
    streamed = {layer.candidate.kernel for layer in build._program.layers if layer.stream is not None}
    assert {PAIRS, DEPTHWISE, "weighted sum"} <= streamed


@pytest.mark.parametrize(
    ("target", "compiler", "flags"),
    [
        ("cortex-m0", "arm-none-eabi-gcc", "-O0 -ffixed-r9"),
        ("cortex-m0plus", "arm-none-eabi-gcc", "-O3 -flto -fno-omit-frame-pointer -mpure-code"),
        ("cortex-m0plus", "arm-none-eabi-gcc", "-Os -mcpu=cortex-m3"),
        ("cortex-m0plus", "clang-19", "-O0"),
        ("cortex-m23", "clang-19", "-O2 -ffixed-r9 -fno-omit-frame-pointer"),
        ("cortex-m3", "arm-none-eabi-gcc", "-O0 -ffixed-r9 -mpure-code"),
        ("cortex-m3", "clang-19", "-Os -fno-omit-frame-pointer"),
    ],
)
def test_assembly_survives_compilers_and_flags(target, compiler, flags, monkeypatch, force):
    force(0)
    monkeypatch.setenv("MCUGEN_ARM_CC", compiler)
    build = check_tuned(chain(), target, on=("qemu",), cflags=flags.split())
    assert {PAIRS, LANES, DEPTHWISE} <= set(kernels(build))
