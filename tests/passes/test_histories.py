"""Histories that shift inside the state, and rings, give TFLite Micro's bytes, and copy less."""

import numpy as np
import pytest
from support.builder import VALID, Builder
from support.check import STRICT, assert_same, check, random_runs, tflm
from support.layers import pick
from support.programs import run_c
from support.streaming import assign, call_once, delay_line
from support.windows import whole_windows

import mcugen
from mcugen.ir import INT8, Input, Node, TensorType
from mcugen.lower.search import offers_for
from mcugen.ops.movement import Slice
from mcugen.passes import DEFAULT_PASSES
from mcugen.targets import TARGETS

WITHOUT = [name for name in DEFAULT_PASSES if name != "place-histories"]


def history(b, name, x, length):
    shape = (1, length, *x.shape[2:])
    with call_once(b):
        assign(b, name, b.tensor(shape, x.dtype, x.scale, x.zero_point, data=b.rng.integers(-99, 99, shape)))
    return delay_line(b, name, x, length)


def test_a_history_takes_one_copy_and_no_arena():
    b = Builder()
    joined = history(b, "past", b.conv(b.input((1, 1, 1, 8)), 32, (1, 1)), 20)
    model = b.finish(b.depthwise(joined, (21, 1), padding=VALID))
    plain = mcugen.compile(model, target="host", passes=WITHOUT)
    placed = check(model, runs=random_runs(plain, 25))
    assert [layer["operator"] for layer in placed.manifest["layers"]] == ["Slice", "Conv2D", "Conv2D"]
    assert (placed.manifest["state_size"], plain.manifest["state_size"]) == (21 * 32, 20 * 32)
    assert placed.manifest["arena_size"] <= 64 < 21 * 32 <= plain.manifest["arena_size"]


@pytest.mark.parametrize("seed", range(6))
def test_histories_that_feed_each_other_and_the_ports(seed):
    b = Builder(seed)
    outputs = []
    for chain in range(3):
        x = b.input((1, pick(b, 1, 1, 2), 1, pick(b, 2, 4, 6, 8)))
        for link in range(3):
            rows, length = x.shape[1], pick(b, 2, 4, 6, 8)
            joined = history(b, f"past {chain} {link}", x, length)
            oldest = b.op("SLICE", [joined, b.ints([0] * 4), b.ints(x.shape)], b.like(x))
            x = pick(b, oldest, b.depthwise(joined, (length + 1, 1), padding=VALID))
            outputs += [each for each in (joined, x) if link == 2 or b.rng.random() < 0.4]
            assert x.shape[1] == rows
    model = b.finish(*outputs)
    options = {"ports": ("arena", "external")[seed % 2], "optimize": ("balanced", "ram", "speed")[seed % 3]}
    build = check(model, runs=random_runs(mcugen.compile(model, target="host"), 30), **options)
    assert build._program.steps[0].inputs[0].space is build._program.steps[0].output.space


def dilated(dtype, shape, axis, stride=1):
    """Each result reads 3 rows, 60 apart, of a history with this shape."""
    b = Builder()
    x = b.input(shape, dtype, 0.05 if dtype == "int8" else 0.0002)

    def along(value):
        return (value, 1) if axis == 1 else (1, value)

    x = b.conv(x, shape[3], along(2), stride=along(stride), padding=VALID)
    x = b.conv(x, 4, along(3), dilation=along(60), padding=VALID)
    return b.finish(x)


@pytest.mark.parametrize(
    ("target", "dtype", "shape", "axis", "hop", "stride"),
    [
        ("host", "int8", (1, 122, 1, 16), 1, 1, 1),
        ("cortex-m4", "int8", (1, 128, 2, 8), 1, 7, 1),  # writes wrap round the end
        ("cortex-m0plus", "int8", (1, 126, 3, 5), 1, 5, 1),  # rows that are no whole words
        ("cortex-m55", "int16", (1, 2, 124, 7), 2, 3, 1),  # time is not the outermost axis
        ("host", "int8", (1, 246, 1, 16), 1, 3, 2),  # two phases
    ],
)
def test_a_history_of_which_little_is_read_is_a_ring(target, dtype, shape, axis, hop, stride):
    model = dilated(dtype, shape, axis, stride)
    build = mcugen.compile(model, target=target, slide=hop, slide_axis=axis, optimize="speed")
    assert "RingWrite" in [layer["operator"] for layer in build.manifest["layers"]]
    assert build.manifest["arena_size"] < build.manifest["state_size"] / 2
    runs = random_runs(build, 2 * shape[axis] // hop + 3)
    windows = whole_windows(runs, shape[axis], axis, build.manifest["inputs"][0]["zero_point"])
    runner = (build.on_host if target == "host" else build.on_qemu)(cflags=STRICT)
    assert_same(runner.run_many(runs), tflm(model, windows), target)


def test_a_ring_that_was_never_reset_stays_inside_its_state(tmp_path):
    mcugen.compile(dilated("int8", (1, 128, 2, 8), 1), target="host", name="net", slide=7, optimize="speed").write(
        tmp_path
    )
    main = """#include <stdio.h>
        #include <string.h>
        #include "net.h"
        static net_arena_t arena; static net_state_t state;
        int main(void) { memset(&state, 0x5a, sizeof state); printf("%d", net_run(&arena, &state)); return 0; }"""
    assert run_c(tmp_path, main, "-fsanitize=address") == "0"


def test_first_values_that_repeat_take_flash_for_one_period():
    def constants(values):
        b = Builder()
        x = b.input((1, 1, 1, 6))
        with call_once(b):
            assign(b, "past", b.tensor((1, 41, 1, 6), "int8", x.scale, x.zero_point, data=values))
        return check(b.finish(delay_line(b, "past", x, 41))).manifest["constant_size"]

    assert (constants(np.tile(np.arange(6), 41)), constants(np.arange(246) - 128)) == (12, 246)


@pytest.mark.parametrize("start", [0, 3, 4])
def test_every_copy_of_a_run_may_move_it_down(start):
    """Lowering relies on this where it shifts a history in place."""
    source = Node(Input(TensorType((1, 1000), INT8)))
    nodes = [Node(Slice((0, start), (1, 1), (1, count)), (source,)) for count in (1, 7, 16, 900)]
    for target in TARGETS.values():
        leads = [candidate.overlaps[0].lead for offers in offers_for(nodes, target) for candidate in offers]
        assert leads
        assert not np.any(leads)
