"""Measures a build in QEMU and in the linked image."""

from collections.abc import Sequence
from typing import Any

from mcugen.api.build import Build
from mcugen.api.verification import ShowStage
from mcugen.ir import Array
from mcugen.lower import Program
from mcugen.verify import QemuRunner
from mcugen.verify.glue import run_function
from mcugen.verify.meter import Meter, NoMeterError, Timing
from mcugen.verify.stack import StaticStack
from mcugen.verify.tools import version

FORMAT = 1
_FROM_MANIFEST = ("name", "target", "part", "megahertz", "cycles_estimate", "milliseconds_estimate")


def profile(
    build: Build, inputs: Sequence[Array], cflags: Sequence[str], timeout: float, show: ShowStage
) -> dict[str, Any]:
    """The totals come from the code as it ships. The layers come from a second image, with hooks round each step."""
    program, manifest = build._program, build.manifest
    entry = run_function(program, build.name)
    show("Compiling the C")
    plain = QemuRunner(program, build.name, build._runnable_files, cflags, timeout)
    try:
        meter, why_not = Meter(program.target), None
    except NoMeterError as error:
        meter, why_not = None, str(error)
    show("Counting instructions")
    plain.run(*inputs)
    show("Measuring the cycles and the stack")
    plain.reset()
    unclocked, spans = plain._meter_run(inputs, meter, clock_period=0)
    timing = spans[0] if meter else None
    static_stack = plain._model.static_stack(entry)
    show("Measuring each layer")
    stepped = QemuRunner(program, build.name, build._runnable_files, cflags, timeout, stepped=True)
    layers = _measure_layers(program, stepped, inputs, meter)
    return {
        "format": FORMAT,
        **{key: manifest[key] for key in _FROM_MANIFEST},
        "compiler": version(plain._model.compiler),
        "flags": plain._model.flags,
        "instructions": plain.instructions,
        "modelled_core": meter and meter.core,
        "why_no_cycles": why_not,
        **_timing_entries(timing),
        "milliseconds": timing and program.target.part.milliseconds(timing.cycles),
        "macs": sum(layer["macs"] for layer in manifest["layers"]),
        "arena_size": program.arena_size,
        "state_size": program.state_size,
        "stack_size": unclocked.cost,
        **_stack_entries(static_stack),
        "flash_size": plain._model.flash_size(entry, f"{build.name}_reset"),
        "constant_size": program.constant_size,
        "layers": [known | measured for known, measured in zip(manifest["layers"], layers, strict=True)],
    }


def _measure_layers(
    program: Program, stepped: QemuRunner, inputs: Sequence[Array], meter: Meter | None
) -> list[dict[str, Any]]:
    record, spans = stepped._meter_run(inputs, meter)
    instructions, timings = [0] * len(program.layers), [Timing()] * len(program.layers)
    for step, count, _ in record.steps:
        instructions[step.layer.index] += count
    if meter:
        # The first span is the harness's calibration.
        for (step, *_), span in zip(record.steps, spans[1:], strict=True):
            timings[step.layer.index] += span
    all_instructions, all_cycles = sum(instructions) or 1, sum(timing.cycles for timing in timings) or 1
    return [
        {
            "instructions": count,
            "share": round(count / all_instructions, 4),
            **_timing_entries(timing if meter else None),
            "cycle_share": meter and round(timing.cycles / all_cycles, 4),
        }
        for count, timing in zip(instructions, timings, strict=True)
    ]


def _timing_entries(timing: Timing | None) -> dict[str, Any]:
    return {"cycles": timing and timing.cycles, "stalls": timing and dict(timing.stalls.most_common())}


def _stack_entries(stack: StaticStack | None) -> dict[str, Any]:
    return {"static_stack_size": stack and stack.size, "static_stack_omits": stack and sorted(stack.uncounted)}
