"""Random nodes for testing kernels alone: every operator, under each layout and with constant operands."""

from dataclasses import replace

import numpy as np

from mcugen.frontend import import_model, read_model
from mcugen.ir import Const, Input, Node, TensorType
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.linear import Linear, is_convolution
from mcugen.ops.matmul import MatrixProduct
from mcugen.ops.movement import Reshape
from mcugen.ops.ring import RingAdvance, RingRead, RingWrite
from mcugen.ops.rows import ReadRows
from mcugen.ops.strided_copy import Access, Block, StridedCopy
from mcugen.ops.vectors import VectorOp
from mcugen.ops.window import NHWC, reads_image, reorder
from mcugen.passes.islands import FuseFloatIslands
from support import detectors, layers, signals
from support.builder import NONE, RELU, RELU6, SAME, VALID, Builder
from support.floats import in_float
from support.layers import pick
from support.streaming import lstm, svdf

LAYOUTS = ("NHWC", "NCHW", "NWHC", "NCWH", "NHCW", "NWCH")


def values_of(rng, tensor):
    if tensor.dtype.kind == "f":
        return np.asarray(rng.normal(0, 3, tensor.shape), tensor.dtype)
    if tensor.dtype.kind == "b" or tensor.dtype.itemsize > 2:  # wide integers may be indices
        return np.asarray(rng.integers(0, 2, tensor.shape), tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, tensor.shape), tensor.dtype)


def any_shape(b, rank=4):
    return tuple(pick(b, 1, 1, 2, 3, 5, 8, 12) for _ in range(rank))


def source(b, shape, dtype=None):
    dtype = dtype or pick(b, "int8", "int8", "int8", "int16")
    return b.input(shape, dtype, 0.05 if dtype == "int8" else 0.0002)


def image(b, channels, dtype=None):
    return source(b, (pick(b, 1, 1, 1, 2), pick(b, 1, 4, 7, 12), pick(b, 1, 3, 6, 9, 17), channels), dtype)


def padded(b, x):
    """Padding that `nodes_of` moves into the window, which may then lie wholly outside the image."""
    return b.pad(x, [(0, 0), layers.pair(b, 0, 3), layers.pair(b, 0, 3), (0, 0)]) if b.rng.random() < 0.15 else x


def convolution(b):
    groups = pick(b, 1, 1, 1, 2)
    x = padded(b, image(b, groups * pick(b, 1, 2, 3, 4, 6, 8, 13, 16, 36)))
    count = groups * pick(b, 1, 2, 5, 6, 8, 13)
    return b.conv(x, count, groups=groups, activation=pick(b, NONE, RELU, RELU6), **layers.window(b, x))


def square(b):
    x = source(b, (pick(b, 1, 1, 2), pick(b, 4, 7), pick(b, 4, 5, 12), pick(b, 4, 8, 20)), "int8")
    return b.conv(x, pick(b, 2, 6), padding=pick(b, SAME, VALID), activation=pick(b, NONE, RELU))


def pointwise(b):
    """The second has one column of outputs, so its pixels form a line in any layout."""
    x = source(b, (1, pick(b, 3, 6), pick(b, 5, 14), pick(b, 4, 16, 40)))
    return b.conv(x, pick(b, 3, 8), (1, 1), activation=pick(b, NONE, RELU)), b.conv(x, 4, (1, 1), (1, x.shape[2]))


def depthwise(b):
    x = padded(b, image(b, pick(b, 2, 3, 4, 8, 10, 20)))
    return b.depthwise(x, multiplier=pick(b, 1, 1, 1, 2), activation=pick(b, NONE, RELU), **layers.window(b, x))


def dense(b):
    x = source(b, (*pick(b, (1,), (1,), (2,), (1, 7), (3, 9)), pick(b, 1, 3, 8, 21, 64, 130, 300)))
    return b.dense(x, pick(b, 1, 4, 6, 17), pick(b, NONE, RELU), per_channel=pick(b, True, False))


def rectified(b):
    return b.dense(b.dense(source(b, (1, 4)), pick(b, 5, 32), RELU), pick(b, 3, 16, 37))


