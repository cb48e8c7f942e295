"""Sliding windows: the whole model's view of a run, and random models in which time can be followed."""

import numpy as np

from support.builder import RELU, SAME, VALID, Builder
from support.weighted import as_float


def whole_windows(runs, length, axis, zero):
    """The runs with input 0 made the latest `length` entries of all that has come, after a past of `zero`."""
    first = runs[0][0]
    past = np.full((*first.shape[:axis], length, *first.shape[axis + 1 :]), zero, first.dtype)
    signal, hop = np.concatenate([past, *(run[0] for run in runs)], axis), first.shape[axis]
    return [[signal.take(np.arange(length) + hop * (i + 1), axis), *run[1:]] for i, run in enumerate(runs)]


class TimeGraph(Builder):
    """A chain with forks, of images whose time axis is `self.time`: 1 or 2, and changing with each transpose."""

    def __init__(self, seed):
        super().__init__(seed)
        dtype = self.pick("int8", "int8", "int16")
        self.unit, self.taken = 1 / 256 if dtype == "int16" else 1, set()
        length, width, channels = self.between(12, 40), self.pick(1, 1, 3), self.pick(1, 3, 4)
        self.time, self.hop = self.pick(1, 2), self.pick(1, 1, 2, 2, 3, 4, 6)
        x = self._first(dtype, length, width, channels)
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(self.between(3, 6)):
            step = self.pick(*steps, self.step_convolution, self.step_depthwise)
            x = self.tamed(step(x))
            self.taken.add(step.__name__)
        self.content = self.finish(self.pick(self.end_whole, self.end_mean, self.end_dense, self.end_newest)(x))

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def tamed(self, x):
        return self.op("RESHAPE", [x, self.ints(x.shape)], self.activation(x.shape, 0.05 * self.unit, x.dtype))

    def _first(self, dtype, length, width, channels):
        form, scale = self.pick("image", "image", "flat", "channels first"), 0.05 * self.unit
        if form == "flat":  # the hop may end in the middle of a frame
            self.time, self.axis = 1, 1
            self.hop *= self.pick(width, width * channels, width * channels)
            return self.reshape(self.input((1, length * width * channels), dtype, scale), (1, length, width, channels))
        size = self.oriented(length, width)
        if form == "image":
            self.axis = self.time
            return self.input((1, *size, channels), dtype, scale)
        self.axis = self.time + 1
        return self.transpose(self.input((1, channels, *size), dtype, scale), (0, 2, 3, 1))

    def oriented(self, along, across):
        return (along, across) if self.time == 1 else (across, along)

    def along(self, x, value, others):
        return [value if axis == self.time else other for axis, other in enumerate(others or x.shape)]

    def window(self, x, dilated=True):
        size, dilation = self.between(1, 4), self.pick(1, 1, 2, 4) if dilated else 1
        across = self.pick(1, min(3, x.shape[3 - self.time]))
        options = {
            "size": self.oriented(size, across),
            "stride": self.oriented(self.pick(1, 1, 1, 2, 3), 1),
            "padding": self.pick(SAME, VALID) if (size - 1) * dilation < x.shape[self.time] else SAME,
        }
        return options | ({"dilation": self.oriented(dilation, 1)} if dilated else {})

    def cut(self, x, start, stop, step=1):
        bounds = self.along(x, start, [0] * 4), self.along(x, stop, None), self.along(x, step, [1] * 4)
        y = self.like(x, self.along(x, len(range(start, stop, step)), None))
        return self.op("STRIDED_SLICE", [x, *map(self.ints, bounds)], y, "StridedSliceOptions")

    def step_convolution(self, x):
        return self.conv(x, self.pick(2, 4, 8), activation=self.pick(0, RELU), **self.window(x))

    def step_depthwise(self, x):
        return self.depthwise(x, **self.window(x))

    def step_pool(self, x):
        return self.pool(x, self.pick("MAX", "AVERAGE"), **self.window(x, dilated=False))

    def step_float_convolution(self, x):
        return self.quantize(as_float(self, self.conv, x, 4, **self.window(x)), 0.1 * self.unit, dtype=x.dtype)

    def step_dense(self, x):
        return self.dense(x, 4, per_channel=False)

    def step_pad(self, x):
        return self.pad(x, self.along(x, (self.between(0, 4), self.between(0, 2)), [(0, 0)] * 3 + [(0, 1)]))

    def step_slice(self, x):
        length = x.shape[self.time]
        return self.cut(x, self.between(0, length // 4), length - self.between(0, length // 4), self.pick(1, 1, 2))

    def step_transpose(self, x):
        self.time = 3 - self.time
        return self.transpose(x, (0, 2, 1, 3))

    def step_stack_frames(self, x):
        x = self.step_transpose(x) if self.time == 2 else x
        _, length, width, channels = x.shape
        return self.reshape(x, (1, length // 2, 2 * width, channels) if length % 2 == 0 else (1, -1, 1, channels))

    def step_residual(self, x):
        dilation = self.pick(1, 2, 4)
        causal = self.pad(x, self.along(x, (2 * dilation, 0), [(0, 0)] * 4))
        y = self.conv(causal, x.shape[3], self.oriented(3, 1), dilation=self.oriented(dilation, 1), padding=VALID)
        return self.binary(self.pick("ADD", "MUL"), x, y)

    def step_difference(self, x):
        length = x.shape[self.time]
        return self.binary("SUB", self.cut(x, 1, length), self.cut(x, 0, length - 1)) if length > 1 else x

    def step_join_channels(self, x):
        return self.concat([x, self.conv(x, 2, self.oriented(3, 1))], 3)

    def step_join_in_time(self, x):
        shape = self.along(x, 2, None)
        constant = self.tensor(shape, x.dtype, x.scale, x.zero_point, data=self.rng.integers(-99, 99, shape))
        other = self.pick(constant, self.depthwise(x, self.oriented(2, 1)))
        return self.concat(self.pick([x, other], [other, x]), self.time)

    def step_constant(self, x):
        shape = self.pick((1, 1, 1, x.shape[3]), (1, 1, 1, x.shape[3]), x.shape)
        return self.binary("ADD", x, self.constant(shape, x.scale, x.dtype))

    def end_whole(self, x):
        return x

    def end_mean(self, x):
        return self.mean(x, [1, 2])

    def end_dense(self, x):
        return self.dense(self.reshape(x, (1, -1)), 4, per_channel=False)

    def end_newest(self, x):
        return self.cut(x, x.shape[self.time] - 1, x.shape[self.time])
