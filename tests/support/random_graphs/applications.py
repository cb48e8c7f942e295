"""Steps with the audio front end and with detection."""

import math

from support import detectors, signals
from support.random_graphs.graph import need, step

SIGNED = ("int8", "int16")


def _as_samples(b, x):
    need(not b.for_float)
    return x if x.dtype == "int16" else b.quantize(x, x.scale / 128, dtype="int16")


def _from_samples(b, x, largest):
    """Values up to about `largest` fill the graph's type."""
    scaled = b.op("RESHAPE", [x, b.ints(x.shape)], b.activation(x.shape, 6 / largest, "int16"))
    return b.quantize(scaled, 0.05 * b.unit, dtype=b.dtype)


@step(tangle=0.7, tall=0.7, types=SIGNED)
def spectrum(b, x):
    need(x.shape[-1] <= 64)
    length = next(length for length in (b.pick(4, 6, 8, 10, 12), b.pick(16, 24, 30), 64) if length >= x.shape[-1])
    return _from_samples(b, signals.rfft(b, signals.window(b, _as_samples(b, x)), length), 2000)


@step(tangle=0.5, types=SIGNED)
def audio_front_end(b, x):
    need(math.prod(x.shape) >= 8)
    return _from_samples(b, signals.front_end(b, _as_samples(b, b.reshape(x, (-1,)))), 1000)


@step(tangle=0.5, types=SIGNED)
def detection(b, x):
    """With regular suppression, after which TFLite Micro clears the unused slots. The boxes are never tiny."""
    need(math.prod(x.shape) >= 8 * x.shape[-1] and x.shape[-1] >= 4 and not b.for_float)
    rows = b.dequantize(b.reshape(x, (1, -1, x.shape[-1])))
    options = {"use_regular_nms": True, "detections_per_class": b.between(1, 3), "h_scale": 50.0, "w_scale": 40.0}
    boxes, *_ = detectors.post_process(b, rows, rows, x.shape[-1] - b.between(0, 1), **options)
    return b.quantize(boxes, 0.01 * b.unit, dtype=b.dtype)
