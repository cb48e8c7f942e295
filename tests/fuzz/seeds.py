"""The valid models that are mutated. They are small, so that most changes hit structure and not weights."""

from functools import cache
from pathlib import Path

from support.builder import RELU, RELU6, VALID, Builder
from support.control import branch, get_row, put_row, repeat, starts_positive
from support.signals import any_fft, custom
from support.streaming import assign, call_once, delay_line, lstm, svdf
from support.weighted import as_float, asymmetric, restore, transpose_conv

USERS_OPERATOR = "Mine"
EXAMPLES = Path(__file__).parents[2] / "examples"


def convolutions(b):
    x = b.conv(b.quantize(b.input((1, 6, 5, 3), "float32"), 0.05), 4, activation=RELU)
    y = b.depthwise(b.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), padding=VALID)
    return [b.dequantize(b.softmax(b.dense(b.mean(b.pool(b.binary("ADD", x, y)), [1, 2]), 3)))]


def channels_first(b):
    x = b.conv(b.transpose(b.input((1, 4, 3, 5)), [0, 2, 3, 1]), 4, groups=2, dilation=(2, 1))
    y = b.transpose(b.concat([x, b.binary("MUL", x, b.constant((4,)))], 3), [0, 3, 1, 2])
    return [y, b.dense(b.reshape(y, (1, -1)), 2)]


def recurrent(b):
    return [lstm(b, b.input((1, 23, 3)), 4, clip=10.0)]


def control_flow(b):
    def turn(index, collected, x):
        row = get_row(b, x, index)
        (row,) = branch(b, starts_positive(b, row), lambda x: [b.binary("MUL", x, x)], lambda x: [x], [row])
        return [
            put_row(b, collected, index, b.op("RESHAPE", [row, b.ints(row.shape)], b.like(collected, row.shape))),
            x,
        ]

    x = b.input((3, 4))
    collected, _ = repeat(b, 3, turn, [b.constant(x.shape), x])
    return repeat(b, 2, lambda _, x: [b.dense(x, 4)], [collected], "NOT_EQUAL")


def users_operator(b):
    x = b.input((1, 4))
    results = [b.activation((2, 2), 0.1), b.tensor((3,), "float32")]
    y, z = custom(b, USERS_OPERATOR, [x, b.constant((2,))], results, gain=3)
    return [b.dense(y, 2), z]


def filter_bank(b):
    return [svdf(b, svdf(b, b.input((1, 5)), 4, 2, 3), 2, 1, 2, "int16")]


def variables(b):
    x = b.input((1, 1, 1, 4))
    with call_once(b):
        assign(b, "rows", b.tensor((1, 2, 1, 4), "int8", x.scale, x.zero_point, data=range(8)))
    return [b.conv(delay_line(b, "rows", x, 2), 2, size=(3, 1), padding=VALID)]


def upsampling(b):
    x = transpose_conv(b, b.input((1, 2, 3, 2)), 2, (3, 3), (2, 2), activation=RELU6)
    x = b.op("RESIZE_NEAREST_NEIGHBOR", [x, b.ints([5, 7])], b.like(x, (1, 5, 7, 2)), "ResizeNearestNeighborOptions")
    return [b.op("RESIZE_BILINEAR", [x, b.ints([6, 4])], b.like(x, (1, 6, 4, 2)), "ResizeBilinearOptions")]


def int16(b):
    x = b.conv(b.input((1, 3, 3, 2), "int16", 1e-3), 2)
    y = b.op("TANH", [b.binary("SUB", x, b.depthwise(x))], b.tensor(x.shape, "int16", 2**-15))
    return [b.op("SOFTMAX", [b.dense(y, 2)], b.like(y), "SoftmaxOptions", beta=1.0)]


def uint8(b):
    x = asymmetric(b, b.conv(b.input((1, 4, 4, 2), "uint8"), 2, per_channel=False), 100)
    return [asymmetric(b, b.dense(b.pool(x, "AVERAGE"), 3, per_channel=False), 140)]


def islands(b):
    x = b.conv(b.input((1, 3, 3, 2)), 2)
    restore(b, 1, "int4", b.rng.integers(-8, 8, 36))
    wave = b.op("SIN", [b.dequantize(x)], b.tensor(x.shape, "float32"))
    total = b.op("ADD", [wave, as_float(b, b.conv, x, 2)], b.like(wave), "AddOptions")
    return [b.quantize(total, 0.1), b.quantize(wave, 0.01)]


