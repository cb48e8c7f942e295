"""What the kernels with filters share: the builder, and the way from a channel's sums to its outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.thumb1 import Thumb1
from mcugen.codegen.isa.thumb2 import Cursor, Thumb2
from mcugen.ir import Array
from mcugen.kernels.query import Query
from mcugen.kernels.requantize import Requantization, Requantizer, Sums, word_bytes
from mcugen.kernels.requantize.halves import halves
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.kernels.requantize.staircase import staircase
from mcugen.ops.filters import Filters
from mcugen.targets import Feature, Target


def builder_for(target: Target) -> type[Thumb2]:
    return Thumb2 if target.has(Feature.THUMB2) else Thumb1


def requantizations(query: Query, filters: Filters) -> list[Requantization[Thumb2]]:
    """The fastest comes first, and the smallest last."""
    if not query.has_small_integers:
        return []
    sums, general = Sums.of(filters, query.inputs[0].dtype), long_multiply if query.target.has_long_multiply else halves
    return [plan for plan in (staircase(sums), general(sums)) if plan]


@dataclass(frozen=True)
class Outputs:
    """The requantizer's words end each channel's record. If all channels have the same, they come first, once."""

    requantizer: Requantizer[Thumb2]
    is_uniform: bool
    itemsize: int

    @staticmethod
    def of(query: Query, plan: Requantization[Thumb2]) -> "Outputs":
        return Outputs(plan.requantizer, plan.is_uniform, query.output.dtype.itemsize)

    @property
    def channel_bytes(self) -> int:
        return 0 if self.is_uniform else 4 * len(self.requantizer.operands)

    def describe(self, record: str) -> str:
        words = ", ".join(self.requantizer.operands)
        return f"The weights start with the words {words}. {record}." if self.is_uniform else f"{record}, then {words}."

    def tails(self, plan: Requantization[Thumb2]) -> Array:
        return word_bytes(plan.table)[:, : self.channel_bytes]

    def with_head(self, plan: Requantization[Thumb2], records: Array, groups: int) -> Array:
        """A row of bytes for each group."""
        head = word_bytes(plan.table[:groups])[:, : None if self.is_uniform else 0]
        return np.hstack([head, records.reshape(groups, -1)])

    def skip_head(self, b: Thumb2, weights: Register) -> None:
        if self.is_uniform:
            b.move(b.slot("head", weights.kind), weights)
            b.advance(weights, 4 * len(self.requantizer.operands))

    @contextmanager
    def words(self, b: Thumb2, weights: Register) -> Iterator[dict[str, Register]]:
        """Loads one channel's. The last go to the registers that are spare, and any others to high ones or slots."""
        names, held = list(self.requantizer.operands), {}
        near = names[max(len(names) + self.requantizer.temporaries - b.spare(b.GENERAL), 0) :]
        far = names[: len(names) - len(near)]
        with b.scope():
            table = b.holding("table", b.slot("head", weights.kind)) if self.is_uniform else weights
            for name in reversed(far):
                held[name] = b.high(name) if b.spare() > b.spare(b.GENERAL) else b.slot(f"saved_{name}")
            for first in range(0, len(far), b.spare(b.GENERAL)):
                with b.scope():
                    carriers = {name: b.register(f"next_{name}") for name in far[first:][: b.spare(b.GENERAL)]}
                    b.load_words(list(carriers.values()), table)
                    for name, carrier in carriers.items():
                        b.move(held[name], carrier)
            held |= {name: b.register(name) for name in near}
            b.load_words([held[name] for name in near], table)
            b.free(*[table] * self.is_uniform)
            yield held

    def store(self, b: Thumb2, value: Register, output: Cursor, offset: int) -> None:
        b.emit(thumb.STORE_ELEMENT[self.itemsize], value, output.at(offset))