def pool(b):
    x = image(b, pick(b, 1, 3, 4, 7, 16, 21))
    return b.pool(x, pick(b, "MAX", "AVERAGE"), activation=pick(b, NONE, RELU6), **layers.window(b, x, dilated=False))


def deep_pools(b):
    """Of int8, with enough channels to fill a word."""
    x = image(b, pick(b, 4, 7, 16), "int8")
    options = {"activation": pick(b, NONE, RELU6), **layers.window(b, x, dilated=False)}
    return b.pool(x, "MAX", **options), b.pool(x, "AVERAGE", **options)


def arithmetic(b):
    shape = any_shape(b, pick(b, 2, 3, 4, 4))
    x = source(b, shape)
    y = source(b, pick(b, shape, tuple(pick(b, size, 1) for size in shape)), x.dtype)
    x, y = pick(b, (x, y), (y, x))
    name = pick(b, "ADD", "SUB", "MUL", "PRELU", "SQUARED_DIFFERENCE", "MAXIMUM")
    if name in ("ADD", "SUB", "MUL"):
        return b.binary(name, x, y, pick(b, NONE, RELU))
    if name == "MAXIMUM":
        return b.op(name, [x, b.quantize(y, x.scale, x.zero_point, x.dtype)], b.like(x, shape))
    return b.op(name, [x, y], b.activation(shape, x.scale * 4, x.dtype))


def by_row(b):
    """One operand for each row, wherever the rows lie."""
    shapes = {(6, 5): (6, 1), (1, 6, 3, 4): (1, 6, 1, 1), (1, 1, 6, 5): (1, 1, 6, 1)}
    return tuple(b.binary(pick(b, "ADD", "MUL"), *(source(b, x, "int8") for x in pair)) for pair in shapes.items())


def functions(b):
    x, wide = source(b, any_shape(b), "int8"), source(b, any_shape(b), "int16")
    return (
        b.op("LOGISTIC", [x], b.tensor(x.shape, "int8", 1 / 256, -128)),
        b.op(pick(b, "LOGISTIC", "TANH"), [wide], b.tensor(wide.shape, "int16", 2.0**-15)),
        b.quantize(wide, 0.05),
        b.softmax(x),
        b.op("SOFTMAX", [wide], b.tensor(wide.shape, "int16", 2.0**-15), "SoftmaxOptions", beta=1.0),
        b.op("LOG_SOFTMAX", [x], b.tensor(x.shape, "int8", 1 / 16, 127)),
        b.op("L2_NORMALIZATION", [x], b.tensor(x.shape, "int8", 1 / 128), "L2NormOptions"),
    )


def reductions(b):
    x = source(b, tuple(pick(b, 2, 3, 5, 8, 19) for _ in range(4)))
    axes = pick(b, [1, 2], [2, 3], [3], [1], [0, 2])
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    largest = b.op("REDUCE_MAX", [x, b.ints(axes)], b.like(x, kept), "ReducerOptions", keepDims=True)
    row = source(b, (3, 7), "int8")
    place = b.op("ARG_MAX", [row, b.ints(1)], b.tensor((3,), "int32"), "ArgMaxOptions", outputType=2)
    return b.mean(x, axes), b.mean(source(b, (1, 3, 5, pick(b, 4, 6, 20)), "int8"), [1, 2]), largest, place


def moves(b):
    x, axis = source(b, any_shape(b)), pick(b, 1, 2, 3)
    part, picks = [max(size - 1, 1) for size in x.shape], b.rng.integers(0, x.shape[axis], 5)
    picked = np.zeros(x.shape).take(picks, axis).shape
    table, indices = source(b, (4, 6)), b.input((5,), "int32")
    patch = b.input((2, 3), table.dtype, table.scale, table.zero_point)
    return (
        b.transpose(x, b.rng.permutation(4)),
        b.pad(x, b.rng.integers(0, 3, (4, 2))),
        b.concat([x, b.input(x.shape, x.dtype, x.scale, x.zero_point)], axis),
        b.op("SLICE", [x, b.ints(np.subtract(x.shape, part)), b.ints(part)], b.like(x, part)),
        b.op("GATHER", [x, b.ints(picks)], b.like(x, picked), "GatherOptions", axis=axis),
        b.op("GATHER", [table, indices], b.like(table, (5, 6)), "GatherOptions", axis=0),
        b.op("DYNAMIC_UPDATE_SLICE", [table, patch, b.input((2,), "int32")], b.like(table)),
    )


