"""Where an operator on vectors reads and writes."""

from dataclasses import dataclass

from mcugen.ir import Node, row_major_strides
from mcugen.kernels.loops import Nest
from mcugen.memory import Overlap
from mcugen.ops.vectors import VectorOp


@dataclass(frozen=True)
class Vectors:
    starts: Nest  # operand 0 is the input and 1 the output
    depth: int
    steps: tuple[int, int]  # from one element of a vector to the next
    overlaps: dict[int, Overlap]  # for a kernel that writes an element only after its last read of that element

    @staticmethod
    def of(op: VectorOp, node: Node) -> "Vectors":
        source, (reading, writing) = node.inputs[0].type, op.perms(node.type.rank)
        shape = tuple(source.shape[axis] for axis in reading)
        read = tuple(row_major_strides(source.shape)[axis] for axis in reading)
        written = tuple(row_major_strides(node.type.shape)[writing.index(axis)] for axis in range(len(shape)))
        is_plain = read == written == row_major_strides(shape)
        overlaps = {0: Overlap(node.type.nbytes - source.nbytes)} if is_plain else {}
        return Vectors(Nest.over(shape[:-1], [read[:-1], written[:-1]]), shape[-1], (read[-1], written[-1]), overlaps)
