"""The table of kernels, and the families that they come in."""

import importlib
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

from mcugen.codegen.builder import OutOfRegistersError
from mcugen.ir import FLOAT32, INT8, Op
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.query import Query
from mcugen.ops.filters import FilterBank, Filters
from mcugen.ops.linear import Linear
from mcugen.resources import import_modules
from mcugen.targets import Feature

# A kernel yields one candidate for each trade of speed against size that it offers, and none to decline.
Kernel: TypeAlias = Callable[[Any, Query], Iterable[Candidate]]
K = TypeVar("K", bound=Kernel)


class Entry(NamedTuple):
    ops: tuple[type[Op], ...]
    kernel: Kernel
    tuned_for: Feature | None
    filters: type[FilterBank]

    def takes(self, op: Op) -> bool:
        return isinstance(op, self.ops) and (not isinstance(op, Linear) or isinstance(op.filters, self.filters))

    def offers(self, query: Query) -> Iterator[Candidate]:
        """Rare scales and strides can take more registers than the core has. Other kernels then have the layer."""
        with suppress(OutOfRegistersError):
            for candidate in self.kernel(query.op, query):
                candidate.function()
                yield candidate


@dataclass(frozen=True)
class Family:
    """The kernels of one package. Its least cycles spare a build the candidates that could not win."""

    package: str
    needs: Feature
    least_cycles_per_mac: float = 0
    least_cycles_per_output: float = 0
    entries: list[Entry] = field(default_factory=list)

    @cached_property
    def kernels(self) -> list[Entry]:
        import_modules(importlib.import_module(f"mcugen.kernels.{self.package}").__name__)
        return sorted(self.entries, key=lambda entry: entry.kernel.__module__)


FAMILIES = (
    Family("micro.helium", Feature.HELIUM),
    Family("micro.fpu", Feature.FPU),
    Family("micro.dsp", Feature.DSP, 0.5, 4),
    Family("micro.thumb", Feature.THUMB1, 2, 12),
    Family("micro.scalar", Feature.TUNED_C),
    Family("portable", Feature.NONE),
)


def kernel(*ops: type[Op], tuned_for: Feature | None = None, filters: type[FilterBank] = Filters) -> Callable[[K], K]:
    """Register `function(op, query)` for these operators and their subclasses, in the family of its package.

    A portable kernel is `tuned_for` the cores on which no other would do much better. A kernel for linear layers
    sees only those with its kind of `filters`.
    """

    def register(function: K) -> K:
        module = function.__module__
        family = next((each for each in FAMILIES if module.startswith(f"mcugen.kernels.{each.package}.")), FAMILIES[-1])
        family.entries.append(Entry(ops, function, family.needs or tuned_for, filters))
        return function

    return register


def propose(query: Query) -> list[Candidate]:
    """The candidates of every family that the target can run."""
    candidates: list[Candidate] = []
    has_kernel = is_tuned = False
    macs = query.op.macs(*query.inputs)
    for family in FAMILIES:
        fastest = min((candidate.cycles for candidate in candidates), default=math.inf)
        least = family.least_cycles_per_mac * macs + family.least_cycles_per_output * query.output.count
        if not query.target.has(family.needs) or least > fastest:
            continue
        for entry in (entry for entry in family.kernels if entry.takes(query.op)):
            offered = list(entry.offers(query))
            if entry.tuned_for is not None and query.target.has(entry.tuned_for):
                has_kernel, is_tuned = has_kernel or bool(family.needs), is_tuned or bool(offered)
            candidates += offered
    if is_tuned or not query.target.features:
        return candidates
    return [replace(candidate, untuned=_why_untuned(query, has_kernel)) for candidate in candidates]


def _why_untuned(query: Query, has_kernel: bool) -> str:
    if query.output.dtype == FLOAT32 and query.op.macs(*query.inputs) and not query.target.has_fpu:
        return "without an FPU, float arithmetic runs in software, and an int8 export is far faster"
    if not has_kernel:
        return "no tuned kernel computes that on this core"
    if getattr(query.op, "kernel_layout", None):
        return "--layout names the order of its weights, and tuned kernels choose their own"
    if (dtype := query.inputs[0].dtype) != INT8:
        return f"no tuned kernel takes {dtype} inputs like those on this core"
    return "no tuned kernel takes that shape or scale on this core"
