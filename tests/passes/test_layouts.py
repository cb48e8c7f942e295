"""What is left of a channel-first model after conversion. Each build is also checked against TFLite Micro."""

import numpy as np
import pytest
from support.builder import RELU, VALID
from support.check import check, random_runs
from support.layouts import TO_NCHW, TO_NHWC, Exporter, steps

import mcugen

FIRST, LAST = "Conv2D NCHW>NHWC", "Conv2D NHWC>NCHW"
PLANES = [[0, 0], [0, 0], [1, 1], [2, 0]]


def one_convolution(b, x):
    return b.wrapped(b.conv, x, 4), ["Conv2D NCHW>NCHW"]


def convolution_bias_and_pool(b, x):
    y = b.binary("ADD", b.wrapped(b.conv, x, 4), b.constant((4, 1, 1)))
    return b.wrapped(b.pool, y), [FIRST, "Add", "MaxPool2D NHWC>NCHW"]


def concat(b, x):
    left = b.wrapped(b.conv, x, 4, scale=0.3, zero_point=1)
    right = b.wrapped(b.conv, x, 5, size=(1, 1), scale=0.3, zero_point=1)
    return b.wrapped(b.conv, b.concat([left, right], 1), 4), [FIRST, FIRST, "Concat", LAST]


def two_paths(b, x):
    y = b.sigmoid(b.wrapped(b.conv, x, 4))
    paths = b.wrapped(b.conv, y, 3), b.wrapped(b.pool, y)
    return paths, [FIRST, "Lookup", LAST, "MaxPool2D NHWC>NCHW"]


def residual_block(b, x):
    y = b.wrapped(b.conv, x, 4, activation=RELU)
    z = b.wrapped(b.conv, b.wrapped(b.conv, y, 4, activation=RELU), 4)
    return b.wrapped(b.conv, b.binary("ADD", y, z), 2), [FIRST, "Conv2D", "Conv2D", "Add", LAST]


def residual_round_the_ports(b, x):
    return b.binary("ADD", x, b.wrapped(b.conv, b.wrapped(b.conv, x, 8), 3)), [FIRST, LAST, "Add"]


def scalar_add(b, x):
    return b.wrapped(b.conv, b.scalar("ADD", b.wrapped(b.conv, x, 4)), 2), [FIRST, "Lookup", LAST]


def scale_and_shift(b, x):
    y = b.binary("MUL", b.wrapped(b.conv, x, 4), b.constant((1, 4, 1, 1)))
    return b.wrapped(b.conv, b.binary("ADD", y, b.constant((4, 1, 1))), 2), [FIRST, "Mul", "Add", LAST]


def flatten_and_dense(b, x):
    y = b.reshape(b.sigmoid(b.wrapped(b.conv, x, 4)), (1, -1))
    return b.dense(b.scalar("MUL", y), 5), [FIRST, "Lookup", "Dense"]


def dense_and_unflatten(b, x):
    y = b.reshape(b.dense(b.reshape(x, (1, -1)), 48), (1, 4, 3, 4))
    return b.wrapped(b.conv, y, 2), ["Dense", LAST]


def pads(b, x):
    y = b.wrapped(b.conv, b.pad(x, PLANES), 4, padding=VALID)
    return b.wrapped(b.conv, b.pad(y, [[0, 0], [1, 2], [0, 1], [0, 0]]), 2, padding=VALID), [FIRST, LAST]


def squeeze_and_excite(b, x):
    y = b.wrapped(b.conv, x, 4)
    gate = b.sigmoid(b.wrapped(b.conv, b.mean(y, [2, 3], keep_dims=True), 4, size=(1, 1)))
    return b.wrapped(b.conv, b.binary("MUL", y, gate), 2), [FIRST, "Sum", "Conv2D", "Lookup", "Mul", LAST]


def channel_shuffle(b, x):
    parts = [b.wrapped(b.conv, x, 4, size=(size, size), scale=0.3, zero_point=0) for size in (1, 3)]
    y = b.wrapped(b.depthwise, b.pad(b.shuffle(b.concat(parts, 1), 1, 2), PLANES))
    return b.wrapped(b.conv, y, 2), [FIRST, FIRST, "Concat", "Conv2D", LAST]


def shuffle_at_each_port(b, x):
    y = b.wrapped(b.conv, b.shuffle(b.reshape(x, (1, 6, 4, 6)), 1, 2), 4)
    return b.shuffle(b.wrapped(b.conv, y, 6), 1, 3), [FIRST, LAST]


def shuffle_by_gather(b, x):
    y = b.gather(b.wrapped(b.conv, x, 4), 1, [2, 0, 3, 1])
    return b.wrapped(b.conv, y, 2), [FIRST, LAST]


