"""Ways to get more than one product from a multiply, which cost nothing until the sums are taken apart.

A word that holds `low + (high << k)` gives, after any number of multiplies and adds, the same form of the two sums,
modulo 2**32. In a chain of such words, each one's `high` is the next one's `low`. The first word and the low bits of
the others then determine the first sum, and each sum gives the next. Sums may have 32 - k bits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import INT32, UINT32, Array, DType, limits


@dataclass(frozen=True)
class Chain:
    values: int
    shift: int

    @property
    def words(self) -> int:
        return max(self.values - 1, 1)

    def holds(self, rows: Array, inputs: DType) -> bool:
        """Whether each row of weights gives a sum that can be recovered, whatever the inputs."""
        reach = np.abs(rows.astype(np.int32)).sum(axis=-1, dtype=np.int64).max() * -limits(inputs)[0]
        return bool(reach < 1 << (31 - self.shift))

    def link(self, values: Sequence[Value]) -> list[Value]:
        """The words for some unsigned variables."""
        links = pairwise(values)
        return [e.code("{} + ({} << {})", low, high, self.shift, operations=2) for low, high in links] or [values[0]]

    def link_constants(self, values: Sequence[Array]) -> list[Array]:
        wide = [each.astype(np.int64) for each in values]
        return [word.astype(UINT32) for word in [low + (high << self.shift) for low, high in pairwise(wide)] or wide]

    def separate(self, c: Function, words: Sequence[Value]) -> list[Value]:
        """The sums, as int32_t, from unsigned variables."""
        if self.values == 1:
            return [e.cast(INT32, words[0])]
        rest = words[-1]
        for word in reversed(words[:-1]):
            rest = e.code("{} - ({} << {})", word, rest, self.shift, operations=2)
        sums = [c.let("first", e.call("mg_low_bits", rest, self.shift * self.words, operations=2))]
        for word in words:
            sums.append(c.let("next", e.cast(INT32, word - e.cast(UINT32, sums[-1])) >> self.shift))
        return sums


SINGLE = Chain(1, 0)
TRIPLE = Chain(3, 11)  # two multiplies give three sums of 21 bits
QUAD = Chain(4, 8)  # for weights, which lie 8 bits apart as they are: three multiplies give four sums of 24 bits
