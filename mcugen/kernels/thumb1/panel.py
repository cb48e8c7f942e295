"""The panel: the patches of two or four pixels, with two pixels in each word so that one multiply serves both.

A word is first + 65536 * second. Terms go in twos: each step holds two words for each pair of pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcugen.asm.routine import Kind
from mcugen.asm.thumb1 import Thumb1
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Shape
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import Loop, Nest

PAIR_BYTES = 8

_MOST_FLAT_TERMS = 32


@dataclass(frozen=True)
class Patch:
    """The order of a pixel's terms, which is that of the input's addresses. The axes are rows, columns and channels."""

    size: Shape
    strides: Shape  # in the input

    @staticmethod
    def of(geometry: Geometry, depth: int) -> "Patch":
        window, stride = geometry.window, geometry.input.stride
        return Patch((*window.size, depth), (window.dilation[0] * stride.h, window.dilation[1] * stride.w, stride.c))

    @cached_property
    def _axes(self) -> list[int]:
        return sorted(range(3), key=lambda axis: -self.strides[axis])

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        size, strides = ([values[axis] for axis in self._axes] for values in (self.size, self.strides))
        return Nest.over(tuple(size), [tuple(strides)]).loops or (Loop("i0", 1, (1,)),)

    @property
    def is_flat(self) -> bool:
        """Whether steps straddle runs of odd length, which takes straight-line code. Otherwise such runs are padded."""
        return len(self.loops) > 1 and self.loops[-1].count % 2 == 1 and math.prod(self.size) <= _MOST_FLAT_TERMS

    @cached_property
    def slots(self) -> Ints:
        """Each term's place in the panel, by row, column and channel."""
        order = np.arange(math.prod(self.size))
        if not self.is_flat and (run := self.loops[-1].count) % 2:
            order += order // run
        return ints(order.reshape([self.size[axis] for axis in self._axes]).transpose(np.argsort(self._axes)))

    @property
    def slot_strides(self) -> Shape:
        return tuple(int(np.take(self.slots, min(size - 1, 1), axis).flat[0]) for axis, size in enumerate(self.size))

    @property
    def steps(self) -> int:
        return int(self.slots.max()) // 2 + 1

    @property
    def staged(self) -> "Patch":
        """The patch once it has been copied to a row of bytes, each at its slot."""
        return Patch((1, 1, 2 * self.steps), (0, 0, 1))


class _Packer:
    def __init__(self, code: Thumb1, step_bytes: int, unroll: int) -> None:
        self.code, self.step_bytes, self.unroll = code, step_bytes, unroll
        self.panel = code.argument("panel", Kind.DESTINATION)
        self.pixels = [code.argument(name, Kind.SOURCE) for name in ("first", "second")]
        self.index, self.word, self.upper = map(code.low, ("index", "word", "upper"))
        code.move(self.index, 0)

    def step(self, *moves: int) -> None:
        """One or two terms, each followed by a move of the index. A slot left unwritten has a weight of zero."""
        code = self.code
        for term, move in enumerate(moves):
            code.load_signed(self.word, self.pixels[0], self.index)
            code.load_signed(self.upper, self.pixels[1], self.index)
            code.add_shifted(self.word, self.upper, "lsl", 16)
            code.store(self.word, self.panel, 4 * term, width=4)
            code.advance(self.index, move)
        code.advance(self.panel, self.step_bytes)

    def walk(self, loops: tuple[Loop, ...]) -> None:
        """Leaves the index one stride past the outer loop's last pass."""
        count, (stride,) = loops[0].count, loops[0].strides
        if len(loops) == 1:
            for _ in self.code.repeat(count // 2, self.unroll, self.panel, self.step_bytes):
                self.step(stride, stride)
            if count % 2:
                self.step(stride)
            return
        steps = math.prod(loop.count for loop in loops[1:-1]) * -(-loops[-1].count // 2)
        with self.code.times(count, self.panel, steps * self.step_bytes, self.code.high):
            self.walk(loops[1:])
            self.code.advance(self.index, stride - loops[1].count * loops[1].strides[0])


def pack_pair(builder: type[Thumb1], patch: Patch, pairs: int, unroll: int) -> Thumb1:
    code = builder("Packs the patches of two pixels into the two halves of a panel's words.")
    packer = _Packer(code, pairs * PAIR_BYTES, unroll)
    if patch.is_flat:
        offsets = np.tensordot(patch.strides, np.indices(patch.size), 1).ravel()[np.argsort(patch.slots.ravel())]
        moves = [*np.diff(offsets).tolist(), 0]
        for start in range(0, len(moves), 2):
            packer.step(*moves[start : start + 2])
    else:
        packer.walk(patch.loops)
    return code
