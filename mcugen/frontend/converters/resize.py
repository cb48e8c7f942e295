"""Image resizing."""

import numpy as np

from mcugen.fixedpoint import ints, round_half_away
from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.windows import image_size
from mcugen.ir import Node, Shape, require
from mcugen.ops.movement import Take


def _nearest(call: Call, size: int, wanted: int) -> Shape:
    corners = bool(call.option("AlignCorners"))
    ends = corners and wanted > 1
    scale = np.float32(size - ends) / np.float32(wanted - ends)
    places = (np.arange(wanted, dtype=np.float32) + np.float32(0.5 * call.option("HalfPixelCenters"))) * scale
    return tuple(np.minimum(ints(round_half_away(places) if corners else places), size - 1).tolist())


@converts("RESIZE_NEAREST_NEIGHBOR", types=ANY_TYPE, options="align corners, half-pixel centres")
def resize_nearest_neighbor(call: Call) -> Node:
    image, wanted = call.input(), call.integers(1, "size")
    size = image_size(image)
    require(len(wanted) == 2 and min(wanted) > 0, f"{wanted} is no size of an image")
    # Picking columns is the slower step, so it gets the fewer rows.
    for axis in (1, 0) if wanted[0] > size[0] else (0, 1):
        image = call.rearrange(Take(1 + axis, _nearest(call, size[axis], wanted[axis])), image)
    return image
