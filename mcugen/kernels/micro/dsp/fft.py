"""The FFT of int16 samples, with a complex number in each register."""

from collections.abc import Iterator
from functools import cache

from mcugen.codegen.expressions import Pointer
from mcugen.codegen.instructions import Address, Kind, Register
from mcugen.codegen.isa import dsp, lanes
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.ir import INT16
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.fft import Passes, transform
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.fft import Rfft, Stage
from mcugen.targets import Target

_POINT_BYTES = 4


class _Butterflies(dsp.Dsp):
    def prepare(self, radix: int, *, turns: bool) -> None:
        """Takes the registers that all its steps share."""
        self.t, self.u = self.register("t"), self.register("u")
        # The factor is doubled, so that a rounded product lands in the top lane.
        self.factor, self.half = self.holding("factor", 32767 // radix * 2), self.holding("half", 1 << 15)
        self.quarter = self.holding("quarter", 1 << 14) if turns else self.half

    def shrink(self, z: Register, *, conjugate_with: Register | None = None) -> None:
        """Divides by the radix. For the conjugate, it needs a register that holds 0."""
        self.emit(dsp.SMLA[0, 0], self.u, z, self.factor, self.half)
        if conjugate_with:
            self.emit(dsp.SSUB16, z, conjugate_with, z)
        self.emit(dsp.SMLA[1, 0], z, z, self.factor, self.half)
        self.emit(lanes.TOP_AND_BOTTOM, z, z, t.shifted(self.u, "asr", 16))

    def turn(self, z: Register, twiddles: Register) -> None:
        self.emit(dsp.LOAD_PAIR, self.t, Address(twiddles, step=_POINT_BYTES))
        self.emit(lanes.REAL_PRODUCT, self.u, z, self.t, self.quarter)
        self.emit(lanes.IMAGINARY_PRODUCT, z, z, self.t, self.quarter)
        self.shift("lsl", z, z, 1)
        self.emit(lanes.TOP_AND_BOTTOM, z, z, t.shifted(self.u, "asr", 15))

    def mix(self, legs: list[Register]) -> list[Register]:
        """Gives the registers that hold the results."""
        a, b, *rest = legs
        if not rest:
            self.emit(dsp.SSUB16, self.t, a, b)
            self.emit(dsp.SADD16, a, a, b)
            return [a, self.t]
        c, d = rest
        for gap, total, other in (self.t, a, c), (self.u, b, d), (c, a, b):
            self.emit(dsp.SSUB16, gap, total, other)
            self.emit(dsp.SADD16, total, total, other)
        self.emit(lanes.SUBTRACT_TURNED, b, self.t, self.u)
        self.emit(lanes.ADD_TURNED, d, self.t, self.u)
        return legs


def _places(legs: list[Register], distance: int) -> list[tuple[Register, int]]:
    return [(leg, index * distance * _POINT_BYTES) for index, leg in enumerate(legs)]


@cache
def _gather(target: Target, stage: Stage, present: int) -> Routine:
    summary = f"First butterflies of radix {stage.radix}, with {present} legs read. `places` has a uint16 for each."
    b = _Butterflies(target, "fft_gather", summary)
    source, places = b.argument("source", Kind.INPUT), b.argument("places", Kind.CONSTANT)
    data, count = b.argument("data", Kind.BUFFER), b.argument("count")
    legs, to = b.registers("x", stage.radix), b.register("to", Kind.BUFFER)
    b.prepare(stage.radix, turns=False)
    with b.count_down(count, count):
        b.emit(lanes.LOAD_INDEX, b.t, Address(places, step=2))
        b.access_all(dsp.LOAD_PAIR, _places(legs[:present], stage.groups), source, _POINT_BYTES)
        b.add(to, data, t.shifted(b.t, "lsl", (stage.radix * _POINT_BYTES).bit_length() - 1))
        for leg in legs[:present]:
            b.shrink(leg)
        for leg in legs[present:]:
            b.move(leg, 0)
        for value, offset in _places(b.mix(legs), 1):
            b.emit(lanes.STORE_PAIR, value, Address(to, offset))
    return b.finish()


@cache
def _combine(target: Target, stage: Stage) -> Routine:
    summary = f"Butterflies of radix {stage.radix}. `twiddles` has a cosine and a sine for each leg after the first."
    b = _Butterflies(target, "fft_stage", summary)
    data, twiddles = b.argument("data", Kind.BUFFER), b.argument("twiddles", Kind.CONSTANT)
    legs, skipped = b.registers("x", stage.radix), (stage.radix - 1) * stage.span * _POINT_BYTES
    b.prepare(stage.radix, turns=True)
    with b.repeat("groups", stage.groups, rereads=True):
        with b.repeat("butterflies", stage.span):
            cursor = Cursor(b, data)
            for leg, offset in _places(legs, stage.span):
                b.emit(dsp.LOAD_PAIR, leg, cursor.at(offset))
            for leg in legs:
                b.shrink(leg)
            for leg in legs[1:]:
                b.turn(leg, twiddles)
            for value, offset in reversed(_places(b.mix(legs), stage.span)):
                b.emit(lanes.STORE_PAIR, value, cursor.at(offset))
            cursor.move_to(_POINT_BYTES)
        if stage.groups > 1:
            b.add(data, data, skipped)
            b.add(twiddles, twiddles, -skipped)
    return b.finish()


@cache
def _untangle(target: Target) -> Routine:
    b = _Butterflies(
        target, "fft_untangle", "Bins from both ends inwards. `twiddles` has a cosine and a sine for each two."
    )
    rising, falling = b.argument("rising", Kind.BUFFER), b.argument("falling", Kind.BUFFER)
    twiddles, count = b.argument("twiddles", Kind.CONSTANT), b.argument("count")
    low, high, even, zero = b.register("low"), b.register("high"), b.register("even"), b.holding("zero", 0)
    b.prepare(2, turns=True)
    with b.count_down(count, count):
        b.emit(dsp.LOAD_PAIR, low, Address(rising))
        b.emit(dsp.LOAD_PAIR, high, Address(falling))
        b.shrink(low)
        b.shrink(high, conjugate_with=zero)
        b.emit(dsp.SADD16, even, low, high)
        b.emit(dsp.SSUB16, high, low, high)
        b.turn(high, twiddles)
        b.emit(lanes.HALF_SUM, low, even, high)
        b.emit(lanes.HALF_DIFFERENCE, b.t, even, high)
        b.emit(lanes.HALF_DIFFERENCE, high, high, even)
        b.emit(lanes.BOTTOM_AND_TOP, high, b.t, high)
        b.emit(lanes.STORE_PAIR, low, Address(rising, step=_POINT_BYTES))
        b.emit(lanes.STORE_PAIR, high, Address(falling, step=-_POINT_BYTES))
    return b.finish()


class _Passes(Passes):
    """Radices 3 and 5 stay in plain C."""

    def gather(self, source: Pointer, places: Pointer, data: Pointer, count: int, legs: int) -> None:
        if (stage := self.op.stages[0]).radix % 2:
            super().gather(source, places, data, count, legs)
        else:
            self.c.call(_gather(self.c.target, stage, legs), source, places, data, count)

    def combine(self, stage: Stage, data: Pointer) -> None:
        if stage.radix % 2:
            super().combine(stage, data)
        else:
            self.c.call(_combine(self.c.target, stage), data, self.twiddles(stage))

    def untangle(self, twiddles: Pointer, data: Pointer) -> None:
        self.c.call(_untangle(self.c.target), data + 2, data + (self.op.length - 2), twiddles, self.op.points // 2)


@kernel(Rfft)
def rfft(op: Rfft, query: Query) -> Iterator[Candidate]:
    if op.dtype == INT16:
        yield transform("fft by pairs", op, query, _Passes)
