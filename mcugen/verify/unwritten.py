"""Google's interpreters leave parts of some outputs as their memory was. The generated C writes 0 there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mcugen.ir import Array, Evaluator, Graph, Node, Result, parts_of
from mcugen.ops.audio import Energy
from mcugen.ops.detection import Detect


def _is_partly_written(node: Node) -> bool:
    if isinstance(node.op, Result):
        return isinstance(node.inputs[0].op, Detect) and node.type.rank > 1
    return isinstance(node.op, Energy)


def _cleared(node: Node, found: Array, values: Mapping[Node, Array]) -> Array:
    if not _is_partly_written(node) or found.size != node.type.count:
        return found
    if isinstance(node.op, Energy):
        return np.pad(found[node.op.start : node.op.end], (node.op.start, node.op.bins - node.op.end))
    (source,) = node.inputs
    assert isinstance(source.op, Detect)
    boxes, ranks = np.divmod(np.arange(node.type.shape[1]), source.op.stride)
    cleared = found.reshape(node.type.shape).copy()
    cleared[:, (boxes >= parts_of(values[source])[3][0]) | (ranks >= source.op.labels_per_box)] = 0
    return cleared


def without_leftovers(
    graph: Graph, nodes: Sequence[Node], runs: Sequence[Sequence[Array]], results: Sequence[Sequence[Array]]
) -> Sequence[Sequence[Array]]:
    """`results` holds an interpreter's values for the nodes in each run."""
    if not any(map(_is_partly_written, nodes)):
        return results
    evaluator = Evaluator(replace(graph, unused=tuple(nodes)))
    return [
        [_cleared(node, found, values) for node, found in zip(nodes, arrays, strict=True)]
        for values, arrays in zip((evaluator.trace(*inputs) for inputs in runs), results, strict=True)
    ]
