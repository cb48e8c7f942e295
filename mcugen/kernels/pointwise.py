"""The order of access that all elementwise kernels share: each element is read, then written, in row-major order."""

from mcugen.ir import Node
from mcugen.kernels.candidate import RowReads, Rows
from mcugen.memory import Overlap


def pointwise_overlaps(node: Node) -> dict[int, Overlap]:
    return {
        index: Overlap(max(node.type.nbytes - source.type.nbytes, 0))
        for index, source in enumerate(node.inputs)
        if source.type.count == node.type.count
    }


def pointwise_rows(node: Node) -> Rows | None:
    """Rows lie along the first axis that is longer than 1, unless that is the last."""
    axis = next((axis for axis, size in enumerate(node.type.shape[:-1]) if size > 1), None)
    if axis is None:
        return None
    count = node.type.shape[axis]
    types = (source.type for source in node.inputs)
    reads = tuple(RowReads(count, source.nbytes // count) if source.shape[axis] > 1 else None for source in types)
    return Rows(count, node.type.nbytes // count, reads)
