"""The steps of an audio front end that touch every sample or bin, with two int16 values in each register."""

from collections.abc import Iterator
from functools import cache

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Address, Kind, Opcode, Register
from mcugen.codegen.isa import dsp, lanes
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.routine import Routine
from mcugen.ir import UINT32
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import nest_of, run_by_run
from mcugen.kernels.portable.arithmetic import element
from mcugen.kernels.portable.audio import energies, store_headroom
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.audio import Amplify, Energy, Headroom, Taper
from mcugen.targets import Target

_BATCH = 4  # words in one turn of a loop


class _Words(dsp.Dsp):
    def batches(self, count: int) -> Iterator[list[Register]]:
        """Yields a register for each word of a loop's turn, and then for those that are left."""
        words = self.registers("x", min(count, _BATCH))
        with self.repeat("turns", count // len(words)):
            yield words
        if count % len(words):
            yield words[: count % len(words)]

    def transfer(self, opcode: Opcode, words: list[Register], pointer: Register) -> None:
        self.access_all(opcode, [(word, 4 * index) for index, word in enumerate(words)], pointer, 4 * len(words))


@cache
def _taper(target: Target, pairs: int, right: int, weights_kind: Kind) -> Routine:
    b = _Words(target, "taper", "Samples times their int16 weights, shifted right and saturated.")
    source, weights = b.argument("source", Kind.INPUT), b.argument("weights", weights_kind)
    output = b.argument("output", Kind.BUFFER)
    factors, low = b.registers("w", _BATCH), b.register("low")
    for words in b.batches(pairs):
        b.transfer(dsp.LOAD_PAIR, words, source)
        b.transfer(dsp.LOAD_PAIR, factors[: len(words)], weights)
        for word, factor in zip(words, factors, strict=False):
            for opcode, product in zip((dsp.SMUL[0, 0], dsp.SMUL[1, 1]), (low, word), strict=True):
                b.emit(opcode, product, word, factor)
                b.saturate(product, product, 16, right=right)
            b.emit(dsp.JOIN_LANES, word, low, word)
        b.transfer(lanes.STORE_PAIR, words, output)
    return b.finish()


@cache
def _amplify(target: Target, pairs: int) -> Routine:
    b = _Words(target, "amplify", "Shifts samples left. `mask` clears the bits that would cross into the top lane.")
    source, output = b.argument("source", Kind.INPUT), b.argument("output", Kind.BUFFER)
    left, mask = b.argument("left"), b.argument("mask")
    for words in b.batches(pairs):
        b.transfer(dsp.LOAD_PAIR, words, source)
        for word in words:
            b.emit(t.AND, word, word, mask)
            b.shift("lsl", word, word, left)
        b.transfer(lanes.STORE_PAIR, words, output)
    return b.finish()


@cache
def _magnitudes(target: Target, pairs: int) -> Routine:
    b = _Words(target, "magnitudes", "The OR of the magnitudes in each lane, as one uint32.")
    source, output = b.argument("source", Kind.INPUT), b.argument("output", Kind.BUFFER)
    bits, zero, negated = b.holding("bits", 0), b.holding("zero", 0), b.register("negated")
    for words in b.batches(pairs):
        b.transfer(dsp.LOAD_PAIR, words, source)
        for word in words:
            b.emit(lanes.MAGNITUDES, word, word, negated, zero)
            b.emit(t.OR, bits, bits, word)
    b.emit(lanes.STORE_UNSIGNED, bits, Address(output))
    return b.finish()


@cache
def _squares(target: Target, bins: int) -> Routine:
    b = _Words(target, "energy", "The squared magnitude of each complex number.")
    source, output = b.argument("source", Kind.INPUT), b.argument("output", Kind.BUFFER)
    for words in b.batches(bins):
        b.transfer(dsp.LOAD_PAIR, words, source)
        for word in words:
            b.emit(dsp.SMUAD, word, word, word)
        b.transfer(lanes.STORE_UNSIGNED, words, output)
    return b.finish()


@kernel(Taper, Amplify)
def scale(op: Taper | Amplify, query: Query) -> Iterator[Candidate]:
    nest, is_taper = nest_of(query), isinstance(op, Taper)
    length, is_one_run = nest.inner.length, len(nest.loops) == 1
    has_bands = any(size > 1 for size in query.output.shape[:-1])
    is_aligned = length % 2 == 0 or is_one_run
    if nest.inner.strides != (1, is_taper, 1) or length < 2 or not is_aligned or (is_one_run and has_bands):
        return

    def body(c: Function, operands: list[Pointer], _: Value) -> None:
        source, other, output = operands
        if isinstance(op, Taper):
            kind = Kind.CONSTANT if query.constants[1] else Kind.INPUT
            c.call(_taper(c.target, length // 2, op.right, kind), source, other, output)
        else:
            left = c.let("left", e.code("{} & 15", other[0]))
            c.call(_amplify(c.target, length // 2), source, output, left, e.code("0xffff0000u | 0xffffu >> {}", left))
        if length % 2:
            last = [source[length - 1], other[(length - 1) * is_taper]]
            c.assign(output[length - 1], element(op, c, list(last), [x.dtype for x in query.inputs]))

    yield run_by_run(f"{op.name.lower()} by pairs", query, body)


@kernel(Headroom)
def headroom(op: Headroom, query: Query) -> Iterator[Candidate]:
    count = query.inputs[0].count

    def write(c: Function) -> None:
        c.call(_magnitudes(c.target, count // 2), c.inputs[0], c.output)
        both = c.let("lanes", e.word(c.output[0]), UINT32)
        store_headroom(
            c, count, c.variable("magnitudes", e.code("({0} | {0} >> 16) & 0xffff", both), UINT32), count // 2 * 2
        )

    if count > 1:
        yield Candidate("headroom by pairs", query, write)


@kernel(Energy)
def energy(op: Energy, query: Query) -> Iterator[Candidate]:
    yield energies(
        "energy by pairs", op, query, lambda c, bins, output, count: c.call(_squares(c.target, count), bins, output)
    )
