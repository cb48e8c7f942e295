"""Histories that shift inside the state give TFLite Micro's bytes, and copy less."""

import numpy as np
import pytest
from support.builder import VALID, Builder
from support.check import check, random_runs
from support.layers import pick
from support.streaming import assign, call_once, delay_line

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


@pytest.mark.parametrize("start", [0, 3, 4])
def test_every_copy_of_a_run_may_move_it_down(start):
    """Lowering relies on this where it shifts a history in place."""
    source = Node(Input(TensorType((1, 1000), INT8)))
    nodes = [Node(Slice((0, start), (1, 1), (1, count)), (source,)) for count in (1, 7, 16, 900)]
    for target in TARGETS.values():
        leads = [candidate.overlaps[0].lead for offers in offers_for(nodes, target) for candidate in offers]
        assert leads
        assert not np.any(leads)
