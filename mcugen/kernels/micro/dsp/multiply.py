"""The inner loops of convolution and dense layers: tiles of a few pixels against all channels, in six accumulators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

import numpy as np

from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array
from mcugen.kernels.requantize import Requantizer, word_bytes
from mcugen.targets import Target

ACCUMULATORS = 6  # with two pointers and five operands, they fill the 13 registers
PAIRED_GAIN = 8
_PAIRED_INPUT_OFFSET = 127
PAIRED_OFFSETS = -_PAIRED_INPUT_OFFSET % 2**16 * 0x10001
_OPERANDS = 5
_COPY_UNROLL = 7


class Form(Enum):
    """How a word of weights meets its four inputs, and how the comment of a routine says so."""

    PAIRED = "two halfwords 256 * w0 + w1, of which only w1 needs widening"
    PLAIN = "four bytes"
    WIDE = "four halfwords"


class Reuse(Enum):
    """How a block of weights serves more than one tile."""

    NONE = auto()
    CACHE = auto()
    COPY = auto()  # to RAM


@dataclass(frozen=True)
class Multiply:
    target: Target
    form: Form
    pixels: int  # in a tile
    channels: int
    quads: int  # of four inputs
    requantizer: Requantizer[Dsp] | None  # None stores the 32-bit sums
    itemsize: int
    is_uniform: bool  # all channels have the same operands
    pixel_step: int  # bytes in the output
    channel_step: int
    reuse: Reuse = Reuse.NONE
    unroll: int = 1  # the most quads in the code of one block
    in_place: bool = False  # the panel is one pixel's own int8 inputs
    weights: Kind = Kind.CONSTANT

    @property
    def block(self) -> int:
        """The channels that are summed at once."""
        return ACCUMULATORS // self.pixels

    @property
    def operands(self) -> tuple[str, ...]:
        return self.requantizer.operands if self.requantizer else ()

    @property
    def weight_bytes(self) -> int:
        """Of one channel."""
        return self.quads * (8 if self.form is Form.WIDE else 4)

    @property
    def channel_bytes(self) -> int:
        return 4 + self.weight_bytes + 4 * len(self.operands) * (not self.is_uniform)

    @property
    def tile_bytes(self) -> int:
        return self.quads * (4 if self.in_place else 8 * self.pixels)

    @property
    def quad_bytes(self) -> int:
        """The code for four more inputs."""
        bare = Multiply(self.target, self.form, self.pixels, self.block, 1, None, 4, False, 4, 4, self.reuse)
        shorter, longer = (multiply_routine(replace(bare, quads=n, unroll=n, in_place=self.in_place)) for n in (1, 2))
        return longer.size - shorter.size

    def pack(self, quads: Array, starts: Ints, table: Ints) -> Array:
        """`quads` holds the weights by channel, quad and place in the quad, and `table` each channel's operands."""
        if self.form is Form.PAIRED:
            first, second = ints(quads[..., 0::2]), ints(quads[..., 1::2])
            starts = starts + (_PAIRED_INPUT_OFFSET * first.sum(axis=(1, 2)) << PAIRED_GAIN)
            quads = word_bytes(256 * first + second, 2).reshape(quads.shape)
        elif self.form is Form.WIDE:
            quads = word_bytes(quads[..., [0, 2, 1, 3]], 2)
        stream, operands = np.ascontiguousarray(quads).view(np.uint8), word_bytes(table) if table.size else None
        parts = [operands[0]] if operands is not None and self.is_uniform else []
        whole = len(quads) - len(quads) % self.block
        for chosen, width in ((slice(whole), self.block), (slice(whole, None), len(quads) - whole)):
            if blocks := len(quads[chosen]) // max(width, 1):
                fields = [word_bytes(starts[chosen]), stream[chosen].reshape(blocks, width, -1, 4).swapaxes(1, 2)]
                fields += [operands[chosen]] if operands is not None and not self.is_uniform else []
                parts.append(np.hstack([field.reshape(blocks, -1) for field in fields]).ravel())
        return np.concatenate(parts)