def attention(b):
    batch, rows, depth, columns = pick(b, 1, 2), pick(b, 1, 3, 7), pick(b, 2, 5, 16, 23), pick(b, 1, 4, 7)
    left = source(b, (batch, rows, depth))
    right = source(b, (batch, depth, columns), left.dtype)
    scale = left.scale * right.scale * pick(b, np.iinfo(left.dtype).max * np.sqrt(depth), 3.0, 0.7)
    return b.op(
        "BATCH_MATMUL", [left, right], b.activation((batch, rows, columns), scale, left.dtype), "BatchMatMulOptions"
    )


def resizing(b):
    x = source(b, (1, 3, 4, pick(b, 3, 6)), "int8")
    return b.op("RESIZE_BILINEAR", [x, b.ints([5, 7])], b.like(x, (1, 5, 7, x.shape[3])), "ResizeBilinearOptions")


def recurrent(b):
    x = b.input((pick(b, 1, 2), 1, pick(b, 3, 8)), scale=4 / 127)
    cells = lstm(b, x, pick(b, 1, 4, 6, 6, 7), clip=pick(b, 0.0, 0.7), cell_scale=2.0 ** pick(b, -9, -12, -15))
    return cells, svdf(b, b.input((1, 9)), pick(b, 3, 8), pick(b, 1, 2), pick(b, 3, 8), pick(b, "int8", "int16"))


def island(b):
    x = b.dequantize(source(b, (1, 5, 4, 3), "int8"))
    weights, bias = (b.tensor(shape, "float32", data=b.rng.normal(0, 1, shape)) for shape in ((2, 3, 3, 3), (2,)))
    options = {"strideH": 1, "strideW": 1, "padding": SAME}
    y = b.op("CONV_2D", [x, weights, bias], b.tensor((1, 5, 4, 2), "float32"), "Conv2DOptions", **options)
    y = b.pool(y, pick(b, "MAX", "AVERAGE"), (3, 3), (1, 1), SAME)
    return b.quantize(b.op("CUMSUM", [y, b.ints(pick(b, 1, 3))], b.like(y), "CumsumOptions"), 0.5)


def float_arithmetic(b):
    """`nodes_of` gives these operators both alone and fused."""
    shape = any_shape(b)
    x, y = (b.dequantize(source(b, each)) for each in (shape, tuple(pick(b, size, 1) for size in shape)))
    product = b.op("MUL", [b.op("ABS", [x], b.like(x)), y], b.like(x), "MulOptions")
    z, axis = b.dequantize(source(b, shape)), pick(b, 1, 2, 3)
    kept = b.like(z, (*shape[:axis], 1, *shape[axis + 1 :]))
    return b.quantize(product, 0.3), b.op("SUM", [z, b.ints([axis])], kept, "ReducerOptions", keepDims=True)


SAMPLES = {
    "convolution": [convolution] * 4 + [square, pointwise],
    "depthwise": [depthwise] * 6,
    "dense": [dense] * 5 + [attention, recurrent],
    "pool": [pool] * 6 + [reductions] * 2 + [deep_pools],
    "elementwise": [arithmetic] * 8 + [by_row, functions],
    "float": [convolution, convolution, pointwise, depthwise, depthwise, dense, dense, rectified, attention, recurrent],
    "other": [moves, resizing, island, float_arithmetic],
    "audio": [signals.front_end, signals.any_fft, signals.any_fft],
    "detection": [detectors.any_detector],
}


def nodes_of(kind, seed):
    """Each node reads new inputs or constants of its own."""
    b = Builder([seed, *kind.encode()])
    results = [make(b) for make in SAMPLES[kind]]
    outputs = [tensor for result in results for tensor in (result if isinstance(result, tuple) else [result])]
    model = b.finish(*outputs)
    graph = import_model(read_model(in_float(model) if kind == "float" else model)).graph
    fused = FuseFloatIslands().run(graph, None).nodes if kind == "other" else ()
    nodes = [
        _with_padding(node)
        for node in dict.fromkeys((*graph.nodes, *fused))
        if node.inputs and not isinstance(node.op, Reshape)
    ]
    nodes = [_alone(node.op, *(tensor.type for tensor in node.inputs)) for node in nodes]
    nodes += [_strided_copy(), *_rings(), *_row_reads()] * (kind == "other")
    return [variant for node in nodes for variant in (node, *_variants(b, node))]


