"""What the reset function does."""

from dataclasses import dataclass, replace

import numpy as np

from mcugen.emit.layers import Definitions
from mcugen.ir import Array, DType
from mcugen.lower import Program

_WORD: DType = np.dtype(np.uint32)


@dataclass(frozen=True)
class Fill:
    offset: int
    count: int
    dtype: DType
    value: float

    @property
    def end(self) -> int:
        return self.offset + self.count * self.dtype.itemsize


@dataclass(frozen=True)
class Copy:
    offset: int
    size: int
    array: str
    period: int  # the bytes of the array, which repeats


def reset_work(program: Program, definitions: Definitions) -> tuple[list[Fill], list[Copy]]:
    """Only a state whose first values differ from each other takes room in flash, and only for one period."""
    fills: list[Fill] = []
    copies = []
    for index, (state, address) in enumerate(zip(program.graph.states, program.states, strict=True)):
        fill = _as_fill(state.initial, address.offset)
        if not state.starts_uniform:
            array = definitions.array(f"state{index}", state.pattern)
            copies.append(Copy(address.offset, state.initial.nbytes, array, state.pattern.nbytes))
        elif fills and (fills[-1].end, fills[-1].dtype, fills[-1].value) == (fill.offset, fill.dtype, fill.value):
            fills[-1] = replace(fills[-1], count=fills[-1].count + fill.count)
        else:
            fills.append(fill)
    return fills, copies


def _as_fill(values: Array, offset: int) -> Fill:
    raw = values.tobytes()
    if raw == raw[:1] * len(raw):
        # Such a word reads the same in either byte order, and each state is padded to whole words.
        return Fill(offset, -(-len(raw) // _WORD.itemsize), _WORD, int.from_bytes(raw[:1] * _WORD.itemsize))
    return Fill(offset, values.size, values.dtype, values.item(0))
