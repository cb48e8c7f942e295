"""Equal-looking operators stay apart, huge windows stay cheap to compile, and registers may run out."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support.builder import SAME, Builder
from support.check import check, kernels

import mcugen
from mcugen.codegen.isa.helium import Helium
from mcugen.ops.movement import Pad


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_equal_operators_keep_their_own_constants(target):
    b = Builder()
    inputs = [b.input((1, 40, 20, 4), zero_point=3) for _ in range(2)]
    constants = [b.tensor((4,), "int8", 0.04, 1, data=b.rng.integers(-128, 128, 4)) for _ in inputs]
    model = b.finish(*(b.binary("MUL", *pair, zero_point=0) for pair in zip(inputs, constants, strict=True)))
    check(model, target, optimize="speed")


def test_a_kernel_that_runs_out_of_registers_leaves_the_layer_to_another(monkeypatch):
    b = Builder()
    model = b.finish(b.binary("MUL", b.input((1, 64)), b.input((1, 64))))
    assert kernels(check(model, "cortex-m55")) == ["helium mul"]
    monkeypatch.setattr(Helium, "INSTRUCTION_SET", replace(Helium.INSTRUCTION_SET, vectors=("q0",)))
    assert kernels(check(model, "cortex-m55")) == ["mul"]


def test_the_two_zeros_make_different_operators():
    assert len({Pad((1,), (1,), zero).key for zero in (0.0, -0.0, np.float32(-0.0))}) == 2


@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_a_window_as_wide_as_a_long_row(target):
    b = Builder()
    model = b.finish(b.pool(b.input((1, 1, 30_000, 4)), "AVERAGE", (1, 30_000), (1, 1), SAME))
    tracemalloc.start()
    try:
        mcugen.compile(model, target=target)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
