"""The table of kernels."""

import importlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeAlias, TypeVar

from mcugen.errors import ModelError
from mcugen.ir import Node, Op
from mcugen.kernels.candidate import Candidate
from mcugen.targets import Feature, Target

# A kernel yields one candidate for each trade of speed against size that it offers, and none to decline.
Kernel: TypeAlias = Callable[[Any, Node, Target], Iterable[Candidate]]
K = TypeVar("K", bound=Kernel)

# The most specialised first. A family is imported when a node first reaches it.
_FAMILIES = {Feature.HELIUM: "helium", Feature.DSP: "dsp", Feature.THUMB1: "thumb1", Feature.NONE: "portable"}
_KERNELS: dict[Feature, list[tuple[tuple[type[Op], ...], Kernel]]] = defaultdict(list)
_NOTHING_TO_TUNE = ("copy", "lookup", "gather", "take", "update_slice", "strided_copy", "tables")  # templates


def kernel(*ops: type[Op], needs: Feature = Feature.NONE, writes_blocks: bool = False) -> Callable[[K], K]:
    """Register `function(op, node, target)` for these operators and their subclasses.

    Only a kernel that says so gets an operator with `output_blocks`.
    """

    def register(function: K) -> K:
        assert needs in _FAMILIES

        def without_blocks(op: Op, node: Node, target: Target) -> Iterable[Candidate]:
            return () if getattr(op, "output_blocks", ()) else function(op, node, target)

        _KERNELS[needs].append((ops, function if writes_blocks else wraps(function)(without_blocks)))
        return function

    return register


def propose(node: Node, target: Target) -> list[Candidate]:
    """The candidates of the most specialised family that has any."""
    for tier in filter(target.has, _FAMILIES):
        importlib.import_module(f"mcugen.kernels.{_FAMILIES[tier]}")
        kernels = (function for ops, function in _KERNELS[tier] if isinstance(node.op, ops))
        if candidates := [candidate for function in kernels for candidate in function(node.op, node, target)]:
            if tier is Feature.NONE and target.features:
                return [replace(candidate, untuned=_why_untuned(candidate, node, target)) for candidate in candidates]
            return candidates
    where = ", ".join(map(str, node.origins)) or node.op.name
    raise ModelError(f"{where}: no kernel computes {node.op.name} as {node.type}. Export the model with int8 tensors.")


def _why_untuned(candidate: Candidate, node: Node, target: Target) -> str | None:
    if candidate.template.removeprefix("portable/") in _NOTHING_TO_TUNE:
        return None
    tuned = (ops for tier in _FAMILIES if tier and target.has(tier) for ops, _ in _KERNELS[tier])
    if not any(isinstance(node.op, ops) for ops in tuned):
        return "no tuned kernel computes that on this core"
    if (dtype := node.inputs[0].type.dtype) != "int8":
        return f"no tuned kernel takes {dtype} inputs on this core"
    return "no tuned kernel takes that shape, layout or scale on this core"
