"""The algebra of reshapes and transposes: any run of them reads its source in a few nested strides."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mcugen.ir import Array, Shape, row_major_strides


class Run(NamedTuple):
    """One loop over the source."""

    size: int
    stride: int


class Piece(NamedTuple):
    """A run that lies within one axis of the source and one axis of the view."""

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

    `runs` are the fewest loops that visit the source in the view's row-major order, outermost first. That is a normal
    form: moving an axis of size 1 leaves no trace, and transposes that undo each other leave one run.
    """

    shape: Shape
    runs: tuple[Run, ...]

    @staticmethod
    def of(shape: Shape, runs: Iterable[Run]) -> "View":
        merged: list[Run] = []
        for run in runs:
            if merged and merged[-1].stride == run.size * run.stride:
                merged[-1] = Run(merged[-1].size * run.size, run.stride)
            elif run.size > 1:
                merged.append(run)
        return View(shape, tuple(merged))

    @staticmethod
    def plain(shape: Shape) -> "View":
        return View.of(shape, [Run(math.prod(shape), 1)])

    @staticmethod
    def transposing(shape: Shape, perm: Shape) -> "View":
        strides = row_major_strides(shape)
        return View.of(permuted(shape, perm), (Run(shape[axis], strides[axis]) for axis in perm))

    @property
    def is_plain(self) -> bool:
        """Whether the elements stay where they are."""
        return len(self.runs) <= 1

    @cached_property
    def axes(self) -> tuple[tuple[Run, ...], ...] | None:
        """The runs of each axis, or None where a reshape has cut a run unevenly."""
        pending, axes = list(self.runs), []
        for size in reversed(self.shape):
            runs: list[Run] = []
            while size > 1:
                run = pending.pop()
                taken = min(run.size, size)
                if run.size % taken or size % taken:
                    return None
                if taken < run.size:
                    pending.append(Run(run.size // taken, run.stride * taken))
                runs.insert(0, Run(taken, run.stride))
                size //= taken
            axes.append(tuple(runs))
        return tuple(reversed(axes))

    def reshaped(self, shape: Shape) -> "View":
        return View(shape, self.runs)

    def transposed(self, perm: Shape) -> "View | None":
        if View.transposing(self.shape, perm).is_plain:
            return self.reshaped(permuted(self.shape, perm))
        axes = self.axes
        return None if axes is None else View.of(permuted(self.shape, perm), (run for a in perm for run in axes[a]))

    def inverted(self, source: Shape) -> "View":
        """The view of this view that gives a source of that shape back."""
        sizes = tuple(run.size for run in self.runs)
        return View.transposing(sizes, self.run_order).reshaped(source)

    def stored(self, values: Array, source: Shape) -> Array:
        """The source of that shape whose view has these values."""
        return values.reshape([run.size for run in self.runs]).transpose(self.run_order).reshape(source)

    @property
    def run_order(self) -> Shape:
        """The runs as they nest in the source, outermost first."""
        return tuple(sorted(range(len(self.runs)), key=lambda index: -self.runs[index].stride))

    def memory_order(self, source: Shape = ()) -> Shape | None:
        """The axes as they nest in the source, if none is cut up. Those of size 1 go where `source` has them."""
        axes = self.axes
        if axes is None or any(len(runs) > 1 for runs in axes):
            return None
        wide = sorted((axis for axis, runs in enumerate(axes) if runs), key=lambda axis: -axes[axis][0].stride)
        thin = [axis for axis, runs in enumerate(axes) if not runs]
        fits = len(source) == len(self.shape) and source.count(1) == len(thin)
        return tuple((thin if size == 1 else wide).pop(0) for size in (source if fits else self.shape))

    def pieces(self, source: Shape) -> list[Piece] | None:
        """In the view's order, or None where the axes of the two shapes cut each other unevenly."""
        if self.axes is None:
            return None
        strides, pieces = row_major_strides(source), []
        for axis, runs in enumerate(self.axes):
            for run in runs:
                top = run.size * run.stride
                for source_axis, stride in enumerate(strides):
                    if run.stride < top > stride:
                        bottom = max(stride, run.stride)
                        if top % bottom or bottom % run.stride:
                            return None
                        pieces.append(Piece(bottom, source_axis, axis))
                        top = bottom
        return pieces

    def sorted_last(self) -> "tuple[View, Array] | None":
        """If the last axis is out of order: the view that has it in order, and the indices that give this one."""
        if not self.axes:
            return None
        *outer, last = self.axes
        order = View((), last).run_order
        if order == tuple(range(len(last))):
            return None
        tidy = [last[index] for index in order]
        indices = np.arange(self.shape[-1]).reshape([run.size for run in tidy]).transpose(inverse(order)).ravel()
        return View.of(self.shape, [*(run for runs in outer for run in runs), *tidy]), indices
