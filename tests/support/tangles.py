"""Random models full of what passes act on: transposes, forks, shuffles, pads, scalars and dead channels."""

import math

import numpy as np

from support.builder import NONE, RELU, SAME, VALID
from support.layouts import Exporter

MOST_ELEMENTS = 1500


class Tangle(Exporter):
    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def axis(self, x):
        return self.between(0, len(x.shape) - 1)

    def weights(self, shape, output_axis):
        """Some inputs are never read, and some outputs are their bias or always clamp."""
        weights = self.rng.integers(-127, 128, shape)
        count = shape[output_axis]
        bias = self.rng.integers(-4000, 4000, count)
        if self.between(0, 1):
            weights[..., self.rng.random(shape[-1]) < 0.3] = 0
            np.moveaxis(weights, output_axis, 0)[self.rng.random(count) < 0.3] = 0
            bias += self.rng.choice([0, 0, -(2**22), 2**22], count)
        return {"weights": weights, "bias": bias, "activation": self.pick([NONE, RELU])}

    def image_layer(self, x):
        x = x if len(x.shape) == 4 else self.reshape(x, np.insert(x.shape, [1] * (4 - len(x.shape)), 1).tolist())
        perm = self.pick([(0, 1, 2, 3), (0, 2, 3, 1), (0, 2, 3, 1), tuple(self.rng.permutation(4).tolist())])
        x = self.transpose(x, perm)
        size = tuple(self.between(1, min(3, length)) for length in x.shape[1:3])
        window = {"size": size, "stride": (self.between(1, 2), 1), "padding": self.pick([SAME, VALID])}
        for kind in self.rng.choice(["conv", "conv", "depthwise", "MAX", "AVERAGE"], self.between(1, 3)):
            if kind == "conv":
                count = self.pick([3, 4, 6, 8, 12])
                x = self.conv(x, count, **window, **self.weights((count, *size, x.shape[3]), 0))
            elif kind == "depthwise":
                x = self.depthwise(x, **window, **self.weights((1, *size, x.shape[3]), 3))
            else:
                x = self.pool(x, kind, **window)
            window["padding"] = SAME
        return self.transpose(x, np.argsort(perm).tolist()) if self.between(0, 2) else x

    def dense_layer(self, x):
        x = self.reshape(x, (x.shape[0], -1)) if self.between(0, 1) else x
        count = self.pick([4, 6, 12])
        return self.dense(x, count, per_channel=bool(self.between(0, 1)), **self.weights((count, x.shape[-1]), 0))

    def reshaped(self, x):
        shape, rest = [], math.prod(x.shape)
        sizes = [1, *x.shape, *(a * b for a, b in zip(x.shape, x.shape[1:], strict=False)), 2, 3]
        for _ in range(self.between(0, 3)):
            shape.append(self.pick([size for size in sizes if rest % size == 0]))
            rest //= shape[-1]
        return self.reshape(x, [*shape, rest])

    def shuffled(self, x):
        axis = self.pick([self.axis(x), len(x.shape) - 1, min(1, len(x.shape) - 1)])
        groups = [count for count in (2, 3) if x.shape[axis] % count == 0]
        if groups and self.between(0, 2):
            return self.shuffle(x, axis, self.pick(groups))
        indices = self.rng.permutation(x.shape[axis]).tolist()
        return self.gather(x, axis, self.pick([indices, indices[::2], indices + indices[:1]]))

    def shuffled_groups(self, x):
        """ShuffleNet's pair of grouped convolutions."""
        first, second = self.between(2, 3), self.between(2, 3)
        x = self.conv(
            self.reshape(x, (1, x.shape[0], -1, x.shape[-1]) if len(x.shape) > 1 else (1, 1, 1, -1)), 6, (1, 1)
        )
        x = self.conv(x, first * second * self.between(1, 2), (1, 1), groups=first)
        x = self.pick([self.depthwise, self.relu, lambda same: same])(self.shuffle(x, 3, first))
        size, stride = ((self.between(1, most), self.between(1, most)) for most in (3, 2))
        return self.conv(x, 6, size, stride, (1, self.pick([1, 1, 2])), groups=second)

    def float_island(self, x):
        real = self.dequantize(x)
        gains = self.tensor(x.shape[-1:], "float32", data=self.rng.normal(0, 1, x.shape[-1]))
        y = self.op("MUL", [real, gains], self.like(real), "MulOptions")
        if self.between(0, 1):
            axis = self.axis(y)
            kept = self.like(y, (*y.shape[:axis], 1, *y.shape[axis + 1 :]))
            y = self.op(self.pick(["SUM", "REDUCE_MAX"]), [y, self.ints([axis])], kept, "ReducerOptions", keepDims=True)
        if self.between(0, 1):
            y = self.op("SUB", [real, y], self.like(real), "SubOptions")
        return self.quantize(y, x.scale * 2)

    def sliced(self, x):
        axis = self.pick([self.axis(x), len(x.shape) - 1])
        start = self.between(0, x.shape[axis] // 2)
        return self.part(x, axis, start, self.between(start + 1, x.shape[axis]), self.between(1, 2))

    def padded(self, x):
        return self.pad(x, (self.rng.integers(0, 3, (len(x.shape), 2)) * (self.rng.random((len(x.shape), 1)) < 0.4)))

    def combined(self, x, tensors):
        per_axis = self.constant([self.pick([size, 1]) for size in x.shape])
        fitting = [t for t in tensors if len(t.shape) == len(x.shape) and np.isin(np.divide(t.shape, x.shape), 1).all()]
        turned = [self.transpose(t, order) for t in tensors[-3:] if (order := _order(t.shape, x.shape))]
        other = self.pick([per_axis, self.constant(()), self.mean(x, [self.axis(x)], True), *fitting, *turned])
        return self.binary(self.pick(["ADD", "SUB", "MUL"]), x, other)

    def joined(self, x, tensors):
        axis = self.pick([self.axis(x), len(x.shape) - 1, min(1, len(x.shape) - 1)])
        fitting = [t for t in tensors if len(t.shape) == len(x.shape) and _without(t, axis) == _without(x, axis)]
        return self.concat([x, *(self.pick(fitting) for _ in range(self.between(1, 2)))], axis)

    def grow(self, x, tensors):
        layers = [
            *[self.image_layer] * 4,
            self.dense_layer,
            self.reshaped,
            self.shuffled,
            self.shuffled_groups,
            self.float_island,
            self.sliced,
            self.padded,
            self.relu,
            *([self.sigmoid, self.softmax] if 0.002 < x.scale < 2 else []),  # TFLite Micro aborts on wild scales
            lambda x: self.transpose(x, self.rng.permutation(len(x.shape)).tolist()),
            lambda x: self.mean(x, sorted({self.axis(x), self.axis(x)}), keep_dims=True),
            lambda x: self.matmul(*[x, self.transpose(x, (0, 1, 3, 2))]) if len(x.shape) == 4 else self.relu(x),
            *[lambda x: self.combined(x, tensors)] * 2,
            *[lambda x: self.joined(x, tensors)] * 2,
        ]
        return self.pick(layers)(x)


def _without(tensor, axis):
    return tensor.shape[:axis] + tensor.shape[axis + 1 :]


def _order(shape, wanted):
    """A transpose from one shape to the other, if there is one."""
    if sorted(shape) != sorted(wanted):
        return None
    return np.argsort(shape)[::-1][np.argsort(np.argsort(-np.array(wanted)))].tolist()


def tangle(seed, length=12):
    b = Tangle(seed)
    tensors = [b.input((b.pick([1, 1, 2]), b.pick([1, 3, 4, 6]), b.pick([1, 4, 6]), b.between(3, 6)))]
    while len(tensors) <= length:
        y = b.grow(b.pick(tensors[-1:] * 6 + tensors[-3:]), tensors)
        if math.prod(y.shape) <= MOST_ELEMENTS and y.scale < 1e6:
            tensors.append(y)
    return b.finish(*{tensors[-1]: 0, b.pick(tensors[length // 2 :] + tensors[-1:] * length): 0})
