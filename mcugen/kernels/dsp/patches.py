"""How a convolution's patch gets into the panel, four inputs at a time.

The weights are permuted to match, so a patch may be read in any order. Its positions are numbered as the weights
of one filter are: by row, column and channel.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array
from mcugen.kernels.geometry import Geometry

_MOST_LISTED_QUADS = 36
_UNUSED = -1


@dataclass(frozen=True, eq=False)
class Patch:
    order: Ints  # the position in each place of each quad
    tap_starts: list[int]  # where the quads of one tap start, if the patch is read tap by tap; else it is staged
    listed: list[list[int]]  # each quad's input offsets, for straight code where no padding is near
    aligned: bool
    cycles: float  # for an average pixel
    code_size: int

    @property
    def staging_places(self) -> Array | None:
        """Where each position lies in the staged patch, unless that is its own number."""
        order = self.order.ravel()
        places = np.argsort(np.where(order == _UNUSED, order.size, order), kind="stable")[: order.max() + 1]
        return None if self.tap_starts or np.array_equal(places, np.arange(places.size)) else places.astype(np.uint8)

    def arrange(self, matrix: Array) -> Array:
        """Weights by channel, quad and place."""
        return np.pad(matrix, ((0, 0), (0, 1)))[:, self.order]


def patch_plans(g: Geometry, depth: int) -> Iterator[Patch]:
    """`depth` is the number of input channels in a group."""
    window, stride, size = g.window, g.input.stride, g.output.size
    ky, kx, channel = np.indices((*window.size, depth)).reshape(3, -1)
    offsets = ky * window.dilation[0] * stride.h + kx * window.dilation[1] * stride.w + channel * stride.c
    inner_share = len(g.inside(0)) * len(g.inside(1)) / (size.h * size.w)
    aligned = stride.c == 1 and (depth * g.input.itemsize) % 4 == 0

    def with_list(order: Ints, starts: list[int], cycles: float, code_size: int) -> Iterator[Patch]:
        listed = [[int(offsets[position]) for position in quad if position != _UNUSED] for quad in order]
        loose = sum(quad != list(range(quad[0], quad[0] + 4)) for quad in listed)
        cycles = inner_share * (8 + 6 * len(order) + 7 * loose) + (1 - inner_share) * (cycles + 8)
        code_size = 20 * len(order) + 24 * loose + (code_size + 30 if inner_share < 1 else 0)
        if inner_share and len(order) <= _MOST_LISTED_QUADS:
            yield Patch(order, starts, listed, aligned, cycles, code_size)

    if stride.c == 1 and depth >= 4:
        # The last quad of an odd depth steps back, and gives the repeated inputs no weight.
        starts = [min(start, depth - 4) for start in range(0, depth, 4)]
        tap = ints(starts)[:, None] + np.arange(4)
        fresh = tap >= 4 * np.arange(len(starts))[:, None]
        order = np.where(fresh, tap + depth * np.arange(window.taps)[:, None, None], _UNUSED).reshape(-1, 4)
        cycles = window.taps * (5.4 * len(starts) + (len(starts) > 7) * len(starts) * 1.5 + 13 * (window.taps > 1))
        code_size = 18 * min(len(starts), 7) + (110 if window.taps > 1 else 10)
        yield Patch(order, starts, [], aligned, cycles, code_size)
        if depth % 4 == 0:
            if window.taps > 1 or len(starts) > 7:
                yield from with_list(order, starts, cycles, code_size)
            return
    staging = 6 * offsets.size + 12 * window.taps + 4 * offsets.size / 4
    yield Patch(_in_quads(list(range(offsets.size))), [], [], False, staging, 190)
    if offsets.size <= 4 * _MOST_LISTED_QUADS:
        yield from with_list(_runs_first(offsets), [], staging + 2 * offsets.size, 190)


def _in_quads(positions: list[int]) -> Ints:
    return ints(positions + [_UNUSED] * (-len(positions) % 4)).reshape(-1, 4)


def _runs_first(offsets: Ints) -> Ints:
    """Quads of neighbouring inputs, which take one load, and then the inputs that are left."""
    pending, runs, rest = np.argsort(offsets).tolist(), [], []
    while pending:
        if len(pending) >= 4 and offsets[pending[3]] - offsets[pending[0]] == 3:
            runs += pending[:4]
            del pending[:4]
        else:
            rest.append(pending.pop(0))
    return _in_quads(runs + rest)
