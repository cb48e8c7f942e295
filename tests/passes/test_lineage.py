"""From a layer's result back to the model's own tensor, as TFLite Micro gives it."""

import numpy as np
from support.builder import RELU
from support.check import random_runs, tflm
from support.layouts import Exporter

import mcugen
from mcugen.ir import Evaluator
from mcugen.verify.tensors import held_tensors


def restored(b, output, tensor, **options):
    """The layer that holds a tensor, and which elements it has. Those must be the ones that TFLite Micro gives."""
    build = mcugen.compile(b.finish(output), target="host", **options)
    (inputs,) = random_runs(build, count=2)[:1]
    ((expected,),) = tflm(b.finish(tensor), [inputs])
    graph = build._program.graph
    values, held = Evaluator(graph).trace(*inputs), held_tensors(graph, build._imported)
    layer, found = next(
        (layer, each)
        for layer in build._program.layers
        for each in held[layer.node]
        if f"t{tensor.index}" in each.names
    )
    actual = found.restore(values[layer.node])
    assert actual.shape == tensor.shape and len(np.unique(expected)) > 10
    np.testing.assert_array_equal(actual[found.present], expected[found.present])
    return layer.node, found.present


def test_a_tensor_in_another_axis_order():
    b = Exporter()
    x = b.wrapped(b.conv, b.input((1, 3, 5, 7)), 6)
    inner = b.binary("ADD", x, b.constant((1, 6, 1, 7)))
    node, present = restored(b, b.wrapped(b.conv, inner, 4), inner)
    assert node.type.shape == (1, 5, 7, 6) and present.all()


def test_a_tensor_whose_channels_were_shuffled():
    b = Exporter()
    inner = b.conv(b.input((1, 5, 5, 3)), 12)
    output = b.depthwise(b.shuffle(inner, 3, 3))
    node, present = restored(b, output, inner)
    assert present.all()
    imported = mcugen.compile(b.finish(inner), target="host")._program.layers[0].node
    assert not np.array_equal(node.op.filters.weights, imported.op.filters.weights)


def test_a_tensor_that_has_lost_channels():
    b = Exporter()
    weights = b.rng.integers(-127, 128, (4, 1, 1, 12)) * np.isin(np.arange(12), [1, 2, 5, 6, 7, 11])
    inner = b.conv(b.input((1, 5, 5, 3)), 12, activation=RELU)
    node, present = restored(b, b.conv(inner, 4, size=(1, 1), weights=weights), inner)
    assert node.type.shape[-1] == 8  # two fillers keep it a multiple of 4
    assert np.flatnonzero(present.all(axis=(0, 1, 2))).tolist() == [1, 2, 5, 6, 7, 11] and present.mean() == 0.5


def test_a_signal_that_lowering_has_stood_upright():
    b = Exporter()
    inner = b.conv(b.input((1, 1, 40, 3)), 8, size=(1, 3))
    node, present = restored(b, b.conv(inner, 2, size=(1, 3)), inner, optimize="ram")
    assert node.type.shape == (1, 40, 1, 8) and present.all()


def test_a_table_that_has_absorbed_a_reshape():
    b = Exporter()
    inner = b.sigmoid(b.relu(b.input((1, 6, 8))))
    _, present = restored(b, b.dense(b.reshape(inner, (4, 12)), 3), inner)
    assert present.all()