def split_inputs(b: Dsp, first: Register, word: Register, offsets: Register | None) -> None:
    """Makes a quad's two words from its four bytes. The paired form needs PAIRED_OFFSETS in a register."""
    b.widen(first, word, plus=offsets)
    if offsets:
        b.emit(thumb.XOR, word, word, _PAIRED_INPUT_OFFSET * 0x10001)
    else:
        b.widen(word, word, odd=True)


@lru_cache(maxsize=1024)
def multiply_routine(spec: Multiply) -> Routine:
    """(panel, weights, output[, tiles[, buffer]])"""
    return _Writer(spec).b.finish()


def _summary(spec: Multiply) -> str:
    operands = ", ".join(spec.operands)
    reuse = {Reuse.NONE: "", Reuse.CACHE: " Each block serves all tiles.", Reuse.COPY: " Each block is copied to RAM."}
    return (
        f"Multiplies tiles of {spec.pixels} x {4 * spec.quads} inputs by {spec.channels} filters. The weights "
        + (f"start with the {operands} of all channels, and " if operands and spec.is_uniform else "")
        + f"come in blocks of {spec.block} channels: their starting sums; for every four inputs and each channel, "
        + spec.form.value
        + (f"; then each channel's {operands}" if operands and not spec.is_uniform else "")
        + f".{reuse[spec.reuse]}"
    )


