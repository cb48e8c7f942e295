"""The Signal operators, with random options."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from support.layers import pick


def custom(b, name, inputs, outputs, **options):
    b.model.operatorCodes.append(schema.OperatorCodeT(builtinCode=32, deprecatedBuiltinCode=32, customCode=name))
    b.op("CUSTOM", inputs, outputs)
    b.graph.operators[-1].opcodeIndex = len(b.model.operatorCodes) - 1
    b.graph.operators[-1].customOptions = np.frombuffer(flexbuffers.Dumps(options), np.uint8)
    return outputs


def table(b, values):
    return b.tensor(np.shape(values), "int16", data=values)


def cast(b, x, dtype):
    return b.op("CAST", [x], b.tensor(x.shape, dtype))


def window(b, x, shift=12, low=0, high=4096):
    weights = table(b, b.rng.integers(low, high + 1, x.shape[-1]))
    return custom(b, "SignalWindow", [x, weights], b.like(x), shift=shift)


def auto_scale(b, x):
    return custom(b, "SignalFftAutoScale", [x], [b.like(x), b.tensor((), "int32")])


def rfft(b, x, length):
    y = b.like(x, (*x.shape[:-1], length + 2))
    return custom(b, "SignalRfft", [x], y, T=getattr(schema.TensorType, x.dtype.upper()), fft_length=length)


def energy(b, x, start, end):
    return custom(b, "SignalEnergy", [x], b.tensor((x.shape[0] // 2,), "uint32"), start_index=start, end_index=end)


def masked(b, x, start, end, before=None):
    """As exports clear the bins that TFLite Micro's SignalEnergy leaves unwritten."""
    before = start if before is None else before
    kept = b.op(
        "SLICE", [cast(b, x, "int32"), b.ints([start]), b.ints([end - start])], b.tensor((end - start,), "int32")
    )
    zeros = [[b.ints([0] * count)] if count else [] for count in (before, x.shape[0] - before - kept.shape[0])]
    joined = b.op("CONCATENATION", [*zeros[0], kept, *zeros[1]], b.tensor(x.shape, "int32"), "ConcatenationOptions")
    return cast(b, joined, "uint32")


def filter_bank(b, x, channels, low=0, high=4096):
    widths = b.rng.integers(0, min(x.shape[0], 7), channels + 1)
    weights = [table(b, b.rng.integers(low, high + 1, widths.sum() + 1)) for _ in range(2)]
    starts = np.sort(b.rng.integers(0, x.shape[0] - widths.max() + 1, channels + 1))
    bands = [table(b, values) for values in (starts, np.cumsum(widths) - widths, widths)]
    return custom(b, "SignalFilterBank", [x, *weights, *bands], b.tensor((channels,), "uint64"), num_channels=channels)


def square_root(b, x, bits):
    return custom(b, "SignalFilterBankSquareRoot", [x, bits], b.tensor(x.shape, "uint32"))


def spectral_subtraction(b, x, **options):
    bits, shares = pick(b, 14, 14, 8, 20), b.rng.uniform(0, 0.6, 3)
    even, odd, least = (int(share * 2**bits) for share in shares)
    usual = {"smoothing": even, "one_minus_smoothing": 2**bits - even, "min_signal_remaining": least}
    usual |= {"alternate_smoothing": odd, "alternate_one_minus_smoothing": 2**bits - odd, "num_channels": x.shape[0]}
    usual |= {"smoothing_bits": pick(b, 0, 5, 10), "spectral_subtraction_bits": bits, "clamping": bool(pick(b, 0, 1))}
    return custom(b, "SignalFilterBankSpectralSubtraction", [x], [b.like(x), b.like(x)], **usual | options)


def pcan(b, x, noise, shift=6, low=0, high=3000):
    return custom(b, "SignalPCAN", [x, noise, table(b, b.rng.integers(low, high + 1, 125))], b.like(x), snr_shift=shift)


def logarithm(b, x, bits=3, scale=64):
    y = b.tensor(x.shape, "int16")
    return custom(b, "SignalFilterBankLog", [x], y, input_correction_bits=bits, output_scale=scale)


def front_end(b, x=None):
    """From a vector of int16 samples to one of int16 features."""
    x = x or b.input((pick(b, 9, 30, 47, 64),), "int16", None, 0)
    length = next(length for length in (pick(b, 16, 48, 60, 64), 128, 512, 2048) if length >= x.shape[0])
    scaled, bits = auto_scale(b, window(b, x))
    start, end = pick(b, 0, 1, 3), length // 2 + pick(b, 1, 0, -2)
    energies = masked(b, energy(b, rfft(b, scaled, length), start, end), start, end)
    roots = square_root(b, filter_bank(b, energies, pick(b, 3, 8, 13)), bits)
    return logarithm(b, pcan(b, *spectral_subtraction(b, roots)))


def any_fft(b):
    length, dtype = pick(b, 4, 12, 16, 20, 32, 72, 120), pick(b, "int16", "int16", "int32", "float32")
    return rfft(b, b.input((pick(b, 1, 3), int(b.rng.integers(1, length + 1))), dtype, None, 0), length)
