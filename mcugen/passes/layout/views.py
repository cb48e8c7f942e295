"""The algebra of reshapes and transposes: any chain of them reads its source in a few nested strides."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mcugen.ir import Array, Shape, row_major_strides


class Loop(NamedTuple):
    """One loop over the source."""

    size: int
    stride: int


class Piece(NamedTuple):
    """A loop that lies within one axis of the source and one axis of the view."""

    stride: int
    source_axis: int
    axis: int


def inverse(perm: Shape) -> Shape:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def permuted(values: Shape, perm: Shape) -> Shape:
    return tuple(values[axis] for axis in perm)


@dataclass(frozen=True)
class View:
    """Every element of a source once, in another order or shape.

    `loops` are the fewest loops that visit the source in the view's row-major order, outermost first. That is a normal
    form: moving an axis of size 1 leaves no trace, and transposes that undo each other leave one run.
    """

    shape: Shape
    loops: tuple[Loop, ...]

    @staticmethod
    def of(shape: Shape, loops: Iterable[Loop]) -> "View":
        merged: list[Loop] = []
        for loop in loops:
            if merged and merged[-1].stride == loop.size * loop.stride:
                merged[-1] = Loop(merged[-1].size * loop.size, loop.stride)
            elif loop.size > 1:
                merged.append(loop)
        return View(shape, tuple(merged))

    @staticmethod
    def plain(shape: Shape) -> "View":
        return View.of(shape, [Loop(math.prod(shape), 1)])

    @staticmethod
    def transposing(shape: Shape, perm: Shape) -> "View":
        strides = row_major_strides(shape)
        return View.of(permuted(shape, perm), (Loop(shape[axis], strides[axis]) for axis in perm))

    @property
    def is_plain(self) -> bool:
        """Whether the elements stay where they are."""
        return len(self.loops) <= 1

    @cached_property
    def axes(self) -> tuple[tuple[Loop, ...], ...] | None:
        """The loops of each axis, or None where a reshape has cut a loop unevenly."""
        pending, axes = list(self.loops), []
        for size in reversed(self.shape):
            loops: list[Loop] = []
            while size > 1:
                loop = pending.pop()
                taken = min(loop.size, size)
                if loop.size % taken or size % taken:
                    return None
                if taken < loop.size:
                    pending.append(Loop(loop.size // taken, loop.stride * taken))
                loops.insert(0, Loop(taken, loop.stride))
                size //= taken
            axes.append(tuple(loops))
        return tuple(reversed(axes))

    def reshaped(self, shape: Shape) -> "View":
        return View(shape, self.loops)

    def transposed(self, perm: Shape) -> "View | None":
        if View.transposing(self.shape, perm).is_plain:
            return self.reshaped(permuted(self.shape, perm))
        axes = self.axes
        return None if axes is None else View.of(permuted(self.shape, perm), (loop for a in perm for loop in axes[a]))

    def inverted(self, source: Shape) -> "View":
        """The view of this view that gives a source of that shape back."""
        sizes = tuple(loop.size for loop in self.loops)
        return View.transposing(sizes, self.loop_order).reshaped(source)

    def stored(self, values: Array, source: Shape) -> Array:
        """The source of that shape whose view has these values."""
        return values.reshape([loop.size for loop in self.loops]).transpose(self.loop_order).reshape(source)

    @property
    def loop_order(self) -> Shape:
        """The loops as they nest in the source, outermost first."""
        return tuple(sorted(range(len(self.loops)), key=lambda index: -self.loops[index].stride))

    def memory_order(self, source: Shape = ()) -> Shape | None:
        """The axes as they nest in the source, if none is cut up. Those of size 1 go where `source` has them."""
        axes = self.axes
        if axes is None or any(len(loops) > 1 for loops in axes):
            return None
        wide = sorted((axis for axis, loops in enumerate(axes) if loops), key=lambda axis: -axes[axis][0].stride)
        thin = [axis for axis, loops in enumerate(axes) if not loops]
        fits = len(source) == len(self.shape) and source.count(1) == len(thin)
        return tuple((thin if size == 1 else wide).pop(0) for size in (source if fits else self.shape))

    def pieces(self, source: Shape) -> list[Piece] | None:
        """In the view's order, or None where the axes of the two shapes cut each other unevenly."""
        if self.axes is None:
            return None
        strides, pieces = row_major_strides(source), []
        for axis, loops in enumerate(self.axes):
            for loop in loops:
                top = loop.size * loop.stride
                for source_axis, stride in enumerate(strides):
                    if loop.stride < top > stride:
                        bottom = max(stride, loop.stride)
                        if top % bottom or bottom % loop.stride:
                            return None
                        pieces.append(Piece(bottom, source_axis, axis))
                        top = bottom
        return pieces

    def sorted_last(self) -> "tuple[View, Array] | None":
        """If the last axis is out of order: the view that has it in order, and the indices that give this one."""
        if not self.axes:
            return None
        *outer, last = self.axes
        order = View((), last).loop_order
        if order == tuple(range(len(last))):
            return None
        ordered = [last[index] for index in order]
        indices = np.arange(self.shape[-1]).reshape([loop.size for loop in ordered]).transpose(inverse(order)).ravel()
        return View.of(self.shape, [*(loop for loops in outer for loop in loops), *ordered]), indices