def conv1d(b, x):
    def layer(y, channels):
        image = b.reshape(b.transpose(b.pad(y, [[0, 0], [0, 0], [2, 0]]), (0, 2, 1)), (1, 1, -1, y.shape[1]))
        return b.transpose(b.reshape(b.conv(image, channels, (1, 3), padding=VALID), (1, -1, channels)), (0, 2, 1))

    y = layer(layer(b.reshape(x, (1, 3, 48)), 4), 5)
    return b.dense(b.reshape(y, (1, -1)), 3), ["Conv2D NHCW>NHWC", "Conv2D", "Dense"]


def detection_head(b, x):
    y = b.wrapped(b.conv, x, 4)
    heads = [b.sigmoid(b.wrapped(b.conv, y, 4, stride=(stride, stride))) for stride in (1, 2)]
    joined = b.concat([b.reshape(head, (1, 4, -1)) for head in heads], 2)
    return joined, [FIRST, LAST, "Lookup", LAST, "Lookup", "Concat"]


def attention(b, x):
    tokens = b.reshape(x, (1, 12, 12))
    q, k, v = (b.reshape(b.dense(tokens, 8), (1, 12, 2, 4)) for _ in range(3))
    scores = b.softmax(b.matmul(b.transpose(q, (0, 2, 1, 3)), b.transpose(k, (0, 2, 3, 1))))
    mixed = b.transpose(b.matmul(scores, b.transpose(v, (0, 2, 1, 3))), (0, 2, 1, 3))
    return b.dense(b.reshape(mixed, (1, 12, 8)), 3), ["Dense", "Dense", "MatMul", "Softmax", "Dense", "MatMul", "Dense"]


def softmax_over_channels(b, x):
    return b.wrapped(b.softmax, b.wrapped(b.conv, x, 4)), [FIRST, "Softmax"]


def normalizations_at_the_ports(b, x):
    def normalize(x):
        return b.op("L2_NORMALIZATION", [x], b.tensor(x.shape, "int8", 1 / 128), "L2NormOptions")

    def logarithms(x):
        return b.op("LOG_SOFTMAX", [x], b.tensor(x.shape, "int8", 1 / 16, 127))

    columns = b.transpose(b.softmax(b.transpose(x, (0, 3, 1, 2))), (0, 3, 1, 2))
    return (b.wrapped(normalize, x), b.transpose(logarithms(x), TO_NHWC), columns), [
        "L2Normalize",
        "LogSoftmax",
        "Softmax",
    ]


def token_mixing(b, x):
    y = b.dense(b.transpose(b.reshape(x, (1, 9, 16)), (0, 2, 1)), 5)
    return b.transpose(y, (0, 2, 1)), ["Conv2D NHCW>NHCW"]


def interleaving_join(b, x):
    """The way in which a transposed convolution ends."""
    rows = [b.conv(b.transpose(x, TO_NHWC), 4, scale=0.3, zero_point=0) for _ in range(2)]
    return b.transpose(b.reshape(b.concat(rows, 2), (1, 12, 16, 2)), TO_NCHW), [FIRST, FIRST, "StridedCopy"]


def join_before_an_output(b, x):
    """Real and imaginary parts, each of which the join could take in place."""
    parts = [b.binary(name, x, b.constant(x.shape), scale=0.1, zero_point=0) for name in ("ADD", "SUB")]
    return b.transpose(b.concat(parts, 0), (3, 2, 1, 0)), ["Add", "Add", "StridedCopy"]


def shufflenet_unit(b, x):
    y = b.wrapped(b.conv, b.wrapped(b.conv, x, 8), 16, size=(1, 1), groups=2, activation=RELU)
    y = b.wrapped(b.depthwise, b.shuffle(y, 1, 2))
    return b.wrapped(b.conv, y, 8, size=(1, 1), groups=2), [FIRST, "Conv2D", "Conv2D", LAST]


def transposed_crop(b, x):
    return b.transpose(b.part(x, 3, 6, 0, -2), TO_NHWC), ["StridedCopy"]


def transposes_that_cancel(b, x):
    y = b.reshape(b.transpose(b.reshape(b.transpose(x, TO_NHWC), (1, 48, 3)), (2, 0, 1)), (3, 6, 8))
    return b.sigmoid(y), ["Lookup"]


CASES = [
    one_convolution,
    convolution_bias_and_pool,
    concat,
    two_paths,
    residual_block,
    residual_round_the_ports,
    scalar_add,
    scale_and_shift,
    flatten_and_dense,
    dense_and_unflatten,
    pads,
    squeeze_and_excite,
    channel_shuffle,
    shuffle_at_each_port,
    shuffle_by_gather,
    conv1d,
    detection_head,
    attention,
    softmax_over_channels,
    normalizations_at_the_ports,
    token_mixing,
    interleaving_join,
    join_before_an_output,
    shufflenet_unit,
    transposed_crop,
    transposes_that_cancel,
]


