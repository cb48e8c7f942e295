"""Convolution and dense layers. Patches are read in place where they are contiguous, and from a strip otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcugen.asm.helium import VECTOR_BYTES, WORD_LANES, Helium
from mcugen.ir import Array, DType, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.helium.groups import Group
from mcugen.kernels.helium.lines import orientations
from mcugen.kernels.helium.product import Product
from mcugen.kernels.helium.requantize import Requantizer
from mcugen.kernels.helium.strip import Strip
from mcugen.kernels.registry import kernel
from mcugen.ops.linear import Conv2D, Dense, Filters
from mcugen.targets import Feature, Target

_BLOCK_BYTES = 1024  # of the strip, or of the outputs that run ahead of their inputs
_BLOCK_INSTRUCTIONS = 700  # for each group: enough to hide the cost of loading its constants
_GROUP_INSTRUCTIONS = 18  # that cost
_SHORT_PATCH = 64
_STYLES = ((2, 6), (2, 2), (1, 6), (1, 1))  # pixels in a tile, and steps in the reduction's loop


def is_contiguous(geometry: Geometry, groups: int) -> bool:
    """Whether every patch lies in the input as one run of bytes."""
    window, image = geometry.window, geometry.input
    channels = image.size.c // groups
    sizes, steps = (channels, *window.size[::-1]), (image.stride.c, image.stride.w, image.stride.h)
    wanted = (1, channels, channels * window.size[1])
    axes = zip(sizes, steps, (1, *window.dilation[::-1]), wanted, strict=True)
    dense = all(size == 1 or step * dilation == run for size, step, dilation, run in axes)
    return dense and not geometry.clips(0) and not geometry.clips(1)


def _line_steps(geometry: Geometry) -> tuple[int, int] | None:
    """The steps in the input and the output if all pixels form one line, in elements."""
    size, source, result, stride = (
        geometry.output.size,
        geometry.input.stride,
        geometry.output.stride,
        geometry.window.stride,
    )
    axes = [
        (size.w, source.w * stride[1], result.w),
        (size.h, source.h * stride[0], result.h),
        (size.n, source.n, result.n),
    ]
    axes = [axis for axis in axes if axis[0] > 1] or axes[:1]
    pixels, (_, patch_step, pixel_step) = 1, axes[0]
    for count, *steps in axes:
        if steps != [pixels * patch_step, pixels * pixel_step]:
            return None
        pixels *= count
    return patch_step, pixel_step


@dataclass(frozen=True, eq=False)
class _Layer:
    """The pixels of each line are computed in blocks. A line is a row, or all pixels where `flat` gives its steps."""

    original: Geometry  # the input is in bytes
    oriented: Geometry  # as a strip sees it
    filters: Filters
    groups: int
    requantizer: Requantizer
    lane: int  # bytes of an input

    @cached_property
    def strip(self) -> Strip | None:
        if is_contiguous(self.original, self.groups):
            return None
        return Strip(self.oriented, self.oriented.input.size.c // self.groups)

    @property
    def geometry(self) -> Geometry:
        return self.strip.geometry if self.strip else self.original

    @cached_property
    def flat(self) -> tuple[int, int] | None:
        return None if self.strip else _line_steps(self.geometry)

    @property
    def line(self) -> int:
        return self.geometry.output.pixels if self.flat else self.geometry.output.size.w

    @property
    def patch_step(self) -> int:
        if self.strip:
            return self.strip.patch_step
        return self.flat[0] if self.flat else self.geometry.input.stride.w * self.geometry.window.stride[1]

    @property
    def pixel_step(self) -> int:
        output = self.geometry.output
        return (self.flat[1] if self.flat else output.stride.w) * output.itemsize

    @cached_property
    def matrix(self) -> Array:
        """Weights in a patch's order. A strip may be read past a short patch's end, so zeros replace a predicate."""
        weights = self.filters.weights
        matrix = (weights.swapaxes(1, 2) if self.strip else weights).reshape(len(weights), -1)
        depth, inputs = matrix.shape[1], VECTOR_BYTES // self.lane
        pads = self.strip and depth < _SHORT_PATCH and depth % inputs not in (4, 8)
        return np.pad(matrix, ((0, 0), (0, -depth % inputs))) if pads else matrix

    @cached_property
    def parts(self) -> dict[str, tuple[Group, int]]:
        """The groups of four channels and the rest, each with its count."""
        output, depth = self.geometry.output, self.matrix.shape[1]
        whole, rest = divmod(output.size.c // self.groups, WORD_LANES)
        shapes = {"main": (WORD_LANES, whole), "rest": (rest, 1)}
        return {
            name: (Group(channels, depth, output.stride.c * output.itemsize, self.requantizer, self.lane), count)
            for name, (channels, count) in shapes.items()
            if channels * count
        }

    @cached_property
    def block(self) -> int:
        """Even, unless it is the whole line."""
        depth, count = self.filters.matrix.shape[1] * self.lane, self.filters.count
        if self.strip:
            most = (_BLOCK_BYTES - self.strip.size(1)) // self.strip.patch_step + 1
        else:
            wanted = _BLOCK_INSTRUCTIONS * (count + 12) // count // (7 * depth // VECTOR_BYTES + 10)
            most = min(wanted, 2 * _BLOCK_BYTES // (count * self.lane))
        blocks = -(-self.line // max(most, 2))
        return min(-(-self.line // (2 * blocks)) * 2, self.line)

    @cached_property
    def packed(self) -> Array:
        """It ends in spare bytes if its last vector of weights could otherwise be read past its end."""
        channels = np.arange(self.filters.count).reshape(self.groups * len(self.geometry.output.blocks), -1)
        pieces, first = [], 0
        for group, count in self.parts.values():
            chosen = channels[:, first : first + count * group.channels]
            pieces.append(group.pack(self.matrix, chosen).reshape(len(channels), -1))
            first += count * group.channels
        spare = 0 if group.stored else VECTOR_BYTES - group.tail_bytes
        return np.pad(np.concatenate(pieces, axis=1).ravel(), (0, spare))

    def _products(self, width: int, unroll: int) -> tuple[dict[str, Helium], float]:
        """The routines, and their instructions for one line of one of the convolution's groups."""
        source = self.geometry.input
        starts = (
            (self.patch_step,) if self.strip else (source.size.c // self.groups * source.stride.c, *source.stride[:3])
        )
        aligned = all(start % 4 == 0 for start in starts)
        blocks = -(-self.line // self.block)
        routines, cycles = {}, 0.0
        for name, (group, count) in self.parts.items():
            steps = self.patch_step, self.pixel_step
            product = Product(group, count, *steps, aligned, unroll)
            if self.line == 1:
                routines[name] = product.single()
            else:
                routines[name] = product.tiles(width, self.line // width / blocks)
            cycles += blocks * routines[name].call_cycles
            # A band of rows may have an odd number of pixels even if the whole line does not.
            if width == 2 and self.geometry.output.size.w % 2:
                routines[f"{name}_odd"] = Product(group, count, *steps, aligned, min(unroll, 2)).single()
                cycles += self.line % 2 * routines[f"{name}_odd"].call_cycles
        return routines, cycles + 12 * blocks

    @cached_property
    def _copies(self) -> tuple[dict[str, Helium], float]:
        """Like `_products`, for the strip."""
        if not self.strip:
            return {}, 0
        geometry, blocks = self.geometry, -(-self.line // self.block)
        routines = {"copy": self.strip.copy(self.block)}
        cycles = blocks * self.strip.passes * (routines["copy"].call_cycles + 25)
        if geometry.clips(0) or geometry.clips(1):
            routines["fill"] = self.strip.fill(self.block, self.filters.input_zero_point)
            clipped = 1 - len(geometry.inside(0)) / geometry.output.size.h
            cycles += max(blocks * clipped, min(blocks - 1, 2)) * routines["fill"].call_cycles
        return routines, cycles

    def candidate(self, width: int, unroll: int) -> Candidate:
        (products, multiplying), (copies, copying) = self._products(width, unroll), self._copies
        strip, lines = self.strip, self.geometry.output.pixels // self.line
        sizes = [count * group.size for group, count in self.parts.values()]
        main, main_count = self.parts.get("main", (None, 0))
        driver = 120 + 80 * ("fill" in copies) if strip else 0 if self.line == 1 and self.flat else 45
        can_stream = self.geometry == self.original and (not self.flat or self.original.is_nhwc)
        band_cycles = 40 + bool(self.flat) * _GROUP_INSTRUCTIONS * self.filters.count / WORD_LANES
        return Candidate(
            "helium strip" if strip else "helium direct",
            "helium/convolution",
            cycles=lines * self.groups * (multiplying * len(self.geometry.output.blocks) + copying),
            code_size=driver + 22 * len(products) + 60 * self.geometry.output.has_blocks,
            context={
                "g": self.geometry,
                "layer": self,
                "width": width,
                "group_bytes": sum(sizes),
                "rest_packed": main.size * main_count if main else 0,
                "rest_output": main.channels * main.channel_step * main_count if main else 0,
            },
            constants={"packed": self.packed, **(strip.constants if strip else {})},
            routines=products | copies,
            scratch=strip.size(self.block) + VECTOR_BYTES * (self.matrix.size > self.filters.weights.size)
            if strip
            else 0,
            overlaps=self.original.overlaps(ahead=0 if strip and self.groups == 1 else self.block),
            rows=self.original.rows(band_cycles=band_cycles) if can_stream else None,
        )


def linear_candidates(geometry: Geometry, filters: Filters, inputs: DType, groups: int = 1) -> Iterator[Candidate]:
    if 1 not in (geometry.input.stride.c, inputs.itemsize):
        return
    if not (requantizer := Requantizer.for_filters(filters, inputs)):
        return
    geometry = replace(geometry, input=geometry.input.as_bytes())
    for oriented in [geometry] if is_contiguous(geometry, groups) else orientations(geometry):
        layer = _Layer(geometry, oriented, filters, groups, requantizer, inputs.itemsize)
        steps = -(-filters.matrix.shape[1] * layer.lane // VECTOR_BYTES)
        styles = ((min(width, layer.line), min(unroll, max(steps - 2, 1))) for width, unroll in _STYLES)
        for width, unroll in dict.fromkeys(styles):
            yield layer.candidate(width, unroll)


@kernel(Conv2D, Dense, needs=Feature.HELIUM, writes_blocks=True)
def convolution(op: Conv2D | Dense, node: Node, target: Target) -> Iterator[Candidate]:
    if not (isinstance(op, Conv2D) and (op.kernel_layout or op.is_depthwise)):
        groups = op.groups if isinstance(op, Conv2D) else 1
        yield from linear_candidates(Geometry.of(node), op.filters, node.inputs[0].type.dtype, groups)
