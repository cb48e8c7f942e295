"""What the planner is given."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Overlap:
    """An output may share bytes with an input if it starts at least `lead` bytes before it.

    The distance must also be a multiple of `period`, for kernels that work through the channels one by one.
    """

    lead: int
    period: int = 1


@dataclass(frozen=True, eq=False)
class Buffer:
    """Alive from time `first` to time `last`, both included."""

    name: str
    size: int
    first: int
    last: int


@dataclass(frozen=True)
class InPlace:
    """`output` is born as `input` dies, and the two may overlap."""

    output: Buffer
    input: Buffer
    overlap: Overlap


@dataclass(frozen=True)
class Problem:
    buffers: tuple[Buffer, ...]
    in_place: tuple[InPlace, ...]
    alignment: int
    loops: tuple[range, ...] = ()  # times that repeat: a buffer from before them must outlast them, or end before them
