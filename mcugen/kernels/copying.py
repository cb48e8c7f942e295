"""Copies and fills of neighbouring elements. They never call memcpy, which makes unaligned accesses in newlib."""

from functools import cache

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa.helium import VECTOR_BYTES, Helium
from mcugen.codegen.routine import Routine
from mcugen.targets import Feature, Target

MOST_INLINE = 8  # loads; a longer run is worth a call
BARRIER = e.call("MG_BARRIER", operations=0)

_CALL_CYCLES = 18
_WORD_CYCLES = 3.2
_BYTE_CYCLES = 3.5


def copy_run(c: Function, to: Pointer, source: Pointer, count: Value, *, aligned: bool) -> None:
    """It goes front to back, so `to` may overlap `source` from below. `aligned` says that both start on a word."""
    size, per_word = count * to.dtype.itemsize, 4 // to.dtype.itemsize
    if isinstance(size, int) and aligned and per_word and size % 4 == 0 and size <= 4 * MOST_INLINE:
        if size > 4 and isinstance(to.offset + source.offset, e.Expr):
            to, source = c.pointer("to", to, writable=True), c.pointer("source", source)
        for index in range(0, size // to.dtype.itemsize, per_word):
            word = e.call("mg_load32", (source + index).bytes(), operations=1.5)
            c.do(e.call("mg_store32", (to + index).bytes(writable=True), word))
        c.do(BARRIER)
    elif isinstance(count, int) and count <= MOST_INLINE:
        for index in range(count):
            c.assign(to[index], source[index])
        c.do(BARRIER)
    elif c.target.has(Feature.HELIUM):
        with c.when(e.less(0, size), 1):
            c.call(_vector_copy(c.target, aligned), to, source, size)
    else:
        by_words = aligned or c.target.has(Feature.THUMB2)
        per_byte = _WORD_CYCLES / 4 * (1 if aligned else 1.7) if by_words else _BYTE_CYCLES
        cycles = _CALL_CYCLES + e.typical(size) * per_byte
        helper = "mg_copy_aligned" if aligned else "mg_copy_run"
        c.do(e.call(helper, to.address, source.address, e.word(size), operations=4, cycles=cycles))


def fill_words(c: Function, to: Pointer, element: int, itemsize: int, size: Value) -> None:
    """Repeats a little-endian element over whole words, at least one."""
    word = e.word(element % 256**itemsize * (0xFFFFFFFF // (256**itemsize - 1)))
    if c.target.has(Feature.HELIUM):
        c.call(_vector_fill(c.target), to, word, size // 4)
        return
    cycles = _CALL_CYCLES + e.typical(size) / 2
    c.do(e.call("mg_fill_words", to.bytes(writable=True), word, e.word(size // 4), operations=5, cycles=cycles))


@cache
def _vector_copy(target: Target, aligned: bool) -> Routine:
    b = Helium(target, "copy", "Copies at least one byte. It goes front to back, so `to` may overlap from below.")
    to, source = b.pointer("to", Kind.BUFFER), b.pointer("source")
    unaligned = 0 if aligned else 0.5
    with b.over_lanes(b.argument("size"), 1):
        to.store(source.load(b.vector("bytes"), 0, 1, 1, unaligned), 0, 1, 1, unaligned)
        source.step(VECTOR_BYTES)
        to.step(VECTOR_BYTES)
    return b.finish()


@cache
def _vector_fill(target: Target) -> Routine:
    b = Helium(target, "fill", "Repeats a word, at least once.")
    to, words = b.pointer("to", Kind.BUFFER), b.vector("words")
    b.duplicate(words, b.argument("word"))
    with b.over_lanes(b.argument("count"), 4):
        to.store(words)
        to.step(VECTOR_BYTES)
    return b.finish()
