"""Copies and fills of neighbouring elements. They never call memcpy, which makes unaligned accesses in newlib."""

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.targets import Feature

MOST_INLINE = 8  # loads; a longer run is worth a call
BARRIER = e.call("MG_BARRIER", operations=0)

_CALL_CYCLES = 18
_WORD_CYCLES = 3.2
_BYTE_CYCLES = 3.5


def copy_run(c: Function, to: Pointer, source: Pointer, count: Value, *, aligned: bool) -> None:
    """It goes front to back, so `to` may overlap `source` from below. `aligned` says that both start on a word."""
    size, per_word = count * to.dtype.itemsize, 4 // to.dtype.itemsize
    if isinstance(size, int) and aligned and per_word and size % 4 == 0 and size <= 4 * MOST_INLINE:
        for index in range(0, size // to.dtype.itemsize, per_word):
            word = e.call("mg_load32", (source + index).bytes(), operations=1.5)
            c.do(e.call("mg_store32", (to + index).bytes(writable=True), word))
        c.do(BARRIER)
    elif isinstance(count, int) and count <= MOST_INLINE:
        for index in range(count):
            c.assign(to[index], source[index])
        c.do(BARRIER)
    else:
        by_words = aligned or c.target.has(Feature.THUMB2)
        cycles = _CALL_CYCLES + e.typical(size) * (
            _WORD_CYCLES / 4 * (1 if aligned else 1.7) if by_words else _BYTE_CYCLES
        )
        helper = "mg_copy_aligned" if aligned else "mg_copy_run"
        c.do(e.call(helper, to.address, source.address, e.word(size), operations=4, cycles=cycles))


def fill_words(c: Function, to: Pointer, element: int, itemsize: int, size: Value) -> None:
    """Repeats a little-endian element over whole words."""
    word = e.word(element % 256**itemsize * (0xFFFFFFFF // (256**itemsize - 1)))
    cycles = _CALL_CYCLES + e.typical(size) / 2
    c.do(e.call("mg_fill_words", to.bytes(writable=True), word, e.word(size // 4), operations=5, cycles=cycles))
