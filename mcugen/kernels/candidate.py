"""What a kernel offers for one layer. Its constants, scratch, size and cycles all derive from its code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from mcugen.codegen.expressions import variable
from mcugen.codegen.function import Band, Function
from mcugen.ir import Array
from mcugen.kernels.query import Query
from mcugen.memory import Overlap


@dataclass(frozen=True)
class RowReads:
    """Output row y reads the `extent` input rows from y * stride - padding on, as far as they exist."""

    count: int
    row_bytes: int
    stride: int = 1
    extent: int = 1
    padding: int = 0

    def needed(self, rows: range) -> range:
        first = min(max(rows.start * self.stride - self.padding, 0), self.count)
        return range(first, max(first, min((rows.stop - 1) * self.stride - self.padding + self.extent, self.count)))


@dataclass(frozen=True)
class Rows:
    """The kernel can compute a band of output rows, so that layers can stream through each other.

    The output then points at the band's first row, and each input at the first row that the band needs. Both are
    only as aligned as their rows are.
    """

    count: int
    row_bytes: int
    reads: tuple[RowReads | None, ...]  # for each input; None where every band gets the whole tensor
    granule: int = 1  # bands start at multiples of this, and have at least this many rows


@dataclass(frozen=True, eq=False)
class Candidate:
    kernel: str  # the name in reports
    query: Query
    write: Callable[[Function], None]  # adds the statements; tensors are aligned to 4 bytes
    overlaps: Mapping[int, Overlap] = field(default_factory=dict)  # by input; one that is absent never overlaps
    rows: Rows | None = None
    untuned: str | None = None  # why plain C runs on a tuned target, as a phrase for the user
    _functions: dict[int | None, Function] = field(default_factory=dict, init=False)

    def function(self, height: int | None = None) -> Function:
        """For the whole layer, or for any band. The height decides only the estimate of a band's cycles."""
        if height not in self._functions:
            band, query = None, self.query
            if height is not None:
                assert self.rows
                count, granule = self.rows.count, self.rows.granule
                first = variable("first_row", 0, count - granule, count / 2)
                band = Band(first, variable("row_count", granule, count, height))
            function = Function(query.target, [tensor.dtype for tensor in query.inputs], query.output.dtype, band)
            self.write(function)
            assert band is None or function.scratch_size <= self.scratch
            self._functions[height] = function
        return self._functions[height]

    @property
    def cycles(self) -> float:
        return self.function().cycles

    @property
    def scratch(self) -> int:
        return self.function().scratch_size

    @property
    def constants(self) -> Mapping[str, Array]:
        return self.function().constants

    @property
    def fallible(self) -> bool:
        return self.function().can_fail

    @cached_property
    def constant_size(self) -> int:
        return sum(constant.nbytes for constant in self.constants.values())
