"""Many small cases in one model, so that one compilation checks them all."""

import numpy as np
import pytest

from support.builder import Builder
from support.check import check, tflm

QUANTIZED = ("int8", "uint8", "int16")
ON_HOST_AND_HELIUM = pytest.mark.parametrize(
    "where", [{}, {"target": "cortex-m55", "on": ("host", "qemu")}], ids=["host", "helium"]
)


class Cases(Builder):
    """Keeps the values of each input beside the model. `case` adds an operator whose result is an output."""

    RUNS = 3

    def __init__(self, seed=0):
        super().__init__(seed)
        self.values, self.results = [], []

    def scale(self, dtype="int8"):
        """A short decimal. Those make rounding ties common, which show any change in how a multiplier is derived."""
        if dtype not in QUANTIZED:
            return None
        return self.rng.integers(2, 30) / self.rng.choice([200, 300, 500]) / (100 if dtype == "int16" else 1)

    def shape(self, rank=None, largest=5):
        return tuple(self.rng.integers(1, largest + 1, self.rng.integers(1, 5) if rank is None else rank).tolist())

    def broadcast_shapes(self):
        shape = self.shape()
        other = tuple(size if self.rng.random() < 0.6 else 1 for size in shape)[self.rng.integers(len(shape) + 1) :]
        return (shape, other) if self.rng.random() < 0.5 else (other, shape)

    def draw(self, shape, dtype, extreme=False):
        if dtype == "float32":
            return self.rng.normal(0, 3, shape)
        low, high = (0, 1) if dtype == "bool" else (max(np.iinfo(dtype).min, -40000), min(np.iinfo(dtype).max, 40000))
        return self.rng.choice([low, high], shape) if extreme else self.rng.integers(low, high + 1, shape)

    def input(self, shape, dtype="int8", scale=None, zero_point=None, *, values=None, like=None, **extra):
        """`values` maps random values to those of a run. The last run draws only extremes."""
        if like:
            dtype, scale, zero_point = like.dtype, like.scale, like.zero_point
        x = super().input(shape, dtype, scale or self.scale(dtype), zero_point, **extra)
        drawn = (self.draw(x.shape, dtype, run == self.RUNS - 1) for run in range(self.RUNS))
        self.values.append([np.asarray(values(run) if values else run).astype(dtype) for run in drawn])
        return x

    def sweep(self, dtype, scale=None, zero_point=None):
        """An input with every 8-bit value, or with 2,048 others."""
        if dtype in ("int8", "uint8"):
            return self.input((4, 64), dtype, scale, zero_point, values=lambda _: np.arange(256).reshape(4, 64))
        return self.input((4, 512), dtype, scale, zero_point)

    def result(self, shape, dtype, scale=None, zero_point=None):
        return self.activation(shape, (scale or self.scale(dtype)) if dtype in QUANTIZED else None, dtype, zero_point)

    def keep(self, *results):
        self.results += results
        return results[0]

    def case(self, name, inputs, output, options=None, **fields):
        return self.keep(self.op(name, inputs, output, options, **fields))

    @property
    def runs(self):
        return [list(run) for run in zip(*self.values, strict=True)]

    @property
    def content(self):
        return self.finish(*self.results)

    def check(self, oracle=tflm, **options):
        def varied(model, runs):
            expected = oracle(model, runs)
            alive = [np.unique([outputs[i] for outputs in expected]).size > 1 for i in range(len(self.results))]
            assert np.mean(alive) >= 0.7, "too many outputs are constant for this test to show anything"
            return expected

        return check(self.content, oracle=varied, runs=self.runs, **options)


def shape_after(function, *shapes):
    """The shape that a numpy function gives."""
    return np.shape(function(*(np.zeros(shape) for shape in shapes)))


def operators(build):
    return [layer["operator"] for layer in build.manifest["layers"]]
