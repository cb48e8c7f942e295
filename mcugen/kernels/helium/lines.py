"""Kernels work along rows, so an image of one column is turned into an image of one row."""

from dataclasses import astuple

from mcugen.kernels.geometry import Axes, Geometry, Image
from mcugen.ops.window import Window


def is_column(geometry: Geometry) -> bool:
    return geometry.input.size.w == geometry.output.size.w == geometry.window.size[1] == 1 < geometry.input.size.h


def turned(geometry: Geometry) -> Geometry:
    """The same bytes, with rows and columns exchanged."""

    def image(source: Image) -> Image:
        size, stride = (Axes(axes.n, axes.w, axes.h, axes.c) for axes in (source.size, source.stride))
        return Image(size, stride, source.itemsize)

    window = Window(*(pair[::-1] for pair in astuple(geometry.window)))
    return Geometry(image(geometry.input), image(geometry.output), window)
