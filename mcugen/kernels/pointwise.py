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
    """Rows lie along axis 1 of a tensor with four axes."""
    if node.type.rank != 4 or node.type.shape[0] > 1 or (count := node.type.shape[1]) < 2:
        return None
    types = (source.type for source in node.inputs)
    reads = tuple(RowReads(count, source.nbytes // count) if source.shape[1] > 1 else None for source in types)
    return Rows(count, node.type.nbytes // count, reads)
