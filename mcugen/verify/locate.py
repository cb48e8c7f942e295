"""Finds the first layer whose result is wrong."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from mcugen.ir import INT8, UINT8, Array, Evaluator, Node
from mcugen.lower import Layer, Program
from mcugen.ops.elementwise import FlipSign
from mcugen.verify.glue import output_bytes
from mcugen.verify.reference import Reference, Runs
from mcugen.verify.runner import Runner

Compare: TypeAlias = Callable[[Array, Array], str | None]


def describe_layer(layer: Layer) -> str:
    origins = ", ".join(map(str, layer.node.origins))
    return (
        f"layer {layer.index} ({layer.node.op.name}{origins and ' from ' + origins}; kernel {layer.candidate.kernel})"
    )


def first_wrong_step(program: Program, stepped: Runner, runs: Runs, compare: Compare) -> str | None:
    """Compares each step of the C with what its layer is meant to compute. This finds a fault in a kernel or plan."""
    for run, (inputs, values) in enumerate(zip(runs, _layer_values(program, runs), strict=True)):
        (record,) = stepped._record([inputs])
        for step, written in zip(program.steps, record.step_outputs, strict=True):
            expected, span = values[step.layer.node], output_bytes(step)
            actual = bytearray(expected.tobytes())
            actual[span.start : span.stop] = written
            if found := compare(np.frombuffer(actual, expected.dtype).reshape(expected.shape), expected):
                band = f", rows {step.rows.start} to {step.rows.stop - 1}" if step.rows else ""
                return f"{describe_layer(step.layer)}{band}, in run {run}: {found}"
    return None


def first_wrong_operator(program: Program, reference: Reference, runs: Runs, compare: Compare) -> str | None:
    """Compares what each layer is meant to compute with the reference. This finds a fault in the import or a pass."""
    # An operator ends in the last layer that names it.
    last_layers = {max(layer.node.origins): layer for layer in program.layers if layer.node.origins}
    both = zip(_layer_values(program, runs), reference.operator_results(len(runs)), strict=True)
    for run, (values, results) in enumerate(both):
        agrees = {
            layer.node: _same_values(values[layer.node], results[origin], compare)
            for origin, layer in last_layers.items()
            if origin in results
        }
        # A pass may rightly move work between layers, so a layer is cleared if a later one that it feeds agrees.
        cleared: set[Node] = set()
        for node in reversed(program.graph.nodes):
            if agrees.get(node) or node in cleared:
                cleared.update(node.inputs)
        for layer in program.layers:
            if agrees.get(layer.node) is False and layer.node not in cleared:
                advice = (
                    "The C follows the graph, but the graph is wrong; --passes can show whether a pass is the cause."
                )
                return f"{describe_layer(layer)}, in run {run}. {advice}"
    return None


def _same_values(actual: Array, expected: Array, compare: Compare) -> bool | None:
    """In any order, since passes reorder axes. None where the two cannot be compared."""
    if (expected.dtype, actual.dtype) == (UINT8, INT8):
        expected = FlipSign().evaluate(expected)
    if (expected.size, expected.dtype) != (actual.size, actual.dtype):
        return None
    return compare(np.sort(actual, axis=None), np.sort(expected, axis=None)) is None


def _layer_values(program: Program, runs: Runs) -> Iterator[dict[Node, Array]]:
    # Lowering adds layers that the graph lacks, such as copies.
    evaluator = Evaluator(replace(program.graph, unused=tuple(layer.node for layer in program.layers)))
    return (evaluator.trace(*inputs) for inputs in runs)
