"""One module for each family of TFLite operators. Importing them fills the table of converters."""

from mcugen.frontend.converters import arithmetic, conversion, linear, movement, pooling, reduction, softmax

__all__ = ["arithmetic", "conversion", "linear", "movement", "pooling", "reduction", "softmax"]
