"""Image resizing."""

import numpy as np

from mcugen.fixedpoint import ints, round_half_away
from mcugen.frontend.call import ANY_TYPE, QUANTIZED, Call, converts
from mcugen.frontend.converters.movement import moved, require_short_axis
from mcugen.frontend.windows import image_size
from mcugen.ir import Array, Node, Shape, require
from mcugen.ops.movement import Take
from mcugen.ops.resize import WEIGHT_BITS, ResizeBilinear, Samples

_OPTIONS = "constant size, aligned corners, half-pixel centres"


def _sizes(call: Call) -> list[tuple[int, int]]:
    """For rows and columns: how many there are, and how many are wanted."""
    wanted = call.integers(1, "size")
    require(len(wanted) == 2 and min(wanted) > 0, f"{wanted} is no size of an image")
    require_short_axis(max(wanted))
    return list(zip(image_size(call.input()), wanted, strict=True))


def _spans(call: Call, size: int, wanted: int) -> tuple[int, int]:
    ends = bool(call.option("AlignCorners")) and wanted > 1
    return size - ends, wanted - ends


def _centres(call: Call, size: int, wanted: int) -> Array:
    old, new = np.array(_spans(call, size, wanted), np.float32)
    offset = np.float32(0.5 * call.option("HalfPixelCenters"))
    return np.asarray((np.arange(wanted, dtype=np.float32) + offset) * (old / new))


def _nearest(call: Call, size: int, wanted: int) -> Shape:
    places = _centres(call, size, wanted)
    return tuple(
        np.minimum(ints(round_half_away(places) if call.option("AlignCorners") else places), size - 1).tolist()
    )


def _samples(call: Call, size: int, wanted: int) -> Samples:
    centred = bool(call.option("HalfPixelCenters"))
    if call.output.type in ("uint8", "float32"):
        one, places = 1, _centres(call, size, wanted) - np.float32(0.5 * centred)
    else:
        one, (old, new) = 1 << WEIGHT_BITS, _spans(call, size, wanted)
        step = (one * old + new // 2) // new
        places = np.clip(np.arange(wanted) * step + centred * (step // 2 - one // 2), 0, (size - 1) * one)
    lower, upper = (np.clip(ints(side), 0, size - 1) for side in (places // one, -(-places // one)))
    return Samples(lower, upper, places - (lower * one).astype(places.dtype))


@converts("RESIZE_NEAREST_NEIGHBOR", types=ANY_TYPE, options=_OPTIONS)
def resize_nearest_neighbor(call: Call) -> Node:
    image, sizes = moved(call), _sizes(call)
    # Picking columns is the slower step, so it gets the fewer rows.
    for axis in (1, 0) if sizes[0][1] > sizes[0][0] else (0, 1):
        image = call.rearrange(Take(1 + axis, _nearest(call, *sizes[axis])), image)
    return image


@converts("RESIZE_BILINEAR", types=(*QUANTIZED, "float32"), options=_OPTIONS)
def resize_bilinear(call: Call) -> Node:
    require(not (call.option("AlignCorners") and call.option("HalfPixelCenters")), "it aligns corners and centres")
    rows, columns = (_samples(call, *sizes) for sizes in _sizes(call))
    return call.emit(ResizeBilinear((1, 2), (rows, columns)), moved(call))
