"""Measures a build in QEMU and in the linked image."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mcugen.api.build import Build
from mcugen.api.verification import ShowStage
from mcugen.ir import Array
from mcugen.verify import QemuRunner
from mcugen.verify.glue import run_function
from mcugen.verify.tools import version

FORMAT = 1


def profile(
    build: Build, inputs: Sequence[Array], cflags: Sequence[str], timeout: float, show: ShowStage
) -> dict[str, Any]:
    """The totals come from the code as it ships. The layers come from a second image, with hooks round each step."""
    program, manifest = build._program, build.manifest
    show("Compiling the C")
    plain = QemuRunner(program, build.name, build.files, cflags, timeout)
    show("Counting instructions")
    plain.run(*inputs)
    show("Measuring the stack")
    (unclocked,) = plain._record([inputs], clock_period=0)
    show("Measuring each layer")
    (stepped,) = QemuRunner(program, build.name, build.files, cflags, timeout, stepped=True)._record([inputs])
    by_layer: Counter[int] = Counter()
    for step, instructions in zip(program.steps, stepped.step_instructions, strict=True):
        by_layer[step.layer.index] += instructions
    return {
        "format": FORMAT,
        "name": build.name,
        "target": program.target.name,
        "compiler": version(plain._model.compiler),
        "flags": plain._model.flags,
        "instructions": plain.instructions,
        "macs": sum(layer["macs"] for layer in manifest["layers"]),
        "arena_size": program.arena_size,
        "state_size": program.state_size,
        "stack_size": unclocked.cost,
        "flash_size": plain._model.flash_size(run_function(program, build.name), f"{build.name}_reset"),
        "constant_size": program.constant_size,
        "layers": [
            {**layer, "instructions": by_layer[index], "share": round(by_layer[index] / max(by_layer.total(), 1), 4)}
            for index, layer in enumerate(manifest["layers"])
        ],
    }
