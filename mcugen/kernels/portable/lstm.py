"""The gates of an LSTM step."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.activation16 import SIGMOID_TABLE
from mcugen.ops.lstm import LstmCell, LstmHidden
from mcugen.targets import Target


@cache
def sigmoid_lines() -> Array:
    """The sigmoid as 512 lines, for arguments of either sign, so that one load replaces the interpolation.

    Line n - 256 is for the arguments from (n - 256) * 512 on. Its word holds the slope in the high half, and in the
    low half its value at argument 0, plus 1 for rounding. Only the low 16 bits of that value matter.
    """
    upper = ints(np.append(SIGMOID_TABLE, SIGMOID_TABLE[-1]))
    knots = np.concatenate([65536 - upper[:0:-1], upper])
    slopes = np.diff(knots)
    return np.asarray(slopes << 16 | (knots[:-1] - np.arange(-256, 256) * slopes + 1) & 0xFFFF, np.uint32)


@kernel(LstmCell, LstmHidden)
def gates(op: LstmCell | LstmHidden, node: Node, target: Target) -> Iterator[Candidate]:
    part, cycles, code_size = ("cell", 66, 280) if isinstance(op, LstmCell) else ("hidden", 42, 200)
    yield Candidate(
        f"lstm {part}",
        f"portable/lstm/{part}",
        cycles=25 + cycles * node.type.count,
        code_size=code_size,
        constants={"lines": sigmoid_lines()},
        overlaps={0: Overlap(0)} if isinstance(op, LstmCell) else {},
    )
