"""Plain C for every operator and every target."""

from mcugen.kernels.portable import copy, elementwise, linear, pool, reduce, softmax

__all__ = ["copy", "elementwise", "linear", "pool", "reduce", "softmax"]