def _alone(op, *types):
    return Node(op, tuple(Node(Input(tensor)) for tensor in types))


def _strided_copy():
    block = Block((3, 4), Access(0, (4, 1)), Access(0, (1, 3)))
    return _alone(StridedCopy((4, 3), (block,)), TensorType((3, 4), np.dtype(np.int8)))


def _row_reads():
    for shape, dtype in ((2, 9, 3), np.int8), ((1, 5, 2), np.int16):
        yield Node(
            ReadRows(1, 2), (Node(Input(TensorType(shape, np.dtype(dtype)))), Node(Const(np.array([3], np.int32))))
        )


def _rings():
    for shape, dtype, oldest in ((1, 9, 4), np.int8, 7), ((2, 9, 3), np.int16, 4), ((1, 9, 1), np.int8, 9):
        ring, new = (Node(Input(TensorType((shape[0], rows, shape[2]), np.dtype(dtype)))) for rows in (9, 3))
        position = Node(Const(np.array([oldest], np.int32)))
        for runs in ((0, 9),), ((1, 1), (4, 1), (7, 1)), ((6, 3), (0, 1), (1, 4)):
            yield Node(RingRead(1, runs), (ring, position))
        yield from (Node(RingWrite(1), (ring, position, new)), Node(RingAdvance(3, 9), (position,)))


def _with_padding(node):
    op, pad = node.op, node.inputs[0].op
    if not reads_image(op) or pad.name != "Pad":
        return node
    sides = {
        side: tuple(np.add(getattr(op.window, side), getattr(pad, side)[1:3]).tolist()) for side in ("before", "after")
    }
    return Node(replace(op, window=replace(op.window, **sides)), node.inputs[0].inputs)


def _variants(b, node):
    op, types = node.op, [tensor.type for tensor in node.inputs]

    def order(rank):
        return tuple(b.rng.permutation(rank).tolist())

    def stored(tensor, perm):
        return TensorType(tuple(tensor.shape[axis] for axis in np.argsort(perm)), tensor.dtype)

    if isinstance(op, Linear) and op.filters.order_matters and op.groups == 1:
        yield _alone(replace(op, filters=op.filters.inputs(np.array(order(op.filters.weights.shape[3])))), *types)
    if reads_image(op):
        for reads, writes in ("NCHW", NHWC), ("NWHC", NHWC), (pick(b, *LAYOUTS), pick(b, "NCHW", *LAYOUTS[1:])):
            image = TensorType(reorder(types[0].shape, NHWC, reads), types[0].dtype)
            yield _alone(replace(op, input_layout=reads, output_layout=writes), image)
        if is_convolution(op) and op.groups == 1:  # pixel shuffles, with four times the channels
            filters = op.filters.outputs(b.rng.integers(0, op.filters.count, 4 * op.filters.count))
            layout, blocks = pick(b, ("NHPWC", (2,)), ("NCHPWQ", (2, 2)), ("PNHWC", (4,)))
            yield _alone(replace(op, filters=filters, output_layout=layout, output_blocks=blocks), *types)
    elif isinstance(op, VectorOp):
        reading = order(types[0].rank)
        yield _alone(replace(op, input_perm=reading, output_perm=order(len(reading))), stored(types[0], reading))
    elif isinstance(op, MatrixProduct):
        perms = tuple(order(tensor.rank) for tensor in types)
        yield _alone(replace(op, perms=perms, output_perm=order(types[0].rank)), *map(stored, types, perms))
    elif isinstance(op, Elementwise) and len(types) > 1:
        smallest = min(range(len(types)), key=lambda index: types[index].count)
        for _ in range(2):  # equal but for their constants
            constant = Node(Const(values_of(b.rng, types[smallest])))
            yield Node(op, tuple(constant if i == smallest else x for i, x in enumerate(node.inputs)))
