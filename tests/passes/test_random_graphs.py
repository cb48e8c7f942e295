"""Every pass keeps every output byte, as TFLite Micro gives them."""

import numpy as np
import pytest
from support.check import assert_same, check, tflm
from support.tangles import tangle

from mcugen.frontend import import_model, read_model
from mcugen.ir import Evaluator
from mcugen.passes import PASSES, DesiredLayouts, Instrument, PassContext, find_passes, run_passes
from mcugen.passes.text import change_text, graph_text
from mcugen.targets import find_target

LAYOUTS = [
    {},
    {},
    {"conv2d": ["NCHW", "OIHW"]},
    {"conv2d": ["NHWC", "HWIO"], "depthwise_conv2d": ["NCHW", "HWOI"], "max_pool2d": ["NCHW"]},
]


class Referee(Instrument):
    def __init__(self, model, graph, seed):
        rng = np.random.default_rng(seed)
        shape = graph.inputs[0].node.type.shape
        self.runs = [[rng.integers(-128, 128, shape, np.int8)], [rng.choice(np.int8([-128, 127]), shape)]]
        self.expected = tflm(model, self.runs)
        self.active = set()

    def before(self, step, graph):
        self.graph, self.text = graph, graph_text(graph)

    def after(self, step, graph):
        assert graph_text(self.graph) == self.text, f"{step.name} changed its input"
        if change_text(self.graph, graph):
            self.active.add(step.name)
            assert [port.node.type for port in graph.outputs] == [port.node.type for port in self.graph.outputs]
            assert_same([Evaluator(graph).run(*inputs) for inputs in self.runs], self.expected, step.name)


def refereed(seed, passes):
    """The passes that changed something."""
    model = tangle(seed)
    graph = import_model(read_model(model)).graph
    referee = Referee(model, graph, seed)
    context = PassContext(find_target("host"), layouts=DesiredLayouts.parse(LAYOUTS[seed % len(LAYOUTS)]))
    run_passes(graph, passes, context, [referee])
    return referee.active


def test_every_pass_keeps_every_byte_in_the_default_order():
    active = set().union(*(refereed(seed, find_passes(None)) for seed in range(120)))
    assert active >= set(PASSES) - {"fold-edges", "convert-ports", "fold-constants"}


def test_every_pass_keeps_every_byte_in_any_order():
    for seed in range(1000, 1050):
        order = np.random.default_rng(seed).permutation([*PASSES] * 2)
        refereed(seed, [PASSES[name] for name in order])


@pytest.mark.parametrize("seed", range(4))
def test_the_c_of_a_converted_graph_is_exact(seed):
    check(tangle(seed, length=20), on=("host",), desired_layouts=LAYOUTS[seed])
