"""Grows a model step by step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator

from support.builder import NONE, RELU
from support.layouts import TO_NHWC, Exporter
from support.weighted import restore

QUANTIZED = ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Step:
    add: Callable
    tangle: float
    tall: float
    types: tuple


STEPS = []


def step(*, tangle=1, tall=0, types=QUANTIZED):
    """Registers `function(b, x)`, which adds operators after the tensor x and gives their result.

    `tangle` and `tall` are its weights in the two styles of graph. `types` are those that the reference can run it on.
    """

    def register(function):
        STEPS.append(Step(function, tangle, tall, types))
        return function

    return register


class UnsuitableError(Exception):
    pass


def need(condition):
    """Gives a step up. What it has added stays in the model as dead code."""
    if not condition:
        raise UnsuitableError


class RandomGraph(Exporter):
    """A tangle is small and full of forks. A tall graph is a chain with wide inner tensors, which is worth streaming.

    `choices` decides the structure and `rng` the numbers, so that a step can be repeated with other constants.
    """

    def __init__(self, seed, style="tangle", dtype="int8", edges=None, *, for_float=False):
        """`edges` is the type of the ports, where that is not `dtype`. A graph `for_float` is later made float."""
        super().__init__(seed)
        self.choices = np.random.default_rng([seed, 1])
        self.style, self.dtype, self.edges = style, dtype, edges or dtype
        self.for_float = for_float
        self.unit = 1 / 256 if dtype == "int16" else 1  # a scale of int8 times this has the same real range
        self.most_elements = 40_000 if style == "tall" else 1500
        self.features = set()  # the steps that it has taken, and what else a test wants to see covered
        self.tensors = [self._first()]
        length = self.between(2, 5) if style == "tall" else 14
        while len(self.tensors) <= length:
            x = self.tensors[-1] if style == "tall" else self.pick(*self.tensors[-1:] * 6, *self.tensors[-3:])
            try:
                self.tensors.append(self.grow(x))
            except UnsuitableError:
                continue
        self.content = self.finish(*map(self._leave, self._last()))

    @property
    def has_state(self):
        stateful = BuiltinOperator.VAR_HANDLE, BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
        codes = self.model.operatorCodes
        return any(code.builtinCode in stateful or "Subtraction" in (code.customCode or "") for code in codes)

    def pick(self, *options):
        return options[self.choices.integers(len(options))]

    def between(self, low, high):
        return int(self.choices.integers(low, high + 1))

    def chance(self, share):
        return self.choices.random() < share

    def order(self, count):
        return self.choices.permutation(count).tolist()

    def axis(self, x):
        """The channels most often, wherever they may lie."""
        last = len(x.shape) - 1
        return self.pick(self.between(0, last), last, min(1, last))

    def grow(self, x):
        steps = [each for each in STEPS if self.dtype in each.types]
        weights = np.array([getattr(each, self.style) for each in steps], float)
        chosen = steps[self.choices.choice(len(steps), p=weights / weights.sum())]
        y = chosen.add(self, x)
        need(math.prod(y.shape) <= self.most_elements)
        self.features.add(chosen.add.__name__)
        return self.tamed(y)

    def tamed(self, x):
        """The same integers at a scale that keeps every multiplier within what the references accept."""
        if 0.004 < x.scale / self.unit < 0.4:
            return x
        return self.op("RESHAPE", [x, self.ints(x.shape)], self.activation(x.shape, 0.05 * self.unit, x.dtype))

    def source(self, shape):
        scale = 0.05 * self.unit
        if self.edges == "float32" and shape and self.chance(0.3):
            x = self.transpose(self.input((shape[-1], *shape[:-1]), "float32"), [*range(1, len(shape)), 0])
        else:
            x = self.input(shape, self.edges, scale)
        if self.edges == self.dtype:
            return x
        return self.quantize(x, scale, x.zero_point - 128 if self.edges == "uint8" else None, self.dtype)

    def _first(self):
        if self.style == "tangle":
            return self.source((self.pick(1, 1, 2), self.pick(1, 3, 4, 6), self.pick(1, 4, 6), self.between(3, 6)))
        rows, channels = self.between(20, 56), self.pick(2, 3, 4, 8, 12)
        shape = self.pick(*[(1, rows, self.between(3, 20), channels)] * 4, (1, 1, 3 * rows, channels))
        perm = self.pick(None, None, TO_NHWC, TO_NHWC, (0, 2, 1, 3), (0, *np.add(self.order(3), 1).tolist()))
        if perm is None:
            return self.source(shape)
        return self.transpose(self.source([shape[perm.index(axis)] for axis in range(4)]), perm)

    def _last(self):
        last = self.tensors[-1]
        if self.style == "tall":
            last = self.weighted("conv", last, self.pick(1, 2, 4), size=(1, 1))
        return dict.fromkeys([last, *(x for x in self.tensors[2:] if self.chance(0.1))])

    def _leave(self, x):
        if self.edges == "float32":
            x = self.dequantize(x)
            return self.transpose(x, self.order(len(x.shape))) if self.chance(0.3) else x
        return x if self.edges == self.dtype else self.quantize(x, x.scale, x.zero_point + 128, "uint8")

    def weighted(self, kind, x, count, **window):
        """A conv, depthwise or dense layer, with weights of any type that suits."""
        size, depth = window.get("size", ()), x.shape[-1]
        shape, axis = ((1, *size, count), 3) if kind == "depthwise" else ((count, *size, depth), 0)
        stored = {"uint8": "uint8", "int8": self.pick("int8", "int8", "int8", "int4")}.get(x.dtype, "int8")
        shrink = 16 if stored == "int4" else 1
        weights, bias = self.rng.integers(-127, 128, shape) // shrink, self.rng.integers(-4000, 4000, count) // shrink
        if self.chance(0.4):  # some inputs are never read, and some outputs are their bias or always clamp
            weights[..., self.rng.random(shape[-1]) < 0.3] = 0
            np.moveaxis(weights, axis, 0)[self.rng.random(count) < 0.3] = 0
            bias += self.rng.choice([0, 0, 0, 0, -(2**22), 2**22], count)
        per_channel = stored != "uint8" and (kind != "dense" or (stored == x.dtype == "int8" and self.chance(0.5)))
        options = {"weights": weights, "bias": bias, "per_channel": per_channel, "activation": self.pick(NONE, RELU)}
        options["scale"] = x.scale * 0.6 * math.sqrt(weights.size / count) / shrink
        if kind == "depthwise":
            y = self.depthwise(x, multiplier=count // depth, **window, **options)
        else:
            y = getattr(self, kind)(x, count, **window, **options)
        if stored == "uint8":
            zero_point = self.pick(128, 128, 97, 151)
            restore(self, 1, stored, np.clip(weights + zero_point, 0, 255), zero_point)
        elif stored == "int4":
            restore(self, 1, stored)
        self.features.add(f"{stored} weights")
        return self.tamed(y)