def slicing(b):
    x = b.input((2, 4, 6))
    bounds = map(b.ints, ([0, 1, 5], [2, 4, 0], [1, 2, -2]))
    y = b.op("STRIDED_SLICE", [x, *bounds], b.like(x, (2, 2, 3)), "StridedSliceOptions")
    halves = b.op("SPLIT", [b.ints(1), y], [b.like(x, (2, 1, 3)) for _ in range(2)], "SplitOptions", numSplits=2)
    y = b.op("PACK", halves, b.like(x, (2, 2, 1, 3)), "PackOptions", valuesCount=2, axis=1)
    y = b.op("TILE", [y, b.ints([1, 1, 2, 1])], b.like(x, (2, 2, 2, 3)))
    y = b.op("GATHER", [y, b.ints([2, 0])], b.like(x, (2, 2, 2, 2)), "GatherOptions", axis=3)
    mirrored = b.like(x, (2, 3, 3, 2))
    return [b.op("MIRROR_PAD", [y, b.ints([[0, 0], [1, 0], [0, 1], [0, 0]])], mirrored, "MirrorPadOptions")]


def shape_arithmetic(b):
    x = b.input((1, 6, 4))
    shape = b.op("SHAPE", [x], b.tensor((3,), "int32"), "ShapeOptions", outType=2)
    count = b.op("REDUCE_PROD", [shape, b.ints([0])], b.tensor((1,), "int32"), "ReducerOptions", keepDims=True)
    flat = b.op("RESHAPE", [x, count], b.like(x, (24,)))
    filled = b.op("FILL", [count, b.constant(())], b.like(x, (24,)))
    y = b.op("EXPAND_DIMS", [b.binary("ADD", flat, filled), b.ints(0)], b.like(x, (1, 24)))
    return [b.op("ARG_MAX", [y, b.ints(1)], b.tensor((1,), "int32"), "ArgMaxOptions", outputType=2)]


def dilation(b):
    x, block, none = b.input((1, 4, 4, 4)), b.ints([2, 2]), b.ints([[0, 0], [0, 0]])
    y = b.op("SPACE_TO_BATCH_ND", [x, block, b.ints([[2, 2], [2, 2]])], b.like(x, (4, 4, 4, 4)))
    y = b.conv(y, 4, padding=VALID)
    y = b.op("BATCH_TO_SPACE_ND", [y, block, none], b.like(y, x.shape))
    return [b.op("DEPTH_TO_SPACE", [y], b.like(y, (1, 8, 8, 1)), "DepthToSpaceOptions", blockSize=2)]


def attention(b):
    x = b.input((1, 3, 4))
    scores = b.op("BATCH_MATMUL", [x, x], b.activation((1, 3, 3), 0.5), "BatchMatMulOptions", adjY=True)
    y = b.op("LEAKY_RELU", [scores], b.like(scores), "LeakyReluOptions", alpha=0.1)
    y = b.op("SQUARED_DIFFERENCE", [y, b.mean(y, [2], True)], b.activation(y.shape, 9.0))
    y = b.op("PRELU", [y, b.constant((3,))], b.like(y))
    normal = b.op("L2_NORMALIZATION", [x], b.tensor(x.shape, "int8", 1 / 128), "L2NormOptions")
    logarithms = b.op("LOG_SOFTMAX", [scores], b.tensor(y.shape, "int8", 1 / 16, 127))
    return [b.op("SUM", [y, b.ints([1])], b.like(y, (1, 3)), "ReducerOptions"), normal, logarithms]


def spectrum(b):
    return [any_fft(b)]


_LAYERS = [convolutions, channels_first, recurrent, filter_bank, variables, upsampling, int16, uint8, islands]
_LAYERS += [slicing, shape_arithmetic, dilation, attention, control_flow, users_operator, spectrum]


@cache
def seeds():
    """Models by name."""
    models = {path.stem: path.read_bytes() for path in sorted(EXAMPLES.glob("*/*.tflite"))}
    for layers in _LAYERS:
        b = Builder()
        models[layers.__name__] = b.finish(*layers(b))
    return models
