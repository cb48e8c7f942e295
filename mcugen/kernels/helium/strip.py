"""Copies the input under a line of windows into scratch, column by column, so that every patch is contiguous.

Neighbouring windows share their columns. Where dilation keeps them from that, each patch gets its own copy.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcugen.asm.helium import LOW, VECTOR_BYTES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.fixedpoint import Ints
from mcugen.ir import Array
from mcugen.kernels.geometry import Geometry

_UNROLL = 4


@dataclass(frozen=True)
class _Shuffle:
    """How one vector moves several narrow pixels: `channels` of each, from `sources` to `places`."""

    lane: int
    channels: int
    sources: Ints
    places: Ints

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.lane

    @property
    def columns(self) -> int:
        return self.lanes // self.channels

    @property
    def tables(self) -> dict[str, Ints]:
        """The offsets of the side or sides that are not contiguous."""
        sides = {"sources": self.sources, "places": self.places}
        return {name: offsets for name, offsets in sides.items() if np.any(offsets != np.arange(self.lanes))}


@dataclass(frozen=True)
class Strip:
    """A patch holds its values in the order of window column, window row, channel."""

    geometry: Geometry
    channels: int

    @property
    def passes(self) -> int:
        """How many times the columns are copied."""
        window = self.geometry.window
        return window.size[1] if window.dilation[1] > 1 else 1

    @property
    def span(self) -> int:
        """The columns of the strip under one window."""
        return self.geometry.window.size[1] // self.passes

    @property
    def spacing(self) -> int:
        """The input columns from one column of the strip to the next."""
        return self.geometry.window.stride[1] if self.span == 1 else 1

    @property
    def pace(self) -> int:
        """The columns of the strip from one window to the next."""
        return self.geometry.window.stride[1] // self.spacing

    @property
    def pass_bytes(self) -> int:
        return self.geometry.window.size[0] * self.channels

    @property
    def column_bytes(self) -> int:
        return self.passes * self.pass_bytes

    @property
    def patch_step(self) -> int:
        return self.pace * self.column_bytes

    def columns(self, pixels: int) -> int:
        return (pixels - 1) * self.pace + self.span

    def size(self, pixels: int) -> int:
        return -(-self.columns(pixels) * self.column_bytes // VECTOR_BYTES) * VECTOR_BYTES

    @property
    def _source_step(self) -> int:
        return self.spacing * self.geometry.input.stride.w

    @cached_property
    def shuffle(self) -> _Shuffle | None:
        """None where a pixel's channels fill whole vectors."""
        step = self.geometry.input.stride.c
        if step == 1 and self.channels >= VECTOR_BYTES:
            return None
        options = []
        for lane in (1, 2, 4):
            lanes = VECTOR_BYTES // lane
            for channels in (self.channels, 1) if step == 1 and self.channels <= lanes else (1,):
                column, channel = np.divmod(np.arange(lanes), channels)
                sources, places = column * self._source_step + channel, column * self.column_bytes + channel
                if max(sources.max(), places.max()) < 256**lane:
                    options.append(_Shuffle(lane, channels, sources, places))
        return max(options, key=lambda option: option.columns * option.channels)

    @property
    def constants(self) -> dict[str, Array]:
        if not self.shuffle or not self.shuffle.tables:
            return {}
        tables = np.concatenate(list(self.shuffle.tables.values()))
        return {"offsets": tables.astype(f"<u{self.shuffle.lane}").view(np.uint8)}

    def fill(self, pixels: int, value: int) -> Helium:
        """(strip): all of it becomes padding."""
        b = Helium(f"Fills {self.size(pixels)} bytes with {value}.")
        strip = b.argument("strip", Kind.DESTINATION)
        padding = b.vconstant(b.vector("padding"), value, 1)

        def store(count: int) -> None:
            for _ in b.unrolled(count):
                b.vstore(padding, strip)
                b.advance(strip, VECTOR_BYTES)

        b.unroll("blocks", self.size(pixels) // VECTOR_BYTES, _UNROLL, store)
        return b

    def copy(self, pixels: int) -> Helium:
        """(input, strip, rows, count[, offsets]). It counts columns, or a shuffle's lanes in all its passes."""
        geometry = self.geometry
        b = Helium(f"Copies rows of pixels with {self.channels} channels into columns of {self.column_bytes} bytes.")
        source, strip = b.argument("input", Kind.SOURCE), b.argument("strip", Kind.DESTINATION)
        rows, count = b.argument("rows"), b.argument("count")
        tables = {}
        if self.shuffle and self.shuffle.tables:
            offsets = b.argument("offsets", Kind.SOURCE)
            tables = {name: b.next_vector(name, offsets) for name in self.shuffle.tables}
            b.free(offsets)
        reading, writing = b.register("from", Kind.SOURCE, LOW), b.register("to", Kind.DESTINATION, LOW)
        values = b.vector("values")
        shuffle, columns = self.shuffle, self.columns(pixels)
        planes = self.channels // shuffle.channels if shuffle else 1
        with b.count_down(rows, geometry.window.size[0]):
            with b.repeat("planes", planes, innermost=False):
                b.move(reading, source)
                b.move(writing, strip)
                if shuffle:
                    with b.over_lanes(count, shuffle.lane, -(-columns // shuffle.columns) * shuffle.lanes):
                        b.vload(values, reading, shuffle.lane, offsets=tables.get("sources"))
                        b.advance(reading, shuffle.columns * self._source_step)
                        b.vstore(values, writing, shuffle.lane, offsets=tables.get("places"))
                        b.advance(writing, shuffle.columns * self.column_bytes)
                else:
                    self._copy_pixels(b, reading, writing, values, count, columns)
                if planes > 1:
                    b.advance(source, geometry.input.stride.c)
                    b.advance(strip, 1)
            moved = planes if planes > 1 else 0
            b.advance(source, geometry.window.dilation[0] * geometry.input.stride.h - moved * geometry.input.stride.c)
            b.advance(strip, self.channels - moved)
        return b

    def _copy_pixels(self, b: Helium, reading: Var, writing: Var, values: Var, count: Var, columns: int) -> None:
        """A last, partial vector steps back over the one before it."""
        whole, rest = divmod(self.channels, VECTOR_BYTES)

        def advance(source: int, strip: int) -> None:
            b.advance(reading, source)
            b.advance(writing, strip)

        def move(vectors: int) -> None:
            for _ in b.unrolled(vectors):
                b.vload(values, reading)
                b.vstore(values, writing)
                advance(VECTOR_BYTES, VECTOR_BYTES)

        left = b.register("columns", among=("lr",) if whole < 2 * _UNROLL else ("r8",))
        b.move(left, count)
        with b.low_overhead(left, columns):
            b.unroll("blocks", whole, _UNROLL, move)
            if rest:
                advance(rest - VECTOR_BYTES, rest - VECTOR_BYTES)
                move(1)
            advance(self._source_step - self.channels, self.column_bytes - self.channels)
