"""How long a run should take, and what slows it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mcugen.emit.interface import user_functions
from mcugen.ir.control import ASSUMED_TURNS, is_open_ended
from mcugen.lower import Layer, Program

_MOST_UNTUNED_SHARE = 0.1
_MOST_REASONS = 3
_MOST_OPERATORS = 3  # for each reason


def time_estimate(program: Program) -> dict[str, Any]:
    """The manifest's entries."""
    part, cycles = program.target.part, sum(program.cycles)
    return {
        "part": part.name,
        "megahertz": part.megahertz,
        "cycles_estimate": cycles,
        "milliseconds_estimate": part.milliseconds(cycles),
    }


def untuned_warnings(program: Program) -> Iterator[str]:
    """One warning where untuned code takes much of the time, with the costliest reasons first."""
    by_reason: dict[str, list[Layer]] = defaultdict(list)
    for layer in sorted(program.layers, key=lambda layer: -layer.cycles):
        if layer.candidate.untuned:
            by_reason[layer.candidate.untuned].append(layer)
    total = sum(program.cycles) or 1
    shares = {reason: sum(layer.cycles for layer in layers) / total for reason, layers in by_reason.items()}
    if sum(shares.values()) > _MOST_UNTUNED_SHARE:
        reasons = sorted(shares, key=lambda reason: -shares[reason])[:_MOST_REASONS]
        causes = (f" {shares[reason]:.0%} in {_operators(by_reason[reason])}: {reason}." for reason in reasons)
        yield f"untuned C takes {sum(shares.values()):.0%} of the estimated time.{''.join(causes)}"


def estimate_warnings(program: Program) -> Iterator[str]:
    """What the estimates cannot know."""
    if loops := dict.fromkeys(str(x) for flow in program.flows if is_open_ended(flow.op) for x in flow.node.origins):
        yield (
            f"{', '.join(loops)}: the number of turns depends on the input, and so does the time of a run. "
            f"The estimate takes {ASSUMED_TURNS} turns."
        )
    for function in user_functions(program):
        yield (
            f"the custom operator {function.operator!a} needs your function {function.name}, as in the header. "
            "The figures leave out its time, code and stack."
        )


def _operators(layers: list[Layer]) -> str:
    names = list(dict.fromkeys(str(name) for layer in layers for name in layer.node.origins or [layer.node.op.name]))
    more = len(names) - _MOST_OPERATORS
    return ", ".join(names[:_MOST_OPERATORS]) + (f" and {more} more" if more > 0 else "")