def model_of(*cases):
    """The model, and the steps that its last case expects."""
    b, outputs = Exporter(), []
    for case in cases:
        results, expected = case(b, b.input((1, 3, 6, 8)))
        outputs += results if isinstance(results, tuple) else [results]
    return b.finish(*outputs), expected


@pytest.mark.parametrize("case", CASES)
def test_the_steps_after_conversion(case):
    model, expected = model_of(case)
    build = check(model, on=("numpy",))
    assert steps(build) == expected
    assert build.manifest["runtime_transposes"] == 0
    assert build.manifest["transposes"]["survivors"] == []


@pytest.mark.parametrize(("target", "where"), [("host", "host"), ("cortex-m4", "qemu")])
def test_the_c_of_every_case_is_exact(target, where):
    check(model_of(*CASES)[0], target, on=(where,))


def test_a_survivor_is_counted_and_explained():
    b = Exporter()
    y = b.reshape(b.wrapped(b.conv, b.input((1, 3, 6, 8)), 4), (4, 3, 2, 8))
    build = check(b.finish(b.transpose(y, (2, 0, 3, 1))), on=("numpy",))  # it cuts the rows apart
    assert steps(build) == [FIRST, "Transpose"]
    assert build.manifest["runtime_transposes"] == 1
    assert build.manifest["transposes"]["model"] == 3
    (survivor,) = build.manifest["transposes"]["survivors"]
    assert survivor["from"][-1] == "TRANSPOSE #4"
    assert "CONV_2D #1" in survivor["reason"]
    assert "output" in survivor["reason"]


@pytest.mark.parametrize(("before", "after"), [(2, 2), (2, 3), (4, 2), (3, 4)])
def test_a_grouped_convolution_reads_round_a_shuffle_with_no_more_work(before, after):
    b = Exporter()
    y = b.shuffle(b.conv(b.input((2, 5, 6, 12)), 24, (1, 1), groups=before), 3, before)
    windows = [{"size": (1, 1)}, {"stride": (1, 2)}, {"size": (2, 1), "dilation": (2, 2), "padding": VALID}]
    model = b.finish(*(b.conv(y, 12, groups=after, **window) for window in windows))
    build, plain = check(model), mcugen.compile(model, target="host", passes="none")
    assert steps(build) == ["Conv2D"] * 4
    assert len({sum(layer["macs"] for layer in each.manifest["layers"]) for each in (build, plain)}) == 1


def test_a_shuffle_that_no_window_can_read_stays_one_copy():
    b = Exporter()
    y = b.gather(b.conv(b.input((1, 5, 5, 4)), 8, groups=2), 3, [0, 1, 2, 7, 3, 4, 5, 6])
    build = check(b.finish(b.conv(y, 4, groups=2)), on=("numpy",))
    assert steps(build) == ["Conv2D", "Take", "Conv2D"]
    assert "groups" in build.manifest["transposes"]["survivors"][0]["reason"]


def test_a_join_does_not_hide_a_transpose_of_each_part():
    b = Exporter()
    parts = [b.input((1, 5, 6), zero_point=0) for _ in range(2)]
    build = check(b.finish(b.transpose(b.concat(parts, 0), (0, 2, 1))), on=("numpy",))
    assert build.manifest["runtime_transposes"] == 1


def test_a_tensor_plus_its_own_transpose_needs_one_copy():
    b = Exporter()
    x = b.sigmoid(b.input((1, 5, 5, 2)))
    build = check(b.finish(b.binary("ADD", x, b.transpose(x, (0, 2, 1, 3)))), on=("numpy",))
    assert steps(build) == ["Lookup", "Transpose", "Add"]


def test_a_channel_first_model_is_as_fast_as_its_twin():
    def instructions(channels_first):
        b = Exporter()
        layer = b.wrapped if channels_first else lambda make, *arguments, **options: make(*arguments, **options)
        x = layer(b.conv, b.input((1, 3, 16, 16) if channels_first else (1, 16, 16, 3)), 16, activation=RELU)
        y = layer(b.conv, b.binary("ADD", x, layer(b.conv, x, 16)), 8, stride=(2, 2))
        build = mcugen.compile(b.finish(y), target="cortex-m4")
        runner = build.on_qemu()
        (result,) = runner.run(*random_runs(build)[0])
        assert np.unique(result).size > 20
        return runner.instructions

    assert instructions(True) == pytest.approx(instructions(False), rel=0.05)