class _Writer:
    def __init__(self, spec: Multiply) -> None:
        self.spec = spec
        self.b = b = Dsp(spec.target, "multiply", _summary(spec))
        self.panel, self.weights = b.argument("panel", Kind.INPUT), b.argument("weights", spec.weights)
        output = b.argument("output", Kind.BUFFER)
        self.tiles = None if spec.reuse is Reuse.NONE else b.argument("tiles")
        self.buffer = b.spill(b.argument("buffer", Kind.BUFFER)) if spec.reuse is Reuse.COPY else None
        self.output = b.spill(output)
        # Loads from two memories do not chain anyway, and then LDM is as fast and shorter.
        self.chains = bool(self.buffer) or spec.target.part.flash is None or spec.weights is not Kind.CONSTANT
        if self.tiles:
            b.move(b.slot("panel_start", Kind.INPUT), self.panel)
            b.save_end("panel_end", self.panel, self.tiles, spec.tile_bytes)
        shared = [b.register(name) for name in spec.operands if spec.is_uniform]
        b.load_words(shared, self.weights)
        self.shared = [b.spill(word) for word in shared]
        blocks, rest = divmod(spec.channels, spec.block)
        last_unroll = min(spec.unroll, 2 if blocks >= 8 else 4) if blocks else spec.unroll
        if not self.tiles and spec.quads > (last_unroll if rest else spec.unroll):
            b.save_offset("panel_end", self.panel, spec.tile_bytes)
        if blocks:
            self._mark_end_of_copy(spec.block, spec.unroll)
            with b.sweep(self.weights, blocks, spec.block * spec.channel_bytes, "weights_end"):
                self._block(spec.block, spec.unroll)
        if rest:
            b.comment("The channels that are left")
            self._mark_end_of_copy(rest, last_unroll)
            self._block(rest, last_unroll)

    def _mark_end_of_copy(self, width: int, unroll: int) -> None:
        if self.buffer and self.spec.quads > unroll:
            with self.b.scope():
                self.b.save_offset("quads_end", self.b.holding("to", self.buffer), width * (4 + self.spec.weight_bytes))

    def _block(self, width: int, unroll: int) -> None:
        b, spec, size = self.b, self.spec, width * self.spec.channel_bytes
        if self.tiles is None:
            end = b.slot("panel_end", Kind.INPUT) if spec.quads > unroll else None
            self._tile(self.weights, width, unroll, end, self.output)
            b.advance(self.panel, -spec.tile_bytes)
            return
        to = b.holding("to", self.buffer) if self.buffer else None
        with b.scope():
            output, tile_output = b.holding("output", self.output), b.slot("tile_output", Kind.BUFFER)
            if spec.quads > unroll and not to:
                b.save_offset("quads_end", self.weights, width * (4 + spec.weight_bytes))
            b.move(tile_output, output)
            b.add(output, output, width * spec.channel_step)
            b.move(self.output, output)
        weights = self._copy(to, size) if to else self.weights
        end = b.slot("quads_end", weights.kind) if spec.quads > unroll else None
        with b.until(self.panel, b.slot("panel_end", Kind.INPUT), self.tiles, rereads=True):
            self._tile(weights, width, unroll, end, tile_output)
        b.move(self.panel, b.slot("panel_start", Kind.INPUT))
        if self.buffer:
            b.free(weights)
            b.holding("weights", b.slot("saved_weights", Kind.CONSTANT))
        else:
            b.advance(weights, size)

    def _copy(self, to: Register, size: int) -> Register:
        """Gives the register that points at the copy, in place of the weights."""
        b = self.b
        with b.scope():
            words = b.registers("word", b.spare() - (size > 4 * _COPY_UNROLL * b.spare()))
            whole, rest = divmod(size // 4, len(words))

            def move(count: int) -> None:
                b.load_words(words[:count], self.weights)
                b.store_words(words[:count], to)

            straight, trips = split_loop(whole, _COPY_UNROLL)
            if trips:
                with b.repeat("rounds", trips), b.copies(whole // trips):
                    move(len(words))
            with b.copies(straight):
                move(len(words))
            move(rest)
        b.spill(self.weights)
        b.add(copy := b.register("copy", Kind.BUFFER), to, -size)
        b.free(to)
        return copy

    def _tile(self, weights: Register, width: int, unroll: int, end: Register | None, output: Register) -> None:
        """The loop over quads ends where the panel gets to `end`, or the weights if they serve several tiles."""
        b, spec = self.b, self.spec
        with b.scope():
            held = b.registers("operand", _OPERANDS)  # first, so that they are low registers
            sums = [b.registers(f"sum{channel}_", spec.pixels) for channel in range(width)]
            straight, trips = split_loop(spec.quads, unroll)
            if trips and not straight and spec.pixels > 1 and spec.quads // trips + trips - 1 <= unroll:
                straight = trips  # a first quad outside the loop spares the copies of the starting sums
            if spec.in_place and spec.form is Form.PAIRED:
                b.move(held[-1], PAIRED_OFFSETS)
            starts, peeled = [row[-1] for row in sums], int(straight > 0 and spec.pixels > 1)
            if peeled:
                self._quad(weights, sums, held, starts)
            else:
                b.load_words(starts, weights)
                for row in sums:
                    for total in row[:-1]:
                        b.move(total, row[-1])
            with b.copies(straight - peeled):
                self._quad(weights, sums, held)
            if end:
                with b.until(weights if self.tiles else self.panel, end, trips):
                    with b.copies((spec.quads - straight) // trips):
                        self._quad(weights, sums, held)
                    b.free(*held)
            else:
                b.free(*held)
            self._finish(weights, sums, output)

    def _quad(
        self, weights: Register, sums: list[list[Register]], held: list[Register], starts: Sequence[Register] = ()
    ) -> None:
        """The first one loads each channel's starting sum with its weights, into its last pixel's accumulator."""
        b, form, pixels = self.b, self.spec.form, self.spec.pixels
        if pixels == 1 and form is not Form.WIDE:
            self._quad_of_one_pixel(weights, [row[0] for row in sums], held)
            return
        inputs, room = held[:pixels], held[pixels:]
        for half in (0, 1):
            for start in range(0, len(sums), len(room)):
                rows = sums[start : start + len(room)]
                words, is_kept = room[: len(rows)], form is Form.PAIRED and half
                loaded = words if half else [*starts, *words]
                if form is Form.PLAIN and not half:
                    places = [(word, 4 * at) for at, word in enumerate(loaded)]
                    b.access_all(thumb.LOAD_WORD, places, weights, 4 * len(starts))
                elif not is_kept:
                    b.load_words(loaded, weights, in_run=self.chains and not start)
                if not start:
                    b.load_words(inputs, self.panel, in_run=self.chains and not is_kept)
                for row, word in zip(rows, words, strict=True):
                    if form is Form.PLAIN or is_kept:
                        b.widen(word, word, odd=form is Form.PLAIN and bool(half))
                    for total, value in zip(row, inputs, strict=True):
                        b.dot(total, word, value, row[-1] if starts and not half else total)

    def _quad_of_one_pixel(self, weights: Register, sums: list[Register], held: list[Register]) -> None:
        b, is_paired, in_place = self.b, self.spec.form is Form.PAIRED, self.spec.in_place
        even, odd, *room = held
        spare = room.pop() if in_place or not is_paired else None
        offsets, widened = (spare, None) if is_paired else (None, spare)
        b.load_words([odd] if in_place else [even, odd], self.panel, in_run=self.chains)
        for start in range(0, len(sums), len(room)):
            run = list(zip(sums[start:], room, strict=False))
            b.load_words([word for _, word in run], weights, in_run=self.chains and not start)
            if in_place and not start:
                split_inputs(b, even, odd, offsets)
            for total, word in run:
                if widened:
                    b.widen(widened, word)
                b.dot(total, widened or word, even, total)
                b.widen(word, word, odd=widened is not None)
                b.dot(total, word, odd, total)

    def _finish(self, weights: Register, sums: list[list[Register]], saved: Register) -> None:
        b, spec, requantizer = self.b, self.spec, self.spec.requantizer
        # The output's address joins a run of loads from RAM: the operands', or else that of the loop's end.
        early = b.holding("output", saved) if self.chains or self.shared or not self.tiles else None
        count, rewind = len(spec.operands), len(sums) * spec.channel_bytes * bool(self.tiles)
        if requantizer:
            # As many channels as fit the registers share one run of loads.
            together = 1 if self.shared else min((b.spare() - requantizer.temporaries) // count, len(sums))
            words = b.registers("scale", together * count)
            for word, slot in zip(words, self.shared, strict=False):
                b.move(word, slot)
            for channel, row in enumerate(sums):
                if not self.shared and channel % together == 0:
                    takes_rewind = 0 < rewind < 256 and channel + together >= len(sums)
                    in_run = takes_rewind or (self.chains and not channel)
                    b.load_words(words[: count * (len(sums) - channel)], weights, in_run=in_run)
                operands = dict(zip(spec.operands, words[channel % together * count :], strict=False))
                for total in row:
                    requantizer.emit(b, total, operands.__getitem__)
            b.free(*words)
        b.advance(weights, -rewind)
        output = early or b.holding("output", saved)
        step = spec.pixels * spec.pixel_step if self.tiles else len(sums) * spec.channel_step
        places = [
            (total, channel * spec.channel_step + pixel * spec.pixel_step)
            for channel, row in enumerate(sums)
            for pixel, total in enumerate(row)
        ]
        b.access_all(thumb.STORE_ELEMENT[spec.itemsize] if requantizer else thumb.STORE_WORD, places, output, step)
        b.move(saved, output)


def split_loop(count: int, unroll: int) -> tuple[int, int]:
    """With code for `unroll` passes at most: how many run straight, and the trips of a loop for the rest."""
    if count <= unroll:
        return count, 0
    trips = next(trips for trips in range(2, count + 1) if count // trips + count % trips <= unroll)
    return count % trips, trips
