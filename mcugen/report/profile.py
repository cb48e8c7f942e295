"""A profile for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from mcugen.report.inspection import layer_title
from mcugen.report.summary import describe_time
from mcugen.report.terminal import print_facts, print_table

_LEAST_STALL_SHARE = 0.005  # of the cycles; anything less would show as 0%


def print_profile(result: Mapping[str, Any]) -> None:
    print_facts([*_time_facts(result), *_memory_facts(result)])
    print_facts([("Compiler", result["compiler"]), ("", " ".join(result["flags"]))])
    print()
    if result["cycles"] is None:
        _print_instructions(result)
    else:
        _print_cycles(result)


def _time_facts(result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    estimate, cycles = result["cycles_estimate"], result["cycles"]
    yield "Run", f"{result['instructions']:,} instructions in QEMU, {result['macs']:,} MACs"
    if cycles is None:
        yield "No cycles", f"only instructions are counted: {result['why_no_cycles']}"
        yield "Estimated", describe_time(estimate, result)
        return
    yield "Modelled", f"{describe_time(cycles, result, digits=None)}, by a model of the {result['modelled_core']}"
    yield "Estimated", f"{estimate:,} cycles, {estimate / cycles - 1:+.0%}"
    yield "Stalls", _stalls(result) or "none"


def _memory_facts(result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    arena, state, stack, flash = (result[f"{part}_size"] for part in ("arena", "state", "stack", "flash"))
    yield "RAM", f"{arena + state + stack:,} bytes: arena {arena:,} + state {state:,} + stack {stack:,}"
    if result["static_stack_size"] is None:
        yield "Stack", f"{stack:,} bytes measured; the static worst case needs GCC 10 or later, without -flto"
    else:
        yield "Stack", f"{stack:,} bytes measured, {result['static_stack_size']:,} in the compiler's static worst case"
    if omitted := result["static_stack_omits"]:
        yield "", f"which leaves out the frames of {', '.join(omitted)}"
    yield "Flash", f"{flash:,} bytes as linked, {result['constant_size']:,} of them constants"


def _stalls(timed: Mapping[str, Any], most: int | None = None) -> str:
    shares = [(cause, cycles / timed["cycles"]) for cause, cycles in timed["stalls"].items()]
    return ", ".join(f"{cause} {share:.0%}" for cause, share in shares[:most] if share > _LEAST_STALL_SHARE)


def _known_cells(index: int, layer: dict[str, Any]) -> tuple[object, ...]:
    return index, layer_title(layer), layer["kernel"], layer["macs"] or "", layer["instructions"]


def _per_mac(layer: Mapping[str, Any], figure: str) -> str:
    return f"{layer[figure] / layer['macs']:.2f}" if layer["macs"] else ""


def _print_instructions(result: Mapping[str, Any]) -> None:
    numbers = ["MACs", "Instructions", "Per MAC", "Share"]
    rows = [
        (*_known_cells(index, layer), _per_mac(layer, "instructions"), f"{layer['share']:.1%}")
        for index, layer in enumerate(result["layers"])
    ]
    print_table(["#", "From", "Kernel", *numbers], rows, numeric=["#", *numbers], spare=["Per MAC"])


def _print_cycles(result: Mapping[str, Any]) -> None:
    numbers = ["MACs", "Instructions", "Estimate", "Cycles", "Per MAC", "Share"]
    rows = [
        (
            *_known_cells(index, layer),
            layer["cycles_estimate"],
            layer["cycles"],
            _per_mac(layer, "cycles"),
            f"{layer['cycle_share']:.1%}",
            _stalls(layer, most=3),
        )
        for index, layer in enumerate(result["layers"])
    ]
    spare = ["MACs", "Instructions", "Per MAC", "Kernel"]
    print_table(["#", "From", "Kernel", *numbers, "Stalls"], rows, numeric=["#", *numbers], spare=spare)
