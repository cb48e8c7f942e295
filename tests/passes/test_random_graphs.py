"""Every pass keeps every output byte, as TFLite Micro gives them."""

import numpy as np
from support.check import assert_same, tflm
from support.random_graphs import RandomGraph
from support.random_graphs.trial import LAYOUTS

from mcugen.frontend import import_model, read_model
from mcugen.ir import Evaluator
from mcugen.passes import PASSES, DesiredLayouts, Instrument, PassContext, find_passes, run_passes
from mcugen.passes.text import change_text, graph_text
from mcugen.targets import find_target
from mcugen.verify.inputs import varied_inputs


class Referee(Instrument):
    def __init__(self, model, graph, seed):
        self.runs = varied_inputs(graph, 4, seed)[1::2]  # noise and extremes
        self.expected = tflm(model, self.runs)
        self.active = set()

    def before(self, step, graph):
        self.graph, self.text = graph, graph_text(graph)

    def after(self, step, graph):
        assert graph_text(self.graph) == self.text, f"{step.name} changed its input"
        if change_text(self.graph, graph):
            self.active.add(step.name)
            assert [port.node.type for port in graph.outputs] == [port.node.type for port in self.graph.outputs]
            evaluator = Evaluator(graph)
            assert_same([evaluator.run(*inputs) for inputs in self.runs], self.expected, step.name)


def refereed(seed, passes):
    """The passes that changed something."""
    model = RandomGraph(seed).content
    graph = import_model(read_model(model)).graph
    referee = Referee(model, graph, seed)
    context = PassContext(find_target("host"), layouts=DesiredLayouts.parse(({}, {}, *LAYOUTS)[seed % 5]))
    run_passes(graph, passes, context, [referee])
    return referee.active


def test_every_pass_keeps_every_byte_in_the_default_order():
    active = set().union(*(refereed(seed, find_passes(None)) for seed in range(120)))
    assert active >= set(PASSES) - {"fold-edges", "convert-ports", "fold-constants", "slide-window"}


def test_every_pass_keeps_every_byte_in_any_order():
    for seed in range(1000, 1050):
        order = np.random.default_rng(seed).permutation([*PASSES] * 2)
        refereed(seed, [PASSES[name] for name in order])
