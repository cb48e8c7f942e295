"""Structured control flow, which routines and C functions share, and what it costs on a part."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from mcugen.targets import Flash

_BYTES_PER_CYCLE = 3  # of code, as a core runs through it


class Cost(NamedTuple):
    cycles: float = 0  # without waiting for constants
    size: float = 0  # bytes of code, with what it calls
    fetched: float = 0  # bytes of constants that come from flash, and not from its cache
    touched: float = 0  # distinct bytes of constants


class Costed(Protocol):
    @property
    def cost(self) -> Cost: ...


Leaf = TypeVar("Leaf", bound=Costed)


@dataclass(frozen=True)
class Loop(Generic[Leaf]):
    control: Leaf
    body: "Block[Leaf]"
    trips: float | str  # on average, or the name of the argument that counts them
    rereads: bool = False  # each trip reads the same constants
    stride: int = 1  # how much of `trips` one trip takes
    is_aligned: bool = False  # it starts on a word


@dataclass(frozen=True)
class Branch(Generic[Leaf]):
    control: Leaf
    then: "Block[Leaf]"
    otherwise: "Block[Leaf]"
    share: float  # of the runs that take `then`


Block: TypeAlias = tuple[Leaf | Loop[Leaf] | Branch[Leaf], ...]


def leaves(block: Block[Leaf]) -> Iterator[Leaf]:
    for part in block:
        if isinstance(part, Loop):
            yield from (*leaves(part.body), part.control)
        elif isinstance(part, Branch):
            yield from (part.control, *leaves(part.then), *leaves(part.otherwise))
        else:
            yield part


def cost_of(block: Block[Leaf], flash: Flash | None, arguments: Mapping[str, float]) -> Cost:
    costs: list[Cost] = []
    for part in block:
        if isinstance(part, Loop):
            cycles, size, fetched, touched = cost_of((*part.body, part.control), flash, arguments)
            trips = arguments[part.trips] if isinstance(part.trips, str) else part.trips
            trips = trips if part.stride == 1 else math.ceil(trips / part.stride)
            if flash and size > flash.instruction_cache:
                cycles += fetch_stalls(size, flash) * max(1 - 1 / max(trips, 1), 0)
            is_cached = part.rereads and flash and touched <= flash.data_cache - flash.tag + flash.line
            fetched = touched if is_cached else fetched * trips
            costs.append(Cost(cycles * trips, size, fetched, touched if part.rereads else touched * trips))
        elif isinstance(part, Branch):
            costs.append(part.control.cost)
            for side, share in (part.then, part.share), (part.otherwise, 1 - part.share):
                cycles, size, fetched, touched = cost_of(side, flash, arguments)
                costs.append(Cost(cycles * share, size, fetched * share, touched))
        else:
            costs.append(part.cost)
    return Cost(*map(sum, zip(*costs, strict=True)))


def fetch_stalls(size: float, flash: Flash) -> float:
    """For one pass through code that is not in the cache. A prefetch hides the time that the last line runs."""
    hidden = flash.line / _BYTES_PER_CYCLE - 1 if flash.prefetches else 0
    return size / flash.line * max(flash.wait_states - hidden, 0)
