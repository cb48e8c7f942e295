"""What all routines with filters share: their builder, and the way from a channel's sums to its outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.thumb1 import builder_for
from mcugen.codegen.isa.thumb2 import Cursor, Thumb2
from mcugen.ir import Array
from mcugen.kernels.query import Query
from mcugen.kernels.requantize import Requantization, Requantizer, Sums, word_bytes
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.kernels.requantize.short_multiply import short_multiply
from mcugen.kernels.requantize.staircase import staircase
from mcugen.targets import Target


@dataclass(frozen=True)
class Outputs:
    """The requantizer's words end each channel's record. If all channels have the same, they come first, once."""

    target: Target
    requantizer: Requantizer[Thumb2]
    itemsize: int
    channel_bytes: int
    plan: Requantization[Thumb2] = field(compare=False)  # only for packing, so layers can share their routines

    @property
    def tails(self) -> Array:
        return word_bytes(self.plan.table)[:, : self.channel_bytes]

    def with_head(self, records: Array, groups: int) -> Array:
        """A row of bytes for each group."""
        return np.hstack([word_bytes(self.plan.table[:groups])[:, self.channel_bytes :], records.reshape(groups, -1)])

    def builder(self, role: str, summary: str) -> Thumb2:
        """The summary ends with what a channel's record holds."""
        words = ", ".join(self.requantizer.operands)
        ending = f", then the words {words}." if self.channel_bytes else f". The words {words} come before them all."
        return builder_for(self.target)(self.target, role, summary + ending)

    def skip_head(self, b: Thumb2, weights: Register) -> None:
        if not self.channel_bytes:
            b.move(b.slot("head", weights.kind), weights)
            b.advance(weights, 4 * len(self.requantizer.operands))

    @contextmanager
    def requantizing(self, b: Thumb2, weights: Register) -> Iterator[Callable[[Register], None]]:
        """Loads one channel's words. The last go to the registers that are spare, and others to high ones or slots."""
        names, words = self.requantizer.operands, {}
        far = max(len(names) + self.requantizer.temporaries - b.spare(b.GENERAL), 0)
        with b.scope():
            table = weights if self.channel_bytes else b.holding("table", b.slot("head", weights.kind))
            for index, name in enumerate(names[:far]):
                words[name] = b.high(name) if b.spare() - b.spare(b.GENERAL) >= far - index else b.slot(f"saved_{name}")
                b.load_words([carrier := b.register("word")], table)
                b.move(words[name], carrier)
                b.free(carrier)
            words |= {name: b.register(name) for name in names[far:]}
            b.load_words([words[name] for name in names[far:]], table)
            b.free(*{table} - {weights})
            yield lambda value: self.requantizer.emit(b, value, words.__getitem__)

    def store(self, b: Thumb2, value: Register, output: Cursor, offset: int) -> None:
        b.emit(thumb.STORE_ELEMENT.get(self.itemsize, thumb.STORE_WORD), value, output.at(offset))


def ways_out(query: Query, sums: Sums) -> list[Outputs]:
    """The fastest comes first, and the smallest last."""
    target, itemsize = query.target, query.output.dtype.itemsize
    general = long_multiply(sums, by_halves=not target.has_long_multiply)
    plans = filter(None, (staircase(sums), general, short_multiply(sums)))
    return [Outputs(target, p.requantizer, itemsize, 0 if p.is_uniform else 4 * len(p.table[0]), p) for p in plans]
