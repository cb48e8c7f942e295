"""Kernels work along rows, so an image of one column is turned into an image of one row."""

from mcugen.kernels.geometry import Geometry


def along_rows(geometry: Geometry) -> Geometry:
    source = geometry.input.size
    is_column = source.w == geometry.output.size.w == geometry.window.size[1] == 1 < source.h
    return geometry.transposed() if is_column else geometry
