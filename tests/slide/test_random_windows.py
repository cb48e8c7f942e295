"""Random graphs, hops and paddings: every plan gives what TFLite Micro gives on the whole window.

For more samples, set MCUGEN_TEST_SEEDS to a range such as 100-900.
"""

import os
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from support.builder import VALID, Builder
from support.check import STRICT, assert_same, tflm
from support.windows import TimeGraph, whole_windows

import mcugen
from mcugen.api.check import Checked, check_build
from mcugen.frontend import import_model, read_model
from mcugen.ir import Evaluator
from mcugen.passes import DEFAULT_PASSES, PassContext, find_passes, histories, run_passes
from mcugen.passes.slide.build import build_graph
from mcugen.passes.slide.plans import Planner
from mcugen.passes.slide.tracks import Tracks
from mcugen.targets import find_target

FIRST, LAST = map(int, os.environ.get("MCUGEN_TEST_SEEDS", "0-79").split("-"))
SEEDS = range(FIRST, LAST + 1)
TARGETS = ("cortex-m4", "cortex-m55", "cortex-m0plus", "host")
EARLIER = DEFAULT_PASSES[: DEFAULT_PASSES.index("slide-window")]


@pytest.fixture(autouse=True)
def rings_of_any_size(monkeypatch):
    monkeypatch.setattr(histories, "_RING_COST", -np.inf)


def trial(model):
    """Runs for over two windows, and TFLite Micro's outputs for them."""
    port = import_model(read_model(model.content)).graph.inputs[0]
    shape, dtype = list(port.node.type.shape), port.node.type.dtype
    length, shape[model.axis] = shape[model.axis], model.hop
    limits = np.iinfo(dtype)
    runs = [[model.rng.integers(limits.min, limits.max, shape, dtype)] for _ in range(2 * length // model.hop + 3)]
    return runs, tflm(model.content, whole_windows(runs, length, model.axis, port.quant.zero_point))


def tracks_of(model, passes):
    graph = import_model(read_model(model.content)).graph
    return Tracks(run_passes(graph, find_passes(passes), PassContext(find_target("host"))), model.axis, model.hop)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_choice_of_histories_is_exact(seed):
    assert_plans_are_exact(TimeGraph(seed), EARLIER if seed % 2 else "none")


@pytest.mark.parametrize("stride", [1, 2, 3, 4])
def test_every_way_that_a_hop_meets_the_end_of_the_window(stride):
    """A stride can leave the newest rows unread, though later runs need them."""
    for size, spare, hop in product(range(1, 8), range(stride), range(1, 7)):
        b = Builder(size)
        x = b.input((1, 4 * stride + size + spare + 6 // stride * stride, 1, 2))
        content = b.finish(b.conv(x, 2, (size, 1), (stride, 1), padding=VALID))
        assert_plans_are_exact(SimpleNamespace(content=content, axis=1, hop=hop, rng=b.rng), "none")


def assert_plans_are_exact(model, passes):
    runs, expected = trial(model)
    tracks = tracks_of(model, passes)
    port, planner = tracks.graph.inputs[0], Planner(tracks)
    at_rest = tracks.at_rest(np.full(port.node.type.shape, port.zero, port.node.type.dtype))
    some = frozenset(node for node in tracks.of if model.rng.random() < 0.4)
    for name, plan in ("fullest", planner.fullest()), ("some", planner.plan(some)):
        evaluator = Evaluator(histories.PlaceHistories().run(build_graph(tracks, plan, at_rest), None))
        assert_same([evaluator.run(*inputs) for inputs in runs], expected, name)


@pytest.mark.parametrize("seed", SEEDS[::7])
def test_the_c_is_exact(seed):
    model = TimeGraph(seed)
    runs, expected = trial(model)
    options = {"optimize": model.pick("speed", "speed", "balanced", "ram"), "ports": model.pick("arena", "external")}
    target = TARGETS[seed % len(TARGETS)]
    build = mcugen.compile(model.content, target=target, slide=model.hop, slide_axis=model.axis, **options)
    runner = (build.on_host if target == "host" else build.on_qemu)(cflags=STRICT)
    assert_same(runner.run_many(runs), expected, target)
    assert isinstance(check_build(build), Checked)


def test_reuse_passes_through_every_kind_of_operator():
    """Exactness alone would also hold if nothing were reused."""
    reused, phases = set(), set()
    for seed in range(40):
        for node, track in tracks_of(TimeGraph(seed), "none").of.items():
            if track.repeats.any():
                reused |= {origin.operator for origin in node.origins} | {node.type.dtype.name}
                phases.add(track.phases)
    assert phases >= {1, 2, 3}
    assert reused >= {"CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D", "FULLY_CONNECTED", "PAD"}
    assert reused >= {"STRIDED_SLICE", "TRANSPOSE", "RESHAPE", "ADD", "SUB", "MUL", "CONCATENATION", "QUANTIZE"}
    assert reused >= {"int8", "int16", "float32"}
