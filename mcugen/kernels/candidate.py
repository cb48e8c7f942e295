"""What a kernel offers for one node. Code, constants, cost and order of access travel together."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from mcugen.asm.routine import Routine
from mcugen.ir import Array
from mcugen.memory import Overlap

_ROUTINE_FRAME_BYTES = 20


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

    In a stream its template sees `streamed`, and its function gets `first_row` and `end_row`. `output` then points
    at `first_row` and each input at the first row that the band needs; both are as aligned as their rows are.
    """

    count: int
    row_bytes: int
    reads: tuple[RowReads | None, ...]  # for each input; None where every band gets the whole tensor
    granule: int = 1  # bands start at multiples of this, and have at least this many rows
    band_cycles: float = 40  # the cost of one more band


@dataclass(frozen=True, eq=False)
class Candidate:
    """The template gives the body of a C function.

    Its parameters are `input` (or `input0`, `input1`, ...), `output`, each constant by its name, and `scratch`
    (uint8_t *) if that has a size. All are aligned to 4 bytes. The template sees `context`, `node`, `op`, and the C
    name of each routine under its key. A helper `mg_NAME` or `MG_NAME` is added when the code mentions it.
    """

    kernel: str  # the name in reports
    template: str  # under templates/kernels, without ".c.j2"
    cycles: float  # estimated; instructions on Helium
    code_size: int  # estimated bytes of the template's own code at GCC -O2
    context: Mapping[str, object] = field(default_factory=dict)
    constants: Mapping[str, Array] = field(default_factory=dict)
    routines: Mapping[str, Routine] = field(default_factory=dict)
    scratch: int = 0
    overlaps: Mapping[int, Overlap] = field(default_factory=dict)  # by input; one that is absent never overlaps
    rows: Rows | None = None
    fallible: bool = False  # the body returns 0, or 1 for an index out of range
    code_key: Hashable = None  # if given: equal only for candidates whose functions are the same text
    untuned: str | None = None  # why plain C runs on a tuned target, as a phrase for the user

    @cached_property
    def constant_size(self) -> int:
        return sum(constant.nbytes for constant in self.constants.values())

    @cached_property
    def total_code_size(self) -> int:
        return self.code_size + sum(routine.size + _ROUTINE_FRAME_BYTES for routine in self.routines.values())
