"""Reads the samples of a WAV file. Nothing is resampled, mixed, cut or padded."""

import io
import wave
from pathlib import Path

import numpy as np

from mcugen.errors import UsageError
from mcugen.ir import Array, Port
from mcugen.verify.files import read_bytes

SUFFIXES = (".wav",)
_SAMPLE = np.dtype("<i2")


def read_sound(path: Path, port: Port, is_streaming: bool) -> tuple[Array, int]:
    """The int16 samples of each run, and their rate. Only a model with state takes more than one run from a file."""
    try:
        with wave.open(io.BytesIO(read_bytes(path))) as sound:
            channels, width, rate, frames, *_ = sound.getparams()
            content = sound.readframes(frames)
    except (wave.Error, EOFError, RuntimeError) as error:
        raise UsageError(f"{path} is not a plain PCM WAV file ({error}). Save it with 16-bit PCM samples.") from None
    kind = port.node.type
    if width != _SAMPLE.itemsize:
        raise UsageError(f"{path} has {8 * width}-bit samples. Save it with 16-bit PCM samples.")
    wide = [size for size in kind.shape if size > 1]
    if channels > 1 and (len(wide) != 2 or wide[1] != channels):
        raise UsageError(f"{path} has {channels} channels, but {kind} has no last axis for them. Save it with one.")
    count, wanted = len(content) // (width * channels), kind.count // channels
    if count != wanted and not (is_streaming and count and count % wanted == 0):
        takes = f"a multiple of {wanted:,}" if is_streaming else f"{wanted:,}"
        raise UsageError(
            f"{path} has {count:,} samples at {rate:,} Hz, but {kind} takes {takes}. "
            "Cut, pad or resample it as in training. A model of spectrograms takes those, not sound."
        )
    return np.frombuffer(content, _SAMPLE, count * channels).reshape(-1, *kind.shape), rate
