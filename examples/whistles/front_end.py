"""Writes an audio front end as a .tflite file. Each run takes one hop of 16-bit PCM and gives one row of int8 features.

    pip install ai-edge-litert
    python front_end.py --window 480 --hop 320 --channels 32 -o front_end.tflite

The steps are a Hann window, an FFT, mel channels, noise subtraction, gain control and a logarithm. The model keeps the
samples that its windows share, and its estimate of the noise.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "toolkit"))
from writer import Writer

WEIGHT_BITS = 12  # of the window and the filter bank
NOISE_BITS, SMOOTHING_BITS = 10, 14
NOISE_SECONDS = 0.8  # the time constant of the noise estimate
SIGNAL_KEPT = 0.05  # the share that noise subtraction always leaves
GAIN_BITS, GAIN_STRENGTH, GAIN_OFFSET = 21, 0.95, 80
LOG_SCALE, LOG_PER_STEP = 64, 3  # a step of a feature is 3 / 64 of a natural logarithm
FEATURE_SCALE = LOG_PER_STEP / LOG_SCALE


def framed(w, pcm, window):
    """The newest samples, behind those that the model remembers."""
    (hop,) = pcm.shape
    if hop == window:
        return pcm
    handle = w.builtin("VAR_HANDLE", [], w.tensor((), "resource"), "VarHandleOptions", container="", sharedName="past")
    past = w.builtin("READ_VARIABLE", [handle], w.like(pcm, (window - hop,)))
    frame = w.builtin("CONCATENATION", [past, pcm], w.like(pcm, (window,)), "ConcatenationOptions")
    kept = w.builtin("SLICE", [frame, w.constant([hop]), w.constant(past.shape)], w.like(past))
    w.builtin("ASSIGN_VARIABLE", [handle, kept], [])
    return frame


def mel_channels(w, spectrum, channels, rate, low, high):
    """Triangles that overlap by half. The bins between two peaks form a band, which the two channels share."""
    bins = spectrum.shape[0] // 2
    mels = np.log1p(np.linspace(0, rate / 2, bins) / 700)
    peaks = np.linspace(np.log1p(low / 700), np.log1p(high / 700), channels + 2)
    edges = np.searchsorted(mels, peaks)
    if (edges[2:] == edges[:-2]).any():
        raise ValueError("a channel would have no bin: use fewer channels or a longer window")
    first, end = int(edges[0]), int(edges[-1])
    rising = np.rint(np.interp(mels[first:end], peaks, range(channels + 2)) % 1 * 2**WEIGHT_BITS)
    energy = w.custom("SignalEnergy", [spectrum], w.tensor((bins,), "uint32"), start_index=first, end_index=end)
    tables = 2**WEIGHT_BITS - rising, rising, edges[:-1], edges[:-1] - first, np.diff(edges)
    inputs = [energy, *(w.constant(table, "int16") for table in tables)]
    return w.custom("SignalFilterBank", inputs, w.tensor((channels,), "uint64"), num_channels=channels)


def subtracted(w, signal, seconds_per_hop):
    """The signal without its noise, and that noise."""
    one = 2**SMOOTHING_BITS
    new = max(round(one * (1 - np.exp(-seconds_per_hop / NOISE_SECONDS))), 1)
    options = {"smoothing": new, "one_minus_smoothing": one - new}
    options |= {f"alternate_{name}": value for name, value in options.items()}
    options |= {"smoothing_bits": NOISE_BITS, "spectral_subtraction_bits": SMOOTHING_BITS, "clamping": False}
    options |= {"min_signal_remaining": round(SIGNAL_KEPT * one), "num_channels": signal.shape[0]}
    return w.custom("SignalFilterBankSpectralSubtraction", [signal], [w.like(signal), w.like(signal)], **options)


def gain_table(lost_bits):
    """The gains for the noises 0 and 1, and a parabola through the ends and the middle of each octave after them."""

    def gain(noise):
        return np.rint(
            np.minimum(2**GAIN_BITS * (noise / 2 ** (NOISE_BITS - lost_bits) + GAIN_OFFSET) ** -GAIN_STRENGTH, 32767)
        )

    start, middle, end = (gain(2.0 ** np.arange(1, 32) * place) for place in (1, 1.5, 2))
    bend = 2 * (start + end) - 4 * middle
    octaves = np.stack([start, end - start - bend, bend, 0 * bend], axis=1)
    return np.append(gain(np.arange(2)), octaves)[:-1]


def as_int8(w, logarithms):
    x = w.builtin("CAST", [logarithms], w.tensor(logarithms.shape, "int32"))
    x = w.builtin("DIV", [x, w.constant(LOG_PER_STEP)], w.like(x), "DivOptions")
    x = w.builtin("MINIMUM", [x, w.constant(255)], w.like(x))
    x = w.builtin("ADD", [x, w.constant(-128)], w.like(x), "AddOptions")
    return w.builtin("CAST", [x], w.tensor(x.shape, "int8", FEATURE_SCALE, -128, name="features"))


def write_front_end(path, window=480, hop=320, channels=32, rate=16000, low=125, high=7500):
    if not (0 < hop <= window and 16 <= window <= 8192 and channels > 0 and 0 <= low < high <= rate / 2):
        raise ValueError("it needs 0 < hop <= window, 16 <= window <= 8192, a channel, and 0 <= low < high <= rate / 2")
    w, length = Writer(), 1 << (window - 1).bit_length()
    pcm = w.tensor((hop,), "int16", name="pcm")
    frame = framed(w, pcm, window)
    hann = np.rint(np.sin(np.pi * (np.arange(window) + 0.5) / window) ** 2 * 2**WEIGHT_BITS)
    x = w.custom("SignalWindow", [frame, w.constant(hann, "int16")], w.like(frame), shift=WEIGHT_BITS)
    x, scale_bits = w.custom("SignalFftAutoScale", [x], [w.like(x), w.tensor((), "int32")])
    x = w.custom("SignalRfft", [x], w.like(x, (length + 2,)), T=7, fft_length=length)  # 7 is int16
    x = mel_channels(w, x, channels, rate, low, high)
    x = w.custom("SignalFilterBankSquareRoot", [x, scale_bits], w.tensor(x.shape, "uint32"))
    # The FFT has divided by its length, and the root has kept half of the weights' bits.
    lost_bits = max(length.bit_length() - 1 - WEIGHT_BITS // 2, 0)
    inputs = [*subtracted(w, x, hop / rate), w.constant(gain_table(lost_bits), "int16")]
    x = w.custom("SignalPCAN", inputs, w.like(x), snr_shift=GAIN_BITS - 12 - lost_bits)  # its ratio has 12 bits
    x = w.custom(
        "SignalFilterBankLog", [x], w.tensor(x.shape, "int16"), input_correction_bits=lost_bits, output_scale=LOG_SCALE
    )
    w.save(path, [pcm], [as_int8(w, x)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", dest="path", type=Path, required=True)
    meanings = {"window": "samples in a frame", "hop": "new samples in each run", "channels": "features in a row"}
    meanings |= {"rate": "samples per second", "low": "the lowest frequency", "high": "the highest frequency"}
    for (name, meaning), default in zip(meanings.items(), write_front_end.__defaults__, strict=True):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning}; default {default}")
    try:
        write_front_end(**vars(parser.parse_args()))
    except (ValueError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
