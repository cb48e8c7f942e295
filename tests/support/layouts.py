"""Models as exporters of channel-first frameworks write them, and what the pass tests ask of a build."""

import numpy as np

from support.builder import Builder

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


class Exporter(Builder):
    """Adds the operators that such models need."""

    def wrapped(self, layer, x, *arguments, **options):
        """An NHWC layer on an NCHW tensor, with a transpose on each side."""
        return self.transpose(layer(self.transpose(x, TO_NHWC), *arguments, **options), TO_NCHW)

    def part(self, x, axis, start, stop, step=1):
        begin, end, strides = [0] * len(x.shape), list(x.shape), [1] * len(x.shape)
        begin[axis], end[axis], strides[axis] = start, stop, step
        y = self.like(x, [len(range(*bounds)) for bounds in zip(begin, end, strides, strict=True)])
        return self.op("STRIDED_SLICE", [x, *map(self.ints, (begin, end, strides))], y, "StridedSliceOptions")

    def gather(self, x, axis, indices):
        y = self.like(x, (*x.shape[:axis], len(indices), *x.shape[axis + 1 :]))
        return self.op("GATHER", [x, self.ints(indices)], y, "GatherOptions", axis=axis)

    def shuffle(self, x, axis, groups):
        """ShuffleNet's reordering of channels."""
        split = (*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])
        swap = np.arange(len(split))
        swap[[axis, axis + 1]] = axis + 1, axis
        return self.reshape(self.transpose(self.reshape(x, split), swap.tolist()), x.shape)

    def pixel_shuffle(self, x, rows, columns):
        """PyTorch's, on an NCHW tensor."""
        batch, channels, height, width = x.shape
        split = self.reshape(x, (batch, channels // (rows * columns), rows, columns, height, width))
        return self.reshape(self.transpose(split, (0, 1, 4, 2, 5, 3)), (batch, -1, height * rows, width * columns))

    def depth_to_space(self, x, block):
        y = self.like(x, (x.shape[0], x.shape[1] * block, x.shape[2] * block, x.shape[3] // block**2))
        return self.op("DEPTH_TO_SPACE", [x], y, "DepthToSpaceOptions", blockSize=block)

    def space_to_depth(self, x, block):
        y = self.like(x, (x.shape[0], x.shape[1] // block, x.shape[2] // block, x.shape[3] * block**2))
        return self.op("SPACE_TO_DEPTH", [x], y, "SpaceToDepthOptions", blockSize=block)

    def sigmoid(self, x):
        return self.op("LOGISTIC", [x], self.tensor(x.shape, "int8", 1 / 256, -128))

    def relu(self, x):
        return self.op("RELU", [x], self.like(x))

    def scalar(self, name, x):
        return self.binary(name, x, self.constant(()))

    def matmul(self, a, b):
        y = self.activation((*a.shape[:-1], b.shape[-1]), a.scale * b.scale * 80 * np.sqrt(a.shape[-1]))
        return self.op("BATCH_MATMUL", [a, b], y, "BatchMatMulOptions")


def steps(build):
    """The operator of each step of the Program, with a window's layouts where they are not NHWC."""

    def describe(op):
        layouts = getattr(op, "input_layout", "NHWC"), getattr(op, "output_layout", "NHWC")
        return op.name if layouts == ("NHWC", "NHWC") else f"{op.name} {'>'.join(layouts)}"

    return [describe(layer.node.op) for layer in build._program.layers]


def weight_shapes(build):
    ops = (layer.node.op for layer in build._program.layers)
    return [op.filters.weights.shape for op in ops if hasattr(op, "filters")]
