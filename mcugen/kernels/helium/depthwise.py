"""Depthwise convolution as one dot product for each output, eight channels at a time.

Each channel has a strip in scratch, where the input at padded row y and column x lies at x * window rows + y. So the
values under any window are contiguous, and each new row overwrites only one that no later window needs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from mcugen.asm.helium import LOW, SUMS, VECTOR_BYTES, WORD_LANES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.ir import Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.helium.groups import Group, GroupReader
from mcugen.kernels.helium.lines import orientations
from mcugen.kernels.helium.requantize import Requantizer
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.linear import Conv2D
from mcugen.targets import Feature, Target

_BLOCK = 8  # channels, in lanes of 2 bytes
_LARGEST_OFFSET = 0xFFFF
_LARGEST_STEP = 127
_MOST_STEPS = 16
_COLUMNS_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class _Block:
    """The code for `channels` neighbouring input channels, and one output channel of each."""

    geometry: Geometry
    channels: int
    requantizer: Requantizer

    @property
    def height(self) -> int:
        return self.geometry.window.extent[0]

    @property
    def itemsize(self) -> int:
        return self.geometry.input.itemsize

    @property
    def column_bytes(self) -> int:
        return self.height * self.itemsize

    def padded(self, axis: int) -> int:
        """The rows or columns that windows reach, padding included."""
        window = self.geometry.window
        return (self.geometry.output.size[1 + axis] - 1) * window.stride[axis] + window.extent[axis]

    @property
    def pitch(self) -> int:
        """The size of one channel's strip."""
        return (self.padded(1) - 1) * self.column_bytes + self.padded(0) * self.itemsize

    @property
    def steps(self) -> int:
        return -(-self.column_bytes * self.geometry.window.extent[1] // VECTOR_BYTES)

    @cached_property
    def groups(self) -> list[Group]:
        source, output = self.geometry.input, self.geometry.output
        step = output.size.c // source.size.c * output.stride.c * output.itemsize
        counts = (min(self.channels - first, WORD_LANES) for first in range(0, self.channels, WORD_LANES))
        depth = self.steps * VECTOR_BYTES // self.itemsize
        return [Group(count, depth, step, self.requantizer, self.itemsize) for count in counts]

    @property
    def size(self) -> int:
        return sum(group.size for group in self.groups)

    @cached_property
    def tables(self) -> dict[str, Array]:
        """The lanes' places in the strips for a few columns, and in the input unless they are neighbours there."""
        lanes = np.minimum(np.arange(_BLOCK), self.channels - 1)
        columns = range(min(_COLUMNS_AT_ONCE, self.padded(1)))
        tables = {f"places{column}": lanes * self.pitch + column * self.column_bytes for column in columns}
        if self.channels < _BLOCK or self.geometry.input.stride.c != 1:
            tables["sources"] = lanes * self.geometry.input.byte_stride.c
        return tables

    def pack(self, matrix: Array, chosen: Array) -> Array:
        """`chosen` has a row of output channels for each block."""
        parts = (chosen[:, index * WORD_LANES :][:, :WORD_LANES] for index in range(len(self.groups)))
        pieces = [group.pack(matrix, part) for group, part in zip(self.groups, parts, strict=True)]
        return np.concatenate([piece.reshape(len(chosen), -1) for piece in pieces], axis=1)

    def routine(self, padding: int) -> Helium:
        """(input, output, offsets, packed, rows, strip, y): `y` is the first window's top row, where rows clip."""
        geometry = self.geometry
        window, height = geometry.window, geometry.output.size.h
        b = Helium(f"Depthwise, with {window.extent[0]}x{window.extent[1]} windows, for {self.channels} channels.")
        source, output = b.argument("input", Kind.SOURCE), b.argument("output", Kind.DESTINATION)
        offsets, packed = b.argument("offsets", Kind.SOURCE), b.argument("packed", Kind.SOURCE)
        rows, strip = b.argument("rows"), b.argument("strip", Kind.DESTINATION)
        position = b.spill(b.argument("y")) if geometry.clips(0) else None
        slots = b.spill(source), b.spill(offsets)
        rows = b.spill(rows)
        zero_point = b.scalar("zero_point", self.requantizer.zero_point, ("r11",))
        new_rows = b.scalar("new_rows", self.height, ("r8",))
        with b.count_down_slot(rows, height):
            with b.scope():
                self._read_rows(b, *slots, position, strip, new_rows, padding)
            b.free(new_rows)
            for index, group in enumerate(self.groups):
                with b.scope():
                    self._write_row(b, group, index * WORD_LANES * self.pitch, strip, packed, output, zero_point)
                following = geometry.output.stride.h * geometry.output.itemsize if group is self.groups[-1] else 0
                following += (1 if group is not self.groups[-1] else -index) * WORD_LANES * group.channel_step
                b.advance(output, following - geometry.output.size.w * self._pixel_step)
            if height > 1:
                b.advance(packed, -self.size)
                b.scalar("new_rows", window.stride[0], ("r8",))
        return b

    @property
    def _pixel_step(self) -> int:
        return self.geometry.output.stride.w * self.geometry.output.itemsize

    def _read_rows(
        self, b: Helium, source_slot: Var, offsets: Var, position: Var | None, strip: Var, count: Var, padding: int
    ) -> None:
        image, window = self.geometry.input, self.geometry.window
        left, stride = window.before[1], image.byte_stride
        inside = min(image.size.w, self.padded(1) - left)
        source, table = b.restored(source_slot, "input", LOW), b.restored(offsets, "offsets")
        tables = {name: b.next_vector(name, table) for name in self.tables}
        b.free(table)
        values = b.vector("values")
        fill = b.vconstant(b.vector("padding"), padding, 1) if position or inside < self.padded(1) else values

        def put(columns: int, reads: int) -> None:
            """Writes columns, of which those that `reads` has a bit for come from the input."""
            for column in range(columns):
                if reads >> column & 1:
                    b.vload(values, source, 2, self.itemsize, tables.get("sources"))
                    b.advance(source, stride.w)
                b.vstore(values if reads >> column & 1 else fill, strip, 2, self.itemsize, tables[f"places{column}"])

        def write_row(reads: range) -> None:
            """Equal neighbouring bundles of columns become a loop."""
            firsts = range(0, self.padded(1), _COLUMNS_AT_ONCE)
            bundles = [range(first, min(first + _COLUMNS_AT_ONCE, self.padded(1))) for first in firsts]
            kinds = [(len(bundle), sum((x in reads) << x - bundle.start for x in bundle)) for bundle in bundles]
            for index, (kind, run) in enumerate(groupby(kinds[:-1])):
                with b.repeat(f"bundles{index}", len(list(run))):
                    put(*kind)
                    b.advance(strip, _COLUMNS_AT_ONCE * self.column_bytes)
            put(*kinds[-1])
            b.advance(strip, self.itemsize - firsts[-1] * self.column_bytes)

        def copy_row() -> None:
            write_row(range(left, left + inside))
            b.advance(source, stride.h - inside * stride.w)

        y = b.restored(position, "y") if position else None
        with b.count_down(count, self.padded(0) / self.geometry.output.size.h):
            if y:
                share = min(image.size.h, self.padded(0) - window.before[0]) / self.padded(0)
                b.choose(y, image.size.h, copy_row, lambda: write_row(range(0)), share)
                b.advance(y, 1)
            else:
                copy_row()
        b.save(source, source_slot)
        if y and position:
            b.save(y, position)

    def _write_row(
        self, b: Helium, group: Group, start: int, strip: Var, packed: Var, output: Var, zero_point: Var
    ) -> None:
        """Channels share a pointer as far as a load's post-increment reaches."""
        geometry = self.geometry
        values = b.vector("values")
        reader = GroupReader(b, group, packed, hold=geometry.output.size.w > 1)
        sums = [b.register(f"sum{channel}", among=SUMS) for channel in range(group.channels)]
        sharing = max(_LARGEST_STEP * self.itemsize - VECTOR_BYTES * (self.steps - 1), 0) // self.pitch + 1
        owners = [range(first, min(first + sharing, group.channels)) for first in range(0, group.channels, sharing)]
        patches = [b.register(f"patch{channels.start}", Kind.DESTINATION, LOW) for channels in owners]
        for patch, channels in zip(patches, owners, strict=True):
            b.offset(patch, strip, start + channels.start * self.pitch - self.column_bytes)
        reader.begin_group()
        with b.repeat("pixels", geometry.output.size.w):
            for step in range(self.steps):
                last = step == self.steps - 1
                onward = geometry.window.stride[1] * self.column_bytes - step * VECTOR_BYTES if last else VECTOR_BYTES
                for patch, channels in zip(patches, owners, strict=True):
                    for channel in channels:
                        b.vload(values, patch, self.itemsize, self.itemsize)
                        back = (len(channels) - 1) * self.pitch
                        b.advance(patch, onward - back if channel == channels[-1] else self.pitch)
                        weights = reader.weights(channel, last=last)
                        b.vdot(sums[channel], values, weights, self.itemsize, first=step == 0)
            reader.collect(values, sums)
            reader.store([values], zero_point, output, self._pixel_step)
            reader.rewind()
        reader.end_group()


def _matrix(op: Conv2D, depth: int) -> Array:
    """Weights in the strips' order, with zeros for the gaps of a dilated window and after its end."""
    spread = np.zeros((op.filters.count, *op.window.extent), np.int8)
    spread[:, :: op.window.dilation[0], :: op.window.dilation[1]] = op.filters.weights[..., 0]
    matrix = spread.swapaxes(1, 2).reshape(len(spread), -1)
    return np.pad(matrix, ((0, 0), (0, depth - matrix.shape[1])))


def _overlaps(original: Geometry, geometry: Geometry) -> dict[int, Overlap]:
    """A block writes a row once it has copied that row's inputs, and leaves the other channels alone."""
    source, output, window = geometry.input, geometry.output, geometry.window
    if not original.is_nhwc or (source.size.c, source.itemsize) != (output.size.c, output.itemsize):
        return {}
    image, y = np.indices((output.size.n, output.size.h))
    copied = np.clip(y * window.stride[0] - window.before[0] + window.extent[0], 0, source.size.h)
    written = (image * output.size.h + y + 1) * output.row_bytes
    lead = int((written - (image * source.size.h + copied) * source.row_bytes).max())
    return {0: Overlap(max(lead, 0), source.size.c * source.itemsize if source.size.c > _BLOCK else 1)}


@kernel(Conv2D, needs=Feature.HELIUM)
def depthwise(op: Conv2D, node: Node, target: Target) -> Iterator[Candidate]:
    if not op.is_depthwise or op.kernel_layout:
        return
    original = Geometry.of(node)
    if not original.real_taps(1).any() or not (
        requantizer := Requantizer.for_filters(op.filters, node.inputs[0].type.dtype)
    ):
        return
    for geometry in orientations(original):
        yield from _candidate(op, original, geometry, requantizer)


def _candidate(op: Conv2D, original: Geometry, geometry: Geometry, requantizer: Requantizer) -> Iterator[Candidate]:
    whole, rest = divmod(op.groups, _BLOCK)
    shapes = {"main": (_BLOCK, whole), "rest": (rest, 1)}
    parts = {name: (_Block(geometry, size, requantizer), n) for name, (size, n) in shapes.items() if size * n}
    widest = next(iter(parts.values()))[0]
    if widest.steps > min(_MOST_STEPS, op.window.taps) or max(map(np.max, widest.tables.values())) > _LARGEST_OFFSET:
        return
    matrix = _matrix(op, widest.groups[0].depth)
    outputs = np.arange(op.filters.count).reshape(op.groups, -1).T  # for each multiple, by input channel
    pieces, constants, routines, cycles = [], {}, {}, 0.0
    for name, (block, count) in parts.items():
        chosen = outputs[:, : whole * _BLOCK] if name == "main" else outputs[:, whole * _BLOCK :]
        pieces.append(block.pack(matrix, chosen.reshape(-1, block.channels)).reshape(len(outputs), -1))
        constants[f"{name}_offsets"] = np.concatenate(list(block.tables.values())).astype("<u2").view(np.uint8)
        routines[name] = block.routine(op.filters.input_zero_point)
        cycles += len(outputs) * count * (routines[name].call_cycles + 8)
    reread = max(op.window.extent[0] - op.window.stride[0], 0)
    band_cycles = len(outputs) * sum(count for _, count in parts.values()) * (30 + reread * 3 * widest.padded(1))
    yield Candidate(
        "helium depthwise",
        "helium/depthwise",
        cycles=geometry.output.size.n * cycles,
        code_size=35 + 45 * len(parts),
        context={"g": geometry, "parts": parts, "multiplier": len(outputs), "block": _BLOCK},
        constants={"packed": np.concatenate(pieces, axis=1).ravel(), **constants},
        routines=routines,
        scratch=widest.channels * widest.pitch + VECTOR_BYTES,
        overlaps=_overlaps(original, geometry),
        rows=original.rows(band_cycles=band_cycles) if geometry == original and original.is_nhwc else None,
    )
