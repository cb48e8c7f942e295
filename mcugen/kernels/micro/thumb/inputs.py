"""Loads signed values: inputs where they lie, in the order of their addresses, and weights from words."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from mcugen.codegen.instructions import Address, Register
from mcugen.codegen.isa import thumb, thumb1
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.ir import Array
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.loops import Axis


def unrolling(count: int, most: int) -> tuple[int, int]:
    """The trips of a loop and the copies of its body, which leave as little over as they can."""
    copies = min(range(most, most // 2, -1), key=lambda copies: count % copies)
    return (count // copies, copies) if count >= 2 * copies else (0, 0)


def axes_of(patches: Patches) -> tuple[Axis, ...]:
    return patches.nest().loops or (Axis(1, (1,)),)


def in_reading_order(patches: Patches, matrix: Array) -> Array:
    filters = matrix.reshape(len(matrix), *patches.size)
    return np.transpose(filters, [0, *(1 + axis for axis in patches.order)]).reshape(len(matrix), -1)


def load_weights(b: Thumb2, values: dict[int, Register], bits: int, weights: Register, *, stay: bool = False) -> None:
    """Parts of one word, by their ascending first bits. Unless the pointer is to stay, it advances past the word."""
    if not values or (bits == 8 and not isinstance(b, thumb1.Thumb1)):
        b.access_all(thumb.LOAD_ELEMENT[1], [(values[first], first // 8) for first in values], weights, 4 * (not stay))
        return
    word = values[max(values)]
    b.emit(thumb.LOAD_WORD, word, Address(weights)) if stay else b.load_words([word], weights)
    if list(values) == [8, 16]:  # the outer bytes are cheaper to get
        b.emit(thumb1.SWAP_BYTES, word)
        values = {0: values[8], 24: word}
    for first, value in values.items():
        if first:
            b.shift("lsl", value, word, 32 - bits - first)
            b.shift("asr", value, value, 32 - bits)
        else:
            b.emit(thumb.SIGN_EXTEND[bits], value, word)


class Reader:
    """Loads signed elements at offsets from pointers, which stay as they are. Thumb-1 needs an index for that."""

    def __init__(self, b: Thumb2, pointers: Sequence[Register], itemsize: int) -> None:
        self._b, self._itemsize, self._position = b, itemsize, 0
        self._index = b.holding("index", 0) if isinstance(b, thumb1.Thumb1) else None
        self._bases = list(pointers) if self._index else [b.holding(f"{each.name}_at", each) for each in pointers]
        self._moving = [self._index] if self._index else self._bases

    def move_to(self, offset: int) -> None:
        for register in self._moving:
            self._b.advance(register, offset - self._position)
        self._position = offset

    def _at(self, base: Register, offset: int) -> Address:
        if self._index or offset - self._position not in thumb.OFFSETS:
            self.move_to(offset)
        return thumb.indexed(base, self._index) if self._index else Address(base, offset - self._position)

    def load(self, name: str, offset: int, source: int = 0) -> Register:
        address = self._at(self._bases[source], offset)
        self._b.emit(thumb.LOAD_ELEMENT[self._itemsize], value := self._b.register(name), address)
        return value

    def pairs(self, patches: Patches, unroll: int, straight: int = 0) -> Iterator[list[list[Register]]]:
        """Loops over a patch. Yields two inputs at a time, or the last of an odd run, each from every pointer.

        Up to `straight` inputs are read as one run, with no loop.
        """
        b, axes, sources = self._b, axes_of(patches), range(len(self._bases))
        is_even = math.gcd(patches.alignment, *(axis.strides[0] for axis in axes[:-1])) % 2 == 0
        for offsets in self._walk(axes, 0, unroll, straight):
            with b.scope():
                if self._index and is_even and offsets[0] % 2 == 0 and offsets[-1] == offsets[0] + 1:
                    addresses = [self._at(base, offsets[0]) for base in self._bases]
                    values = [b.registers("xy"[source], 2) for source in sources]
                    for pair, address in zip(values, addresses, strict=True):
                        b.emit(thumb1.LOAD_BYTE_PAIR, *pair, address)
                    yield [list(each) for each in zip(*values, strict=True)]
                else:
                    yield [[self.load(f"{'xy'[s]}{i}", at, s) for s in sources] for i, at in enumerate(offsets)]

    def _walk(self, axes: Sequence[Axis], start: int, unroll: int, straight: int) -> Iterator[list[int]]:
        length, (stride,) = axes[0]
        if math.prod(axis.length for axis in axes) > straight:
            trips, copies = (length, 1) if axes[1:] else unrolling(length // 2, unroll)
            inner, step = (axes[1:], stride) if axes[1:] else ([Axis(2 * copies, (stride,))], 2 * copies * stride)
            if trips:
                self.move_to(start)
                with self._b.sweep(self._moving[0], trips, step, f"end{len(axes)}", in_register=not axes[1:]):
                    yield from self._walk(inner, start, unroll, straight if axes[1:] else 2 * copies)
                    self.move_to(start + step)
                self._position = start + trips * step
                axes, start = [Axis(length - trips * step // stride, (stride,))], self._position
        offsets = [start + sum(each) for each in product(*(range(0, n * step, step) for n, (step,) in axes))]
        yield from (offsets[first : first + 2] for first in range(0, len(offsets), 2))
