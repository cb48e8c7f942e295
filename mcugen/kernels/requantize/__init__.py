"""Ways to turn a sum into an output with TFLite Micro's rounding, each proved from the range that the sum can reach."""

from mcugen.kernels.requantize.interface import Requantization, Requantizer, Sums, sums_fit_a_word, word_bytes

__all__ = ["Requantization", "Requantizer", "Sums", "sums_fit_a_word", "word_bytes"]
