"""An LSTM is a loop over chunks of its steps."""

import time

import pytest
from support.builder import Builder
from support.check import check
from support.streaming import lstm

import mcugen
from mcugen.api.check import Checked, check_build


def model(steps, batch=1, rows=None, time_major=False, dtype="int8"):
    """`rows` are the steps whose outputs are read."""
    b = Builder()
    x = b.input((steps, batch, 3) if time_major else (batch, steps, 3), dtype, 0.05 if dtype == "int8" else 2e-4)
    y = lstm(b, x, 16 if batch == 1 else 5, time_major=time_major)
    if rows:
        shape = (batch, len(rows), y.shape[2])
        y = b.op("SLICE", [y, b.ints([0, rows.start, 0]), b.ints(shape)], b.like(y, shape))
    return b.finish(y)


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        *((steps, {}) for steps in (1, 7, 11, 12, 23)),
        (37, {"batch": 3}),
        (37, {"batch": 2, "time_major": True}),
        (23, {"dtype": "int16"}),
        *((23, {"rows": rows}) for rows in (range(22, 23), range(20, 22), range(10, 23), range(1))),
    ],
    ids=str,
)
def test_any_length_gives_the_reference_bytes(steps, options):
    assert isinstance(check_build(check(model(steps, **options), "cortex-m4")), Checked)


def test_code_and_scratch_do_not_grow_with_the_steps():
    short = mcugen.compile(model(503, rows=range(502, 503)), target="cortex-m4").manifest
    start = time.process_time()
    long = mcugen.compile(model(5003, rows=range(5002, 5003)), target="cortex-m4").manifest
    assert time.process_time() - start < 3
    assert all(facts["constant_size"] + facts["code_size_estimate"] < 12_000 for facts in (short, long))
    assert long["arena_size"] < 3 * 5003 + 2000
    assert sum(layer["macs"] for layer in long["layers"]) == pytest.approx(5003 * 64 * 19, rel=0.001)


@pytest.mark.parametrize("options", [{}, {"batch": 2, "time_major": True}, {"rows": range(22, 23)}], ids=str)
def test_a_tight_budget_takes_one_step_a_turn(options):
    def ram(build):
        return build.manifest["arena_size"] + build.manifest["state_size"]

    chunked = mcugen.compile(model(23, **options), target="cortex-m4")
    tight = check(model(23, **options), "cortex-m4", max_ram=ram(chunked) - 400)
    assert isinstance(check_build(tight), Checked)
    assert ram(mcugen.compile(model(23, **options), target="cortex-m4", optimize="ram")) <= ram(tight)
    assert ram(mcugen.compile(model(23, **options), target="cortex-m4", max_ram=100_000)) > ram(tight)


@pytest.mark.parametrize(("steps", "units"), [(40, 8), (23, 8), (16, 8), (7, 5)])
def test_no_transpose_remains_round_it(steps, units):
    b = Builder()
    y = lstm(b, b.transpose(b.input((1, 6, steps)), [0, 2, 1]), units)
    build = check(b.finish(b.transpose(y, [0, 2, 1])), "cortex-m4")
    assert build.manifest["transposes"]["survivors"] == []
    assert isinstance(check_build(build), Checked)
