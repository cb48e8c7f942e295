"""The frame of kernels whose routine writes one run of neighbouring int8 outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcugen.asm.thumb1 import Thumb1
from mcugen.ir import Array, Node, Shape, row_major_strides
from mcugen.kernels.candidate import Candidate, Rows
from mcugen.kernels.loops import Loop, Nest
from mcugen.memory import Overlap


@dataclass(frozen=True)
class Runs:
    """The routine takes each input, the output, the length of `inner`, and its tables if it has any."""

    node: Node
    outer: Nest
    inner: Loop
    overlaps: Mapping[int, Overlap]
    rows: Rows | None

    @staticmethod
    def of(node: Node, strides: Sequence[Shape], overlaps: Mapping[int, Overlap], rows: Rows | None) -> "Runs":
        """`strides` says how each input moves along the output's axes."""
        loops = Nest.over(node.type.shape, [*strides, row_major_strides(node.type.shape)]).loops
        *outer, inner = loops or (Loop("i0", 1, (0,) * len(strides)),)
        return Runs(node, Nest(tuple(outer)), inner, overlaps, rows)

    def candidate(self, name: str, code: Thumb1, tables: Array | None = None) -> Candidate:
        return Candidate(
            f"{code.NAME} {name}",
            "thumb1/runs",
            cycles=(code.call_cycles + 10) * self.node.type.count / self.inner.count,
            code_size=20 + 36 * len(self.outer.loops),
            context={"outer": self.outer, "inner": self.inner, "rows": self.rows, "has_tables": tables is not None},
            constants={} if tables is None else {"tables": tables},
            routines={"run": code},
            overlaps=self.overlaps,
            rows=self.rows,
        )
