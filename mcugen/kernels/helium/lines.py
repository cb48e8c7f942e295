"""Kernels work along rows, so an image of one column is faster as an image of one row."""

from mcugen.kernels.geometry import Geometry


def orientations(geometry: Geometry) -> list[Geometry]:
    """The ways to see a layer. Only the upright one can stream."""
    source = geometry.input.size
    is_column = source.w == geometry.output.size.w == geometry.window.size[1] == 1 < source.h
    return [geometry.transposed(), geometry] if is_column else [geometry]
